"""Reading executions back: whole, or as the jobs that a run has still to do."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, bindparam, exists, select

from vigilo.model.attempt import Attempt, Usage
from vigilo.model.case import Case, CaseDigests
from vigilo.model.execution import EvaluatorResult, Execution, Verdict
from vigilo.model.jsonvalue import Json, load
from vigilo.model.output import AgentOutput
from vigilo.policy.identity import case_digests, with_labels_of
from vigilo.policy.redaction import SUMMARY_MARKER
from vigilo.store import reviews
from vigilo.store.engine.bulk import askable, batches
from vigilo.store.engine.database import Store, StoreError
from vigilo.store.engine.tables import IS_LAST_ATTEMPT, attempts, case_blobs, evaluator_results, executions
from vigilo.store.read.runs import labels_read_by_plan, plans_of
from vigilo.store.rows import CaseBlob, PlannedCase, PlanSnapshot, StoredChecks
from vigilo.targets.replies.stored import restored

PAGE_SIZE = 250

JOBS_PER_PAGE = 500

_PENDING = (
    select(
        *executions.c["position", "id", "trial", "plan_number", "case_id", "case_name", "attempt_count"],
        *executions.c["input_tokens", "output_tokens", "cost", "latency_ms", "actual"],
        attempts.c.id,
        *case_blobs.c[
            "task_type", "case_group", "input_payload", "expected_output", "case_context", "case_metadata", "tags"
        ],
        *executions.c["judge_input_tokens", "judge_output_tokens", "judge_cost", "recorded_reply", "checks"],
        case_blobs.c.case_user,
        *executions.c["user_input_tokens", "user_output_tokens", "user_cost"],
    )
    .join_from(executions, case_blobs, case_blobs.c.case_hash == executions.c.case_hash)
    .outerjoin(attempts, IS_LAST_ATTEMPT)
    .where(executions.c.run_id == bindparam("run_id"), executions.c.verdict.is_(None))
)
_PENDING_IN_RANGE = (
    _PENDING.where(executions.c.position >= bindparam("first"), executions.c.position < bindparam("end"))
    .order_by(executions.c.position)
    .limit(JOBS_PER_PAGE)
)


def scan(store: Store, run_id: str, verdict: Verdict | None = None) -> Iterator[Execution]:
    """In dataset order. Each page is a transaction of its own, so a slow reader holds nothing up."""
    wanted = [] if verdict is None else [executions.c.verdict == verdict]
    after = -1
    while True:
        with store.reading() as db:
            page = _read(db, run_id, [executions.c.position > after, *wanted], PAGE_SIZE)
        yield from page
        if len(page) < PAGE_SIZE:
            return
        after = page[-1].position


def at(db: Connection, run_id: str, positions: Collection[int]) -> dict[int, Execution]:
    """By position, in dataset order."""
    return {each.position: each for each in _read(db, run_id, [executions.c.position.in_(positions)])}


def scan_at(store: Store, run_id: str, positions: Iterable[int]) -> Iterator[Execution]:
    """Streams any number of executions, in the order of `positions`."""
    for batch in batches(positions):
        with store.reading() as db:
            found = at(db, run_id, batch)
        yield from map(found.__getitem__, batch)


def of_case(db: Connection, run_id: str, case: str) -> list[Execution]:
    """The trials of the case with this id or name, or else of the cases whose id starts or ends so."""
    case, case_id = askable(case), executions.c.case_id
    exact = (case_id == case.lower()) | (executions.c.case_name == case)
    partial = case_id.startswith(case.lower(), autoescape=True) | case_id.endswith(case.lower(), autoescape=True)
    return _read(db, run_id, [exact]) or _read(db, run_id, [partial], PAGE_SIZE)


def planned_cases(store: Store, run_id: str) -> Iterator[PlannedCase]:
    """Gives a run's cases as they were planned, in dataset order."""
    own = executions.c["case_id", "case_name", "plan_number", "rule_ids", "tag_digests", *StoredChecks._fields]
    query = select(*own, *case_blobs.c).where(
        executions.c.run_id == run_id, executions.c.trial == 1, case_blobs.c.case_hash == executions.c.case_hash
    )
    with store.reading() as db:
        for row in db.execute(query.order_by(executions.c.position).execution_options(yield_per=PAGE_SIZE)):
            routing = (row.plan_number, load(row.rule_ids), load(row.tag_digests))
            checks = StoredChecks(row.plan_hash, row.checks, row.check_manifest)
            yield PlannedCase(row.case_id, row.case_name, CaseBlob(*row[len(own) :]), *routing, None, checks)


