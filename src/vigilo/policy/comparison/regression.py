"""Whether a run is worse than its baseline, and whether the baseline can say."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from heapq import nsmallest
from typing import NamedTuple

from vigilo.model.comparison import CaseOutcome, Comparison, MeanChange
from vigilo.model.execution import ExecutionFacts
from vigilo.model.finding import reaches
from vigilo.model.profile import BaselinePolicy
from vigilo.policy.comparison.expense import describe, increase_limits, increases, unmeasured
from vigilo.policy.comparison.pairing import Pairing, PassCounts, Sums
from vigilo.policy.comparison.significance import (
    SIGN_FLIP_DRAWS,
    holm_p,
    newcombe_interval,
    paired_p,
    paired_t_interval,
)
from vigilo.policy.gate.tally import MAX_TAGS, by_case, counted_dimensions
from vigilo.policy.wording import UNPAIRED_CAUSES, counted, percent

# For each cause that can leave too few pairs.
_REMEDIES = {
    "removed": "Restore the missing cases, or choose a baseline made on this dataset.",
    "case_changed": "Give `--rescore-baseline` if no input was edited, or choose a baseline made on the edited cases.",
    "plan_changed": "Score the baseline under this profile, with `--rescore-baseline` or `vigilo run rescore`.",
    "baseline_error": "Complete the baseline with `vigilo run retry`.",
    "baseline_filtered": "Choose a baseline made with no filter, or give this run the same filter.",
}
_MORE_POWER = "Add cases, or set `gate.baseline.require: no_newly_failing`."
# So many pairs, all failing, reach any `alpha` that more of them would.
_AMPLE_PAIRS = 1_100


def case_outcomes(facts: Iterable[ExecutionFacts], trials: int) -> Iterator[CaseOutcome]:
    """`facts` must have a case's trials side by side. A trial with no verdict counts as an error."""
    for case in by_case(facts):
        passes, judged, latencies = 0, 0, []
        cost: float | None = 0.0
        for fact in case:
            passes += fact.verdict == "passed"
            judged += fact.verdict in ("passed", "failed")
            cost = None if cost is None or fact.usage.cost is None else cost + fact.usage.cost
            if fact.has_reply:
                latencies.append(fact.latency_ms)
        shown = case[0] if passes in (0, len(case)) else next(fact for fact in case if fact.verdict != "passed")
        yield CaseOutcome(
            shown.case_id,
            shown.case_name,
            shown.case_hash,
            shown.plan_hash,
            shown.position,
            passes,
            judged < trials,
            counted_dimensions(shown) if len(case) == 1 else _mean_dimensions(case),
            shown.tags,
            shown.tag_digests,
            shown.cause,
            shown.reply_preview,
            shown.case_digests,
            cost,
            latencies,
        )


def _mean_dimensions(case: list[ExecutionFacts]) -> dict[str, float]:
    scores: dict[str, list[float]] = {}
    for fact in case:
        for name, score in counted_dimensions(fact).items():
            scores.setdefault(name, []).append(score)
    return {name: sum(each) / len(each) for name, each in scores.items()}


