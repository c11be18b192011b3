"""`worker start`: executes queued runs until it is told to stop."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from temporalio.worker import PollerBehaviorSimpleMaximum

from vigilo.cluster.activities import Log, store_activities
from vigilo.cluster.scheduler import Permissions, RunScheduler
from vigilo.cluster.temporal import Temporal, TemporalError, polling
from vigilo.cluster.workflow import RunWorkflow
from vigilo.cluster.workload import Workload
from vigilo.evaluators.catalog import Catalog
from vigilo.model.errors import InputError, Problem, Problems, RunError
from vigilo.runner.commands.watch import is_queued
from vigilo.runner.engine.agent_process import running_agent
from vigilo.runner.engine.local import TICK_SECS, run_loop
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.runner.prepare.request import Controls
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.support.secrets import REFERENCE
from vigilo.support.timings import TIMINGS


@dataclass(slots=True, kw_only=True)
class Worker:
    """Serves the store's workflows and its queued runs, on an event loop in a thread of its own."""

    store: Store
    address: str
    permissions: Permissions
    concurrency: int
    log: Log
    only_run_id: str | None = None
    bound_already: dict[str, BoundProfile] = field(default_factory=dict)
    name: str = field(default_factory=lambda: f"{os.getpid()}@{socket.gethostname()}")
    _stop: Future[None] = field(default_factory=Future)
    _outcome: Future[int] = field(default_factory=Future)

    def run(self) -> int:
        """Returns how many verdicts it stored. It drains when interrupted, which is how most workers end."""
        # A signal must not land inside a task, and a server that never answers must not keep the process alive.
        threading.Thread(target=self._run_loop, name="vigilo-worker", daemon=True).start()
        try:
            while not wait([self._outcome], TICK_SECS).done:
                pass
        except KeyboardInterrupt:
            self._stop.set_result(None)
            # Python does not exit while a thread still waits for a frozen store.
            self.store.patience.end_in(TIMINGS.drain)
            if not wait([self._outcome], TIMINGS.worker_exit).done or self.store.patience.has_given_up:
                raise RunError("the worker could not drain. Others will repeat any calls left unstored.") from None
            if self.only_run_id:
                raise
        return self._outcome.result()

    def _run_loop(self) -> None:
        run_loop(self._record_outcome())

    async def _record_outcome(self) -> None:
        try:
            self._outcome.set_result(await self._serve())
        except Exception as error:
            self._outcome.set_exception(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)

    async def _serve(self) -> int:
        temporal = await Temporal.connect(self.address, self.store.identity(), self.name)
        scheduler = RunScheduler(
            self.store,
            temporal,
            Workload(self.concurrency),
            self.permissions,
            self.only_run_id,
            self.log,
            self.bound_already,
        )
        async with polling(
            temporal,
            task_queue=temporal.queue,
            workflows=[RunWorkflow],
            activities=store_activities(self.store, self.log),
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
            # A workflow that another worker has taken over stays in this cache until it is pushed out.
            max_cached_workflows=32,
            max_concurrent_workflow_tasks=4,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=TIMINGS.sticky_timeout),
        ) as poller:
            self.log(f"Worker {self.name} is ready: {self.store.name}, Temporal at {self.address}.")
            scheduling = asyncio.create_task(scheduler.run())
            ends = [scheduling, poller.stopped, asyncio.wrap_future(self._stop)]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            run_has_ended = not scheduling.cancel()
            scheduler.end_sessions(0 if run_has_ended else TIMINGS.drain)
            if not run_has_ended:
                self.log(f"Draining: calls under way have {TIMINGS.drain:g} s to finish.")
            await scheduler.leave()
            if run_has_ended:
                scheduling.result()
                await self._await_workflow(temporal)
        return scheduler.verdict_count

    async def _await_workflow(self, temporal: Temporal) -> None:
        """Stays for the workflow's last step, since this may be the only worker. Failing that, the next takes it."""
        with suppress(TemporalError):
            await temporal.await_workflow(str(self.only_run_id))


def start_worker(
    store: Store, address: str, permissions: Permissions, controls: Controls, run_name: str | None, log: Log
) -> int:
    """Runs a worker, and returns how many verdicts it stored. Raises InputError for bad options or a refused run."""
    problems = Problems()
    problems.extend(_check_variables(permissions.variables))
    problems.extend(_check_evaluator_paths(permissions.evaluator_paths))
    problems.extend(_check_functions(permissions.functions))
    if controls.start_agent and run_name is None:
        remedy = "Add `--run RUN`, or start the agent yourself."
        problems.add(Problem("a worker for all runs has no one agent to wait for", remedy, file="--start-agent"))
    problems.raise_if_any()

    worker = Worker(store=store, address=address, permissions=permissions, concurrency=controls.concurrency, log=log)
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
    worker.bound_already[run.run_id] = bound = permissions.bound(store, run.run_id)
    with closing(bound.catalog), running_agent(bound, controls):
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


def _check_functions(references: Sequence[str]) -> Iterator[Problem]:
    """Finds each function's file, and imports none. That is done for each run that calls it."""
    for reference in references:
        from vigilo.targets.python.source import find_source, parse_reference

        try:
            find_source(parse_reference(reference), Path.cwd())
        except InputError as error:
            yield from (replace(problem, file="--allow-function") for problem in error.problems)


def _check_evaluator_paths(paths: list[Path]) -> list[Problem]:
    catalog = Catalog(paths)
    catalog.close()
    return catalog.problems
