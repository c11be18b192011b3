"""The time to a stream's first token, and recorded replies, whose attempts have no latency."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("executions", sa.Column("recorded_reply", sa.Text()))
    op.add_column("attempts", sa.Column("first_token_ms", sa.Double()))
    with op.batch_alter_table("attempts") as attempts:
        attempts.alter_column("latency_ms", nullable=True)
