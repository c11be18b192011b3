"""What a gate and a comparison read of a run's executions."""

from collections.abc import Iterator
from functools import lru_cache

from sqlalchemy import ColumnElement, Connection, case, func, select

from vigilo.model.execution import ExecutionFacts
from vigilo.model.jsonvalue import load
from vigilo.model.summary import EvaluatorTotals
from vigilo.model.usage import Usage
from vigilo.store.bulk import BATCH_SIZE
from vigilo.store.plans import plans_of
from vigilo.store.tables import evaluator_results, executions

_FACTS = select(
    *executions.c["position", "case_id", "case_name", "case_hash", "plan_number", "verdict", "cause"],
    *executions.c["aggregate_score", "dimension_scores", "failed_by_blocking", "evaluator_error_count"],
    *executions.c["rule_ids", "tags", "tag_digests", "reply_preview", "latency_ms"],
    *executions.c["input_tokens", "output_tokens", "cost", "judge_input_tokens", "judge_output_tokens", "judge_cost"],
).execution_options(yield_per=BATCH_SIZE)


def facts(db: Connection, run_id: str, *, by_case_id: bool = False) -> Iterator[ExecutionFacts]:
    """In dataset order, or in order of case id; either way a case's trials are side by side."""
    plans = {number: (plan.plan_hash, tuple(plan.dimension_policies)) for number, plan in plans_of(db, run_id).items()}
    order = (executions.c.case_id, executions.c.position) if by_case_id else (executions.c.position,)
    # Most executions have the same few tags and scores.
    parsed = lru_cache(maxsize=1024)(load)
    for row in db.execute(_FACTS.where(executions.c.run_id == run_id).order_by(*order)):
        position, case_id, case_name, case_hash, plan_number, verdict, cause, score, dimension_scores = row[:9]
        failed_by_blocking, error_count, rule_ids, tags, tag_digests, reply_preview, latency_ms = row[9:16]
        plan_hash, dimensions = plans[plan_number]
        yield ExecutionFacts(
            position,
            case_id,
            case_name,
            case_hash,
            plan_hash,
            verdict,
            cause,
            score,
            parsed(dimension_scores),
            dimensions,
            failed_by_blocking,
            error_count,
            parsed(rule_ids),
            parsed(tags) if tags[0] == "[" else [],
            parsed(tag_digests),
            reply_preview,
            latency_ms,
            Usage(*row[16:19]),
            Usage(*row[19:]),
        )


def evaluator_totals(db: Connection, run_id: str) -> list[EvaluatorTotals]:
    result = evaluator_results.c

    def executions_where(condition: ColumnElement[bool]) -> ColumnElement[int]:
        return func.count(case((condition, result.position)).distinct())

    query = (
        select(
            result.binding_id,
            result.ref,
            func.count(result.position.distinct()).label("evaluated"),
            executions_where(result.score.is_not(None)).label("scored"),
            executions_where(result.status == "failed").label("failed"),
            executions_where(result.status == "error").label("errored"),
        )
        .where(result.run_id == run_id)
        .group_by(result.binding_id, result.ref)
        .order_by(func.min(result.position), func.min(result.number), result.binding_id)
    )
    return [EvaluatorTotals(**row) for row in db.execute(query).mappings()]
