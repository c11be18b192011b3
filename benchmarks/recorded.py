"""Recorded replies, beside an HTTP run that gets the same ones."""

import json
from pathlib import Path

from benchmarks import harnesses, workload
from benchmarks.measuring import Cost, print_table


def recorded(folder: Path, agent: str) -> None:
    def score(count: int) -> Cost:
        with (dataset := folder / "recorded.jsonl").open("w", encoding="utf-8") as out:
            out.writelines(f"{json.dumps(case | {'reply': case['expected']})}\n" for case in workload.cases(count))
        return harnesses.vigilo_with(folder, {"recorded": True}, dataset, count, 64)

    called, larger, smaller = harnesses.vigilo(folder, f"{agent}/0", 100_000, 64), score(100_000), score(25_000)
    print_table("Recorded replies", {"100,000 over HTTP": called, "100,000 recorded": larger, "25,000": smaller})
