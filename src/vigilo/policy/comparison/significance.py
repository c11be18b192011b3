"""Tests and intervals for the difference between two runs of the same cases."""

import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence

from vigilo.policy.statistics import normal_critical_value, wilson_interval

SIGN_FLIP_DRAWS = 9_999

# Up to this size sums are exact. Beyond it they are slow, and the approximations are good to nine digits.
_EXACT_UP_TO = 1_000


def paired_p(cases_by_change: Mapping[int, int], trials: int) -> float:
    """The two-sided p for no difference, given how many cases gained each number of passes. A loss is negative."""
    if trials == 1:
        return mcnemar_p(cases_by_change.get(1, 0), cases_by_change.get(-1, 0))
    return sign_flip_p(cases_by_change)


def holm_p(p_value: float, others: Sequence[float]) -> float:
    """Gives `p_value` under Holm's correction, where `others` are those of the tests that were made with it."""
    ranked = sorted([p_value, *others])
    return min(1.0, max((len(ranked) - rank) * each for rank, each in enumerate(ranked) if each <= p_value))


def mcnemar_p(gained: int, lost: int) -> float:
    """The exact two-sided test: could a fair coin have split the changed cases this unevenly?"""
    changed, fewer = gained + lost, min(gained, lost)
    if changed - 2 * fewer <= 1:
        return 1.0
    term: float
    if changed <= _EXACT_UP_TO:
        term = math.comb(changed, fewer) / 2**changed
    else:
        ways = math.lgamma(changed + 1) - math.lgamma(fewer + 1) - math.lgamma(changed - fewer + 1)
        term = math.exp(ways - changed * math.log(2))
    tail = 0.0
    while tail + term > tail:
        tail += term
        term = term * fewer / (changed - fewer + 1)
        fewer -= 1
    return 2 * tail


def newcombe_interval(both: int, gained: int, lost: int, neither: int, alpha: float) -> tuple[float, float]:
    """Newcombe's interval for (gained - lost) / pairs, with the continuity correction to the correlation φ."""
    pairs = both + gained + lost + neither
    after, before = (both + gained) / pairs, (both + lost) / pairs
    after_low, after_high = wilson_interval(after, pairs, alpha)
    before_low, before_high = wilson_interval(before, pairs, alpha)
    margins = (both + gained) * (lost + neither) * (both + lost) * (gained + neither)
    agreement = both * neither - gained * lost
    corrected = max(agreement - pairs / 2, 0) if agreement > 0 else agreement
    phi = corrected / math.sqrt(margins) if margins else 0.0

    def reach(one: float, another: float) -> float:
        return math.sqrt(one**2 - 2 * phi * one * another + another**2)

    difference = (gained - lost) / pairs
    return _clamped(
        difference - reach(after - after_low, before_high - before),
        difference + reach(after_high - after, before - before_low),
    )


def sign_flip_p(cases_by_change: Mapping[int, int]) -> float:
    """How often giving each case's change in passes a random sign moves the total as far from 0 as it is."""
    observed = abs(sum(change * cases for change, cases in cases_by_change.items()))
    if not observed:
        return 1.0
    cases_by_size: Counter[int] = Counter()
    for change, cases in cases_by_change.items():
        cases_by_size[abs(change)] += cases
    del cases_by_size[0]
    # Changes of one size are interchangeable, so a draw is one bit a case and a count of the ones.
    flip = random.Random(0).getrandbits
    totals = [0] * SIGN_FLIP_DRAWS
    for size, cases in sorted(cases_by_size.items()):
        totals = [total + size * (2 * flip(cases).bit_count() - cases) for total in totals]
    # What was observed is itself one of the draws, so p is never 0.
    return (1 + sum(abs(total) >= observed for total in totals)) / (1 + SIGN_FLIP_DRAWS)


def paired_t_interval(cases_by_change: Mapping[int, int], trials: int, alpha: float) -> tuple[float, float]:
    """The interval for the mean change in a case's pass rate."""
    pairs = sum(cases_by_change.values())
    if pairs == 1:
        return -1.0, 1.0
    total = sum(change * cases for change, cases in cases_by_change.items())
    spread = pairs * sum(change**2 * cases for change, cases in cases_by_change.items()) - total**2
    mean = total / (pairs * trials)
    # With no variance the interval would be a point, and two unchanged cases would prove a run no worse. The least
    # variance that can be seen stands in: that of one case differing from the rest by one trial.
    spread = spread or pairs - 1
    reach = t_critical_value(alpha, pairs - 1) * math.sqrt(spread / (pairs - 1)) / (pairs * trials)
    return _clamped(mean - reach, mean + reach)


def t_critical_value(alpha: float, freedom: int) -> float:
    """The value of Student's t that leaves `alpha` in the two tails together."""
    if freedom > _EXACT_UP_TO:
        z = normal_critical_value(alpha)
        # Fisher's expansion in powers of 1 / freedom.
        terms = (
            z,
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        )
        return math.fsum(term / freedom**power for power, term in enumerate(terms))
    low, high = 0.0, math.pi / 2
    while low < (angle := (low + high) / 2) < high:
        low, high = (angle, high) if _t_central_mass(angle, freedom) < 1 - alpha else (low, angle)
    return math.sqrt(freedom) * math.tan(angle)


def _t_central_mass(angle: float, freedom: int) -> float:
    """P(|T| < √freedom · tan(angle)), which is a finite series for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    series, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) * 2 / math.pi if odd else series


def _clamped(low: float, high: float) -> tuple[float, float]:
    return max(low, -1.0), min(high, 1.0)
