"""Reading executions back whole.

Each is put together as the JSON that an export has, from columns that mostly hold JSON already and are not parsed for
it. An `Execution` is read from that, just as from an export.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any

from msgspec import Raw, defstruct
from msgspec.json import Decoder, encode
from sqlalchemy import Column, ColumnElement, Connection, Table, exists, select

from vigilo.model.attempt import Usage
from vigilo.model.case import CaseDigests
from vigilo.model.execution import EvaluatorResult, Execution, Verdict
from vigilo.model.jsonvalue import JsonObject, load
from vigilo.policy.identity import case_digests, with_labels_of
from vigilo.policy.redaction import SUMMARY_MARKER
from vigilo.store import reviews
from vigilo.store.engine.bulk import CASES_PER_FETCH, askable, batches, first_batch, named_rows
from vigilo.store.engine.database import Store, StoreError
from vigilo.store.engine.tables import attempts, case_blobs, evaluator_results, executions, plans
from vigilo.store.read.runs import labels_read_by_plan
from vigilo.store.rows import CaseBlob, PlannedCase, StoredChecks

MAX_PARTIAL_MATCHES = 250

_NOT_EXPORTED = ("run_id", "chunk_number", "attempt_count", "reply_preview", "recorded_reply")
_NOTHING_SPENT = encode(Usage())
_Result = defstruct("Result", [each.name for each in fields(EvaluatorResult)], gc=False)
_parse_execution = Decoder(Execution).decode
_parse_results = Decoder(list[EvaluatorResult]).decode


def scan_json(store: Store, run_id: str, verdict: Verdict | None = None) -> Iterator[bytes]:
    """In dataset order. Each page is a transaction of its own, so a slow reader holds nothing up."""
    wanted = [] if verdict is None else [executions.c.verdict == verdict]
    after = -1
    while True:
        with store.reading() as db:
            rows = first_batch(db, _executions(run_id, executions.c.position > after, *wanted))
            page = _as_json(db, run_id, rows)
        if not page:
            return
        yield from page
        after = rows[-1].position


def scan(store: Store, run_id: str, verdict: Verdict | None = None) -> Iterator[Execution]:
    return map(_parse_execution, scan_json(store, run_id, verdict))


def at(db: Connection, run_id: str, positions: Collection[int]) -> dict[int, Execution]:
    """By position, in dataset order."""
    return {each.position: each for each in _read(db, run_id, executions.c.position.in_(positions))}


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
    return _read(db, run_id, exact) or _read(db, run_id, partial, MAX_PARTIAL_MATCHES)


def results_at(db: Connection, run_id: str, positions: list[int]) -> dict[int, list[EvaluatorResult]]:
    return {position: _parse_results(encode(found)) for position, found in _results(db, run_id, positions).items()}


def planned_cases(store: Store, run_id: str) -> Iterator[PlannedCase]:
    """Gives a run's cases as they were planned, in dataset order."""
    own = executions.c["case_id", "case_name", "plan_number", "rule_ids", "tag_digests", *StoredChecks._fields]
    query = select(*own, *case_blobs.c).where(
        executions.c.run_id == run_id, executions.c.trial == 1, case_blobs.c.case_hash == executions.c.case_hash
    )
    with store.reading() as db:
        for row in db.execute(query.order_by(executions.c.position).execution_options(yield_per=CASES_PER_FETCH)):
            routing = (row.plan_number, load(row.rule_ids), load(row.tag_digests))
            checks = StoredChecks(row.plan_hash, row.checks, row.check_manifest)
            yield PlannedCase(row.case_id, row.case_name, CaseBlob(*row[len(own) :]), *routing, None, checks)


def lacks_recorded_replies(db: Connection, run_id: str) -> bool:
    """Whether a run of recorded replies has an execution whose reply was neither read nor kept."""
    lost = (executions.c.attempt_count == 0, executions.c.recorded_reply.is_(None))
    return bool(db.scalar(select(exists().where(executions.c.run_id == run_id, *lost))))


def _executions(run_id: str, *conditions: ColumnElement[bool]) -> Any:
    query = select(*_exported_columns(executions)).where(executions.c.run_id == run_id, *conditions)
    return query.order_by(executions.c.position)


def _exported_columns(table: Table) -> list[Column[Any]]:
    return [each for each in table.c if each.name not in _NOT_EXPORTED]


def _read(db: Connection, run_id: str, condition: ColumnElement[bool], limit: int | None = None) -> list[Execution]:
    rows = list(named_rows(db.execute(_executions(run_id, condition).limit(limit))))
    return list(map(_parse_execution, _as_json(db, run_id, rows)))


def _as_json(db: Connection, run_id: str, rows: Sequence[Any]) -> list[bytes]:
    plan_of = {plan.number: plan for plan in named_rows(db.execute(select(plans).where(plans.c.run_id == run_id)))}
    if not plan_of:
        raise StoreError(f"run {run_id} was deleted while it was being read")
    positions = [row.position for row in rows]
    tried, found = defaultdict(list), _results(db, run_id, positions)
    for attempt in named_rows(db.execute(_parts(select(*_exported_columns(attempts)), attempts, run_id, positions))):
        tried[attempt.position].append(attempt)
    digests = _digests(db, run_id, [row for row in rows if row.tags[0] != "["])
    reply_ids = {row.position: tried[row.position][-1].id for row in rows if row.actual and tried[row.position]}
    labels, drawn = reviews.labels_of(db, reply_ids.values()), reviews.drawn_among(db, reply_ids.values())
    written = []
    for row, position in zip(rows, positions, strict=True):
        record = _execution(row, plan_of[row.plan_number], tried[position], found[position], digests.get(position))
        reply_id = reply_ids.get(position, "")
        record["labels"], record["is_drawn"] = labels.get(reply_id, ()), reply_id in drawn
        written.append(encode(record))
    return written


