"""What an attempt noticed about its replies, kept even where the replies are redacted."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("attempts", sa.Column("is_web_page", sa.Boolean(), nullable=False, server_default="0"))
    op.add_column("attempts", sa.Column("empty_paths", sa.Text(), nullable=False, server_default="[]"))
