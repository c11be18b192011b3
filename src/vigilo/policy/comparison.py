"""Whether a run is worse than its baseline, and whether the baseline can say."""

from collections.abc import Iterable, Iterator
from typing import Literal

from vigilo.model.comparison import CaseOutcome, Comparison
from vigilo.model.execution import ExecutionFacts
from vigilo.model.finding import reaches
from vigilo.model.gate import BaselinePolicy
from vigilo.model.run import CaseFilter
from vigilo.policy.paired import SIGN_FLIP_DRAWS, newcombe_interval, paired_p, paired_t_interval
from vigilo.policy.pairing import OnPair, Pairing
from vigilo.policy.tally import by_case, counted_dimensions
from vigilo.policy.wording import UNPAIRED_CAUSES, counted, percent

# For each cause that can leave too few pairs.
_REMEDIES = {
    "removed": "Restore the missing cases, or choose a baseline made on this dataset.",
    "case_changed": "Choose a baseline made on the edited cases.",
    "plan_changed": "Score the baseline under this profile with `vigilo run rescore`, and compare with the new run.",
    "baseline_error": "Complete the baseline with `vigilo run retry`.",
}
# So many pairs, all failing, reach any `alpha` that more of them would.
_AMPLE_PAIRS = 1_100


def case_outcomes(facts: Iterable[ExecutionFacts], trials: int) -> Iterator[CaseOutcome]:
    """`facts` must have a case's trials side by side. A trial with no verdict counts as an error."""
    for case in by_case(facts):
        verdicts = [fact.verdict for fact in case]
        passes = verdicts.count("passed")
        shown = case[0] if passes in (0, len(case)) else next(fact for fact in case if fact.verdict != "passed")
        yield CaseOutcome(
            shown.case_id,
            shown.case_name,
            shown.case_hash,
            shown.plan_hash,
            shown.position,
            passes,
            passes + verdicts.count("failed") < trials,
            counted_dimensions(shown) if len(case) == 1 else _mean_dimensions(case),
            shown.tags,
            shown.tag_digests,
            shown.cause,
            shown.reply_preview,
        )


def _mean_dimensions(case: list[ExecutionFacts]) -> dict[str, float]:
    scores: dict[str, list[float]] = {}
    for fact in case:
        for name, score in counted_dimensions(fact).items():
            scores.setdefault(name, []).append(score)
    return {name: sum(each) / len(each) for name, each in scores.items()}


def compare(
    baseline: Iterable[CaseOutcome],
    run: Iterable[CaseOutcome],
    *,
    baseline_run_id: str,
    trials: int,
    policy: BaselinePolicy,
    case_filter: CaseFilter | None,
    on_pair: OnPair | None = None,
) -> Comparison:
    """Both sides must be sorted by case id, in code-point order. `case_filter` is the run's."""
    pairing = Pairing(baseline, run, trials, case_filter, on_pair)
    unpaired = {cause: pairing.unpaired[cause] for cause in UNPAIRED_CAUSES if cause in pairing.unpaired}
    test = "exact McNemar test, {} Newcombe interval" if trials == 1 else "sign-flip test, {} paired t interval"
    comparison = Comparison(
        baseline_run_id=baseline_run_id,
        statement="No case could be compared with the baseline.",
        baseline_case_count=pairing.baseline_case_count,
        paired_case_count=pairing.passes.cases,
        newly_failing_count=pairing.newly_failing.count,
        newly_passing_count=pairing.newly_passing.count,
        baseline_pass_rate=None,
        pass_rate=None,
        pass_rate_difference=None,
        interval=None,
        p_value=None,
        method=test.format(percent(1 - policy.alpha, 1 - policy.alpha)),
        verdict="inconclusive",
        regression=False,
        unusable=_too_few_paired(pairing, policy) or _too_few_to_test(pairing, policy),
        newly_failing=pairing.newly_failing.items(),
        newly_passing=pairing.newly_passing.items(),
        unpaired=[case for cases in unpaired.values() for case in cases.items()],
        unpaired_counts={cause: cases.count for cause, cases in unpaired.items()},
        by_tag={tag: pairing.by_tag[tag].difference(trials) for tag in sorted(pairing.by_tag)},
        by_dimension={name: sums.difference() for name, sums in pairing.by_dimension.items()},
    )
    if pairing.passes.cases:
        _conclude(comparison, pairing, policy)
    return comparison


