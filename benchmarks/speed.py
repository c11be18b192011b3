"""Vigilo's own cost, beside its peers'. `python -m benchmarks.speed [PART…]` runs the parts named, or all."""

import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from benchmarks import harnesses, workload
from benchmarks.functions import functions
from benchmarks.measuring import REPEATS, Cost, idle_share, in_turns, measure, print_table, print_target
from benchmarks.recorded import recorded
from benchmarks.traces import traces
from benchmarks.workload import VIGILO


def throughput(folder: Path, agent: str) -> None:
    work = (folder, f"{agent}/0", 10_000, 64)
    costs = in_turns(
        "10,000 cases, 64 at once",
        REPEATS,
        vigilo=partial(harnesses.vigilo, *work),
        vigilo_with_a_users_evaluator=partial(harnesses.vigilo, *work, workload.USERS_LABEL_CHECK),
        bare_loop=partial(harnesses.bare_loop, *work),
        pydantic_evals=partial(harnesses.pydantic_evals, *work),
    )
    costs |= in_turns("The same, once", 1, promptfoo=partial(harnesses.promptfoo, *work))
    ours = costs["vigilo"].cpu_secs
    print_target("CPU a case, ms", ours / 10, 0.5)
    for peer, at_most in (("bare_loop", 2.5), ("pydantic_evals", 2 / 3), ("promptfoo", 1 / 15)):
        print_target(f"CPU against {peer}", ours / costs[peer].cpu_secs, at_most)
    print_target(
        "A user's evaluator, more ms a case", (costs["vigilo_with_a_users_evaluator"].cpu_secs - ours) / 10, 0.3
    )


def latency(folder: Path, agent: str) -> None:
    work = (folder, f"{agent}/200", 10_000, 256)
    contenders = {"vigilo": partial(harnesses.vigilo, *work), "bare_loop": partial(harnesses.bare_loop, *work)}
    costs = in_turns("10,000 cases at 200 ms, 256 at once", 3, **contenders)
    print_target("Wall against the ideal", costs["vigilo"].wall_secs / (10_000 * 0.2 / 256), 1.2)

    urlopen(agent).close()
    harnesses.vigilo(folder, f"{agent}/spread", 3_000, 64)
    with urlopen(agent) as answer:
        calls = json.load(answer)
    print_target("Share of 64 slots idle before the tail, at 10 ms to 2 s", idle_share(calls, 64), 0.05)


def start_up(folder: Path, agent: str) -> None:
    helps = {"vigilo": [VIGILO], "promptfoo": harnesses.promptfoo_in(folder)}
    costs = in_turns("--help", REPEATS, **{name: partial(measure, [*helps[name], "--help"], folder) for name in helps})
    print_target("Wall against promptfoo", costs["vigilo"].wall_secs / costs["promptfoo"].wall_secs, 1 / 8)
    work = (folder, f"{agent}/0", 1, 1)
    costs = in_turns("One case", REPEATS, **{name: partial(getattr(harnesses, name), *work) for name in helps})
    print_target("Wall against promptfoo", costs["vigilo"].wall_secs / costs["promptfoo"].wall_secs, 1 / 2)

    files = ["--profile-file", workload.profile(folder, agent), "--dataset-file", workload.yaml_dataset(folder, 10_000)]
    costs = in_turns(
        "10,000 cases of YAML", REPEATS, validate=partial(measure, [VIGILO, "run", "validate", *files], folder)
    )
    print_target("Wall, s", costs["validate"].wall_secs, 1)


def scale(folder: Path, agent: str) -> None:
    def vigilo_run(*words: str, into: Path | None = None) -> Cost:
        return measure([VIGILO, "run", *words], folder, into=into)

    smaller = {"run test": harnesses.vigilo(folder, f"{agent}/0", 100_000, 64)}
    smaller["export"] = vigilo_run("export", "latest", into=folder / "first.jsonl")
    smaller["rescore"] = vigilo_run("rescore", "latest", "--profile-file", "profile.json", "--label", "second")
    vigilo_run("export", "second", into=folder / "second.jsonl")
    with (folder / "first.jsonl").open(encoding="utf-8") as lines:
        smaller["compare, stored"] = vigilo_run("compare", json.loads(next(lines))["run_id"], "second")
    smaller["compare, exported"] = vigilo_run("compare", "first.jsonl", "second.jsonl")
    print_table("100,000 cases", smaller)
    print_target("Rescore against the run, wall", smaller["rescore"].wall_secs / smaller["run test"].wall_secs, 1)
    for name in ("compare, stored", "compare, exported"):
        print_target(f"{name}, s", smaller[name].wall_secs, 10)
        print_target(f"{name}, MB", smaller[name].peak_mb, 300)

    larger = {"run test": harnesses.vigilo(folder, f"{agent}/0", 1_000_000, 64)}
    store_mb = (folder / ".vigilo" / "vigilo.db").stat().st_size / 2**20
    larger["export"] = vigilo_run("export", "latest", into=folder / "first.jsonl")
    larger["all three reports"] = vigilo_run(
        "report", "latest", "--junit", "a.xml", "--markdown", "a.md", "--html", "a.html"
    )
    print_table(f"1,000,000 cases, in a store of {store_mb:,.0f} MB", larger)
    print_target("CPU against ten times 100,000", larger["run test"].cpu_secs / smaller["run test"].cpu_secs / 10, 1.2)
    print_target("Peak, MB", max(cost.peak_mb for cost in larger.values()), 200)


def checks(folder: Path, agent: str) -> None:
    def run(has_own: bool) -> Cost:
        shutil.rmtree(folder / ".vigilo", ignore_errors=True)
        profile, dataset = workload.checked_suite(folder, f"{agent}/0", 10_000, has_own_checks=has_own)
        options = ["--profile-file", profile, "--dataset-file", dataset, "--concurrency", 64]
        return measure([VIGILO, "run", "test", *options], folder, says="PASSED  10,000 of")

    costs = in_turns("10,000 cases, two checks each", REPEATS, group=partial(run, False), own=partial(run, True))
    print_target("CPU against one group", costs["own"].cpu_secs / costs["group"].cpu_secs, 2)
    print_target("Peak against one group", costs["own"].peak_mb / costs["group"].peak_mb, 2)


PARTS = {part.__name__: part for part in (throughput, latency, start_up, scale, functions, recorded, checks, traces)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, workload.mock_agent() as url:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](Path(scratch), url)
