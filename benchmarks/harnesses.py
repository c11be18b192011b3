"""Runs the workload through each harness. As a script, it installs the peers, which needs micromamba and a network."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks import workload
from benchmarks.measuring import Cost, measure

PEERS = Path(__file__).with_name("peers")
INSTALLED = Path(__file__).parents[1] / ".cache" / "peers"
PROMPTFOO = [INSTALLED / "node/bin/node", INSTALLED / "node_modules/.bin/promptfoo"]
PYDANTIC_EVALS = INSTALLED / "venv/bin/python"


def vigilo(folder: Path, url: str, count: int, concurrency: int, check: object = workload.LABEL_CHECK) -> Cost:
    """Into a new store, so that creating it is counted."""
    shutil.rmtree(folder / ".vigilo", ignore_errors=True)
    return run_test(folder, url, count, concurrency, check)


def run_test(folder: Path, url: str, count: int, concurrency: int, check: object) -> Cost:
    files = ["--profile-file", workload.profile(folder, url, check)]
    files += ["--dataset-file", workload.jsonl_dataset(folder, count)]
    command = [workload.VIGILO, "run", "test", *files, "--concurrency", concurrency]
    return measure(command, folder, says=f"PASSED  {count:,} of")


def vigilo_with(folder: Path, kind: dict[str, object], dataset: Path, count: int, concurrency: int) -> Cost:
    """`kind` takes the place of the agent's `http`."""
    profile = workload.profile(folder, "")
    profile.write_text(
        json.dumps(json.loads(profile.read_text()) | {"agent": {"provider": "local", "name": "mock", **kind}})
    )
    shutil.rmtree(folder / ".vigilo", ignore_errors=True)
    options = ["--profile-file", profile, "--dataset-file", dataset, "--concurrency", concurrency]
    return measure([workload.VIGILO, "run", "test", *options], folder, says=f"PASSED  {count:,} of")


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


def install() -> None:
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
        subprocess.run([sys.executable, "-m", "venv", INSTALLED / "venv"], check=True)
        packages = ["pydantic-evals==2.82.0", "aiohttp", "jsonschema-rs"]
        subprocess.run([PYDANTIC_EVALS, "-m", "pip", "install", "--quiet", *packages], check=True)


if __name__ == "__main__":
    install()
