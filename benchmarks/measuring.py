"""Times whole processes, start-up and children included."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

REPEATS = 5


class Cost(NamedTuple):
    wall_secs: float
    cpu_secs: float
    peak_mb: float


def measure(command: Sequence[object], folder: Path, *, into: Path | None = None, says: str = "") -> Cost:
    """A command that fails, or whose output lacks `says`, did not do the work, and ends the benchmark."""
    with tempfile.TemporaryFile("w+") as log, open(into or os.devnull, "w") as file:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=file if into else log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall_secs = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        printed = log.read()
    if process.returncode or says not in printed:
        raise SystemExit(f"{command} exited with {process.returncode}:\n{printed[-3000:]}")
    return Cost(wall_secs, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def in_turns(title: str, repeats: int, **contenders: Callable[[], Cost]) -> dict[str, Cost]:
    """Gives medians. The contenders take turns, so that a slow minute of the machine's costs them all alike."""
    rounds = [[run() for run in contenders.values()] for _ in range(repeats)]
    costs = dict(zip(contenders, map(median, zip(*rounds, strict=True)), strict=True))
    print_table(title, costs)
    print_ratios(costs)
    return costs


def idle_share(calls: Sequence[Sequence[float]], slots: int) -> float:
    """Each call is a start and an end. The time after the last start is left out, since slots must drain then."""
    first, tail = min(start for start, _ in calls), max(start for start, _ in calls)
    return 1 - sum(min(end, tail) - start for start, end in calls) / (slots * (tail - first))


def print_table(title: str, rows: dict[str, Cost]) -> None:
    print(f"\n## {title}\n\n| | Wall, s | CPU, s | Peak, MB |\n|---|---|---|---|")
    for name, cost in rows.items():
        print(f"| {name} | {cost.wall_secs:.2f} | {cost.cpu_secs:.2f} | {cost.peak_mb:.0f} |", flush=True)


def print_figure(name: str, figure: float) -> None:
    print(f"- {name}: {figure:.3g}", flush=True)


def print_ratios(costs: dict[str, Cost]) -> None:
    """Sets the first contender against each of the others."""
    (own_name, own), *others = costs.items()
    for name, other in others:
        wall, cpu, peak = (mine / theirs for mine, theirs in zip(own, other, strict=True))
        print(f"- {own_name} against {name}: wall {wall:.3g}, CPU {cpu:.3g}, peak {peak:.3g}", flush=True)
