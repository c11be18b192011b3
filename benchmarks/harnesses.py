"""Runs the workload through each harness. As a script it installs them, which needs git, micromamba and a network."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import zlib
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.measuring import Cost, measure

PEERS = Path(__file__).with_name("peers")
CHECKOUT = Path(__file__).parents[1]
INSTALLED = CHECKOUT / ".cache" / "peers"
LAST_RELEASE = "60c5ea4"
# Each has an environment of its own on this Python, since start-up slows with every other package that is installed.
ENVIRONMENTS = INSTALLED / f"python-{zlib.crc32(f'{sys.base_prefix} {sys.version}'.encode()):08x}"
VIGILO = ENVIRONMENTS / "checkout/bin/vigilo"
RELEASED = ENVIRONMENTS / LAST_RELEASE / "bin/vigilo"
PROMPTFOO = [INSTALLED / "node/bin/node", INSTALLED / "node_modules/.bin/promptfoo"]
PYDANTIC_EVALS = ENVIRONMENTS / "pydantic-evals/bin/python"


def vigilo(folder: Path, url: str, count: int, concurrency: int, **options: Any) -> Cost:
    """Runs into a new store, so that creating it is counted. `options` are those of `run_test`."""
    shutil.rmtree(folder / ".vigilo", ignore_errors=True)
    return run_test(folder, url, count, concurrency, **options)


released = partial(vigilo, program=RELEASED)


def run_test(
    folder: Path,
    url: str,
    count: int,
    concurrency: int,
    *,
    check: object = workload.LABEL_CHECK,
    padding: int = 0,
    program: Path = VIGILO,
) -> Cost:
    files = ["--profile-file", workload.profile(folder, url, check)]
    files += ["--dataset-file", workload.jsonl_dataset(folder, count, padding)]
    return measure([program, "run", "test", *files, "--concurrency", concurrency], folder, says=f"PASSED  {count:,} of")


def vigilo_with(folder: Path, kind: dict[str, object], dataset: Path, count: int, concurrency: int) -> Cost:
    """`kind` takes the place of the agent's `http`."""
    profile = workload.profile(folder, "")
    profile.write_text(
        json.dumps(json.loads(profile.read_text()) | {"agent": {"provider": "local", "name": "mock", **kind}})
    )
    shutil.rmtree(folder / ".vigilo", ignore_errors=True)
    options = ["--profile-file", profile, "--dataset-file", dataset, "--concurrency", concurrency]
    return measure([VIGILO, "run", "test", *options], folder, says=f"PASSED  {count:,} of")


def bare_loop(folder: Path, url: str, count: int, concurrency: int) -> Cost:
    command = [sys.executable, PEERS / "bare_loop.py", url, workload.jsonl_dataset(folder, count), concurrency]
    return measure(command, folder, says=f"{count} passed")


def pydantic_evals(folder: Path, url: str, count: int, concurrency: int) -> Cost:
    arguments = [url, workload.jsonl_dataset(folder, count), concurrency, json.dumps(workload.SCHEMA)]
    return measure([PYDANTIC_EVALS, PEERS / "with_pydantic_evals.py", *arguments], folder, says=f"{count} passed")


def promptfoo(folder: Path, url: str, count: int, concurrency: int) -> Cost:
    shutil.rmtree(folder / ".promptfoo", ignore_errors=True)
    request = {"url": url, "method": "POST", "body": {"input": {"user_message": "{{prompt}}"}}}
    config = {
        "prompts": ["{{user_message}}"],
        "providers": [{"id": "http", "config": {**request, "headers": {"Content-Type": "application/json"}}}],
        "defaultTest": {"assert": [{"type": "is-json", "value": workload.SCHEMA}]},
        "tests": [
            {"vars": case["input"], "assert": [{"type": "equals", "value": case["expected"]}]}
            for case in workload.cases(count)
        ],
    }
    (folder / "promptfoo.json").write_text(json.dumps(config))
    options = ["--no-cache", "--no-share", "--no-table", "--no-progress-bar", "--max-concurrency", concurrency]
    cost = measure([*promptfoo_in(folder), "eval", "-c", "promptfoo.json", *options], folder)
    # After a long run it can exit before its summary is printed.
    with closing(sqlite3.connect(folder / ".promptfoo" / "promptfoo.db")) as db:
        (passed,) = db.execute("SELECT sum(success) FROM eval_results").fetchone()
    if passed != count:
        raise SystemExit(f"promptfoo passed {passed} of {count} cases")
    return cost


def promptfoo_in(folder: Path) -> list[object]:
    quiet = ["PROMPTFOO_DISABLE_TELEMETRY=1", "PROMPTFOO_DISABLE_UPDATE=1", "NO_COLOR=1"]
    return ["env", *quiet, f"PROMPTFOO_CONFIG_DIR={folder / '.promptfoo'}", *PROMPTFOO]


def install_vigilo(program: Path, source: Path | str, *what: str) -> None:
    """Installs it with the dependencies that `source` has locked."""
    subprocess.run([sys.executable, "-m", "venv", program.parents[1]], check=True)
    pip = [program.with_name("python"), "-m", "pip", "install", "--quiet", "-c", "requirements-dev.txt"]
    subprocess.run([*pip, *what], cwd=source, check=True)


def install() -> None:
    install_vigilo(VIGILO, CHECKOUT, "--editable", ".")
    if not RELEASED.exists():
        with tempfile.TemporaryDirectory() as source:
            archive = subprocess.check_output(["git", "archive", LAST_RELEASE], cwd=CHECKOUT)
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            install_vigilo(RELEASED, source, ".")
    if not PROMPTFOO[1].exists():
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", INSTALLED / "node", "-c", "conda-forge", "nodejs=24"], check=True
        )
        path = f"{INSTALLED / 'node/bin'}{os.pathsep}{os.environ['PATH']}"
        npm = [
            "npm",
            "install",
            "--prefix",
            INSTALLED,
            "--no-audit",
            "--no-fund",
            "--ignore-scripts",
            "promptfoo@0.126.0",
        ]
        subprocess.run(npm, check=True, env={**os.environ, "PATH": path})
    if not PYDANTIC_EVALS.exists():
        subprocess.run([sys.executable, "-m", "venv", PYDANTIC_EVALS.parents[1]], check=True)
        packages = ["pydantic-evals==2.82.0", "aiohttp", "jsonschema-rs"]
        subprocess.run([PYDANTIC_EVALS, "-m", "pip", "install", "--quiet", *packages], check=True)


if __name__ == "__main__":
    install()
