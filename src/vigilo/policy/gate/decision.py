"""The release decision: a run's stored executions against its gate."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from vigilo.model.comparison import Comparison
from vigilo.model.execution import ExecutionFacts
from vigilo.model.gate import BaselinePolicy, Gate
from vigilo.model.run import ExitCode
from vigilo.model.summary import RuleResult, Summary
from vigilo.policy.gate.summary import RunTally
from vigilo.policy.gate.tally import Tally, by_case, passes_and_score
from vigilo.policy.gate.thresholds import Figure, check, pass_rate, rule_result
from vigilo.policy.wording import counted, format_p, points


@dataclass(slots=True)
class Decision:
    passed_count: int
    failed_count: int
    errored_count: int
    summary: Summary
    rules: list[RuleResult]
    exit_code: ExitCode


def decide(
    facts: Iterable[ExecutionFacts],
    *,
    gate: Gate | None,
    trials: int,
    expected_count: int,
    comparison: Comparison | None,
) -> Decision:
    """Reads `facts` once, in position order. Without a gate, every execution must pass."""
    limits = gate or Gate()
    run = RunTally(trials)
    slices = {rule.id: Tally(trials, keeps_latencies=rule.max_p95_latency_ms is not None) for rule in limits.rules}
    for case in by_case(facts):
        passes, score = passes_and_score(case)
        run.add(case, passes, score)
        for rule_id in case[0].rule_ids:
            slices[rule_id].add(case, passes, score)
    run.expect(expected_count)

    rules = [
        _completeness(run, expected_count),
        check("min_pass_rate", "min_pass_rate", pass_rate(run), limits.min_pass_rate),
        _error_rate(run, limits.max_error_rate, run.partly_checked_count if gate else 0),
    ]
    if gate:
        rules.append(_blocking_failures(run, gate.max_blocking_failures))
    rules += [rule_result(rule, slices[rule.id]) for rule in limits.rules]
    if comparison:
        rules.append(baseline_rule(comparison, limits.baseline or BaselinePolicy()))
    verdicts = run.verdicts
    return Decision(verdicts["passed"], verdicts["failed"], verdicts["error"], run.summary(), rules, exit_code(rules))


def exit_code(rules: Iterable[RuleResult]) -> ExitCode:
    failed = [rule for rule in rules if not rule.passed]
    if any(rule.undermines_trust for rule in failed):
        return ExitCode.UNTRUSTWORTHY
    return ExitCode.GATE_FAILED if failed else ExitCode.PASSED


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
    errors, total = run.verdicts["error"] + partly_checked, run.execution_count
    basis = f"{errors:,} of {total:,}"
    if partly_checked:
        basis += f", counting {partly_checked:,} with a non-blocking evaluator error"
    figure = Figure("error rate", errors / total if total else None, basis)
    result = check("max_error_rate", "max_error_rate", figure, limit)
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
    """`comparison` must have been made under the same policy."""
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
    return RuleResult(
        id="baseline",
        passed=not comparison.unusable and not comparison.regression,
        observed=None if comparison.unusable else observed,
        required=required,
        metric=policy.require,
        detail=comparison.unusable or detail,
        interval=interval,
        undermines_trust=bool(comparison.unusable),
    )
