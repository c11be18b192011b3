"""The release decision: a run's stored executions against its gate's thresholds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vigilo.model.comparison import Comparison
from vigilo.model.execution import ExecutionFacts
from vigilo.model.finding import reaches
from vigilo.model.jsonvalue import shorten
from vigilo.model.profile import BaselinePolicy, Gate, KnownFailure, Rule
from vigilo.model.run import ExitCode, KnownFailureResult, RuleResult, Summary
from vigilo.policy.comparison.expense import Limit, describe, increase_limits
from vigilo.policy.comparison.regression import breaks_requirement
from vigilo.policy.gate.known_failures import KnownFailures
from vigilo.policy.gate.rules import TIME_METRICS, policy_of, thresholds
from vigilo.policy.gate.tally import RunTally, Tally, by_case, passes_and_score
from vigilo.policy.statistics import nearest_rank, pass_all_k, pass_at_k
from vigilo.policy.wording import counted, format_cost, format_duration, format_p, format_score, percent, points


@dataclass(slots=True)
class Decision:
    passed_count: int
    failed_count: int
    errored_count: int
    summary: Summary
    rules: list[RuleResult]
    exit_code: ExitCode


class Figure(NamedTuple):
    """A measurement of a run, or of a slice of one, that a threshold applies to."""

    name: str
    value: float | None
    basis: str
    """What the value was taken from, or why there is none."""
    show: Callable[[float, float], str] = percent
    interval: list[float] | None = None


def decide(
    facts: Iterable[ExecutionFacts],
    *,
    gate: Gate | None,
    trials: int,
    expected_count: int,
    comparison: Comparison | None,
    known: KnownFailures,
) -> Decision:
    """Holds a run's executions to its gate, and gives each rule's result, the summary and the exit code.

    `facts` is read once, and must be in position order. Without a gate, every execution must pass.
    """
    limits = gate or Gate()
    run = RunTally(trials)
    slices = {rule.id: Tally(trials, keeps_times=_limits_time(rule)) for rule in limits.rules}
    known_results = []
    for case in by_case(facts):
        passes, score = passes_and_score(case)
        is_excused = False
        if entry := known.find(case[0].case_id, case[0].case_name):
            is_excused = not known.has_expired(entry)
            known_results.append(_known_result(entry, case, passes, expired=not is_excused))
        for tally in (run, *map(slices.__getitem__, case[0].rule_ids)):
            if is_excused:
                tally.add_excused(case)
            else:
                tally.add(case, passes, score)
    run.expect(expected_count)

    rules = [
        _completeness(run, expected_count),
        _check("min_pass_rate", "min_pass_rate", _pass_rate(run), limits.min_pass_rate),
        _error_rate(run, limits.max_error_rate, run.partly_checked_count if gate else 0),
    ]
    if gate:
        rules.append(_blocking_failures(run, gate.max_blocking_failures))
    rules += [_rule_result(rule, slices[rule.id]) for rule in limits.rules]
    if comparison:
        rules.append(baseline_rule(comparison, policy_of(gate)))
    verdicts, summary = run.verdicts, replace(run.summary(), known_failures=known_results)
    return Decision(verdicts["passed"], verdicts["failed"], verdicts["error"], summary, rules, exit_code(rules))


def _known_result(entry: KnownFailure, case: list[ExecutionFacts], passes: int, *, expired: bool) -> KnownFailureResult:
    return KnownFailureResult(
        case_id=case[0].case_id,
        case_name=case[0].case_name,
        position=case[0].position,
        reason=entry.reason,
        until=entry.until,
        expired=expired,
        passes=passes,
        failures=sum(fact.verdict == "failed" for fact in case),
    )


def early_rules(
    facts: Iterable[ExecutionFacts], rule_id: str, *, gate: Gate | None, trials: int, known: KnownFailures
) -> list[RuleResult]:
    """Gives the gate of a run that `rule_id` stopped early: that rule, over the cases that ended.

    Too many errors among those come first, since the agent may not be what fell short.
    """
    ended = (fact for case in by_case(facts) if all(each.verdict for each in case) for fact in case)
    decision = decide(ended, gate=gate, trials=trials, expected_count=0, comparison=None, known=known)
    count = (decision.passed_count + decision.failed_count + decision.errored_count) // trials
    metric, detail = policy_of(gate).require, "too many do worse than in the baseline"
    baseline = RuleResult(id="baseline", passed=False, observed=None, required=None, metric=metric, detail=detail)
    return [
        replace(rule, passed=False, detail=f"after {counted(count, 'case')}: {rule.detail}")
        for rule in (*decision.rules, baseline)
        if rule.id == rule_id or (rule.id == "max_error_rate" and rule.observed and not rule.passed)
    ]


def exit_code(rules: Iterable[RuleResult]) -> ExitCode:
    """A failure that undermines trust in the run outranks one in which the agent fell short."""
    failed = [rule for rule in rules if not rule.passed]
    if any(rule.undermines_trust for rule in failed):
        return ExitCode.UNTRUSTWORTHY
    return ExitCode.GATE_FAILED if failed else ExitCode.PASSED


def _limits_time(rule: Rule) -> bool:
    return any(metric in TIME_METRICS for metric in thresholds(rule))


def _completeness(run: RunTally, expected_count: int) -> RuleResult:
    # Otherwise a rescore could pass a cancelled run, by counting what it never reached as tolerable errors.
    decided = run.verdicts.total() - run.verdicts[None] - run.never_called_count
    passed = 0 < expected_count == decided == run.verdicts.total()
    return RuleResult(
        id="completeness",
        passed=passed,
        observed=decided,
        required=expected_count,
        metric="completeness",
        detail=f"verdicts for {decided:,} of {counted(expected_count, 'execution')}, needs all",
        undermines_trust=not passed,
    )


def _error_rate(run: RunTally, limit: float, partly_checked: int) -> RuleResult:
    errors, total = run.verdicts["error"] + partly_checked, run.covered_count
    basis = f"{errors:,} of {total:,}"
    if partly_checked:
        basis += f", counting {partly_checked:,} with a non-blocking evaluator error"
    figure = Figure("error rate", errors / total if total else None, basis)
    result = _check("max_error_rate", "max_error_rate", figure, limit)
    return replace(result, undermines_trust=not result.passed)


def _blocking_failures(run: RunTally, limit: int) -> RuleResult:
    return RuleResult(
        id="max_blocking_failures",
        passed=run.blocked_count <= limit,
        observed=run.blocked_count,
        required=limit,
        metric="max_blocking_failures",
        detail=f"{counted(run.blocked_count, 'execution')} failed by a blocking finding, needs at most {limit:,}",
    )


def baseline_rule(comparison: Comparison, policy: BaselinePolicy) -> RuleResult:
    """Gives the gate's `baseline` rule. `comparison` must have been made under the same policy."""
    observed: float | None
    difference, interval, required = comparison.pass_rate_difference, comparison.interval, 0.0 - policy.max_drop
    change, floor = f"pass rate {points(difference, required)} points", points(required, required)
    if policy.require == "no_newly_failing":
        observed, required = comparison.newly_failing_count, 0
        detail = f"{counted(comparison.newly_failing_count, 'case')} newly failing, needs none"
    elif policy.require == "non_inferior":
        observed = interval[0] if interval else None
        detail = f"{change} (at worst {points(observed, required)}), needs at worst {floor}"
    else:
        observed = difference
        allowed = f"no change below {floor}" if policy.max_drop else "no drop"
        detail = f"{change} ({format_p(comparison.p_value, policy.alpha)}), needs {allowed} with p < {policy.alpha:g}"
    required_result = RuleResult(
        id="baseline",
        passed=not comparison.unusable and not breaks_requirement(comparison, policy),
        observed=None if comparison.unusable else observed,
        required=required,
        metric=policy.require,
        detail=comparison.unusable or detail,
        interval=interval,
        undermines_trust=bool(comparison.unusable),
    )
    increases = [] if comparison.unusable else [_increase(each) for each in increase_limits(comparison, policy)]
    return _joined([required_result, *increases])


