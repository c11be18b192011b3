"""Follows a run that some other process executes."""

import math
import time
from collections.abc import Callable

from vigilo.model.errors import RunError
from vigilo.model.run import RunDocument, Stall
from vigilo.runner.prepare.request import Observer
from vigilo.store import workers
from vigilo.store.engine.database import Store, StoreError
from vigilo.store.engine.ownership import is_owned
from vigilo.store.read import runs
from vigilo.support.timings import TIMINGS


def watch(
    store: Store, run: RunDocument, observer: Observer, timeout_secs: float | None, look_after: Callable[[], None]
) -> RunDocument:
    """Returns the run once it has finished. `look_after` is called between polls, and raises if it never will."""
    observer.following(run)
    limit_secs = math.inf if timeout_secs is None else timeout_secs
    with store.patience.ending_on_interrupt():
        return _poll(store, run, observer, limit_secs, look_after)


def _poll(
    store: Store, run: RunDocument, observer: Observer, limit_secs: float, look_after: Callable[[], None]
) -> RunDocument:
    last_seen = time.monotonic()
    deadline = last_seen + limit_secs
    while not run.finished:
        if time.monotonic() > deadline:
            raise RunError(f"run {run.short_id} did not finish in {limit_secs:g} s. It goes on: watch it again.")
        asked = time.monotonic()
        try:
            look_after()
            with store.reading() as db:
                run = runs.document(db, run.run_id)
        except StoreError as error:
            if not error.may_pass or asked - last_seen > TIMINGS.watch_outage_patience:
                raise
        else:
            last_seen = time.monotonic()
        passed, failed, errored = run.passed_execution_count, run.failed_execution_count, run.errored_execution_count
        observer.progressed({"passed": passed, "failed": failed, "error": errored})
        if not run.finished:
            # Counting a large run's verdicts takes a while, and should not load the store.
            pause_secs = min(max(TIMINGS.watch_poll, 5 * (time.monotonic() - asked)), 5)
            time.sleep(max(0, min(pause_secs, deadline - time.monotonic())))
    return run


def is_queued(store: Store, run_id: str) -> bool:
    with store.reading() as db:
        return runs.is_queued(db, run_id)


def stall_of(store: Store, run: RunDocument) -> Stall | None:
    """Says why nothing is executing a run that has begun, if nothing is."""
    if run.finished:
        return None
    with store.reading() as db:
        if runs.is_queued(db, run.run_id):
            is_served = None in workers.present(db, run.run_id).values()
            has_begun = run.status == "running" and runs.is_unfinished(db, run.run_id)
            return "no_worker" if has_begun and not is_served else None
    return "interrupted" if is_interrupted(store, run.run_id) else None


def is_interrupted(store: Store, run_id: str) -> bool:
    """Says whether the run is unfinished, is not queued for workers, and has no live process."""
    with store.reading() as db:
        if not runs.is_unfinished(db, run_id) or runs.is_queued(db, run_id):
            return False
    if is_owned(store, run_id):
        return False
    # Its process may have finished it in the meantime.
    with store.reading() as db:
        return runs.is_unfinished(db, run_id)
