"""Storing a new run. The caller does all of it in one transaction, so that no run is ever seen half made."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any
from uuid import uuid4

from sqlalchemy import BigInteger, ColumnElement, Connection, Table, Text, cast, func, literal, select

from vigilo.model.comparison import CaseOutcome
from vigilo.model.jsonvalue import dump
from vigilo.model.run import DatasetIdentity, RunDocument
from vigilo.policy.redaction import SUMMARY_MARKER
from vigilo.store.engine import locks
from vigilo.store.engine.bulk import batches, insert_rows, plain, size_of
from vigilo.store.engine.tables import (
    attempts,
    baseline_cases,
    case_blobs,
    chunks,
    dataset_version_cases,
    dataset_versions,
    evaluator_results,
    executions,
    plans,
    runs,
)
from vigilo.store.rows import CaseBlob, PlannedCase, PlanSnapshot, RunSetup, StoredChecks

CHUNK_SIZE = 100

_EXECUTION_COLUMNS = (
    *("run_id", "position", "id", "chunk_number", "plan_number", "trial"),
    *("case_id", "case_name", "case_hash", "task_type", "case_group", "rule_ids", "tag_digests"),
    *("tags", "input_payload", "expected_output", "case_context", "case_metadata", "recorded_reply"),
    *StoredChecks._fields,
    "case_user",
)

# Held to create or delete a run, so that neither counts on a case that the other is adding or removing.
CASES_LOCK = "cases"

# A retry resets these columns of an execution that it evaluates, or calls, again.
_JUDGEMENT = {
    *("status", "verdict", "cause", "aggregate_score", "dimension_scores", "blocking_failures", "failed_by_blocking"),
    "evaluator_error_count",
}
_CALLS = {
    "attempt_count",
    "input_tokens",
    "output_tokens",
    "cost",
    "user_input_tokens",
    "user_output_tokens",
    "user_cost",
}


def begin(db: Connection) -> None:
    locks.hold(db, CASES_LOCK)
    if db.dialect.name == "postgresql":
        # A filter may pass over a million cases between two inserts. No worker waits for this transaction.
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10min'")


def add_run(db: Connection, run: RunDocument, setup: RunSetup, chunk_size: int = CHUNK_SIZE) -> None:
    identity = (run.run_id, plain(run.label), run.status, run.gate_status, run.created_at, run.dataset.dataset_hash)
    insert_rows(db, runs, [(*identity, setup.to_json(), dump(run))])
    total = run.expected_execution_count
    for firsts in batches(range(0, total, chunk_size)):
        rows = [(run.run_id, first // chunk_size, first, min(first + chunk_size, total), "pending") for first in firsts]
        insert_rows(db, chunks, rows, columns=("run_id", "number", "first_position", "end_position", "status"))


def add_executions(
    db: Connection, run: RunDocument, cases: Iterable[PlannedCase], *, redact: bool, chunk_size: int = CHUNK_SIZE
) -> None:
    for batch in batches(_pending_rows(run, cases, redact, chunk_size), size_of):
        insert_rows(db, executions, batch, columns=_EXECUTION_COLUMNS)


def _execution_id_prefix() -> str:
    """An execution's id is a UUID: this random start, and its position as the last twelve digits."""
    return str(uuid4())[:-12]


def _pending_rows(
    run: RunDocument, cases: Iterable[PlannedCase], redact: bool, chunk_size: int
) -> Iterator[tuple[Any, ...]]:
    redacted = (dump(SUMMARY_MARKER),) * 5
    prefix = _execution_id_prefix()
    position = 0
    for case_id, case_name, blob, plan_number, rule_ids, tag_digests, recorded_reply, own_checks in cases:
        routing = (case_id, plain(case_name), blob.case_hash, blob.task_type, blob.case_group)
        matches = (dump(rule_ids) if rule_ids else "[]", dump(tag_digests) if tag_digests else "[]")
        content = (blob.tags, blob.input_payload, blob.expected_output, blob.case_context, blob.case_metadata)
        user = redacted[0] if redact and blob.case_user != "null" else blob.case_user
        shared = (*routing, *matches, *(redacted if redact else content), recorded_reply, *own_checks, user)
        for trial in range(1, run.trials + 1):
            yield run.run_id, position, f"{prefix}{position:012}", position // chunk_size, plan_number, trial, *shared
            position += 1


