"""What a gate and a comparison read of a run's executions."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, exists, func, null, select

from vigilo.model.attempt import Usage
from vigilo.model.execution import LACKS_EVIDENCE, ExecutionFacts
from vigilo.model.jsonvalue import load
from vigilo.model.run import EvaluatorTotals, Summary
from vigilo.policy.identity import case_digests, with_labels_of
from vigilo.store.engine.bulk import BATCH_SIZE, CASES_PER_FETCH, named_rows
from vigilo.store.engine.tables import (
    IS_LAST_ATTEMPT,
    attempts,
    case_blobs,
    dataset_version_cases,
    evaluator_results,
    executions,
)
from vigilo.store.read.runs import labels_read_by_plan, plans_of
from vigilo.store.rows import BLOB_COLUMNS, CaseBlob

_FACTS = select(
    *executions.c["position", "case_id", "case_name", "case_hash", "plan_number", "verdict", "cause"],
    *executions.c["aggregate_score", "dimension_scores", "failed_by_blocking", "evaluator_error_count"],
    *executions.c["rule_ids", "tags", "tag_digests", "reply_preview", "latency_ms"],
    *executions.c["input_tokens", "output_tokens", "cost", "judge_input_tokens", "judge_output_tokens", "judge_cost"],
    executions.c.attempt_count,
    executions.c.actual.is_not(None).label("has_reply"),
    *executions.c["plan_hash", "user_input_tokens", "user_output_tokens", "user_cost"],
)


def facts(
    db: Connection,
    run_id: str,
    *,
    by_case_id: bool = False,
    with_digests: bool = False,
    positions: Collection[int] | None = None,
) -> Iterator[ExecutionFacts]:
    """In dataset order, or in order of case id; either way a case's trials are side by side."""
    plans = {number: (plan.plan_hash, tuple(plan.dimension_policies)) for number, plan in plans_of(db, run_id).items()}
    order = (executions.c.case_id, executions.c.position) if by_case_id else (executions.c.position,)
    # Most executions have the same few tags and scores.
    parsed = lru_cache(maxsize=1024)(load)
    from_attempts = _from_attempts(db, run_id, is_whole_run=positions is None)
    query = _FACTS.add_columns(*from_attempts).where(executions.c.run_id == run_id).order_by(*order)
    if positions is not None:
        query = query.where(executions.c.position.in_(positions))
    read = {}
    if with_digests:
        read = labels_read_by_plan(db, run_id)
        query = query.add_columns(executions.c.checks, *BLOB_COLUMNS)
        query = query.where(case_blobs.c.case_hash == executions.c.case_hash)
    size = CASES_PER_FETCH if with_digests else BATCH_SIZE
    for row in named_rows(db.execute(query.execution_options(yield_per=size)), size):
        plan_hash, dimensions = plans[row.plan_number]
        digests = None
        if with_digests:
            digests = case_digests(CaseBlob.in_row(row).to_case(), with_labels_of(row.checks, read[row.plan_number]))
        yield ExecutionFacts(
            row.position,
            row.case_id,
            row.case_name,
            row.case_hash,
            row.plan_hash or plan_hash,
            row.verdict,
            row.cause,
            row.aggregate_score,
            parsed(row.dimension_scores),
            dimensions,
            row.failed_by_blocking,
            row.evaluator_error_count,
            parsed(row.rule_ids),
            parsed(row.tags) if row.tags[0] == "[" else [],
            parsed(row.tag_digests),
            row.reply_preview,
            row.has_reply,
            row.latency_ms,
            Usage(row.input_tokens, row.output_tokens, row.cost),
            Usage(row.judge_input_tokens, row.judge_output_tokens, row.judge_cost),
            row.attempt_count - row.has_reply + (row.restart_count or 0),
            digests,
            row.first_token_ms,
            Usage(row.user_input_tokens, row.user_output_tokens, row.user_cost),
        )


