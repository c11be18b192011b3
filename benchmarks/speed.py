"""Vigilo's own cost, beside its last release's and its peers'. `python -m benchmarks.speed [PART…]` runs any parts."""

import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from benchmarks import harnesses, workload
from benchmarks.functions import functions
from benchmarks.harnesses import RELEASED, VIGILO
from benchmarks.measuring import REPEATS, Cost, idle_share, in_turns, measure, print_figure, print_table
from benchmarks.recorded import recorded
from benchmarks.traces import traces


def _side_by_side(title: str, repeats: int, names: tuple[str, ...], *work: object, **options: object) -> None:
    in_turns(title, repeats, **{name: partial(getattr(harnesses, name), *work, **options) for name in names})


def throughput(folder: Path, agent: str) -> None:
    names = ("vigilo", "released", "bare_loop")
    _side_by_side("10,000 cases, 64 at once", REPEATS, names, folder, f"{agent}/0", 10_000, 64)


def peers(folder: Path, agent: str) -> None:
    work = (folder, f"{agent}/0", 10_000, 64)
    _side_by_side("10,000 cases, 64 at once", REPEATS, ("vigilo", "pydantic_evals"), *work)
    _side_by_side("The same, once", 1, ("vigilo", "promptfoo"), *work)
    _side_by_side("One case", REPEATS, ("vigilo", "promptfoo"), folder, f"{agent}/0", 1, 1)


def latency(folder: Path, agent: str) -> None:
    names = ("vigilo", "released", "bare_loop")
    _side_by_side("10,000 cases at 200 ms, 256 at once", 3, names, folder, f"{agent}/200", 10_000, 256)

    urlopen(agent).close()
    harnesses.vigilo(folder, f"{agent}/spread", 3_000, 64)
    with urlopen(agent) as answer:
        calls = json.load(answer)
    print_figure("Share of 64 slots idle before the tail, at 10 ms to 2 s", idle_share(calls, 64))


def start_up(folder: Path, agent: str) -> None:
    _side_by_side("One case", 3 * REPEATS, ("vigilo", "released"), folder, f"{agent}/0", 1, 1)
    files = ["--profile-file", workload.profile(folder, agent), "--dataset-file", workload.yaml_dataset(folder, 10_000)]
    for title, words in (("--help", ["--help"]), ("Validating 10,000 cases of YAML", ["run", "validate", *files])):
        ours, theirs = (partial(measure, [program, *words], folder) for program in (VIGILO, RELEASED))
        in_turns(title, REPEATS, vigilo=ours, released=theirs)


def large_cases(folder: Path, agent: str) -> None:
    work = (folder, f"{agent}/0", 1_000, 64)
    _side_by_side("1,000 cases of 512 KiB, 64 at once", 1, ("vigilo", "released"), *work, padding=512 * 1024)


def exports(folder: Path, agent: str) -> None:
    """Each program works in a folder of its own, on runs that it made."""
    programs = {"vigilo": VIGILO, "released": RELEASED}
    homes = {name: Path(tempfile.mkdtemp(dir=folder)) for name in programs}

    def run(name: str, *words: str, into: str | None = None) -> Cost:
        return measure([programs[name], "run", *words], homes[name], into=homes[name] / into if into else None)

    for name, home in homes.items():
        harnesses.vigilo(home, f"{agent}/0", 100_000, 64, program=programs[name])
        run(name, "export", "latest", into="first.jsonl")
        harnesses.vigilo(home, f"{agent}/0", 100_000, 64, program=programs[name])
    export = {name: partial(run, name, "export", "latest", into="second.jsonl") for name in programs}
    in_turns("Exporting 100,000 cases", 3, **export)
    compare = {name: partial(run, name, "compare", "first.jsonl", "second.jsonl") for name in programs}
    in_turns("Comparing two such exports", 3, **compare)


def scale(folder: Path, agent: str) -> None:
    def vigilo_run(*words: str, into: Path | None = None) -> Cost:
        return measure([VIGILO, "run", *words], folder, into=into)

    smaller = {"run test": harnesses.vigilo(folder, f"{agent}/0", 100_000, 64)}
    smaller["export"] = vigilo_run("export", "latest", into=folder / "first.jsonl")
    smaller["rescore"] = vigilo_run("rescore", "latest", "--profile-file", "profile.json", "--label", "second")
    with (folder / "first.jsonl").open(encoding="utf-8") as lines:
        first_id = json.loads(next(lines))["run_id"]
    harnesses.run_test(folder, f"{agent}/0", 100_000, 64)
    smaller["compare, stored"] = vigilo_run("compare", first_id, "latest")
    print_table("100,000 cases", smaller)

    larger = {"run test": harnesses.vigilo(folder, f"{agent}/0", 1_000_000, 64)}
    store_mb = (folder / ".vigilo" / "vigilo.db").stat().st_size / 2**20
    larger["export"] = vigilo_run("export", "latest", into=folder / "first.jsonl")
    larger["all three reports"] = vigilo_run(
        "report", "latest", "--junit", "a.xml", "--markdown", "a.md", "--html", "a.html"
    )
    print_table(f"1,000,000 cases, in a store of {store_mb:,.0f} MB", larger)


def checks(folder: Path, agent: str) -> None:
    def run(has_own: bool) -> Cost:
        shutil.rmtree(folder / ".vigilo", ignore_errors=True)
        profile, dataset = workload.checked_suite(folder, f"{agent}/0", 10_000, has_own_checks=has_own)
        options = ["--profile-file", profile, "--dataset-file", dataset, "--concurrency", 64]
        return measure([VIGILO, "run", "test", *options], folder, says="PASSED  10,000 of")

    in_turns("10,000 cases, two checks each", REPEATS, own=partial(run, True), group=partial(run, False))
    built_in = partial(harnesses.vigilo, folder, f"{agent}/0", 10_000, 64)
    users = partial(built_in, check=workload.USERS_LABEL_CHECK)
    in_turns("10,000 cases, with a Python evaluator in place of a built-in", REPEATS, users=users, built_in=built_in)


_PARTS = (throughput, start_up, latency, large_cases, exports, peers, functions, recorded, checks, traces, scale)
PARTS = {part.__name__: part for part in _PARTS}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, workload.mock_agent() as url:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](Path(scratch), url)
