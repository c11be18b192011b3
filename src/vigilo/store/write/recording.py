"""Committing what happened to executions, each update at most once, and ending a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, or_, select, update

from vigilo.model.attempt import Attempt, Usage
from vigilo.model.execution import EvaluatorResult
from vigilo.model.jsonvalue import dump
from vigilo.model.run import UNFINISHED, RunDocument, RunStatus
from vigilo.policy.scoring.verdict import Score
from vigilo.store.engine import locks
from vigilo.store.engine.bulk import insert_rows, plain, update_rows
from vigilo.store.engine.tables import attempts, chunks, evaluator_results, executions, runs
from vigilo.store.read.runs import is_unfinished

_COLUMNS = (
    *("status", "verdict", "cause", "aggregate_score", "dimension_scores", "failed_by_blocking"),
    *("evaluator_error_count", "attempt_count", "latency_ms", "input_tokens", "output_tokens", "cost"),
    *("judge_input_tokens", "judge_output_tokens", "judge_cost", "reply_preview", "blocking_failures", "actual"),
    *("recorded_reply", "user_input_tokens", "user_output_tokens", "user_cost"),
)
_NOTHING_SPENT = Usage()
_UNDECIDED = ("pending", None, None, None, "{}", False, 0)
_STILL_OPEN = (
    select(executions.c.position, executions.c.attempt_count)
    .where(executions.c.run_id == bindparam("run_id"), executions.c.verdict.is_(None))
    .where(executions.c.position.in_(bindparam("positions", expanding=True)))
    .where(exists().where(runs.c.id == bindparam("run_id"), or_(*(runs.c.status == each for each in UNFINISHED))))
    .order_by(executions.c.position)
    .with_for_update()
)


@dataclass(slots=True, kw_only=True)
class ExecutionUpdate:
    """An execution's new state, already redacted: more attempts, a verdict, or both."""

    position: int
    earlier_attempt_count: int
    attempts: Sequence[Attempt]
    usage: Usage
    latency_ms: float | None
    actual: str | None
    """The reply as JSON."""
    reply_preview: str | None
    score: Score | None = None
    judge_usage: Usage = field(default_factory=Usage)
    simulated_user_usage: Usage = field(default_factory=Usage)
    replaces_results: bool = False
    """The execution has results from the run that it retries, and `score` includes those that stand."""


def record(db: Connection, run_id: str, updates: Sequence[ExecutionUpdate]) -> list[bool]:
    """Says of each update whether it was taken. It is not if the run has ended, or another writer got there first."""
    locks.hold(db, run_id, shared=True)
    found = db.execute(_STILL_OPEN, {"run_id": run_id, "positions": [change.position for change in updates]}).all()
    attempt_counts: dict[int, int] = dict(found)

    taken, redone, execution_rows, attempt_rows, result_rows = [], [], [], [], []
    for change in updates:
        is_next = attempt_counts.pop(change.position, None) == change.earlier_attempt_count
        taken.append(is_next)
        if not is_next:
            continue
        if change.replaces_results:
            redone.append(change.position)
        execution_rows.append(_execution_row(run_id, change))
        for attempt in change.attempts:
            attempt_rows.append(_attempt_row(run_id, change.position, attempt))
        for number, result in enumerate(change.score.results if change.score else ()):
            result_rows.append(_result_row(run_id, change.position, number, result))
    if redone:
        results = evaluator_results.c
        db.execute(delete(evaluator_results).where(results.run_id == run_id, results.position.in_(redone)))
    update_rows(db, executions, execution_rows, columns=_COLUMNS)
    insert_rows(db, attempts, attempt_rows)
    insert_rows(db, evaluator_results, result_rows)
    return taken


def _execution_row(run_id: str, change: ExecutionUpdate) -> tuple[Any, ...]:
    score, usage, judge_usage, user_usage = change.score, change.usage, change.judge_usage, change.simulated_user_usage
    decision = score and (
        "completed" if change.actual else "failed",
        score.verdict,
        plain(score.cause),
        score.aggregate_score,
        dump(score.dimension_scores),
        score.failed_by_blocking,
        score.evaluator_error_count,
    )
    return (
        *(decision or _UNDECIDED),
        change.earlier_attempt_count + len(change.attempts),
        change.latency_ms,
        usage.input_tokens,
        usage.output_tokens,
        usage.cost,
        judge_usage.input_tokens,
        judge_usage.output_tokens,
        judge_usage.cost,
        plain(change.reply_preview),
        dump(score.blocking_failures) if score and score.blocking_failures else "[]",
        change.actual,
        None,
        user_usage.input_tokens,
        user_usage.output_tokens,
        user_usage.cost,
        run_id,
        change.position,
    )


def _attempt_row(run_id: str, position: int, attempt: Attempt) -> tuple[Any, ...]:
    return (
        run_id,
        position,
        attempt.number,
        attempt.attempt_id,
        attempt.status,
        attempt.latency_ms,
        attempt.http_status,
        attempt.throttled_count,
        attempt.usage.input_tokens,
        attempt.usage.output_tokens,
        attempt.usage.cost,
        attempt.error_kind,
        plain(attempt.error),
        None if attempt.error_body is None else dump(attempt.error_body),
        attempt.is_web_page,
        dump(attempt.empty_paths) if attempt.empty_paths else "[]",
        attempt.first_token_ms,
        attempt.restart_count,
        attempt.cause_kind,
        None if attempt.simulated_user_usage == _NOTHING_SPENT else dump(attempt.simulated_user_usage),
        plain(attempt.teardown_error),
        None if attempt.teardown_error_body is None else dump(attempt.teardown_error_body),
    )


def _result_row(run_id: str, position: int, number: int, result: EvaluatorResult) -> tuple[Any, ...]:
    return (
        run_id,
        position,
        number,
        result.binding_id,
        result.ref,
        result.dimension,
        plain(result.source_dimension),
        result.status,
        result.score,
        result.weight,
        result.blocking,
        result.severity,
        plain(result.failure_category),
        plain(result.reason),
        dump(result.evidence),
        dump(result.raw_evaluator_output),
    )


def mark_running(db: Connection, run_id: str) -> None:
    db.execute(update(runs).where(runs.c.id == run_id, runs.c.status == "pending").values(status="running"))


def close_run(db: Connection, run_id: str, status: RunStatus) -> bool:
    """Shuts out every other writer and cancels what is left. False if the run has ended already.

    The caller decides the gate and calls `save_outcome` in the same transaction.
    """
    locks.hold(db, run_id)
    if not is_unfinished(db, run_id):
        return False
    open_executions = (executions.c.run_id == run_id) & executions.c.verdict.is_(None)
    db.execute(update(executions).where(open_executions).values(status="cancelled"))
    open_chunks = update(chunks).where(chunks.c.run_id == run_id, chunks.c.status == "pending")
    if status != "completed":
        cut_short = select(executions.c.chunk_number).where(open_executions)
        db.execute(open_chunks.where(chunks.c.number.in_(cut_short)).values(status="cancelled"))
    db.execute(open_chunks.values(status="completed"))
    return True


def drop_unread_replies(db: Connection, run_id: str) -> None:
    """Removes the recorded replies that a run which was cut short did not get to."""
    unread = (executions.c.run_id == run_id) & executions.c.verdict.is_(None) & executions.c.recorded_reply.is_not(None)
    db.execute(update(executions).where(unread).values(recorded_reply=None))


def save_outcome(db: Connection, run: RunDocument) -> None:
    outcome = {"status": run.status, "gate_status": run.gate_status, "document": dump(run)}
    db.execute(update(runs).where(runs.c.id == run.run_id).values(outcome))
