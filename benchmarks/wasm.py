"""What the example component costs: to build, to compile, and for each case of a real run.

    .venv/bin/python benchmarks/wasm.py [CASES]

A case's cost is the difference between a long run and a short one, less the same difference for a built-in evaluator.
It is CPU time, summed over Vigilo and its children. Exits 1 if a target is missed.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.project import EXACT_MATCH, FILES, Project, cases, echo, profile  # noqa: E402
from tests.support.server import Server  # noqa: E402

BIN = Path(sys.executable).parent
COMPONENT = {"ref": "acme/word-budget:1.0.0", "dimension": "quality", "config": {"limit": 5}}
SHORT_RUN = 200
MAX_CASE_MS = 5.0
MAX_GROWTH_MB = 10.0


@dataclass
class Cost:
    cpu_secs: float
    wall_secs: float
    child_mb: list[float]
    """The largest child's resident memory, sampled through the run."""


def measure(folder: Path, *command: str) -> Cost:
    before, started, samples = _children_cpu(), time.perf_counter(), []
    with subprocess.Popen([BIN / command[0], *command[1:]], cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error, ValueError):
                samples.append(max(child.memory_info().rss for child in psutil.Process(process.pid).children()) / 1e6)
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{' '.join(command)} exited with {process.returncode}")
    return Cost(_children_cpu() - before, time.perf_counter() - started, samples)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def publish_example(folder: Path) -> dict[str, float]:
    shutil.copy(ROOT / "example/wasm/word_budget.py", folder)
    (folder / "evaluator.wit").write_bytes(subprocess.check_output([BIN / "vigilo", "schema", "wit"]))
    world = ("-d", "evaluator.wit", "-w", "evaluator-world")
    build = measure(folder, "componentize-py", *world, "componentize", "word_budget", "-o", "guest.wasm")
    publish = measure(folder, "vigilo", "evaluators", "publish", "guest.wasm", "--ref", str(COMPONENT["ref"]))
    return {"build_cpu_secs": build.cpu_secs, "publish_cpu_secs": publish.cpu_secs}


def run(folder: Path, url: str, binding: object, count: int) -> Cost:
    Project(folder).write(profile(url, [binding]), cases(count))
    return measure(folder, "vigilo", "run", "test", *FILES)


def compiled_files(folder: Path) -> set[tuple[str, int]]:
    """Compiling again would replace a file, and so change its inode."""
    return {(file.name, file.stat().st_ino) for file in folder.rglob("*.cwasm")}


def main(count: int) -> int:
    agent = Server(echo)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(XDG_CACHE_HOME=name, VIGILO_DATABASE_URL=f"sqlite:///{folder / 'vigilo.db'}")
        figures = publish_example(folder)
        compiled = compiled_files(folder)
        short, long = (run(folder, agent.url, COMPONENT, size) for size in (SHORT_RUN, count))
        plain_short, plain_long = (run(folder, agent.url, EXACT_MATCH, size) for size in (SHORT_RUN, count))
        compilations = len(compiled_files(folder) - compiled)
    agent.close()
    extra_secs = (long.cpu_secs - short.cpu_secs) - (plain_long.cpu_secs - plain_short.cpu_secs)
    fifth = len(long.child_mb) // 5
    figures |= {
        "cases": count,
        "case_cpu_ms": 1000 * extra_secs / (count - SHORT_RUN),
        "run_wall_secs": long.wall_secs,
        "compilations_in_runs": compilations,
        "child_mb_first_fifth": max(long.child_mb[:fifth]),
        "child_mb_last_fifth": max(long.child_mb[-fifth:]),
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}, indent=2))
    growth = figures["child_mb_last_fifth"] - figures["child_mb_first_fifth"]
    return int(figures["case_cpu_ms"] >= MAX_CASE_MS or compilations > 0 or growth > MAX_GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000))