def compare(
    pairing: Pairing, *, baseline_run_id: str, policy: BaselinePolicy, others: Sequence[float] = ()
) -> Comparison:
    """`others` has the `uncorrected_p` of each other run that is being compared with this baseline."""
    comparison, trials = foresee(pairing, baseline_run_id=baseline_run_id, policy=policy), pairing.trials
    comparison.unpaired_failing_count = pairing.unpaired_failing.count
    comparison.unpaired_failing = pairing.unpaired_failing.items()
    comparison.broken_known_failures = pairing.broken_known_failures.items()
    if not pairing.pairs:
        return comparison
    _list_changes(comparison, pairing)
    by_tag = {tag: sums.difference(trials) for tag, sums in pairing.by_tag.items()}
    worst_tags = nsmallest(MAX_TAGS, by_tag, key=lambda tag: by_tag[tag].difference)
    comparison.by_tag = {tag: by_tag[tag] for tag in sorted(worst_tags)}
    comparison.by_dimension = {name: sums.difference() for name, sums in pairing.by_dimension.items()}

    rates, p_value, interval, comparison.regression = _test(pairing.pairs, trials, policy, others)
    comparison.baseline_pass_rate, comparison.pass_rate = rates.baseline, rates.run
    comparison.pass_rate_difference, comparison.interval, comparison.p_value = rates.difference, interval, p_value
    if p_value < policy.alpha:
        comparison.verdict = "better" if rates.difference > 0 else "worse"
    if others:
        comparison.uncorrected_p_value = uncorrected_p(pairing.pairs, trials)
        comparison.method += f"; p is Holm-corrected for {len(others) + 1} comparisons"
    comparison.cost, latency = increases(pairing.baseline_expense, pairing.expense)
    comparison.p95_latency_ms = None if policy.max_latency_increase is None else latency
    comparison.unusable = (
        comparison.unusable
        or too_few_to_test(comparison.paired_case_count, trials, policy, others)
        or _no_reply_to_measure(comparison, policy)
    )
    if not comparison.unusable and not comparison.regression:
        comparison.unusable = _too_few_passed(pairing, policy, others) or _could_hide_a_regression(pairing, policy)
    comparison.statement = _statement(comparison, pairing, policy)
    for limit in increase_limits(comparison, policy):
        if limit.found and limit.is_exceeded:
            comparison.regression = True
            rise = describe(limit.name, limit.found, limit.allowed)
            comparison.statement += f" The {limit.name} rose {rise}, which is more than the gate allows."
    return comparison


def compare_so_far(pairing: Pairing, *, baseline_run_id: str, policy: BaselinePolicy, regression: bool) -> Comparison:
    """Lists the changes among the pairs that ended before a run failed fast. A test of those alone would mislead."""
    comparison = foresee(pairing, baseline_run_id=baseline_run_id, policy=policy)
    _list_changes(comparison, pairing)
    statement = f"Before the run stopped: {_changes(pairing)}."
    return replace(comparison, statement=statement, regression=regression, unusable=None)


def _list_changes(comparison: Comparison, pairing: Pairing) -> None:
    comparison.newly_failing_count = pairing.newly_failing.count
    comparison.newly_failing = pairing.newly_failing.items()
    comparison.newly_passing_count = pairing.newly_passing.count
    comparison.newly_passing = pairing.newly_passing.items()
    comparison.fewer_trials_count = pairing.fewer_trials.count
    comparison.fewer_trials = pairing.fewer_trials.items()
    comparison.more_trials_count = pairing.more_trials.count
    comparison.more_trials = pairing.more_trials.items()


def foresee(pairing: Pairing, *, baseline_run_id: str, policy: BaselinePolicy) -> Comparison:
    """How the cases pair, which does not depend on the run's verdicts, and so is known before any call."""
    paired = pairing.pairs.total()
    unpaired = {cause: pairing.unpaired[cause] for cause in UNPAIRED_CAUSES if cause in pairing.unpaired}
    test = "exact McNemar test, {} Newcombe interval" if pairing.trials == 1 else "sign-flip test, {} paired t interval"
    too_few = _too_few_paired(pairing, policy)
    return Comparison(
        baseline_run_id=baseline_run_id,
        statement=f"{'Too few cases' if paired else 'No case'} could be compared with the baseline."
        if too_few
        else "A figure that the gate limits cannot be compared with the baseline's.",
        baseline_case_count=paired + pairing.count_unpaired(but=("added", "baseline_filtered")),
        paired_case_count=paired,
        newly_failing_count=0,
        newly_passing_count=0,
        fewer_trials_count=0,
        more_trials_count=0,
        baseline_pass_rate=None,
        pass_rate=None,
        pass_rate_difference=None,
        interval=None,
        p_value=None,
        method=test.format(percent(1 - policy.alpha, 1 - policy.alpha)),
        verdict="inconclusive",
        regression=False,
        unusable=too_few
        or unmeasured(pairing.baseline_expense, "the baseline", policy)
        or unmeasured(pairing.expense, "this run", policy),
        newly_failing=[],
        newly_passing=[],
        unpaired=[case for cases in unpaired.values() for case in cases.items()],
        unpaired_counts={cause: cases.count for cause, cases in unpaired.items()},
        by_tag={},
        by_dimension={},
        known_failure_count=pairing.known_failure_count,
    )


