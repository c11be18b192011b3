"""The statistics against published values, scipy, statsmodels and plain enumeration."""

import math
from collections import Counter
from itertools import combinations, product
from statistics import fmean

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from vigilo.policy.comparison.significance import (
    mcnemar_p,
    newcombe_interval,
    paired_t_interval,
    sign_flip_p,
    t_critical_value,
)
from vigilo.policy.statistics import nearest_rank, pass_all_each_k, pass_all_k, pass_at_k, wilson_interval

ALPHAS = st.sampled_from([0.2, 0.1, 0.05, 0.01, 0.001])
COUNTS = st.integers(0, 30) | st.integers(0, 3000)
CHANGES = st.integers(-4, 4)


def test_reference_values():
    assert wilson_interval(13 / 16, 16) == pytest.approx((0.5699, 0.9341), abs=5e-5)
    assert mcnemar_p(6, 16) == pytest.approx(0.052479, abs=5e-7)
    assert newcombe_interval(59, 6, 16, 80, 0.05) == pytest.approx((-0.1186, -0.0046), abs=5e-5)


@given(COUNTS, COUNTS, ALPHAS)
def test_wilson_agrees_with_statsmodels(passes, failures, alpha):
    count = passes + failures
    assume(count)
    low, high = wilson_interval(passes / count, count, alpha)
    assert (low, high) == pytest.approx(proportion_confint(passes, count, alpha, "wilson"), abs=1e-12)
    assert 0 <= low <= passes / count <= high <= 1


@given(COUNTS, COUNTS)
@example(0, 0)
@example(480, 520)
@example(480, 521)
@example(0, 1_000_000)
@example(499_000, 501_000)
def test_mcnemar_agrees_with_statsmodels(gained, lost):
    expected = mcnemar([[0, gained], [lost, 0]], exact=True).pvalue
    assert mcnemar_p(gained, lost) == pytest.approx(expected, rel=1e-8, abs=1e-250)


@given(COUNTS, COUNTS, COUNTS, COUNTS, ALPHAS)
def test_newcombe_holds_the_difference_and_mirrors_when_the_runs_swap(both, gained, lost, neither, alpha):
    pairs = both + gained + lost + neither
    assume(pairs)
    low, high = newcombe_interval(both, gained, lost, neither, alpha)
    assert -1 <= low <= (gained - lost) / pairs <= high <= 1
    assert low < high
    assert newcombe_interval(both, lost, gained, neither, alpha) == pytest.approx((-high, -low))


@given(*[st.integers(0, 9)] * 4)
def test_newcombe_is_the_unpaired_interval_of_statsmodels_when_the_runs_are_uncorrelated(a, b, c, d):
    both, gained, lost, neither, pairs = a * c, a * d, b * c, b * d, (a + b) * (c + d)
    assume(pairs)
    expected = confint_proportions_2indep(both + gained, pairs, both + lost, pairs, method="newcomb")
    assert newcombe_interval(both, gained, lost, neither, 0.05) == pytest.approx(expected, abs=1e-9)


@given(st.lists(CHANGES, min_size=1, max_size=10))
def test_sign_flips_approach_the_enumeration_of_every_sign(changes):
    totals = [abs(sum(signed)) for signed in product(*((each, -each) for each in changes))]
    exact = fmean(total >= abs(sum(changes)) for total in totals)
    assert sign_flip_p(Counter(changes)) == pytest.approx(exact, abs=4 * math.sqrt(exact * (1 - exact) / 9999) + 1e-4)


def test_sign_flips_agree_with_scipy_on_many_cases():
    changes = {-3: 9, -2: 25, -1: 70, 0: 300, 1: 60, 2: 15, 4: 3}
    expected = stats.permutation_test(
        (list(Counter(changes).elements()),),
        lambda values, axis: values.sum(axis=axis),
        permutation_type="samples",
        n_resamples=4000,
        random_state=1,
    )
    assert sign_flip_p(changes) == pytest.approx(expected.pvalue, abs=0.025)


def test_sign_flips_are_seeded_and_never_give_zero():
    assert sign_flip_p({-2: 9, 1: 7, 0: 3}) == sign_flip_p({1: 7, -2: 9}) == sign_flip_p({-1: 7, 2: 9})
    assert sign_flip_p({-1: 500}) == 1 / 10_000


@given(st.integers(1, 40) | st.integers(990, 1010) | st.integers(1, 10**6), ALPHAS)
def test_t_agrees_with_scipy(freedom, alpha):
    assert t_critical_value(alpha, freedom) == pytest.approx(stats.t.isf(alpha / 2, freedom), rel=1e-8)


@given(st.lists(CHANGES, min_size=2, max_size=60), ALPHAS)
def test_the_paired_t_interval_agrees_with_scipy(changes, alpha):
    assume(len(set(changes)) > 1)
    low, high = stats.ttest_1samp([each / 4 for each in changes], 0).confidence_interval(1 - alpha)
    assert paired_t_interval(Counter(changes), 4, alpha) == pytest.approx((max(low, -1), min(high, 1)), abs=1e-8)


@given(st.integers(3, 500))
def test_with_no_variance_the_interval_keeps_a_width_and_an_unchanged_run_ranks_between_its_neighbours(pairs):
    worse, same, better = (paired_t_interval(Counter([0] * (pairs - 1) + [each]), 4, 0.05) for each in (-1, 0, 1))
    assert worse[0] < same[0] < better[0] < 0


def test_one_pair_rules_nothing_out():
    assert paired_t_interval({0: 1}, 4, 0.05) == (-1, 1)


@given(st.lists(st.tuples(*[st.booleans()] * 5), min_size=1, max_size=8), st.integers(1, 5))
def test_pass_at_k_and_pass_all_k_are_shares_of_every_choice_of_k_trials(cases, k):
    choices = [choice for trials in cases for choice in combinations(trials, k)]
    cases_by_passes = Counter(map(sum, cases))
    assert pass_at_k(cases_by_passes, 5, k) == pytest.approx(fmean(map(any, choices)))
    assert pass_all_k(cases_by_passes, 5, k) == pytest.approx(fmean(map(all, choices)))


@given(st.dictionaries(st.integers(0, 40), st.integers(1, 9), min_size=1))
def test_each_k_in_turn_gives_the_very_same_figures(cases_by_passes):
    assert list(pass_all_each_k(cases_by_passes, 40)) == [pass_all_k(cases_by_passes, 40, k) for k in range(1, 41)]


def test_many_trials_do_not_overflow():
    assert pass_at_k({1: 1}, 2000, 1000) == 0.5


def test_nearest_rank_is_not_moved_by_rounding():
    assert [nearest_rank(range(1, 101), each) for each in range(1, 101)] == list(range(1, 101))
