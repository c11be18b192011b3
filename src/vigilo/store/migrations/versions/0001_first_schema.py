"""The first schema."""

from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "case_blobs",
        sa.Column("case_hash", Id, nullable=False),
        sa.Column("task_type", sa.Text(), nullable=False),
        sa.Column("case_group", sa.Text(), nullable=True),
        sa.Column("input_payload", sa.Text(), nullable=False),
        sa.Column("expected_output", sa.Text(), nullable=False),
        sa.Column("case_context", sa.Text(), nullable=False),
        sa.Column("case_metadata", sa.Text(), nullable=False),
        sa.Column("tags", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("case_hash"),
    )
    op.create_table(
        "components",
        sa.Column("content_hash", Id, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("content_hash"),
    )
    op.create_table(
        "dataset_versions",
        sa.Column("dataset_hash", Id, nullable=False),
        sa.Column("dataset_id", Id, nullable=False),
        sa.Column("dataset_version", sa.Text(), nullable=True),
        sa.Column("case_count", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("dataset_hash"),
    )
    op.create_table(
        "runs",
        sa.Column("id", Id, nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("gate_status", sa.Text(), nullable=False),
        sa.Column("created_at", Id, nullable=False),
        sa.Column("dataset_hash", Id, nullable=False),
        sa.Column("setup", sa.Text(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.CheckConstraint("gate_status <> 'pass' OR status = 'completed'", name="runs_pass_only_when_completed"),
        sa.CheckConstraint(
            "gate_status = 'unknown' OR gate_status = 'pass' OR gate_status = 'fail'", name="runs_gate_status"
        ),
        sa.CheckConstraint(
            "status = 'pending' OR status = 'running' OR status = 'completed' "
            "OR status = 'failed' OR status = 'cancelled'",
            name="runs_status",
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("runs_by_age", "runs", ["created_at"], unique=False)
    op.create_index("runs_by_status", "runs", ["status"], unique=False)
    op.create_table(
        "attendance",
        sa.Column("worker", Id, nullable=False),
        sa.Column("run_id", Id, nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("worker", "run_id"),
    )
    op.create_table("store_identity", sa.Column("id", Id, nullable=False), sa.PrimaryKeyConstraint("id"))
    op.create_table(
        "baseline_cases",
        sa.Column("run_id", Id, nullable=False),
        sa.Column("case_id", Id, nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
        ),
        sa.PrimaryKeyConstraint("run_id", "case_id"),
    )
    op.create_table(
        "chunks",
        sa.Column("run_id", Id, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("first_position", sa.Integer(), nullable=False),
        sa.Column("end_position", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("strikes", sa.Integer(), server_default="0", nullable=False),
        sa.Column("progress", sa.Integer(), server_default="0", nullable=False),
        sa.CheckConstraint(
            "status = 'pending' OR status = 'completed' OR status = 'failed' OR status = 'cancelled'",
            name="chunks_status",
        ),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
        ),
        sa.PrimaryKeyConstraint("run_id", "number"),
    )
    op.create_table(
        "dataset_version_cases",
        sa.Column("dataset_hash", Id, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("case_id", Id, nullable=False),
        sa.Column("case_hash", Id, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_hash"],
            ["dataset_versions.dataset_hash"],
        ),
        sa.PrimaryKeyConstraint("dataset_hash", "position"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "executions",
        sa.Column("run_id", Id, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("id", Id, nullable=False),
        sa.Column("chunk_number", sa.Integer(), nullable=False),
        sa.Column("plan_number", sa.Integer(), nullable=False),
        sa.Column("trial", sa.Integer(), nullable=False),
        sa.Column("case_id", Id, nullable=False),
        sa.Column("case_name", sa.Text(), nullable=True),
        sa.Column("case_hash", Id, nullable=False),
        sa.Column("task_type", sa.Text(), nullable=False),
        sa.Column("case_group", sa.Text(), nullable=True),
        sa.Column("rule_ids", sa.Text(), nullable=False),
        sa.Column("tag_digests", sa.Text(), nullable=False),
        sa.Column("tags", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), server_default="pending", nullable=False),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("aggregate_score", sa.Double(), nullable=True),
        sa.Column("dimension_scores", sa.Text(), server_default="{}", nullable=False),
        sa.Column("failed_by_blocking", sa.Boolean(), server_default="0", nullable=False),
        sa.Column("evaluator_error_count", sa.Integer(), server_default="0", nullable=False),
        sa.Column("attempt_count", sa.Integer(), server_default="0", nullable=False),
        sa.Column("latency_ms", sa.Double(), nullable=True),
        sa.Column("input_tokens", sa.BigInteger(), server_default="0", nullable=True),
        sa.Column("output_tokens", sa.BigInteger(), server_default="0", nullable=True),
        sa.Column("cost", sa.Double(), server_default="0", nullable=True),
        sa.Column("judge_input_tokens", sa.BigInteger(), server_default="0", nullable=True),
        sa.Column("judge_output_tokens", sa.BigInteger(), server_default="0", nullable=True),
        sa.Column("judge_cost", sa.Double(), server_default="0", nullable=True),
        sa.Column("reply_preview", sa.Text(), nullable=True),
        sa.Column("blocking_failures", sa.Text(), server_default="[]", nullable=False),
        sa.Column("input_payload", sa.Text(), nullable=False),
        sa.Column("expected_output", sa.Text(), nullable=False),
        sa.Column("case_context", sa.Text(), nullable=False),
        sa.Column("case_metadata", sa.Text(), nullable=False),
        sa.Column("actual", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "(verdict IS NULL) = (status = 'pending' OR status = 'cancelled')", name="executions_verdict_when_ended"
        ),
        sa.CheckConstraint(
            "status = 'pending' OR status = 'completed' OR status = 'failed' OR status = 'cancelled'",
            name="executions_status",
        ),
        sa.CheckConstraint("verdict = 'passed' OR verdict = 'failed' OR verdict = 'error'", name="executions_verdict"),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
        ),
        sa.PrimaryKeyConstraint("run_id", "position"),
    )
    op.create_index("executions_by_verdict", "executions", ["run_id", "verdict", "position"], unique=False)
    op.create_table(
        "plans",
        sa.Column("run_id", Id, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("plan_hash", Id, nullable=False),
        sa.Column("group_indexes", sa.Text(), nullable=False),
        sa.Column("profile_group_id", sa.Text(), nullable=False),
        sa.Column("expected_evaluator_count", sa.Integer(), nullable=False),
        sa.Column("evaluator_manifest", sa.Text(), nullable=False),
        sa.Column("dimension_policies", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
        ),
        sa.PrimaryKeyConstraint("run_id", "number"),
    )
    op.create_table(
        "published_evaluators",
        sa.Column("ref", Id, nullable=False),
        sa.Column("content_hash", Id, nullable=False),
        sa.ForeignKeyConstraint(
            ["content_hash"],
            ["components.content_hash"],
        ),
        sa.PrimaryKeyConstraint("ref"),
    )
    op.create_table(
        "attempts",
        sa.Column("run_id", Id, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", Id, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("latency_ms", sa.Double(), nullable=False),
        sa.Column("http_status", sa.Integer(), nullable=True),
        sa.Column("throttled_count", sa.Integer(), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), nullable=True),
        sa.Column("output_tokens", sa.BigInteger(), nullable=True),
        sa.Column("cost", sa.Double(), nullable=True),
        sa.Column("error_kind", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("error_body", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id", "position"],
            ["executions.run_id", "executions.position"],
        ),
        sa.PrimaryKeyConstraint("run_id", "position", "number"),
    )
    op.create_table(
        "evaluator_results",
        sa.Column("run_id", Id, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("binding_id", sa.Text(), nullable=False),
        sa.Column("ref", sa.Text(), nullable=False),
        sa.Column("dimension", sa.Text(), nullable=False),
        sa.Column("source_dimension", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("blocking", sa.Boolean(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=True),
        sa.Column("failure_category", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.Column("raw_evaluator_output", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id", "position"],
            ["executions.run_id", "executions.position"],
        ),
        sa.PrimaryKeyConstraint("run_id", "position", "number"),
    )
    op.execute(sa.table("store_identity", sa.column("id")).insert().values(id=str(uuid4())))