def is_inconclusive(comparison: Comparison) -> bool:
    """Cases broke, and the comparison shows neither that the run is too much worse nor that it is better."""
    return bool(comparison.newly_failing_count) and not comparison.regression and comparison.verdict != "better"


class _Test(NamedTuple):
    rates: MeanChange
    p_value: float
    interval: list[float]
    regression: bool


def uncorrected_p(pairs: PassCounts, trials: int) -> float:
    return paired_p(_by_change(pairs), trials)


def _by_change(pairs: PassCounts) -> Counter[int]:
    cases_by_change: Counter[int] = Counter()
    for (old, new), cases in pairs.items():
        cases_by_change[new - old] += cases
    return cases_by_change


def _test(pairs: PassCounts, trials: int, policy: BaselinePolicy, others: Sequence[float] = ()) -> _Test:
    before, after = (sum(passes[side] * cases for passes, cases in pairs.items()) for side in (0, 1))
    rates = Sums(pairs.total(), before, after).difference(trials)
    cases_by_change = _by_change(pairs)
    p_value = holm_p(paired_p(cases_by_change, trials), others)
    if trials == 1:
        low, high = newcombe_interval(pairs[1, 1], pairs[0, 1], pairs[1, 0], pairs[0, 0], policy.alpha)
    else:
        low, high = paired_t_interval(cases_by_change, trials, policy.alpha)
    return _Test(rates, p_value, [low, high], _breaks(policy, rates.difference, p_value, low, pairs[trials, 0]))


def breaks_requirement(comparison: Comparison, policy: BaselinePolicy) -> bool:
    """Whether the passes alone make a regression, whatever the cost and the latency."""
    difference, p_value, interval = comparison.pass_rate_difference, comparison.p_value, comparison.interval
    if difference is None or p_value is None or interval is None:
        return False
    return _breaks(policy, difference, p_value, interval[0], comparison.newly_failing_count)


def _breaks(policy: BaselinePolicy, difference: float, p_value: float, at_worst: float, newly_failing: int) -> bool:
    return {
        "no_detected_drop": p_value < policy.alpha and not reaches(difference, -policy.max_drop),
        "non_inferior": not reaches(at_worst, -policy.max_drop),
        "no_newly_failing": newly_failing > 0,
    }[policy.require]


def _count_lost(pairs: PassCounts) -> int:
    return sum(cases for (before, after), cases in pairs.items() if after < before)


def _too_few_paired(pairing: Pairing, policy: BaselinePolicy) -> str | None:
    paired, needed = pairing.pairs.total(), policy.min_paired_fraction
    whole = paired + pairing.count_unpaired(but=("added",))
    if not whole:
        return "The baseline has none of the cases that this run covers. Choose a baseline made on the same cases."
    if paired and reaches(paired / whole, needed):
        return None
    causes = [cause for cause in _REMEDIES if cause in pairing.unpaired]
    counts = ", ".join(f"{pairing.unpaired[cause].count:,} {UNPAIRED_CAUSES[cause]}" for cause in causes)
    shortfall = f", and `min_paired_fraction` is {percent(needed, needed)}" if paired else ""
    remedies = " ".join(_REMEDIES[cause] for cause in causes)
    owner = "" if "baseline_filtered" in causes else "the baseline's "
    return f"{paired:,} of {owner}{counted(whole, 'case')} could be paired ({counts}){shortfall}. {remedies}"


def _no_reply_to_measure(comparison: Comparison, policy: BaselinePolicy) -> str | None:
    lacking = next((limit.metric for limit in increase_limits(comparison, policy) if limit.found is None), None)
    return lacking and f"Too many paired cases got no reply, so `{lacking}` cannot be judged. Retry the run."


def too_few_to_test(pairs: int, trials: int, policy: BaselinePolicy, others: Sequence[float] = ()) -> str | None:
    """A test that would let every case fail vouches for nothing."""
    if policy.require != "no_detected_drop":
        return None
    if trials > 1 and policy.alpha <= 1 / (1 + SIGN_FLIP_DRAWS):
        return f"The sign-flip test's {SIGN_FLIP_DRAWS:,} draws cannot give p below {policy.alpha:g}. Raise `alpha`."
    if holm_p(_p_of_losing(pairs, trials), others) < policy.alpha:
        return None
    return f"With {counted(pairs, 'paired case')}, no drop could ever give p below {policy.alpha:g}. {_MORE_POWER}"