def _increase(limit: Limit) -> RuleResult:
    assert limit.found
    found, allowed = describe(limit.name, limit.found, limit.allowed), percent(limit.allowed, limit.allowed)
    return RuleResult(
        id="baseline",
        passed=not limit.is_exceeded,
        observed=limit.found.increase,
        required=limit.allowed,
        metric=limit.metric,
        detail=f"{limit.name} {found}, needs at most +{allowed}",
    )


def _rule_result(rule: Rule, tally: Tally) -> RuleResult:
    result = _joined(
        _check(rule.id, metric, _figure(metric, rule, tally), required) for metric, required in thresholds(rule).items()
    )
    if tally.case_count:
        return result
    covered = "only known failures" if tally.excused_count else "no execution"
    return replace(result, passed=False, detail=f"matches {covered}, so it checked nothing")


def _joined(thresholds: Iterable[RuleResult]) -> RuleResult:
    """Gives one result for a rule, so that no lookup can find its passing half alone.

    It has the figures of the first threshold that failed, and its detail gives them all.
    """
    results = sorted(thresholds, key=lambda result: result.passed)
    return replace(results[0], detail="; ".join(result.detail for result in results))


def _check(rule_id: str, metric: str, figure: Figure, required: float) -> RuleResult:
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


def _figure(metric: str, rule: Rule, tally: Tally) -> Figure:
    match metric:
        case "min_pass_rate":
            return _pass_rate(tally)
        case "min_case_pass_rate":
            return _lowest_pass_rate(tally)
        case "min_mean_score":
            return _mean_score(tally, rule.dimension)
        case "max_p95_latency_ms":
            return _p95("p95 latency", tally.latencies, tally, "recorded, not timed,")
        case "max_p95_first_token_ms":
            return _p95("p95 time to first token", tally.first_token_times, tally, "not streamed")
        case "max_cost":
            return _cost(tally)
        case "max_attempt_failure_rate":
            failed, made = tally.failed_attempt_count, tally.failed_attempt_count + tally.reply_count
            return Figure("attempt failure rate", failed / made if made else None, f"{failed:,} of {made:,}")
    name, estimate = (f"pass@{rule.k}", pass_at_k) if metric == "min_pass_at_k" else (f"pass^{rule.k}", pass_all_k)
    if rule.k is None or rule.k > tally.trials or not tally.case_count:
        return Figure(name, None, f"the run has {counted(tally.trials, 'trial')}")
    return Figure(name, estimate(tally.cases_by_passes, tally.trials, rule.k), counted(tally.case_count, "case"))


