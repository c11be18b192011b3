"""The schema, shared by SQLite and PostgreSQL. A new store is made from it, and older ones need a migration.

JSON is kept as text, because PostgreSQL's JSON types refuse `\\u0000` and `jsonb` reorders keys.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# Ids sort by code point on both databases, which a comparison's merge relies on.
Id = Text().with_variant(Text(collation="C"), "postgresql")


def _one_of(table: str, column: str, *values: str) -> CheckConstraint:
    # With IN, SQLite would build a temporary table for every row that it checks.
    return CheckConstraint(" OR ".join(f"{column} = '{value}'" for value in values), name=f"{table}_{column}")


def _run_key() -> Column[str]:
    return Column("run_id", Id, ForeignKey("runs.id"), primary_key=True)


def _execution_key() -> list[Column[str] | Column[int] | ForeignKeyConstraint]:
    return [
        Column("run_id", Id, primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("number", Integer, primary_key=True),
        ForeignKeyConstraint(["run_id", "position"], ["executions.run_id", "executions.position"]),
    ]


store_identity = Table("store_identity", metadata, Column("id", Id, primary_key=True))

case_blobs = Table(
    "case_blobs",
    metadata,
    Column("case_hash", Id, primary_key=True),
    Column("task_type", Text, nullable=False),
    Column("case_group", Text),
    Column("input_payload", Text, nullable=False),
    Column("expected_output", Text, nullable=False),
    Column("case_context", Text, nullable=False),
    Column("case_metadata", Text, nullable=False),
    Column("tags", Text, nullable=False),
    Column("case_user", Text, nullable=False, server_default="null"),
)

dataset_versions = Table(
    "dataset_versions",
    metadata,
    Column("dataset_hash", Id, primary_key=True),
    Column("dataset_id", Id, nullable=False),
    Column("dataset_version", Text),
    Column("case_count", Integer, nullable=False),
)

dataset_version_cases = Table(
    "dataset_version_cases",
    metadata,
    Column("dataset_hash", Id, ForeignKey("dataset_versions.dataset_hash"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("case_id", Id, nullable=False),
    Column("case_hash", Id, nullable=False),
    sqlite_with_rowid=False,
)

runs = Table(
    "runs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("label", Text),
    Column("status", Text, nullable=False),
    Column("gate_status", Text, nullable=False),
    Column("created_at", Id, nullable=False),
    Column("dataset_hash", Id, nullable=False),
    Column("setup", Text, nullable=False),
    Column("document", Text, nullable=False),
    _one_of("runs", "status", "pending", "running", "completed", "failed", "cancelled"),
    _one_of("runs", "gate_status", "unknown", "pass", "fail"),
    CheckConstraint("gate_status <> 'pass' OR status = 'completed'", name="runs_pass_only_when_completed"),
    Index("runs_by_age", "created_at"),
    Index("runs_by_status", "status"),
)

plans = Table(
    "plans",
    metadata,
    _run_key(),
    Column("number", Integer, primary_key=True),
    Column("plan_hash", Id, nullable=False),
    Column("group_indexes", Text, nullable=False),
    Column("profile_group_id", Text, nullable=False),
    Column("expected_evaluator_count", Integer, nullable=False),
    Column("evaluator_manifest", Text, nullable=False),
    Column("dimension_policies", Text, nullable=False),
)

chunks = Table(
    "chunks",
    metadata,
    _run_key(),
    Column("number", Integer, primary_key=True),
    Column("first_position", Integer, nullable=False),
    Column("end_position", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("strikes", Integer, nullable=False, server_default="0"),
    Column("progress", Integer, nullable=False, server_default="0"),
    _one_of("chunks", "status", "pending", "completed", "failed", "cancelled"),
)

# What workers last said of the runs that they know of. Only `run watch` reads it, and no outcome depends on it.
attendance = Table(
    "attendance",
    metadata,
    Column("worker", Id, primary_key=True),
    Column("run_id", Id, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("trouble", Text),
)

# Large columns come last, so that SQLite can scan the figures without reading past them.
executions = Table(
    "executions",
    metadata,
    _run_key(),
    Column("position", Integer, primary_key=True),
    Column("id", Id, nullable=False),
    Column("chunk_number", Integer, nullable=False),
    Column("plan_number", Integer, nullable=False),
    Column("trial", Integer, nullable=False),
    Column("case_id", Id, nullable=False),
    Column("case_name", Text),
    Column("case_hash", Id, nullable=False),
    Column("task_type", Text, nullable=False),
    Column("case_group", Text),
    Column("rule_ids", Text, nullable=False),
    Column("tag_digests", Text, nullable=False),
    Column("tags", Text, nullable=False),
    Column("status", Text, nullable=False, server_default="pending"),
    Column("verdict", Text),
    Column("cause", Text),
    Column("aggregate_score", Double),
    Column("dimension_scores", Text, nullable=False, server_default="{}"),
    Column("failed_by_blocking", Boolean, nullable=False, server_default="0"),
    Column("evaluator_error_count", Integer, nullable=False, server_default="0"),
    Column("attempt_count", Integer, nullable=False, server_default="0"),
    Column("latency_ms", Double),
    Column("input_tokens", BigInteger, server_default="0"),
    Column("output_tokens", BigInteger, server_default="0"),
    Column("cost", Double, server_default="0"),
    Column("judge_input_tokens", BigInteger, server_default="0"),
    Column("judge_output_tokens", BigInteger, server_default="0"),
    Column("judge_cost", Double, server_default="0"),
    Column("reply_preview", Text),
    Column("blocking_failures", Text, nullable=False, server_default="[]"),
    Column("input_payload", Text, nullable=False),
    Column("expected_output", Text, nullable=False),
    Column("case_context", Text, nullable=False),
    Column("case_metadata", Text, nullable=False),
    Column("actual", Text),
    # A recorded reply is outside `case_hash`, so each run has its own. It is cleared once an attempt has read it.
    Column("recorded_reply", Text),
    # These are null unless the case has checks of its own, which add to the plan that it shares with others.
    Column("plan_hash", Text),
    Column("checks", Text),
    Column("check_manifest", Text),
    Column("case_user", Text, nullable=False, server_default="null"),
    Column("user_input_tokens", BigInteger, server_default="0"),
    Column("user_output_tokens", BigInteger, server_default="0"),
    Column("user_cost", Double, server_default="0"),
    _one_of("executions", "status", "pending", "completed", "failed", "cancelled"),
    _one_of("executions", "verdict", "passed", "failed", "error"),
    CheckConstraint(
        "(verdict IS NULL) = (status = 'pending' OR status = 'cancelled')", name="executions_verdict_when_ended"
    ),
    Index("executions_by_verdict", "run_id", "verdict", "position"),
)

attempts = Table(
    "attempts",
    metadata,
    *_execution_key(),
    Column("id", Id, nullable=False),
    Column("status", Text, nullable=False),
    Column("latency_ms", Double),
    Column("http_status", Integer),
    Column("throttled_count", Integer, nullable=False),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cost", Double),
    Column("error_kind", Text),
    Column("error", Text),
    Column("error_body", Text),
    Column("is_web_page", Boolean, nullable=False, server_default="0"),
    Column("empty_paths", Text, nullable=False, server_default="[]"),
    Column("first_token_ms", Double),
    Column("restart_count", Integer, nullable=False, server_default="0"),
    Column("cause_kind", Text),
    Column("simulated_user_usage", Text),
    Column("teardown_error", Text),
    Column("teardown_error_body", Text),
)

IS_LAST_ATTEMPT = (
    (attempts.c.run_id == executions.c.run_id)
    & (attempts.c.position == executions.c.position)
    & (attempts.c.number == executions.c.attempt_count)
)

evaluator_results = Table(
    "evaluator_results",
    metadata,
    *_execution_key(),
    Column("binding_id", Text, nullable=False),
    Column("ref", Text, nullable=False),
    Column("dimension", Text, nullable=False),
    Column("source_dimension", Text),
    Column("status", Text, nullable=False),
    Column("score", Double),
    Column("weight", Double, nullable=False),
    Column("blocking", Boolean, nullable=False),
    Column("severity", Text),
    Column("failure_category", Text),
    Column("reason", Text),
    Column("evidence", Text, nullable=False),
    Column("raw_evaluator_output", Text, nullable=False),
)

# A copy, so that deleting the baseline or its file cannot strand a run that is still going.
baseline_cases = Table(
    "baseline_cases",
    metadata,
    _run_key(),
    Column("case_id", Id, primary_key=True),
    Column("outcome", Text, nullable=False),
)

# Only a run with a spending cap has a row. It grows with each call, so it has what a crash lost too. Null is unknown.
spending = Table("spending", metadata, _run_key(), Column("cost", Double))

# Both go by the id of the attempt that got a reply, so they hold in every retry and rescore, and no run has to change.
labels = Table(
    "labels",
    metadata,
    Column("reply_id", Id, primary_key=True),
    # It is empty where none was named.
    Column("reviewer", Id, primary_key=True),
    Column("label", Text, nullable=False),
    Column("note", Text),
    Column("created_at", Id, nullable=False),
    _one_of("labels", "label", "pass", "fail"),
)

drawn_replies = Table("drawn_replies", metadata, Column("reply_id", Id, primary_key=True))

components = Table(
    "components",
    metadata,
    Column("content_hash", Id, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

published_evaluators = Table(
    "published_evaluators",
    metadata,
    Column("ref", Id, primary_key=True),
    Column("content_hash", Id, ForeignKey("components.content_hash"), nullable=False),
)
