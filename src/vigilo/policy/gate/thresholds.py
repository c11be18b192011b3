"""A slice's figures set against a rule's thresholds."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from vigilo.model.finding import reaches
from vigilo.model.gate import Rule
from vigilo.model.summary import RuleResult
from vigilo.policy.gate.rules import thresholds
from vigilo.policy.gate.tally import Tally
from vigilo.policy.statistics import nearest_rank, pass_all_k, pass_at_k
from vigilo.policy.wording import counted, format_cost, format_duration, format_score, percent


class Figure(NamedTuple):
    name: str
    value: float | None
    basis: str
    """What the value was taken from, or why there is none."""
    show: Callable[[float, float], str] = percent
    interval: list[float] | None = None


def check(rule_id: str, metric: str, figure: Figure, required: float) -> RuleResult:
    """A metric named `min_…` must reach its threshold, and any other stay within it. An undefined one fails."""
    observed, is_floor = figure.value, metric.startswith("min_")
    passed = observed is not None and (reaches(observed, required) if is_floor else reaches(required, observed))
    shown = "undefined" if observed is None else figure.show(observed, required)
    bound = f"needs at {'least' if is_floor else 'most'} {figure.show(required, required)}"
    return RuleResult(
        id=rule_id,
        passed=passed,
        observed=observed,
        required=required,
        metric=metric,
        detail=f"{figure.name} {shown} ({figure.basis}), {bound}",
        interval=figure.interval,
    )


def rule_result(rule: Rule, tally: Tally) -> RuleResult:
    """One result under the rule's own id, so that no lookup can find its passing half alone.

    It has the figures of the first threshold that failed, and its detail gives them all.
    """
    results = [
        check(rule.id, metric, _figure(metric, rule, tally), required) for metric, required in thresholds(rule).items()
    ]
    results.sort(key=lambda result: result.passed)
    if not tally.case_count:
        return replace(results[0], detail="matches no execution, so it checked nothing")
    return replace(results[0], detail="; ".join(result.detail for result in results))


def pass_rate(tally: Tally) -> Figure:
    basis = f"{tally.passed_count:,} of {tally.execution_count:,}"
    return Figure("pass rate", tally.pass_rate, basis, interval=tally.pass_rate_interval)


def _figure(metric: str, rule: Rule, tally: Tally) -> Figure:
    match metric:
        case "min_pass_rate":
            return pass_rate(tally)
        case "min_mean_score":
            return _mean_score(tally, rule.dimension)
        case "max_p95_latency_ms":
            return _p95_latency(tally)
        case "max_cost":
            return _cost(tally)
        case "max_attempt_failure_rate":
            failed, made = tally.failed_attempt_count, tally.failed_attempt_count + tally.reply_count
            return Figure("attempt failure rate", failed / made if made else None, f"{failed:,} of {made:,}")
    name, estimate = (f"pass@{rule.k}", pass_at_k) if metric == "min_pass_at_k" else (f"pass^{rule.k}", pass_all_k)
    if rule.k is None or rule.k > tally.trials or not tally.case_count:
        return Figure(name, None, f"the run has {counted(tally.trials, 'trial')}")
    return Figure(name, estimate(tally.cases_by_passes, tally.trials, rule.k), counted(tally.case_count, "case"))


def _mean_score(tally: Tally, dimension: str | None) -> Figure:
    executions = counted(tally.execution_count, "execution")
    if dimension is None:
        return Figure("mean score", tally.mean_score, executions, format_score)
    scored = tally.dimension_counts.get(dimension, 0)
    basis = executions if scored == tally.execution_count else f"scored in {scored:,} of {executions}"
    return Figure(f"mean {dimension} score", tally.dimension_scores.get(dimension), basis, format_score)


def _p95_latency(tally: Tally) -> Figure:
    replied, executions = tally.reply_count, counted(tally.execution_count, "execution")
    basis = executions if replied == tally.execution_count else f"{replied:,} of {executions} had a reply"
    return Figure("p95 latency", nearest_rank(sorted(tally.latencies), 95) if replied else None, basis, format_duration)


def _cost(tally: Tally) -> Figure:
    if tally.unpriced_count:
        basis = f"the agent or a judge lacks `pricing` or token usage in {counted(tally.unpriced_count, 'execution')}"
    else:
        basis = counted(tally.execution_count, "execution") if tally.reply_count else "no execution had a reply"
    return Figure("cost", tally.cost, basis, format_cost)
