"""Reading back the executions that a run has still to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import indexOf
from typing import Any

from sqlalchemy import Connection, bindparam, select

from vigilo.model.attempt import Attempt, Usage
from vigilo.model.case import Case
from vigilo.model.execution import EvaluatorResult
from vigilo.model.jsonvalue import Json, load
from vigilo.model.output import AgentOutput
from vigilo.store.engine.bulk import CASES_PER_FETCH, batches, first_batch, named_rows, size_of
from vigilo.store.engine.tables import IS_LAST_ATTEMPT, attempts, case_blobs, executions
from vigilo.store.read.records import results_at
from vigilo.store.rows import BLOB_COLUMNS, CaseBlob
from vigilo.targets.replies.stored import restored

_IS_PENDING = (executions.c.run_id == bindparam("run_id")) & executions.c.verdict.is_(None)
_IS_LISTED = executions.c.position.in_(bindparam("positions", expanding=True))
_PENDING = (
    select(
        *BLOB_COLUMNS,
        *executions.c["position", "id", "trial", "plan_number", "case_id", "case_name", "attempt_count"],
        *executions.c["input_tokens", "output_tokens", "cost", "latency_ms", "actual", "recorded_reply", "checks"],
        *executions.c["judge_input_tokens", "judge_output_tokens", "judge_cost"],
        *executions.c["user_input_tokens", "user_output_tokens", "user_cost"],
        attempts.c.id.label("attempt_id"),
    )
    .join_from(executions, case_blobs, case_blobs.c.case_hash == executions.c.case_hash)
    .outerjoin(attempts, IS_LAST_ATTEMPT)
    .where(_IS_PENDING)
)
_PENDING_IN_RANGE = _PENDING.where(
    executions.c.position >= bindparam("first"), executions.c.position < bindparam("end")
).order_by(executions.c.position)
_PENDING_LISTED = _PENDING.where(_IS_LISTED)
_OPEN_POSITIONS = select(executions.c.position).where(_IS_PENDING, _IS_LISTED)


@dataclass(slots=True)
class Job:
    """A pending execution, and how far it has come."""

    position: int
    execution_id: str
    trial: int
    plan_number: int
    case: Case
    attempt_count: int
    """Those that are committed."""
    attempt_id: str
    """Of the last attempt, if there was one."""
    usage: Usage
    latency_ms: float | None
    reply: AgentOutput | None
    judge_usage: Usage
    recorded_reply: Json
    """What the dataset gave as the reply, until an attempt has read it."""
    checks: Json
    """The case's own, or None."""
    simulated_user_usage: Usage
    earlier_results: Sequence[EvaluatorResult] = ()
    """In a retry, what the evaluators found in the reply before."""
    unsaved: list[Attempt] = field(default_factory=list)


def pending_jobs(db: Connection, run_id: str, positions: Sequence[int]) -> tuple[list[Job], Sequence[int]]:
    """Gives the first page of those among `positions` that have no verdict, in that order, and the positions left."""
    if isinstance(positions, range):
        rows = first_batch(db, _PENDING_IN_RANGE, run_id=run_id, first=positions.start, end=positions.stop)
    else:
        rows = next(batches(_pending_among(db, run_id, positions), size_of), [])
    jobs = list(map(_job, rows))
    if replied := {job.position: job for job in jobs if job.reply}:
        for position, results in results_at(db, run_id, list(replied)).items():
            replied[position].earlier_results = results
    return jobs, positions[indexOf(positions, jobs[-1].position) + 1 if jobs else len(positions) :]


def _pending_among(db: Connection, run_id: str, positions: Sequence[int]) -> Iterator[Any]:
    for batch in batches(positions):
        still_open = set(db.scalars(_OPEN_POSITIONS, {"run_id": run_id, "positions": batch}))
        wanted = filter(still_open.__contains__, batch)
        while few := list(islice(wanted, CASES_PER_FETCH)):
            found = db.execute(_PENDING_LISTED, {"run_id": run_id, "positions": few})
            rows = {row.position: row for row in named_rows(found)}
            yield from map(rows.__getitem__, few)


def _job(row: Any) -> Job:
    case = CaseBlob.in_row(row).to_case(row.case_id, row.case_name)
    return Job(
        row.position,
        row.id,
        row.trial,
        row.plan_number,
        case,
        row.attempt_count,
        row.attempt_id or "",
        Usage(row.input_tokens, row.output_tokens, row.cost),
        row.latency_ms,
        restored(load(row.actual), case) if row.actual else None,
        Usage(row.judge_input_tokens, row.judge_output_tokens, row.judge_cost),
        row.recorded_reply and load(row.recorded_reply),
        row.checks and load(row.checks),
        Usage(row.user_input_tokens, row.user_output_tokens, row.user_cost),
    )
