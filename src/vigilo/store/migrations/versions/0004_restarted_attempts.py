"""How often an attempt was begun again, after it was lost with the process of a Python agent."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("attempts", sa.Column("restart_count", sa.Integer(), nullable=False, server_default="0"))
