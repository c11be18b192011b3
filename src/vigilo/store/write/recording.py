"""Committing what happened to executions, each step at most once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, or_, select

from vigilo.model.attempt import Attempt
from vigilo.model.execution import EvaluatorResult
from vigilo.model.jsonvalue import dump
from vigilo.model.run import UNFINISHED
from vigilo.model.usage import Usage
from vigilo.policy.scoring.verdict import Score
from vigilo.store.engine import locks
from vigilo.store.engine.bulk import insert_rows, plain, update_rows
from vigilo.store.engine.tables import attempts, evaluator_results, executions, runs

_COLUMNS = (
    *("status", "verdict", "cause", "aggregate_score", "dimension_scores", "failed_by_blocking"),
    *("evaluator_error_count", "attempt_count", "latency_ms", "input_tokens", "output_tokens", "cost"),
    *("judge_input_tokens", "judge_output_tokens", "judge_cost", "reply_preview", "blocking_failures", "actual"),
)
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
class Step:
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
    replaces_results: bool = False
    """The execution has results from the run that it retries, and `score` includes those that stand."""


def record(db: Connection, run_id: str, steps: Sequence[Step]) -> list[bool]:
    """Says of each step whether it was taken. It is not if the run has ended, or another writer got there first."""
    locks.hold(db, run_id, shared=True)
    found = db.execute(_STILL_OPEN, {"run_id": run_id, "positions": [step.position for step in steps]}).all()
    attempt_counts: dict[int, int] = dict(found)

    taken, execution_rows, attempt_rows, result_rows = [], [], [], []
    for step in steps:
        is_next = attempt_counts.pop(step.position, None) == step.earlier_attempt_count
        taken.append(is_next)
        if not is_next:
            continue
        execution_rows.append(_execution_row(run_id, step))
        for attempt in step.attempts:
            attempt_rows.append(_attempt_row(run_id, step.position, attempt))
        for number, result in enumerate(step.score.results if step.score else ()):
            result_rows.append(_result_row(run_id, step.position, number, result))
    if redone := [
        step.position for step, is_next in zip(steps, taken, strict=True) if is_next and step.replaces_results
    ]:
        results = evaluator_results.c
        db.execute(delete(evaluator_results).where(results.run_id == run_id, results.position.in_(redone)))
    update_rows(db, executions, execution_rows, columns=_COLUMNS)
    insert_rows(db, attempts, attempt_rows)
    insert_rows(db, evaluator_results, result_rows)
    return taken


def _execution_row(run_id: str, step: Step) -> tuple[Any, ...]:
    score, usage, judge_usage = step.score, step.usage, step.judge_usage
    decision = score and (
        "completed" if step.actual else "failed",
        score.verdict,
        plain(score.cause),
        score.aggregate_score,
        dump(score.dimension_scores),
        score.failed_by_blocking,
        score.evaluator_error_count,
    )
    return (
        *(decision or _UNDECIDED),
        step.earlier_attempt_count + len(step.attempts),
        step.latency_ms,
        usage.input_tokens,
        usage.output_tokens,
        usage.cost,
        judge_usage.input_tokens,
        judge_usage.output_tokens,
        judge_usage.cost,
        plain(step.reply_preview),
        dump(score.blocking_failures) if score and score.blocking_failures else "[]",
        step.actual,
        run_id,
        step.position,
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
