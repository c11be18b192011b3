"""Holm's correction over several runs."""

import random

import pytest
from statsmodels.stats.multitest import multipletests

from tests.policy.builders import facts
from vigilo.model.profile import BaselinePolicy
from vigilo.policy.comparison.pairing import Pairing
from vigilo.policy.comparison.regression import case_outcomes, too_few_to_test
from vigilo.policy.comparison.several import compare_all
from vigilo.policy.comparison.significance import holm_p

PASSED, FAILED = (next(case_outcomes(facts(letter), 1)) for letter in "PF")


def against(baseline, *runs):
    """Each run is a list of outcomes."""
    pairings = [Pairing(zip(baseline, run, strict=False), 1, None, None) for run in runs]
    return compare_all([(pairing, BaselinePolicy()) for pairing in pairings], "base")


def test_the_correction_agrees_with_statsmodels():
    draw = random.Random(1)
    for size in [*range(1, 9)] * 3:
        p_values = [draw.choice([0.0, 0.01, 0.01, 1.0, draw.random(), draw.random() / 20]) for _ in range(size)]
        ours = [holm_p(each, p_values[:index] + p_values[index + 1 :]) for index, each in enumerate(p_values)]
        assert ours == pytest.approx(list(multipletests(p_values, method="holm")[1]))


def test_a_run_with_no_pair_does_not_weaken_the_others():
    [lost, unpaired] = against([PASSED] * 6, [FAILED] * 6, [])
    assert (lost.p_value, lost.regression) == (2 / 2**6, True)
    assert unpaired.unusable


@pytest.mark.parametrize(("comparisons", "needed"), [(1, 6), (2, 7), (5, 8)])
def test_the_pairs_that_the_manual_says_are_needed(comparisons, needed):
    others = [1.0] * (comparisons - 1)
    assert too_few_to_test(needed - 1, 1, BaselinePolicy(), others)
    assert not too_few_to_test(needed, 1, BaselinePolicy(), others)


def test_of_five_unchanged_variants_any_is_rarely_called_worse():
    draw, sweeps = random.Random(5), 600
    corrected = uncorrected = 0
    for _ in range(sweeps):
        found = against(*([PASSED if draw.random() < 0.6 else FAILED for _ in range(80)] for _ in range(6)))
        corrected += any(each.verdict == "worse" for each in found)
        uncorrected += any(each.uncorrected_p_value < 0.05 and each.pass_rate_difference < 0 for each in found)
    print(f"called worse in {corrected / sweeps:.1%} of sweeps, and in {uncorrected / sweeps:.1%} uncorrected")
    assert 0 < corrected / sweeps <= 0.05 < uncorrected / sweeps
