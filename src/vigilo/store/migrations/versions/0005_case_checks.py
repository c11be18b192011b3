"""The checks that a case brings to its plan."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("plan_hash", "checks", "check_manifest"):
        op.add_column("executions", sa.Column(name, sa.Text()))