def add_blobs(db: Connection, blobs: Iterable[CaseBlob]) -> None:
    for batch in batches(blobs, size_of):
        insert_rows(db, case_blobs, batch, skip_existing=True)


def reuses_label(db: Connection, dataset: DatasetIdentity) -> bool:
    """This content is new, and its version label already names other content."""
    same_label = select(dataset_versions.c.dataset_hash).where(
        dataset_versions.c.dataset_id == dataset.dataset_id,
        dataset_versions.c.dataset_version == plain(dataset.dataset_version),
    )
    known = db.scalars(same_label).all() if dataset.dataset_version is not None else []
    return bool(known) and dataset.dataset_hash not in known


def add_version(db: Connection, dataset: DatasetIdentity, members: Iterable[tuple[str, CaseBlob]]) -> None:
    """Stores each case, by id, and their order, unless this version is stored already."""
    if db.scalar(select(1).where(dataset_versions.c.dataset_hash == dataset.dataset_hash)):
        return
    version = (dataset.dataset_hash, dataset.dataset_id, plain(dataset.dataset_version), dataset.case_count)
    insert_rows(db, dataset_versions, [version])
    for batch in batches(enumerate(members), lambda member: size_of(member[1][1])):
        insert_rows(db, case_blobs, [blob for _, (_, blob) in batch], skip_existing=True)
        rows = [(dataset.dataset_hash, position, case_id, blob.case_hash) for position, (case_id, blob) in batch]
        insert_rows(db, dataset_version_cases, rows)


def add_plans(db: Connection, run_id: str, snapshots: Iterable[PlanSnapshot]) -> None:
    rows = [
        (
            run_id,
            plan.number,
            plan.plan_hash,
            dump(plan.group_indexes),
            plan.profile_group_id,
            len(plan.evaluator_manifest),
            dump(plan.evaluator_manifest),
            dump(plan.dimension_policies),
        )
        for plan in snapshots
    ]
    insert_rows(db, plans, rows)


def add_baseline(db: Connection, run_id: str, outcomes: Iterable[CaseOutcome]) -> None:
    for batch in batches(outcomes):
        insert_rows(db, baseline_cases, [(run_id, outcome.case_id, dump(outcome._asdict())) for outcome in batch])


def copy_for_retry(db: Connection, source_id: str, run_id: str, *, replies_are_stored: bool, recorded: bool) -> None:
    """Verdicts stand. A reply that errored keeps its findings, and a case with no reply starts afresh.

    A `recorded` reply that was no answer stands too, since it would only be read the same way again.
    """
    replied = executions.c.actual.is_not(None)
    answered = executions.c.attempt_count > 0 if recorded else replied
    decided = executions.c.verdict.is_not(None) & (executions.c.verdict != "error")
    # A redacted reply cannot be evaluated again, and asking for another would re-roll the answer.
    stands = decided | (answered & ~replied) if replies_are_stored else answered

    _copy_rows(db, executions, source_id, run_id, stands)
    _copy_rows(db, executions, source_id, run_id, replied & ~stands, reset=_JUDGEMENT)
    _copy_rows(db, executions, source_id, run_id, ~answered, reset=_JUDGEMENT | _CALLS)
    positions = select(executions.c.position).where(executions.c.run_id == source_id, answered)
    for table in (attempts, evaluator_results):
        _copy_rows(db, table, source_id, run_id, table.c.position.in_(positions))


def copy_baseline(db: Connection, source_id: str, run_id: str) -> None:
    _copy_rows(db, baseline_cases, source_id, run_id)


def _copy_rows(
    db: Connection, table: Table, source_id: str, run_id: str, *which: ColumnElement[bool], reset: Collection[str] = ()
) -> None:
    """Columns in `reset` are left out, so they take their defaults."""
    values: dict[str, ColumnElement[Any]] = {c.name: c for c in table.c if c.name not in reset}
    values["run_id"] = literal(run_id)
    if table is executions:
        padded_position = func.substr(cast(literal(10**12, BigInteger) + table.c.position, Text), 2, type_=Text)
        values["id"] = literal(_execution_id_prefix()).concat(padded_position)
        values["chunk_number"] = table.c.position // CHUNK_SIZE
    rows = select(*values.values()).where(table.c.run_id == source_id, *which)
    db.execute(table.insert().from_select(list(values), rows))