def _digests(db: Connection, run_id: str, redacted: list[Any]) -> dict[int, CaseDigests]:
    if not redacted:
        return {}
    read, digests, rows_of = labels_read_by_plan(db, run_id), {}, defaultdict(list)
    for row in redacted:
        rows_of[row.case_hash].append(row)
    query = select(case_blobs).where(case_blobs.c.case_hash.in_(rows_of)).execution_options(yield_per=CASES_PER_FETCH)
    for blob in db.execute(query):
        case = CaseBlob(*blob).to_case()
        for row in rows_of[blob.case_hash]:
            digests[row.position] = case_digests(case, with_labels_of(row.checks, read[row.plan_number]))
    return digests


def _parts(query: Any, table: Table, run_id: str, positions: list[int]) -> Any:
    """Narrows a query to the attempts or results of these executions."""
    is_range = positions and positions == list(range(positions[0], positions[0] + len(positions)))
    wanted = table.c.position.between(positions[0], positions[-1]) if is_range else table.c.position.in_(positions)
    return query.where(table.c.run_id == run_id, wanted).order_by(table.c.position, table.c.number)


def _execution(row: Any, plan: Any, tried: list[Any], found: list[Any], digests: CaseDigests | None) -> JsonObject:
    """Gives the fields of an `Execution`, as far as `labels`."""
    manifest: Raw | list[JsonObject] = Raw(plan.evaluator_manifest)
    evaluator_count, checks = plan.expected_evaluator_count, None
    if row.checks:
        manifest = whole = load(row.check_manifest) + load(plan.evaluator_manifest)
        evaluator_count, checks = len(whole), SUMMARY_MARKER if digests else load(row.checks)
    return {
        "execution_id": row.id,
        "position": row.position,
        "case_id": row.case_id,
        "case_name": row.case_name,
        "case_hash": row.case_hash,
        "plan_hash": row.plan_hash or plan.plan_hash,
        "trial": row.trial,
        "task_type": row.task_type,
        "case_group": row.case_group,
        "status": row.status,
        "verdict": row.verdict,
        "cause": row.cause,
        "aggregate_score": row.aggregate_score,
        "dimension_scores": Raw(row.dimension_scores),
        "blocking_failures": Raw(row.blocking_failures),
        "failed_by_blocking": row.failed_by_blocking,
        "evaluator_error_count": row.evaluator_error_count,
        "profile_group_id": plan.profile_group_id,
        "evaluator_manifest": manifest,
        "expected_evaluator_count": evaluator_count,
        "dimension_policies": Raw(plan.dimension_policies),
        "rule_ids": Raw(row.rule_ids),
        "tag_digests": Raw(row.tag_digests),
        "input_payload": Raw(row.input_payload),
        "expected_output": Raw(row.expected_output),
        "case_context": Raw(row.case_context),
        "case_metadata": Raw(row.case_metadata),
        "tags": Raw(row.tags),
        "actual": Raw(row.actual or "null"),
        "latency_ms": row.latency_ms,
        "usage": _usage(row.input_tokens, row.output_tokens, row.cost),
        "judge_usage": _usage(row.judge_input_tokens, row.judge_output_tokens, row.judge_cost),
        "attempts": list(map(_attempt, tried)),
        "evaluator_results": found,
        "case_digests": digests,
        "case_checks": checks,
        "case_user": Raw(row.case_user),
        "simulated_user_usage": _usage(row.user_input_tokens, row.user_output_tokens, row.user_cost),
    }


def _usage(input_tokens: int | None, output_tokens: int | None, cost: float | None) -> JsonObject:
    return {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost": cost}


def _attempt(row: Any) -> JsonObject:
    return {
        "attempt_id": row.id,
        "number": row.number,
        "status": row.status,
        "latency_ms": row.latency_ms,
        "first_token_ms": row.first_token_ms,
        "http_status": row.http_status,
        "throttled_count": row.throttled_count,
        "restart_count": row.restart_count,
        "error_kind": row.error_kind,
        "cause_kind": row.cause_kind,
        "error": row.error,
        "error_body": row.error_body and Raw(row.error_body),
        "usage": _usage(row.input_tokens, row.output_tokens, row.cost),
        "simulated_user_usage": Raw(row.simulated_user_usage or _NOTHING_SPENT),
        "teardown_error": row.teardown_error,
        "teardown_error_body": row.teardown_error_body and Raw(row.teardown_error_body),
        "is_web_page": row.is_web_page,
        "empty_paths": Raw(row.empty_paths),
    }


def _results(db: Connection, run_id: str, positions: list[int]) -> defaultdict[int, list[Any]]:
    """Each field of an `EvaluatorResult` has a column of its name."""
    columns = evaluator_results.c["position", *_Result.__struct_fields__]
    found = defaultdict(list)
    for position, *values in db.execute(_parts(select(*columns), evaluator_results, run_id, positions)).all():
        result: Any = _Result(*values)
        result.evidence, result.raw_evaluator_output = Raw(result.evidence), Raw(result.raw_evaluator_output)
        found[position].append(result)
    return found
