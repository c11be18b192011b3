"""`run watch` for a queued run. It says why nothing is happening, and starts a workflow that is missing."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vigilo.model.errors import RunError
from vigilo.model.run import RunDocument
from vigilo.runner.commands.watch import OUTAGE_PATIENCE_SECS, watch
from vigilo.runner.prepare.request import Observer
from vigilo.store import workers
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.support.timings import TIMINGS

NO_WORKER = "No worker is polling for this run. Start one with `vigilo worker start`."


def follow(
    store: Store, run: RunDocument, address: str | None, observer: Observer, timeout_secs: float | None
) -> RunDocument:
    """Waits for the run to finish, and returns it. With no address for Temporal, it asks only the store."""
    worker_check = _WorkerCheck(store, run.run_id, observer)
    if address is None:
        return watch(store, run, observer, timeout_secs, worker_check.run)
    with _workflow_check(store, run.run_id, address, observer) as check_workflow:

        def check_both() -> None:
            worker_check.run()
            check_workflow()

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


@contextmanager
def _workflow_check(store: Store, run_id: str, address: str, observer: Observer) -> Iterator[Callable[[], None]]:
    """Temporal must answer at first. After that, an outage is ridden out for as long as one of the store."""
    from vigilo.cluster.temporal import Temporal
    from vigilo.cluster.workflow import WorkflowInput

    with asyncio.Runner() as loop:
        temporal = loop.run(Temporal.connect(address, store.identity()))
        loop.run(temporal.ensure_workflow(WorkflowInput(run_id)))
        last_asked = last_answered = time.monotonic()

        def check_workflow() -> None:
            nonlocal last_asked, last_answered
            if time.monotonic() - last_asked < TIMINGS.workflow_poll:
                return
            with store.reading() as db:
                if not runs.is_unfinished(db, run_id):
                    return
            try:
                loop.run(temporal.ensure_workflow(WorkflowInput(run_id)))
                last_asked = last_answered = time.monotonic()
            except RunError as error:
                if last_asked - last_answered > OUTAGE_PATIENCE_SECS:
                    raise
                if last_asked == last_answered:
                    observer.noted(f"{error}. Waiting for it to come back.")
                last_asked = time.monotonic()

        yield check_workflow
