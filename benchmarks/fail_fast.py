"""How soon `--fail-fast` stops a run, and how often it stops one that would pass. Prints the table of docs/spending.md.

    python -m benchmarks.fail_fast

The program's own test is given simulated runs, in which a failure takes five times as long as a pass. The agents pass
as many of 1,319 cases as GSM8K's two published models do. Every figure is seeded.
"""

import heapq
import random
from collections.abc import Sequence
from statistics import median

from vigilo.model.attempt import Usage
from vigilo.model.execution import ExecutionFacts
from vigilo.model.profile import Gate
from vigilo.policy.gate.early_failure import GateForecast
from vigilo.policy.gate.known_failures import KnownFailures

RUNS = 2_000
BETTER = [True] * 742 + [False] * 577
WORSE = [True] * 382 + [False] * 360 + [True] * 76 + [False] * 501


def _facts(position: int, passed: bool) -> ExecutionFacts:
    verdict = ("passed" if passed else "failed", None, float(passed))
    rest = ({}, (), False, 0, [], [], [], None, True, 1.0, Usage(), Usage())
    return ExecutionFacts(position, str(position), None, "", "", *verdict, *rest)  # type: ignore[arg-type]


def calls_made(
    passes: Sequence[bool], gate: Gate, runs: int, in_flight: int, baseline: Sequence[bool] = ()
) -> list[int | None]:
    """Gives the calls that each run had started when it was stopped, or None for one that was not stopped."""
    cases = [[_facts(number, passed)] for number, passed in enumerate(passes)]
    chance = random.Random(0)

    def run() -> int | None:
        draw = chance.sample(range(len(cases)), len(cases))
        forecast = GateForecast(gate, KnownFailures(), 1, cases, draw, dict(enumerate(baseline)))
        flying: list[tuple[float, int]] = []
        now = 0.0
        for started, number in enumerate(draw):
            if len(flying) == in_flight:
                now, ended = heapq.heappop(flying)
                forecast.add(cases[ended])
                if forecast.failure:
                    return started
            heapq.heappush(flying, (now + chance.uniform(0.5, 1.5) * (1 if passes[number] else 5), number))
        return None

    return [run() for _ in range(runs)]


def above(points: float) -> Gate:
    return Gate(min_pass_rate=sum(BETTER) / len(BETTER) + points / 100)


def row(title: str, passes: Sequence[bool], gate: Gate, baseline: Sequence[bool] = ()) -> str:
    cells = []
    for in_flight in (8, 32):
        calls = calls_made(passes, gate, RUNS, in_flight, baseline)
        stopped = sum(each is not None for each in calls) / RUNS
        cells += [f"{stopped:.1%}", f"{median(each or len(passes) for each in calls):,.0f}"]
    return f"| {' | '.join([title, *cells])} |"


def main() -> None:
    for points in (20, 10, 5):
        print(row(f"{points} points below `min_pass_rate`", BETTER, above(points)), flush=True)
    print(row("21.5 points below its baseline", WORSE, Gate(min_pass_rate=0), BETTER), flush=True)
    print(row("Exactly at `min_pass_rate`, so it would pass", BETTER, above(0)))


if __name__ == "__main__":
    main()
