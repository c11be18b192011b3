"""Storing a new run. The caller does all of it in one transaction, so that no run is ever seen half made."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import Connection

from vigilo.model.jsonvalue import dump
from vigilo.model.run import RunDocument
from vigilo.policy.redaction import SUMMARY_MARKER
from vigilo.store.cases import CASES_LOCK, CaseBlob
from vigilo.store.engine import locks
from vigilo.store.engine.bulk import batches, insert_rows, plain
from vigilo.store.engine.tables import chunks, executions, runs
from vigilo.store.read.runs import RunSetup

CHUNK_SIZE = 100

_COLUMNS = (
    *("run_id", "position", "id", "chunk_number", "plan_number", "trial"),
    *("case_id", "case_name", "case_hash", "task_type", "case_group", "rule_ids", "tag_digests"),
    *("tags", "input_payload", "expected_output", "case_context", "case_metadata"),
)


class PlannedCase(NamedTuple):
    case_id: str
    case_name: str | None
    blob: CaseBlob
    plan_number: int
    rule_ids: list[str]
    tag_digests: list[str]


def begin(db: Connection) -> None:
    locks.hold(db, CASES_LOCK)
    if db.dialect.name == "postgresql":
        # A filter may pass over a million cases between two inserts. No worker waits for this transaction.
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10min'")


def add_run(db: Connection, run: RunDocument, setup: RunSetup, chunk_size: int = CHUNK_SIZE) -> None:
    identity = (run.run_id, plain(run.label), run.status, run.gate_status, run.created_at, run.dataset.dataset_hash)
    insert_rows(db, runs, [(*identity, dump(setup), dump(run))])
    total = run.expected_execution_count
    for firsts in batches(range(0, total, chunk_size)):
        rows = [(run.run_id, first // chunk_size, first, min(first + chunk_size, total), "pending") for first in firsts]
        insert_rows(db, chunks, rows, columns=("run_id", "number", "first_position", "end_position", "status"))


def add_executions(
    db: Connection, run: RunDocument, cases: Iterable[PlannedCase], *, redact: bool, chunk_size: int = CHUNK_SIZE
) -> None:
    for batch in batches(_pending_rows(run, cases, redact, chunk_size)):
        insert_rows(db, executions, batch, columns=_COLUMNS)


def execution_id_prefix() -> str:
    """An execution's id is a UUID: this random start, and its position as the last twelve digits."""
    return str(uuid4())[:-12]


def _pending_rows(
    run: RunDocument, cases: Iterable[PlannedCase], redact: bool, chunk_size: int
) -> Iterator[tuple[Any, ...]]:
    redacted = (dump(SUMMARY_MARKER),) * 5
    prefix = execution_id_prefix()
    position = 0
    for case_id, case_name, blob, plan_number, rule_ids, tag_digests in cases:
        routing = (case_id, plain(case_name), blob.case_hash, blob.task_type, blob.case_group)
        matches = (dump(rule_ids) if rule_ids else "[]", dump(tag_digests) if tag_digests else "[]")
        content = (blob.tags, blob.input_payload, blob.expected_output, blob.case_context, blob.case_metadata)
        shared = (*routing, *matches, *(redacted if redact else content))
        for trial in range(1, run.trials + 1):
            yield run.run_id, position, f"{prefix}{position:012}", position // chunk_size, plan_number, trial, *shared
            position += 1
