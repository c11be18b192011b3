"""Starts a worker, having checked what it is given, so that a mistake shows now and not when a run comes."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from vigilo.cluster.activities import Log
from vigilo.cluster.shift import Allowance
from vigilo.cluster.worker import Worker
from vigilo.evaluators.catalog import Catalog
from vigilo.model.errors import InputError, Problem, Problems
from vigilo.runner.commands.watch import is_queued
from vigilo.runner.engine.agent_process import running_agent
from vigilo.runner.prepare.request import Controls
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.targets.http.credentials import REFERENCE


def start_worker(
    store: Store, address: str, allowance: Allowance, controls: Controls, run_name: str | None, log: Log
) -> int:
    """How many verdicts the worker stored."""
    problems = Problems()
    problems.extend(_check_variables(allowance.variables))
    problems.extend(_check_evaluator_paths(allowance.evaluator_paths))
    if controls.start_agent and run_name is None:
        remedy = "Add `--run RUN`, or start the agent yourself."
        problems.add(Problem("a worker for all runs has no one agent to wait for", remedy, file="--start-agent"))
    problems.raise_if_any()

    worker = Worker(store=store, address=address, allowance=allowance, concurrency=controls.concurrency, log=log)
    if run_name is None:
        return worker.run()
    with store.reading() as db:
        run = runs.document(db, run_name, decides_gate=False)
    if run.finished:
        log(f"Run {run.short_id} has ended already ({run.status}).")
        return 0
    if not is_queued(store, run.run_id):
        remedy = f"Finish it with `vigilo run resume {run.short_id}`. `vigilo run create` makes runs for workers."
        raise InputError(Problem(f"run {run.short_id} is not queued for workers", remedy))
    worker.only_run_id = run.run_id
    standards = allowance.standards(store, run.run_id)
    standards.catalog.close()
    with running_agent(standards, controls):
        return worker.run()


def _check_variables(names: Sequence[str]) -> Iterator[Problem]:
    for name in names:
        if not REFERENCE.fullmatch(f"${{{name}}}"):
            # It is not quoted, since `$KEY` or `KEY=…` would have put the secret itself here.
            remedy = "Give one name with no `$` and no value, as in --allow-env API_KEY. Repeat the option for more."
            yield Problem("this is not the name of a variable", remedy, file="--allow-env")
        elif not os.environ.get(name, "").strip():
            shown = f"`{name}`" if name.isupper() else "one of these variables"
            yield Problem(f"{shown} is not set", "Set it in this worker's environment.", file="--allow-env")


def _check_evaluator_paths(paths: list[Path]) -> list[Problem]:
    catalog = Catalog(paths)
    catalog.close()
    return catalog.problems
