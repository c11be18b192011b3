"""People's labels on replies, and the replies that were drawn for them to label."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "labels",
        sa.Column("reply_id", key, primary_key=True),
        sa.Column("reviewer", key, primary_key=True),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("note", sa.Text()),
        sa.Column("created_at", key, nullable=False),
        sa.CheckConstraint("label = 'pass' OR label = 'fail'", name="labels_label"),
    )
    op.create_table("drawn_replies", sa.Column("reply_id", key, primary_key=True))