def _pass_rate(tally: Tally) -> Figure:
    basis = f"{tally.passed_count:,} of {tally.execution_count:,}"
    if tally.excused_count:
        basis += f", without {counted(tally.excused_count, 'known failure')}"
    return Figure("pass rate", tally.pass_rate, basis, interval=tally.pass_rate_interval)


def _lowest_pass_rate(tally: Tally) -> Figure:
    if tally.weakest_case is None:
        return Figure("lowest pass rate of a case", None, "no case")
    passes, title = tally.weakest_case
    basis = f"{passes:,} of {counted(tally.trials, 'trial')}"
    if passes < tally.trials:
        rest = tally.cases_by_passes[passes] - 1
        basis += f" of {shorten(title, 60)}" + (f" and of {rest:,} more" if rest else "")
    return Figure("lowest pass rate of a case", passes / tally.trials, basis)


def _mean_score(tally: Tally, dimension: str | None) -> Figure:
    executions = counted(tally.execution_count, "execution")
    if dimension is None:
        return Figure("mean score", tally.mean_score, executions, format_score)
    scored = tally.dimension_counts.get(dimension, 0)
    basis = executions if scored == tally.execution_count else f"scored in {scored:,} of {executions}"
    return Figure(f"mean {dimension} score", tally.dimension_scores.get(dimension), basis, format_score)


def _p95(name: str, times: Sequence[float], tally: Tally, why_unmeasured: str) -> Figure:
    """One reply with no measure leaves the figure undefined, since it may have been the slowest."""
    replied, executions = tally.reply_count, counted(tally.covered_count, "execution")
    if unmeasured := replied - len(times):
        return Figure(name, None, f"the reply was {why_unmeasured} in {unmeasured:,} of {executions}", format_duration)
    basis = executions if replied == tally.covered_count else f"{replied:,} of {executions} had a reply"
    return Figure(name, nearest_rank(sorted(times), 95) if replied else None, basis, format_duration)


def _cost(tally: Tally) -> Figure:
    if tally.unpriced_count:
        executions = counted(tally.unpriced_count, "execution")
        basis = f"the agent, a judge or a simulated user lacks `pricing` or token usage in {executions}"
    else:
        basis = counted(tally.covered_count, "execution") if tally.reply_count else "no execution had a reply"
    return Figure("cost", tally.cost, basis, format_cost)
