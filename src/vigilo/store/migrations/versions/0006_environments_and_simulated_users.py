"""A case's simulated user and its tokens, and how the steps of an environment failed."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("case_blobs", sa.Column("case_user", sa.Text(), nullable=False, server_default="null"))
    op.add_column("executions", sa.Column("case_user", sa.Text(), nullable=False, server_default="null"))
    op.add_column("executions", sa.Column("user_input_tokens", sa.BigInteger(), server_default="0"))
    op.add_column("executions", sa.Column("user_output_tokens", sa.BigInteger(), server_default="0"))
    op.add_column("executions", sa.Column("user_cost", sa.Double(), server_default="0"))
    for name in ("cause_kind", "simulated_user_usage", "teardown_error", "teardown_error_body"):
        op.add_column("attempts", sa.Column(name, sa.Text()))
