"""What the example component costs: to build, to compile, and for each case. `python -m benchmarks.wasm`

A case's cost is the difference between a long run and a short one, less the same difference for a built-in evaluator.
"""

import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import harnesses, workload
from benchmarks.measuring import Cost, measure, print_figure, print_table
from vigilo.model.limits import DEFAULT_CONCURRENCY

# This one has the extra `wasm`.
VIGILO = Path(sys.executable).with_name("vigilo")
EXAMPLE = Path(__file__).parents[1] / "example/wasm/word_budget.py"
COMPONENT = {"ref": "acme/word-budget:1.0.0", "dimension": "quality", "config": {"limit": 5}}
SHORT_RUN, LONG_RUN = 200, 10_000


def publish_example(folder: Path) -> dict[str, Cost]:
    shutil.copy(EXAMPLE, folder)
    measure([VIGILO, "schema", "wit"], folder, into=folder / "evaluator.wit")
    builder = [Path(sys.executable).with_name("componentize-py"), "-d", "evaluator.wit", "-w", "evaluator-world"]
    return {
        "build": measure([*builder, "componentize", EXAMPLE.stem, "-o", "guest.wasm"], folder),
        "publish": measure([VIGILO, "evaluators", "publish", "guest.wasm", "--ref", COMPONENT["ref"]], folder),
    }


def run(folder: Path, agent: str, check: object, count: int) -> Cost:
    return harnesses.run_test(folder, f"{agent}/text", count, DEFAULT_CONCURRENCY, check=check, program=VIGILO)


def long_run(folder: Path, agent: str) -> tuple[Cost, list[float]]:
    """With the memory of Vigilo's largest child, in MB, ten times a second."""
    sizes = []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, folder, agent, COMPONENT, LONG_RUN)
        while not running.done():
            with suppress(psutil.Error, ValueError):
                hosts = [host for child in psutil.Process().children() for host in child.children()]
                sizes.append(max(host.memory_info().rss for host in hosts) / 2**20)
            time.sleep(0.1)
    return running.result(), sizes


def compiled_files(folder: Path) -> set[tuple[str, int]]:
    """Compiling again would replace a file, and so change its inode."""
    return {(file.name, file.stat().st_ino) for file in folder.rglob("*.cwasm")}


def main(folder: Path, agent: str) -> None:
    os.environ["XDG_CACHE_HOME"] = str(folder)
    costs = publish_example(folder)
    compiled = compiled_files(folder)
    costs["component, short run"] = short = run(folder, agent, COMPONENT, SHORT_RUN)
    long, sizes = long_run(folder, agent)
    costs["component, long run"] = long
    costs["built-in, short run"] = plain_short = run(folder, agent, workload.LABEL_CHECK, SHORT_RUN)
    costs["built-in, long run"] = plain_long = run(folder, agent, workload.LABEL_CHECK, LONG_RUN)
    print_table(f"Runs of {SHORT_RUN} and {LONG_RUN:,} cases", costs)

    extra_secs = (long.cpu_secs - short.cpu_secs) - (plain_long.cpu_secs - plain_short.cpu_secs)
    print_figure("CPU a case, ms", 1000 * extra_secs / (LONG_RUN - SHORT_RUN))
    print_figure(f"Compilations after the first {len(compiled)}", len(compiled_files(folder) - compiled))
    first, last = max(sizes[: len(sizes) // 5]), max(sizes[-len(sizes) // 5 :])
    print_figure(f"Growth from {first:.0f} MB in the first fifth of the run to the last, MB", last - first)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, workload.mock_agent() as url:
        main(Path(scratch), url)
