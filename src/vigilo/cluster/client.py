"""Handing a run to workers, and following it there.

Temporal's SDK may be missing, so it is imported only once `require_cluster` has found it.
"""

import asyncio
import os
import time
from contextlib import closing
from importlib.util import find_spec
from typing import Any

from vigilo.model.errors import InputError, Problem, Problems, RunError, missing_extra
from vigilo.model.run import RunDocument
from vigilo.runner.commands.watch import watch
from vigilo.runner.prepare.request import Controls, Observer, Request
from vigilo.store import workers
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.store.write.creation import CHUNK_SIZE
from vigilo.support.timings import TIMINGS

ADDRESS_VARIABLE = "VIGILO_TEMPORAL_ADDRESS"

NO_WORKER = "No worker is polling for this run. Start one with `vigilo worker start`."
_NO_TRACES = Problem(
    "a queued run cannot have `agent.traces`: the agent's spans would not reach the worker that called it",
    "Use `vigilo run test`, or remove `traces`.",
)


def written_address(option: str | None) -> str:
    """Returns Temporal's address as the user gave it, unchecked. It is empty if none was given."""
    return (option or os.environ.get(ADDRESS_VARIABLE, "")).strip()


def require_cluster(store: Store, option: str | None) -> str:
    """Returns Temporal's address. Raises InputError with everything that has still to be set."""
    problems, address = Problems(), written_address(option)
    if store.file:
        remedy = "Set --database-url or VIGILO_DATABASE_URL to postgresql://…. On one machine, use `vigilo run test`."
        problems.add(Problem(f"workers need a PostgreSQL store, and {store.name} is SQLite", remedy))
    host, _, port = address.rpartition(":")
    if not address:
        remedy = f"Set --temporal-address or {ADDRESS_VARIABLE} to its host and port, as in localhost:7233."
        problems.add(Problem("workers need a Temporal server, and no address was given", remedy))
    elif not (host and port.isdecimal() and int(port) < 2**16) or set(host) & set("/@ "):
        # It is not quoted, since it may hold a password.
        remedy = "Write it as in localhost:7233. For TLS or a key, set TEMPORAL_TLS or TEMPORAL_API_KEY."
        problems.add(Problem(f"Temporal's address (--temporal-address or {ADDRESS_VARIABLE}) is not host:port", remedy))
    problems.raise_if_any()
    if not find_spec("temporalio"):
        raise missing_extra("postgres", "Working with Temporal")
    return address


def create(
    store: Store, address: str, request: Request, observer: Observer, *, chunk_size: int = CHUNK_SIZE, **tuning: Any
) -> RunDocument:
    """Stores the run, starts its workflow and returns its document. `tuning` sets fields of `WorkflowInput`."""
    from vigilo.cluster.temporal import Temporal, TemporalError
    from vigilo.cluster.workflow import WorkflowInput

    # These load the readers, the targets and the evaluators, which following a run does not need.
    from vigilo.runner.engine.baseline_rescoring import with_rescored_baseline
    from vigilo.runner.engine.finishing import stop_unpaired
    from vigilo.runner.prepare.new_run import prepare_test

    new = prepare_test(store, request, observer, chunk_size)
    with closing(new.bound.catalog):
        if new.bound.profile.agent.traces:
            raise InputError(_NO_TRACES)
        new = with_rescored_baseline(new, Controls(observer=observer))
    if new.unpairable:
        new.save(store)
        return stop_unpaired(store, new.document.run_id, new.unpairable)
    with asyncio.Runner() as loop:
        # It connects first, so that a wrong address leaves no run behind.
        temporal = loop.run(Temporal.connect(address, store.identity()))
        run = new.document
        new.queue(store)
        try:
            loop.run(temporal.ensure_workflow(WorkflowInput(run.run_id, **tuning)))
        except TemporalError as error:
            remedy = f"Run {run.short_id} is stored, and workers will start it once they reach Temporal."
            raise TemporalError(f"{error}\n{remedy}") from error
    return run


def follow(
    store: Store, run: RunDocument, address: str | None, observer: Observer, timeout_secs: float | None
) -> RunDocument:
    """Waits for the run to finish, and returns it. With no address for Temporal, it asks only the store."""
    worker_check = _WorkerCheck(store, run.run_id, observer)
    if address is None:
        return watch(store, run, observer, timeout_secs, worker_check.run)
    with asyncio.Runner() as loop:
        workflow_check = _WorkflowCheck(store, run.run_id, observer, address, loop)

        def check_both() -> None:
            worker_check.run()
            workflow_check.run()

        return watch(store, run, observer, timeout_secs, check_both)


class _WorkerCheck:
    """Tells the observer when no worker polls for the run, and why any leaves it to others."""

    def __init__(self, store: Store, run_id: str, observer: Observer) -> None:
        self._store, self._run_id, self._observer = store, run_id, observer
        self._told: set[str] = set()
        self._last_polled: float | None = None
        self._has_no_worker = False

    def run(self) -> None:
        with self._store.reading() as db:
            if not runs.is_unfinished(db, self._run_id):
                return
            present = workers.present(db, self._run_id)
        # Workers that are set up alike give the same reason, so it is told once.
        for worker, trouble in present.items():
            if trouble and trouble not in self._told:
                self._told.add(trouble)
                self._observer.noted(f"Worker {worker} leaves this run to others: {trouble}")
        now = time.monotonic()
        if None in present.values():
            if self._has_no_worker:
                self._observer.noted("A worker is polling now.")
            self._last_polled, self._has_no_worker = now, False
        elif self._last_polled is None:
            self._last_polled = now
        elif now - self._last_polled > TIMINGS.no_worker_notice and not self._has_no_worker:
            self._has_no_worker = True
            self._observer.noted(NO_WORKER)


class _WorkflowCheck:
    """Starts the run's workflow again if Temporal has lost it.

    Temporal must answer at first. After that, an outage is ridden out for as long as one of the store.
    """

    def __init__(self, store: Store, run_id: str, observer: Observer, address: str, loop: asyncio.Runner) -> None:
        from vigilo.cluster.temporal import Temporal

        self._store, self._run_id, self._observer, self._loop = store, run_id, observer, loop
        self._temporal = loop.run(Temporal.connect(address, store.identity()))
        self._ensure_workflow()
        self._last_asked = self._last_answered = time.monotonic()

    def run(self) -> None:
        if time.monotonic() - self._last_asked < TIMINGS.workflow_poll:
            return
        with self._store.reading() as db:
            if not runs.is_unfinished(db, self._run_id):
                return
        try:
            self._ensure_workflow()
            self._last_asked = self._last_answered = time.monotonic()
        except RunError as error:
            if self._last_asked - self._last_answered > TIMINGS.watch_outage_patience:
                raise
            if self._last_asked == self._last_answered:
                self._observer.noted(f"{error}. Waiting for it to come back.")
            self._last_asked = time.monotonic()

    def _ensure_workflow(self) -> None:
        from vigilo.cluster.workflow import WorkflowInput

        self._loop.run(self._temporal.ensure_workflow(WorkflowInput(self._run_id)))
