"""An agent that is a Python function, beside the same one over HTTP."""

import json
from functools import partial
from pathlib import Path

from benchmarks import harnesses, workload
from benchmarks.measuring import REPEATS, Cost, idle_share, in_turns, print_figure

_SLOTS = 64
_CODE = """
import asyncio, atexit, json, time

def label(input):
    return {"structured": {"label": "positive" if "love" in input["user_message"] else "negative"}}

async def label_async(input):
    return label(input)

calls = []
atexit.register(lambda: json.dump(calls, open("calls.json", "w")))

def sleep(input):
    start = time.monotonic()
    time.sleep(0.2)
    calls.append((start, time.monotonic()))
    return label(input)

async def sleep_async(input):
    start = time.monotonic()
    await asyncio.sleep(0.2)
    calls.append((start, time.monotonic()))
    return label(input)
"""


def functions(folder: Path, agent: str) -> None:
    def run(name: str, count: int) -> Cost:
        dataset = workload.jsonl_dataset(folder, count)
        return harnesses.vigilo_with(folder, {"python": f"app.py:{name}"}, dataset, count, _SLOTS)

    (folder / "app.py").write_text(_CODE)
    in_turns(
        "10,000 cases, 64 at once, the function's process included",
        REPEATS,
        http=partial(harnesses.vigilo, folder, f"{agent}/0", 10_000, _SLOTS),
        sync_function=partial(run, "label", 10_000),
        async_function=partial(run, "label_async", 10_000),
    )
    for name in ("sleep", "sleep_async"):
        run(name, 3_000)
        calls = json.loads((folder / "calls.json").read_text())
        print_figure(f"Share of 64 slots idle before the tail, {name} of 200 ms", idle_share(calls, _SLOTS))
