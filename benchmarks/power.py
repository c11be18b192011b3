"""How often a comparison cries wolf, and how many cases it needs to detect a drop. Prints the tables of docs/gates.md.

    python -m benchmarks.power

A simulated agent passes some cases always, some never, and its flaky ones on the toss of a coin: 70% in all.
A drop turns cases that it always passed into cases that it never does. Every figure is seeded.
"""

import math
import random
from bisect import bisect_left
from collections import Counter

from vigilo.policy.comparison.significance import paired_p

ALPHA = 0.05
POWER = 0.8
COMPARISONS = 1_000
DROPS = (0.02, 0.05, 0.10)
AGENTS = ((0.0, 1), (0.1, 1), (0.1, 4), (0.5, 1), (0.5, 4))
"""The share of cases that are flaky, and the trials of each."""
SIZES: list[int] = [
    tenths * 10**power for power in range(3) for tenths in (20, 25, 30, 35, 40, 50, 60, 70, 80, 100, 125, 150, 175)
]
FALSE_ALARM_SIZES = (50, 200, 1_000)


def chances_of_change(flaky: float, trials: int, drop: float) -> Counter[int]:
    """For each number of passes that a case can gain between two runs, the chance that it does."""
    chances: Counter[int] = Counter({0: 1 - flaky - drop, -trials: drop})
    for change in range(-trials, trials + 1):
        chances[change] += flaky * math.comb(2 * trials, trials + change) / 4**trials
    return chances


def detection_rate(cases: int, flaky: float, trials: int, drop: float, comparisons: int = COMPARISONS) -> float:
    """The share of comparisons that are called `worse`, or with no drop, that are called `worse` or `better`."""
    draw = random.Random(0).choices
    changes, chances = zip(*chances_of_change(flaky, trials, drop).items(), strict=True)
    called = 0
    for _ in range(comparisons):
        drawn = draw(changes, chances, k=cases)
        called += (sum(drawn) < 0 or not drop) and paired_p(Counter(drawn), trials) < ALPHA
    return called / comparisons


def cases_needed(flaky: float, trials: int, drop: float) -> int:
    return SIZES[bisect_left(SIZES, True, key=lambda cases: detection_rate(cases, flaky, trials, drop) >= POWER)]


def power_row(flaky: float, trials: int) -> str:
    return _row(f"{flaky:.0%}", trials, *(f"{cases_needed(flaky, trials, drop):,}" for drop in DROPS))


def false_alarm_row(flaky: float, trials: int) -> str:
    rates = (detection_rate(cases, flaky, trials, drop=0) for cases in FALSE_ALARM_SIZES)
    return _row(f"{flaky:.0%}", trials, *(f"{rate:.1%}" for rate in rates))


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _print_header(*columns: str) -> None:
    print(_row("Flaky cases", "Trials", *columns))
    print("|---" * (2 + len(columns)) + "|")


def main() -> None:
    print(f"Cases needed to detect a drop in {POWER:.0%} of comparisons\n")
    _print_header(*(f"{drop * 100:g} points" for drop in DROPS))
    for flaky, trials in AGENTS:
        print(power_row(flaky, trials), flush=True)
    print("\nComparisons that call an unchanged agent worse or better\n")
    _print_header(*(f"{cases:,} cases" for cases in FALSE_ALARM_SIZES))
    for flaky, trials in AGENTS:
        if flaky:
            print(false_alarm_row(flaky, trials), flush=True)


if __name__ == "__main__":
    main()