def _conclude(comparison: Comparison, pairing: Pairing, policy: BaselinePolicy) -> None:
    rates, changes = pairing.passes.difference(pairing.trials), pairing.cases_by_change
    p_value = paired_p(changes, pairing.trials)
    if pairing.trials == 1:
        both = pairing.both_pass_count
        low, high = newcombe_interval(both, changes[1], changes[-1], changes[0] - both, policy.alpha)
    else:
        low, high = paired_t_interval(changes, pairing.trials, policy.alpha)
    verdict: Literal["better", "worse"] = "better" if rates.difference > 0 else "worse"
    comparison.baseline_pass_rate, comparison.pass_rate = rates.baseline, rates.run
    comparison.pass_rate_difference, comparison.interval, comparison.p_value = rates.difference, [low, high], p_value
    comparison.verdict = verdict if p_value < policy.alpha else "inconclusive"
    comparison.regression = {
        "no_detected_drop": p_value < policy.alpha and not reaches(rates.difference, -policy.max_drop),
        "non_inferior": not reaches(low, -policy.max_drop),
        "no_newly_failing": pairing.newly_failing.count > 0,
    }[policy.require]
    comparison.statement = _statement(comparison, pairing, policy)


def _too_few_paired(pairing: Pairing, policy: BaselinePolicy) -> str | None:
    paired, whole, needed = pairing.passes.cases, pairing.baseline_case_count, policy.min_paired_fraction
    if not whole:
        return "The baseline has none of the cases that this run covers. Choose a baseline made on the same cases."
    if paired and reaches(paired / whole, needed):
        return None
    causes = [cause for cause in _REMEDIES if cause in pairing.unpaired]
    counts = ", ".join(f"{pairing.unpaired[cause].count:,} {UNPAIRED_CAUSES[cause]}" for cause in causes)
    shortfall = f", and `min_paired_fraction` is {percent(needed, needed)}" if paired else ""
    remedies = " ".join(_REMEDIES[cause] for cause in causes)
    return f"{paired:,} of the baseline's {counted(whole, 'case')} could be paired ({counts}){shortfall}. {remedies}"


def _too_few_to_test(pairing: Pairing, policy: BaselinePolicy) -> str | None:
    """A test that would let every case fail vouches for nothing."""
    if policy.require != "no_detected_drop":
        return None
    if pairing.trials > 1 and policy.alpha <= 1 / (1 + SIGN_FLIP_DRAWS):
        return f"The sign-flip test's {SIGN_FLIP_DRAWS:,} draws cannot give p below {policy.alpha:g}. Raise `alpha`."
    pairs = min(pairing.passes.cases, _AMPLE_PAIRS)
    if paired_p({-1: pairs}, pairing.trials) < policy.alpha:
        return None
    return (
        f"With {counted(pairs, 'paired case')}, no drop could ever give p below {policy.alpha:g}. "
        "Add cases, or set `gate.baseline.require: no_newly_failing`."
    )


def _statement(comparison: Comparison, pairing: Pairing, policy: BaselinePolicy) -> str:
    changes = pairing.cases_by_change
    lost, gained = (sum(cases for change, cases in changes.items() if change * sign > 0) for sign in (-1, 1))
    of_paired = f"of {counted(comparison.paired_case_count, 'case')} compared"
    if not lost and not gained:
        detail = f"{of_paired}, none changed"
    elif pairing.trials == 1:
        detail = f"{of_paired}, {lost:,} newly failing and {gained:,} newly passing"
    else:
        detail = f"{of_paired}, {lost:,} passed fewer trials and {gained:,} passed more"
    sentences = [f"{_headline(comparison, changed=bool(lost or gained))}: {detail}."]
    if comparison.newly_failing_count and pairing.trials > 1:
        sentences.append(f"{counted(comparison.newly_failing_count, 'case')} went from passing every trial to none.")
    if comparison.regression and policy.require == "non_inferior" and comparison.verdict != "worse":
        sentences.append("That does not rule out a larger drop than the gate allows.")
    if comparison.verdict == "worse" and not comparison.regression and not comparison.unusable:
        sentences.append("The gate allows a drop like this.")
    if pairing.errored_count:
        sentences.append(f"{counted(pairing.errored_count, 'case')} had an error, which counts as not passed.")
    if left_out := [f"{count:,} {UNPAIRED_CAUSES[cause]}" for cause, count in comparison.unpaired_counts.items()]:
        sentences.append(f"Not compared: {', '.join(left_out)}.")
    return " ".join(sentences)


def _headline(comparison: Comparison, changed: bool) -> str:
    if comparison.unusable:
        return "The baseline cannot vouch for this run"
    if comparison.verdict != "inconclusive":
        return f"This run is {comparison.verdict} than the baseline"
    if comparison.pass_rate_difference:
        direction = "higher" if comparison.pass_rate_difference > 0 else "lower"
        return f"The pass rate is {direction} than the baseline's, but that could be chance"
    return "The pass rate is the same as the baseline's" if changed else "This run matches the baseline"