def _from_attempts(db: Connection, run_id: str, *, is_whole_run: bool) -> Iterator[ColumnElement[Any]]:
    """Gives an execution's first token and its restarts. A run that has none of either is spared that look-up."""
    first_token, restarts = attempts.c["first_token_ms", "restart_count"]
    is_own = (attempts.c.run_id == executions.c.run_id) & (attempts.c.position == executions.c.position)
    for column, has_any, query in (
        (first_token, first_token.is_not(None), select(first_token).where(IS_LAST_ATTEMPT)),
        (restarts, restarts > 0, select(func.sum(restarts)).where(is_own)),
    ):
        is_needed = not is_whole_run or db.scalar(select(exists().where(attempts.c.run_id == run_id, has_any)))
        yield (query.scalar_subquery() if is_needed else null()).label(column.name)


def dataset_keys(db: Connection, dataset_hash: str) -> Iterator[str]:
    """Gives the id and the `asked` digest of each case of a dataset, or nothing if the store lacks that dataset."""
    listed = dataset_version_cases.c
    query = select(listed.case_id, *case_blobs.c).where(
        listed.dataset_hash == dataset_hash, listed.case_hash == case_blobs.c.case_hash
    )
    for case_id, *blob in db.execute(query.execution_options(yield_per=CASES_PER_FETCH)):
        yield case_id
        yield case_digests(CaseBlob(*blob).to_case(), ()).asked


def with_totals(db: Connection, run_id: str, summary: Summary) -> Summary:
    """`summary` with the figures that are counted over attempts and findings, not over executions."""
    kinds = attempts.c["status", "error_kind", "is_web_page", "empty_paths", "restart_count", "teardown_error"]
    groups = db.execute(
        select(*kinds, func.count().label("size")).where(attempts.c.run_id == run_id).group_by(*kinds)
    ).all()
    failed: Counter[str] = Counter()
    teardowns: Counter[str] = Counter()
    for group in groups:
        if group.teardown_error:
            teardowns[group.teardown_error] += group.size
        if group.status == "failed":
            failed[group.error_kind] += group.size
    replied = [group for group in groups if group.status == "completed"]
    empty = [set(load(group.empty_paths)) for group in replied]
    return replace(
        summary,
        evaluators=_evaluator_totals(db, run_id),
        attempt_count=sum(group.size for group in groups),
        failed_attempts=_commonest_first(failed),
        failed_teardowns=_commonest_first(teardowns),
        web_page_count=sum(group.size for group in replied if group.is_web_page),
        restarted_attempt_count=sum(group.size for group in groups if group.restart_count),
        empty_paths=sorted(set.intersection(*empty)) if empty else [],
    )


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def reply_ids(db: Connection, run_id: str) -> Iterator[str]:
    """Gives the id of each attempt that got a reply."""
    query = select(attempts.c.id).where(attempts.c.run_id == run_id, attempts.c.status == "completed")
    return iter(db.scalars(query.execution_options(yield_per=BATCH_SIZE)))


def _evaluator_totals(db: Connection, run_id: str) -> list[EvaluatorTotals]:
    result = evaluator_results.c

    def executions_where(condition: ColumnElement[bool]) -> ColumnElement[int]:
        return func.count(case((condition, result.position)).distinct())

    passed = exists().where(
        executions.c.run_id == run_id, executions.c.position == result.position, executions.c.verdict == "passed"
    )
    query = (
        select(
            result.binding_id,
            result.ref,
            func.count(result.position.distinct()).label("evaluated"),
            executions_where(result.score.is_not(None)).label("scored"),
            executions_where(result.status == "failed").label("failed"),
            executions_where(result.status == "error").label("errored"),
            executions_where((result.status == "failed") & result.score.is_(None) & passed).label(
                "failed_without_score"
            ),
            executions_where((result.status == "error") & (result.failure_category == LACKS_EVIDENCE)).label(
                "lacked_evidence"
            ),
        )
        .where(result.run_id == run_id)
        .group_by(result.binding_id, result.ref)
        .order_by(func.min(result.position), func.min(result.number), result.binding_id)
    )
    return [EvaluatorTotals(**row) for row in db.execute(query).mappings()]
