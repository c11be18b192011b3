"""What a comparison concludes, and what each `require` makes of it."""

from itertools import permutations

import pytest

from tests.helpers.data import data_records
from tests.policy.builders import compared, decided


def table(both, gained, lost, neither, trials=1, **policy):
    before, after = ("P" * both + one * gained + another * lost + "F" * neither for one, another in ("FP", "PF"))
    return compared([each * trials for each in before], [each * trials for each in after], **policy)


def test_a_drop_that_is_not_significant_is_shown_and_does_not_gate():
    comparison = table(59, 6, 16, 80)
    assert (comparison.verdict, comparison.regression) == ("inconclusive", False)
    assert comparison.pass_rate_difference == -10 / 161
    assert comparison.p_value == pytest.approx(0.052479, abs=5e-7)
    assert comparison.interval == pytest.approx([-0.1186, -0.0046], abs=5e-5)
    assert comparison.statement == (
        "The pass rate is lower than the baseline's, but that could be chance: "
        "of 161 cases compared, 16 newly failing and 6 newly passing."
    )


@pytest.mark.parametrize(
    ("counts", "policy", "verdict", "regression"),
    [
        ((59, 6, 16, 80), {"alpha": 0.06}, "worse", True),
        ((90, 0, 10, 0), {}, "worse", True),
        ((90, 0, 10, 0), {"max_drop": 0.09}, "worse", True),
        ((90, 0, 10, 0), {"max_drop": 0.1}, "worse", False),
        ((90, 10, 0, 0), {}, "better", False),
        ((94, 0, 6, 0), {"alpha": 0.03125}, "inconclusive", False),
        ((59, 6, 16, 80), {"require": "non_inferior", "max_drop": 0.11}, "inconclusive", True),
        ((59, 6, 16, 80), {"require": "non_inferior", "max_drop": 0.12}, "inconclusive", False),
        ((10, 0, 0, 0), {"require": "non_inferior", "max_drop": 0.05}, "inconclusive", True),
        ((990, 0, 10, 0), {"require": "non_inferior", "max_drop": 0.05}, "worse", False),
        ((50, 40, 1, 9), {"require": "no_newly_failing"}, "better", True),
        ((50, 0, 0, 50), {"require": "no_newly_failing"}, "inconclusive", False),
    ],
)
def test_the_verdict_goes_by_p_alone_and_require_says_what_gates(counts, policy, verdict, regression):
    comparison = table(*counts, **policy)
    assert (comparison.verdict, comparison.regression, comparison.unusable) == (verdict, regression, None)


def test_with_trials_a_case_is_newly_failing_only_if_it_went_from_all_to_none():
    assert not compared(["PPP", "PPF"], ["PFF", "FFF"], require="no_newly_failing").regression
    assert compared(["PPP", "PPF"], ["FFE", "PPP"], require="no_newly_failing").regression


def test_with_trials_a_partial_drop_in_many_cases_is_detected():
    comparison = compared(["PPPP"] * 30, ["PPPF"] * 12 + ["PPPP"] * 18)
    assert (comparison.verdict, comparison.regression, comparison.newly_failing_count) == ("worse", True, 0)
    assert comparison.pass_rate_difference == -0.1
    assert comparison.method == "sign-flip test, 95% paired t interval"
    assert comparison.statement.endswith("12 passed fewer trials and 0 passed more.")


def test_repeating_a_trial_is_not_more_evidence():
    assert table(47, 0, 3, 0, trials=10).verdict == "inconclusive"


@pytest.mark.parametrize("trials", [1, 4])
@pytest.mark.parametrize(("alpha", "enough"), [(0.05, 6), (0.01, 8)])
def test_too_few_pairs_ever_to_reach_alpha_vouch_for_nothing(trials, alpha, enough):
    assert table(0, 0, enough, 0, trials, alpha=alpha).regression
    assert table(enough, 0, 0, 0, trials, alpha=alpha).unusable is None
    assert "no_newly_failing" in table(enough - 1, 0, 0, 0, trials, alpha=alpha).unusable
    assert table(1, 0, 0, 0, trials, alpha=alpha, require="no_newly_failing").unusable is None


def test_an_alpha_finer_than_the_draws_can_reach_vouches_for_nothing():
    assert "Raise `alpha`" in table(0, 0, 100, 0, trials=2, alpha=0.0001).unusable
    assert table(0, 0, 100, 0, alpha=0.0001).regression


@pytest.mark.parametrize(
    ("counts", "policy", "words"),
    [
        ((10, 0, 0, 0), {}, "This run matches the baseline: of 10 cases compared, none changed."),
        ((8, 1, 1, 0), {}, "The pass rate is the same as the baseline's"),
        ((9, 1, 0, 0), {}, "higher than the baseline's, but that could be chance"),
        ((90, 0, 10, 0), {"max_drop": 0.2}, "The gate allows a drop like this."),
        ((10, 0, 0, 0), {"require": "non_inferior", "max_drop": 0.05}, "does not rule out a larger drop"),
        ((3, 0, 0, 0), {}, "The baseline cannot vouch for this run"),
    ],
)
def test_the_statement_is_a_plain_sentence(counts, policy, words):
    assert words in table(*counts, **policy).statement


def test_gsm8k_s_two_models_are_told_apart():
    records = data_records("gsm8k/solutions.jsonl")
    weak, strong = (
        ["FP"[each[model]["is_correct"]] for each in records] for model in ("175b_finetuning", "175b_verification")
    )
    up, down = compared(weak, strong), compared(strong, weak)
    assert (up.verdict, up.regression, up.newly_passing_count, up.newly_failing_count) == ("better", False, 360, 76)
    assert (down.verdict, down.regression, down.newly_failing_count) == ("worse", True, 360)


def tau_bench_tasks():
    tasks = {}
    for each in sorted(data_records("tau-bench/airline-gpt-4o.jsonl"), key=lambda each: each["trial"]):
        tasks[each["task_id"]] = tasks.get(each["task_id"], "") + "FP"[each["reward"] == 1]
    return list(tasks.values())


def test_tau_bench_s_unchanged_agent_is_never_called_better_or_worse():
    for before, after in permutations(zip(*tau_bench_tasks(), strict=True), 2):
        comparison = compared(before, after)
        assert (comparison.verdict, comparison.regression, comparison.paired_case_count) == ("inconclusive", False, 50)
        assert comparison.newly_failing_count >= 4


def test_tau_bench_s_pass_all_k_is_as_published():
    published = {"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}
    assert decided(*tau_bench_tasks()).summary.pass_all_k == pytest.approx(published, abs=5e-4)
