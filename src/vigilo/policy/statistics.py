"""Figures that describe one run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist


def normal_critical_value(alpha: float) -> float:
    """The z that leaves `alpha` in the two tails together."""
    return -NormalDist().inv_cdf(alpha / 2)


def wilson_interval(rate: float, count: int, alpha: float = 0.05) -> tuple[float, float]:
    """Wilson's score interval for a rate seen in `count` cases."""
    pull = normal_critical_value(alpha) ** 2 / count
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return (0.0 if rate == 0 else centre - reach), (1.0 if rate == 1 else centre + reach)


def pass_all_k(cases_by_passes: Mapping[int, int], trials: int, k: int) -> float:
    """The chance that k of a case's trials, drawn at random, all passed, averaged over cases."""
    draws = sum(cases * math.comb(passes, k) for passes, cases in cases_by_passes.items())
    return draws / (sum(cases_by_passes.values()) * math.comb(trials, k))


def pass_at_k(cases_by_passes: Mapping[int, int], trials: int, k: int) -> float:
    """The chance that at least one of those k passed."""
    cases_by_failures = {trials - passes: cases for passes, cases in cases_by_passes.items()}
    return 1 - pass_all_k(cases_by_failures, trials, k)


def pass_all_each_k(cases_by_passes: Mapping[int, int], trials: int) -> Iterator[float]:
    """Gives `pass_all_k` for k from 1 to `trials`. Each follows from the last, which is far quicker than anew."""
    draws, possible = dict(cases_by_passes), sum(cases_by_passes.values())
    for k in range(1, trials + 1):
        draws = {passes: count * (passes - k + 1) // k for passes, count in draws.items() if passes >= k}
        possible = possible * (trials - k + 1) // k
        yield sum(draws.values()) / possible


def nearest_rank(ordered: Sequence[float], percentile: int) -> float:
    """The least of the sorted values that has `percentile` percent of them at or below it."""
    # Whole numbers throughout: 0.07 * 100 is a little over 7, and would round up to the wrong rank.
    return ordered[(len(ordered) * percentile - 1) // 100]
