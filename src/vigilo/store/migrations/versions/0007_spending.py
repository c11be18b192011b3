"""What a run with a spending cap has spent."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "spending",
        sa.Column("run_id", key, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("cost", sa.Double()),
    )