def lacks_recorded_replies(db: Connection, run_id: str) -> bool:
    """Whether a run of recorded replies has an execution whose reply was neither read nor kept."""
    lost = (executions.c.attempt_count == 0, executions.c.recorded_reply.is_(None))
    return bool(db.scalar(select(exists().where(executions.c.run_id == run_id, *lost))))


def _read(
    db: Connection, run_id: str, conditions: list[ColumnElement[bool]], limit: int | None = None
) -> list[Execution]:
    plans = plans_of(db, run_id)
    if not plans:
        raise StoreError(f"run {run_id} was deleted while it was being read")
    query = select(executions).where(executions.c.run_id == run_id, *conditions)
    rows = _dicts(db, query.order_by(executions.c.position).limit(limit))
    positions = [row["position"] for row in rows]
    tried = _by_position(db, attempts, run_id, positions)
    found = results_at(db, run_id, positions)
    digests = _digests(db, run_id, [row for row in rows if row["tags"][0] != "["])
    read = [
        _execution(row, plans[row["plan_number"]], tried[position], found.get(position, []), digests.get(position))
        for row, position in zip(rows, positions, strict=True)
    ]
    replies = {reply_id: each for each in read if (reply_id := each.reply_id)}
    for reply_id, labels in reviews.labels_of(db, replies).items():
        replies[reply_id].labels = labels
    for reply_id in reviews.drawn_among(db, replies):
        replies[reply_id].is_drawn = True
    return read


def results_at(db: Connection, run_id: str, positions: list[int]) -> dict[int, list[EvaluatorResult]]:
    found = _by_position(db, evaluator_results, run_id, positions)
    return {position: [_result(row) for row in rows] for position, rows in found.items()}


def _digests(db: Connection, run_id: str, redacted: list[dict[str, Any]]) -> dict[int, CaseDigests]:
    if not redacted:
        return {}
    query = select(case_blobs).where(case_blobs.c.case_hash.in_({row["case_hash"] for row in redacted}))
    cases = {blob.case_hash: CaseBlob(*blob).to_case() for blob in db.execute(query)}
    read = labels_read_by_plan(db, run_id)
    return {
        row["position"]: case_digests(cases[row["case_hash"]], with_labels_of(row["checks"], read[row["plan_number"]]))
        for row in redacted
    }


def _dicts(db: Connection, query: Any) -> list[dict[str, Any]]:
    result = db.execute(query)
    names = [str(name) for name in result.keys()]  # noqa: SIM118 (not a dict)
    return [dict(zip(names, row, strict=True)) for row in result.all()]


def _by_position(db: Connection, table: Table, run_id: str, positions: list[int]) -> dict[int, list[dict[str, Any]]]:
    query = select(table).where(table.c.run_id == run_id, table.c.position.in_(positions))
    grouped = defaultdict(list)
    for row in _dicts(db, query.order_by(table.c.position, table.c.number)):
        del row["run_id"]
        grouped[row.pop("position")].append(row)
    return grouped


