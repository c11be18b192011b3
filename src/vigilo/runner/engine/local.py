"""Executes a run in this process."""

import asyncio
import sys
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from vigilo.model.errors import InputError, Problem
from vigilo.model.run import RunDocument
from vigilo.runner.engine.batch_writer import BatchWriter
from vigilo.runner.engine.capacity import Capacity
from vigilo.runner.engine.fail_fast import FailFast
from vigilo.runner.engine.finishing import finish, stop_early
from vigilo.runner.engine.pipeline import Pipeline, open_pipeline
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.runner.prepare.request import Controls
from vigilo.runner.prepare.stored_replies import StoredReply
from vigilo.store.engine.database import Store
from vigilo.store.engine.ownership import owning
from vigilo.store.read import runs
from vigilo.support.spool import Spool
from vigilo.support.timings import TIMINGS

Result = TypeVar("Result")

TICK_SECS = 0.1


def run_loop(main: Coroutine[Any, Any, Result]) -> Result:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


@contextmanager
def sole_owner(store: Store, run: RunDocument) -> Iterator[None]:
    with owning(store, run.run_id) as taken:
        if not taken:
            remedy = f"Follow it with `vigilo run watch {run.short_id}`, or stop it with `vigilo run cancel`."
            raise InputError(Problem(f"run {run.short_id} is being executed by a live process", remedy))
        yield


def execute(
    store: Store, run: RunDocument, bound: BoundProfile, controls: Controls, replies: Spool[StoredReply] | None = None
) -> RunDocument:
    """Gives every pending execution its verdict, and ends the run. If interrupted, it stores what has finished."""
    controls.observer.started(run)
    with store.reading() as db:
        earlier = runs.verdict_counts(db, run.run_id)
        fail_fast = None if run.fail_fast_seed is None else FailFast(db, run)
    work = _Work(store, run, bound, controls, replies, fail_fast)
    # The loop has a thread of its own, so the caller's may already run one, and a signal never lands inside a task.
    with ThreadPoolExecutor(1, "vigilo-run") as thread, store.patience.ending_on_interrupt():
        try:
            working, is_over = thread.submit(run_loop, work.do()), False
            while not is_over:
                is_over = bool(wait([working], TICK_SECS).done)
                here = work.pipeline.verdicts if work.pipeline else {}
                controls.observer.progressed({name: count + here.get(name, 0) for name, count in earlier.items()})
        finally:
            work.interrupted.set()
    is_whole, stop_reason = working.result()
    if fail_fast and fail_fast.failure and not (is_whole or stop_reason):
        return stop_early(store, run.run_id, fail_fast.failure)
    return finish(store, run.run_id, "failed" if stop_reason else "completed", stop_reason)


class _Work:
    def __init__(
        self,
        store: Store,
        run: RunDocument,
        bound: BoundProfile,
        controls: Controls,
        replies: Spool[StoredReply] | None,
        fail_fast: FailFast | None,
    ) -> None:
        self.pipeline: Pipeline | None = None
        self.interrupted = threading.Event()
        self._positions = fail_fast.positions if fail_fast else range(run.expected_execution_count)
        writer, capacity = BatchWriter(store, run.run_id, TIMINGS.local_outage_patience), Capacity(controls.concurrency)
        is_started = controls.start_agent is not None
        self._opening = open_pipeline(bound, writer, capacity, replies, is_started=is_started, fail_fast=fail_fast)

    async def do(self) -> tuple[bool, str | None]:
        """Gives whether every execution has a verdict, and why the run was stopped, if it was."""
        async with self._opening as pipeline:
            self.pipeline = pipeline
            listener = asyncio.create_task(self._halt_if_interrupted(pipeline))
            is_whole = await pipeline.run_pending(self._positions)
            listener.cancel()
            return is_whole, pipeline.stop_reason

    async def _halt_if_interrupted(self, pipeline: Pipeline) -> None:
        while not self.interrupted.is_set():  # noqa: ASYNC110 (another thread sets it)
            await asyncio.sleep(TICK_SECS / 2)
        pipeline.halt(0)
