"""The executions that a run has still to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, bindparam, select

from vigilo.model.attempt import Attempt
from vigilo.model.case import Case
from vigilo.model.execution import EvaluatorResult
from vigilo.model.jsonvalue import load
from vigilo.model.output import AgentOutput
from vigilo.model.usage import Usage
from vigilo.store.cases import CaseBlob
from vigilo.store.engine.tables import attempts, case_blobs, executions
from vigilo.store.read.records import results_at
from vigilo.targets.replies.reply import restored

PAGE_SIZE = 500

_execution, _blob = executions.c, case_blobs.c
_LAST_ATTEMPT = (
    (attempts.c.run_id == _execution.run_id)
    & (attempts.c.position == _execution.position)
    & (attempts.c.number == _execution.attempt_count)
)
_PAGE = (
    select(
        *_execution["position", "id", "trial", "plan_number", "case_id", "case_name", "attempt_count"],
        *_execution["input_tokens", "output_tokens", "cost", "latency_ms", "actual"],
        attempts.c.id,
        *_blob["task_type", "case_group", "input_payload", "expected_output", "case_context", "case_metadata", "tags"],
        *_execution["judge_input_tokens", "judge_output_tokens", "judge_cost"],
    )
    .join_from(executions, case_blobs, _blob.case_hash == _execution.case_hash)
    .outerjoin(attempts, _LAST_ATTEMPT)
    .where(_execution.run_id == bindparam("run_id"), _execution.verdict.is_(None))
    .where(_execution.position >= bindparam("first"), _execution.position < bindparam("end"))
    .order_by(_execution.position)
    .limit(PAGE_SIZE)
)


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
    earlier_results: Sequence[EvaluatorResult] = ()
    """In a retry, what the evaluators found in the reply before."""
    unsaved: list[Attempt] = field(default_factory=list)


def pending_jobs(db: Connection, run_id: str, positions: range) -> list[Job]:
    """The first page of those among `positions` that have no verdict."""
    rows = db.execute(_PAGE, {"run_id": run_id, "first": positions.start, "end": positions.stop}).all()
    jobs = []
    for row in rows:
        position, execution_id, trial, plan_number, case_id, name, attempt_count = row[:7]
        input_tokens, output_tokens, cost, latency_ms, actual, attempt_id = row[7:13]
        case = CaseBlob("", *row[13:20]).to_case(case_id, name)
        reply = restored(load(actual), case) if actual else None
        progress = (attempt_count, attempt_id or "", Usage(input_tokens, output_tokens, cost), latency_ms, reply)
        jobs.append(Job(position, execution_id, trial, plan_number, case, *progress, Usage(*row[20:])))
    if replied := {job.position: job for job in jobs if job.reply}:
        for position, results in results_at(db, run_id, list(replied)).items():
            replied[position].earlier_results = results
    return jobs
