"""Reading executions back whole."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, select

from vigilo.model.attempt import Attempt
from vigilo.model.case import CaseDigests
from vigilo.model.execution import EvaluatorResult, Execution, Verdict
from vigilo.model.jsonvalue import load
from vigilo.model.usage import Usage
from vigilo.policy.identity import case_digests
from vigilo.store.cases import CaseBlob
from vigilo.store.engine.bulk import askable
from vigilo.store.engine.database import Store, StoreError
from vigilo.store.engine.tables import attempts, case_blobs, evaluator_results, executions
from vigilo.store.plans import PlanSnapshot, labels_read_by_plan, plans_of

PAGE_SIZE = 250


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


def at(db: Connection, run_id: str, positions: Collection[int]) -> list[Execution]:
    """In dataset order."""
    return _read(db, run_id, [executions.c.position.in_(positions)])


def of_case(db: Connection, run_id: str, case: str) -> list[Execution]:
    """The trials of the case with this id or name, or else of the cases whose id starts or ends so."""
    case, case_id = askable(case), executions.c.case_id
    exact = (case_id == case.lower()) | (executions.c.case_name == case)
    partial = case_id.startswith(case.lower(), autoescape=True) | case_id.endswith(case.lower(), autoescape=True)
    return _read(db, run_id, [exact]) or _read(db, run_id, [partial], PAGE_SIZE)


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
    return [
        _execution(row, plans[row["plan_number"]], tried[position], found.get(position, []), digests.get(position))
        for row, position in zip(rows, positions, strict=True)
    ]


def results_at(db: Connection, run_id: str, positions: list[int]) -> dict[int, list[EvaluatorResult]]:
    found = _by_position(db, evaluator_results, run_id, positions)
    return {position: [_result(row) for row in rows] for position, rows in found.items()}


def _digests(db: Connection, run_id: str, redacted: list[dict[str, Any]]) -> dict[int, CaseDigests]:
    if not redacted:
        return {}
    query = select(case_blobs).where(case_blobs.c.case_hash.in_({row["case_hash"] for row in redacted}))
    cases = {blob.case_hash: CaseBlob(*blob).to_case() for blob in db.execute(query)}
    read = labels_read_by_plan(db, run_id)
    return {row["position"]: case_digests(cases[row["case_hash"]], read[row["plan_number"]]) for row in redacted}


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
    return Execution(
        execution_id=row["id"],
        position=row["position"],
        case_id=row["case_id"],
        case_name=row["case_name"],
        case_hash=row["case_hash"],
        plan_hash=plan.plan_hash,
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
        evaluator_manifest=plan.evaluator_manifest,
        expected_evaluator_count=len(plan.evaluator_manifest),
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
    )


def _attempt(row: dict[str, Any]) -> Attempt:
    usage = Usage(row.pop("input_tokens"), row.pop("output_tokens"), row.pop("cost"))
    error_body, empty_paths = load(row.pop("error_body") or "null"), load(row.pop("empty_paths"))
    return Attempt(attempt_id=row.pop("id"), usage=usage, error_body=error_body, empty_paths=empty_paths, **row)


def _result(row: dict[str, Any]) -> EvaluatorResult:
    del row["number"]
    evidence, raw_output = load(row.pop("evidence")), load(row.pop("raw_evaluator_output"))
    return EvaluatorResult(evidence=evidence, raw_evaluator_output=raw_output, **row)
