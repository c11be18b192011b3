"""Starting a retry from the rows of the run that it repeats."""

from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Table, Text, cast, func, literal, select, true

from vigilo.store.engine.tables import attempts, baseline_cases, evaluator_results, executions
from vigilo.store.write.creation import CHUNK_SIZE, execution_id_prefix

_JUDGEMENT = {
    *("status", "verdict", "cause", "aggregate_score", "dimension_scores", "blocking_failures", "failed_by_blocking"),
    "evaluator_error_count",
}
_CALLS = {"attempt_count", "input_tokens", "output_tokens", "cost"}


def copy_for_retry(db: Connection, source_id: str, run_id: str, *, replies_are_stored: bool) -> None:
    """Verdicts stand. A reply that errored keeps its findings, and a case with no reply starts afresh."""
    replied = executions.c.actual.is_not(None)
    decided = executions.c.verdict.is_not(None) & (executions.c.verdict != "error")
    # A redacted reply cannot be evaluated again, and asking for another would re-roll the answer.
    stands = decided if replies_are_stored else replied

    _copy(db, executions, source_id, run_id, stands)
    _copy(db, executions, source_id, run_id, replied & ~stands, reset=_JUDGEMENT)
    _copy(db, executions, source_id, run_id, ~replied, reset=_JUDGEMENT | _CALLS)
    positions = select(executions.c.position).where(executions.c.run_id == source_id, replied)
    for table in (attempts, evaluator_results):
        _copy(db, table, source_id, run_id, table.c.position.in_(positions))


def copy_baseline(db: Connection, source_id: str, run_id: str) -> None:
    _copy(db, baseline_cases, source_id, run_id)


def _copy(
    db: Connection,
    table: Table,
    source_id: str,
    run_id: str,
    which: ColumnElement[bool] | None = None,
    reset: set[str] | None = None,
) -> None:
    """Columns in `reset` are left out, so they take their defaults."""
    values: dict[str, ColumnElement[Any]] = {c.name: c for c in table.c if c.name not in (reset or ())}
    values["run_id"] = literal(run_id)
    if table is executions:
        padded_position = func.substr(cast(literal(10**12, BigInteger) + table.c.position, Text), 2, type_=Text)
        values["id"] = literal(execution_id_prefix()).concat(padded_position)
        values["chunk_number"] = table.c.position // CHUNK_SIZE
    rows = select(*values.values()).where(table.c.run_id == source_id, true() if which is None else which)
    db.execute(table.insert().from_select(list(values), rows))