def _too_few_passed(pairing: Pairing, policy: BaselinePolicy, others: Sequence[float]) -> str | None:
    """Only a case that passed can break, so it is those that give the test its power."""
    if policy.require != "no_detected_drop" or not _count_lost(pairing.pairs + pairing.doubtful):
        return None
    passing = sum(cases for (before, _), cases in pairing.pairs.items() if before)
    if holm_p(_p_of_losing(passing, pairing.trials), others) < policy.alpha:
        return None
    return (
        f"The baseline passes only {counted(passing, 'paired case')}, so no drop could ever give p below "
        f"{policy.alpha:g}, and this run has lost passes. {_MORE_POWER}"
    )


@lru_cache(maxsize=256)
def _p_of_losing(cases: int, trials: int) -> float:
    """When every change is a loss, p depends on their number and not on their sizes."""
    return paired_p({-1: min(cases, _AMPLE_PAIRS)}, trials)


def _could_hide_a_regression(pairing: Pairing, policy: BaselinePolicy) -> str | None:
    """Retagging a case that broke, or choosing a baseline that lacks it, must not be a way to pass."""
    lost = _count_lost(pairing.doubtful)
    if not lost or not _test(pairing.pairs + pairing.doubtful, pairing.trials, policy).regression:
        return None
    return (
        f"A filter, an edit to tags, metadata or ids, or a failed rescore left unpaired {counted(lost, 'case')} that "
        "may have broken, which could hide a regression. Restore the tags, metadata and ids, rescore the baseline "
        "again, or choose one that covers the same cases."
    )


def _changes(pairing: Pairing) -> str:
    lost = _count_lost(pairing.pairs)
    gained = sum(cases for (before, after), cases in pairing.pairs.items() if after > before)
    of_paired = f"of {counted(pairing.pairs.total(), 'case')} compared"
    if not lost and not gained:
        return f"{of_paired}, none changed"
    if pairing.trials == 1:
        return f"{of_paired}, {lost:,} newly failing and {gained:,} newly passing"
    return f"{of_paired}, {lost:,} passed fewer trials and {gained:,} passed more"


def _statement(comparison: Comparison, pairing: Pairing, policy: BaselinePolicy) -> str:
    changed = any(before != after for (before, after), cases in pairing.pairs.items() if cases)
    sentences = [f"{_headline(comparison, pairing, changed=changed)}: {_changes(pairing)}."]
    if comparison.newly_failing_count and pairing.trials > 1:
        sentences.append(f"{counted(comparison.newly_failing_count, 'case')} went from passing every trial to none.")
    if comparison.regression and policy.require == "non_inferior" and comparison.verdict != "worse":
        sentences.append("That does not rule out a larger drop than the gate allows.")
    if comparison.verdict == "worse" and not comparison.regression and not comparison.unusable:
        sentences.append("The gate allows a drop like this.")
    if pairing.errored_count:
        sentences.append(f"{counted(pairing.errored_count, 'case')} had an error, which counts as not passed.")
    left_out = [f"{count:,} {UNPAIRED_CAUSES[cause]}" for cause, count in comparison.unpaired_counts.items()]
    left_out += [counted(pairing.known_failure_count, "known failure")] if pairing.known_failure_count else []
    if left_out:
        sentences.append(f"Not compared: {', '.join(left_out)}.")
    return " ".join(sentences)


def _headline(comparison: Comparison, pairing: Pairing, changed: bool) -> str:
    if comparison.unusable:
        though = ", though its pass rate is better than the baseline's" if comparison.verdict == "better" else ""
        return f"The baseline cannot vouch for this run{though}"
    if comparison.verdict != "inconclusive":
        return f"This run is {comparison.verdict} than the baseline"
    if comparison.pass_rate_difference:
        direction = "higher" if comparison.pass_rate_difference > 0 else "lower"
        return f"The pass rate is {direction} than the baseline's, but that could be chance"
    if changed:
        return "The pass rate is the same as the baseline's"
    is_partial = comparison.unpaired_counts or pairing.filtered_out_count or pairing.known_failure_count
    return "The compared cases match the baseline" if is_partial else "This run matches the baseline"