def _execution(
    row: dict[str, Any],
    plan: PlanSnapshot,
    tried: list[dict[str, Any]],
    found: list[EvaluatorResult],
    digests: CaseDigests | None,
) -> Execution:
    manifest, checks = plan.evaluator_manifest, None
    if row["checks"]:
        manifest, checks = load(row["check_manifest"]) + manifest, SUMMARY_MARKER if digests else load(row["checks"])
    return Execution(
        execution_id=row["id"],
        position=row["position"],
        case_id=row["case_id"],
        case_name=row["case_name"],
        case_hash=row["case_hash"],
        plan_hash=row["plan_hash"] or plan.plan_hash,
        trial=row["trial"],
        task_type=row["task_type"],
        case_group=row["case_group"],
        status=row["status"],
        verdict=row["verdict"],
        cause=row["cause"],
        aggregate_score=row["aggregate_score"],
        dimension_scores=load(row["dimension_scores"]),
        blocking_failures=load(row["blocking_failures"]),
        failed_by_blocking=row["failed_by_blocking"],
        evaluator_error_count=row["evaluator_error_count"],
        profile_group_id=plan.profile_group_id,
        evaluator_manifest=manifest,
        expected_evaluator_count=len(manifest),
        dimension_policies=plan.dimension_policies,
        rule_ids=load(row["rule_ids"]),
        tag_digests=load(row["tag_digests"]),
        input_payload=load(row["input_payload"]),
        expected_output=load(row["expected_output"]),
        case_context=load(row["case_context"]),
        case_metadata=load(row["case_metadata"]),
        tags=load(row["tags"]),
        actual=load(row["actual"] or "null"),
        latency_ms=row["latency_ms"],
        usage=Usage(row["input_tokens"], row["output_tokens"], row["cost"]),
        judge_usage=Usage(row["judge_input_tokens"], row["judge_output_tokens"], row["judge_cost"]),
        attempts=[_attempt(attempt) for attempt in tried],
        evaluator_results=found,
        case_digests=digests,
        case_checks=checks,
        case_user=load(row["case_user"]),
        simulated_user_usage=Usage(row["user_input_tokens"], row["user_output_tokens"], row["user_cost"]),
    )


def _attempt(row: dict[str, Any]) -> Attempt:
    usage = Usage(row.pop("input_tokens"), row.pop("output_tokens"), row.pop("cost"))
    for name in ("error_body", "empty_paths", "teardown_error_body", "simulated_user_usage"):
        row[name] = row[name] and load(row[name])
    row["simulated_user_usage"] = Usage(**row["simulated_user_usage"] or {})
    return Attempt(attempt_id=row.pop("id"), usage=usage, **row)


def _result(row: dict[str, Any]) -> EvaluatorResult:
    del row["number"]
    evidence, raw_output = load(row.pop("evidence")), load(row.pop("raw_evaluator_output"))
    return EvaluatorResult(evidence=evidence, raw_evaluator_output=raw_output, **row)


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
        rows = db.execute(_PENDING_IN_RANGE, {"run_id": run_id, "first": positions.start, "end": positions.stop}).all()
        return _jobs(db, run_id, rows), range(rows[-1].position + 1 if rows else positions.stop, positions.stop)
    found: dict[int, Any] = {}
    page: list[int] = []
    while positions and not found:
        page, positions = list(positions[:JOBS_PER_PAGE]), positions[JOBS_PER_PAGE:]
        query = _PENDING.where(executions.c.position.in_(page))
        found = {row.position: row for row in db.execute(query, {"run_id": run_id})}
    return _jobs(db, run_id, [found[position] for position in page if position in found]), positions


def _jobs(db: Connection, run_id: str, rows: Sequence[Any]) -> list[Job]:
    jobs = []
    for row in rows:
        position, execution_id, trial, plan_number, case_id, name, attempt_count = row[:7]
        input_tokens, output_tokens, cost, latency_ms, actual, attempt_id = row[7:13]
        case = CaseBlob._make(("", *row[13:20], row[25])).to_case(case_id, name)
        reply = restored(load(actual), case) if actual else None
        progress = (attempt_count, attempt_id or "", Usage(input_tokens, output_tokens, cost), latency_ms, reply)
        rest = (Usage(*row[20:23]), row[23] and load(row[23]), row[24] and load(row[24]), Usage(*row[26:29]))
        jobs.append(Job(position, execution_id, trial, plan_number, case, *progress, *rest))
    if replied := {job.position: job for job in jobs if job.reply}:
        for position, results in results_at(db, run_id, list(replied)).items():
            replied[position].earlier_results = results
    return jobs
