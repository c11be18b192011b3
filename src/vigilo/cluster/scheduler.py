"""Which queued runs a worker serves, and its session with each."""

import asyncio
import math
import os
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from temporalio.worker import FixedSizeSlotSupplier, PollerBehaviorSimpleMaximum, WorkerTuner

from vigilo.cluster.activities import ChunkActivity, Log, log_entry
from vigilo.cluster.temporal import Poller, Temporal, TemporalError, polling
from vigilo.cluster.workflow import WorkflowInput, chunk_queue
from vigilo.cluster.workload import Workload
from vigilo.model.errors import InputError, RunError
from vigilo.policy.wording import counted
from vigilo.runner.engine.batch_writer import BatchWriter
from vigilo.runner.engine.pipeline import open_pipeline
from vigilo.runner.prepare.bound_profile import BoundProfile, reopen
from vigilo.store import workers
from vigilo.store.engine import locks
from vigilo.store.engine.database import Store, StoreError, is_store_outage
from vigilo.store.read import runs
from vigilo.support.secrets import Secrets
from vigilo.support.threads import in_daemon_thread
from vigilo.support.timings import TIMINGS

# Each run costs a thread, a connection to the store, and processes if it uses the worker's evaluators or functions.
MAX_RUNS = 8

STILL_LOADING = "it is still loading the run's evaluators, and will join once it has them"


@dataclass(frozen=True, slots=True)
class Permissions:
    """What a worker may use. A profile cannot widen it."""

    variables: Sequence[str]
    evaluator_paths: list[Path]
    functions: Sequence[str] = ()

    def bound(self, store: Store, run_id: str) -> BoundProfile:
        """Returns the run's bound profile. Raises InputError if this worker may not take the run."""
        secrets = Secrets(os.environ, self.variables)
        return reopen(
            store,
            run_id,
            secrets,
            calls_agent=True,
            evaluator_paths=self.evaluator_paths,
            allowed_functions=self.functions,
        )


class RunSession:
    """A worker's part in one run: it loads the run's evaluators, and then executes chunks until it is ended."""

    def __init__(self, store: Store, temporal: Temporal, workload: Workload, run_id: str, log: Log) -> None:
        self.is_polling = False
        self.is_slow_to_load = False
        self.verdict_count = 0
        self._store, self._temporal, self._workload, self._run_id, self._log = store, temporal, workload, run_id, log
        self._grace_secs: asyncio.Future[float] = asyncio.get_running_loop().create_future()

    def end(self, grace_secs: float) -> None:
        if not self._grace_secs.done():
            self._grace_secs.set_result(grace_secs)

    async def pause(self, secs: float) -> None:
        """Waits for `secs`, or until the session is ended."""
        await asyncio.wait([self._grace_secs], timeout=secs)

    async def load(self, permissions: Permissions) -> BoundProfile | None:
        """Returns the run's bound profile, or None if the session ends first."""
        # Compiling an evaluator can outlast a drain, so its thread may be left behind.
        loading = in_daemon_thread(partial(permissions.bound, self._store, self._run_id), "vigilo-loading")
        loaded = asyncio.wrap_future(loading)
        ends: list[asyncio.Future[Any]] = [loaded, self._grace_secs]
        while not any(each.done() for each in ends):
            done, _ = await asyncio.wait(ends, timeout=TIMINGS.slow_loading, return_when=asyncio.FIRST_COMPLETED)
            self.is_slow_to_load = not done
        if not loaded.cancel():
            return loaded.result()
        loading.add_done_callback(_close_unused)
        return None

    async def work(self, bound: BoundProfile) -> None:
        """Executes the run's chunks until `end`, and returns once all that it has finished is stored."""
        workload, run_id = self._workload, self._run_id
        # An outage is waited out however long it lasts: the replies in hand were paid for, and nobody else has them.
        writer = BatchWriter(self._store, run_id, math.inf)
        async with open_pipeline(bound, writer, workload.capacity) as pipeline, AsyncExitStack() as opened:
            pipeline.on_verdict = partial(workload.note_verdict, run_id)
            shared = (self._store, bound, writer, pipeline, workload, self._log)
            activities = [ChunkActivity(*shared, orphans) for orphans in (False, True)]
            pollers = [await opened.enter_async_context(self._polling(each)) for each in activities]
            self.is_polling = True
            opened.callback(asyncio.create_task(self._end_after_freeze()).cancel)
            ends: list[asyncio.Future[Any]] = [self._grace_secs, *(poller.stopped for poller in pollers)]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            self.is_polling = False
            for poller, activity in zip(pollers, activities, strict=True):
                poller.stop()
                activity.halt(self._grace_secs.result() if self._grace_secs.done() else TIMINGS.drain)
            await workload.until_released(run_id)
            self.verdict_count = pipeline.verdicts.total()

    async def _end_after_freeze(self) -> None:
        """Ends the session if the process stood still for so long that Temporal may have moved its chunks.

        Temporal says so only in answer to a heartbeat, and until then the worker would repeat another's calls. A poll
        that was open may also bring a chunk that has moved on since. The next session holds neither.
        """
        # The SDK may have held back the last heartbeat, and may hold back the next.
        longest_safe_secs = TIMINGS.heartbeat_timeout - 2 * TIMINGS.heartbeat
        slept_secs = 0.0
        while slept_secs < longest_safe_secs:
            began = time.monotonic()
            await asyncio.sleep(TIMINGS.heartbeat)
            slept_secs = time.monotonic() - began
        self.end(0)
        self._log(f"This worker froze for {slept_secs:.0f} s, so it hands back its chunks of run {self._run_id[:8]}.")

    def _polling(self, activity: ChunkActivity) -> AbstractAsyncContextManager[Poller]:
        unused = FixedSizeSlotSupplier(1)
        return polling(
            self._temporal,
            task_queue=chunk_queue(self._temporal.queue, self._run_id, orphans=activity.orphans),
            activities=[activity.execute],
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            tuner=WorkerTuner.create_composite(
                activity_supplier=activity.slot_supplier,
                workflow_supplier=unused,
                local_activity_supplier=unused,
                nexus_supplier=unused,
            ),
        )


def _close_unused(loading: Future[BoundProfile]) -> None:
    if not loading.exception():
        loading.result().catalog.close()


@dataclass(slots=True)
class RunScheduler:
    """Keeps a session for each queued run that the worker may take, and reports on them all in the store."""

    store: Store
    temporal: Temporal
    workload: Workload
    permissions: Permissions
    only_run_id: str | None
    log: Log
    bound_already: dict[str, BoundProfile]
    """The first session with each of these runs need not load its code again."""
    verdict_count: int = 0
    _sessions: dict[str, tuple[RunSession, asyncio.Task[None]]] = field(default_factory=dict)
    _refusals: dict[str, str] = field(default_factory=dict)
    _is_queued: dict[str, bool] = field(default_factory=dict)
    _reported: dict[str, str | None] = field(default_factory=dict)
    _reported_at: float = 0.0
    _outages: set[str] = field(default_factory=set)

    async def run(self) -> None:
        """Polls the store for runs. It returns only once `only_run_id` has ended."""
        async with asyncio.TaskGroup() as background:
            restarter = background.create_task(self._restart_lost_workflows())
            while await self._poll_store():  # noqa: ASYNC110 (the store is polled)
                await asyncio.sleep(TIMINGS.queue_poll)
            restarter.cancel()

    def end_sessions(self, grace_secs: float) -> None:
        for session, _ in self._sessions.values():
            session.end(grace_secs)

    async def leave(self) -> None:
        """Waits for the sessions that were ended, and withdraws the worker's report."""
        if self._sessions:
            await asyncio.wait([task for _, task in self._sessions.values()])
        with suppress(StoreError):
            await asyncio.to_thread(self._report, {})

    async def _poll_store(self) -> bool:
        """Returns whether there may be more to do."""
        try:
            queued = await asyncio.to_thread(self._queued_runs)
            self._assign(queued)
            await asyncio.to_thread(self._report, self._troubles())
        except StoreError as error:
            if not error.may_pass:
                raise
            self._note_outage("The store", error)
            return True
        self._note_outage("The store", None)
        return bool(queued) or self.only_run_id is None

    def _queued_runs(self) -> list[str]:
        known = self._is_queued
        with self.store.reading() as db:
            ids = [run_id for run_id in runs.unfinished_ids(db) if self.only_run_id in (None, run_id)]
            self._is_queued = {each: known[each] if each in known else runs.is_queued(db, each) for each in ids}
        return [run_id for run_id in ids if self._is_queued[run_id]]

    def _assign(self, queued: list[str]) -> None:
        self._refusals = {run_id: why for run_id, why in self._refusals.items() if run_id in queued}
        for run_id, (session, task) in list(self._sessions.items()):
            if task.done():
                del self._sessions[run_id]
            elif run_id not in queued:
                session.end(0)
        for run_id in queued:
            if run_id not in self._sessions and len(self._sessions.keys() - self._refusals.keys()) < MAX_RUNS:
                session = RunSession(self.store, self.temporal, self.workload, run_id, self.log)
                self._sessions[run_id] = session, asyncio.create_task(self._serve_run(run_id, session))

    async def _serve_run(self, run_id: str, session: RunSession) -> None:
        """Sees a session through. After a failure it pauses, since `_assign` starts the next once this returns."""
        try:
            if (bound := self.bound_already.pop(run_id, None) or await session.load(self.permissions)) is None:
                return
            self._refusals.pop(run_id, None)
            try:
                await self.temporal.ensure_workflow(WorkflowInput(run_id))
                self.log(f"Joined run {run_id[:8]}.")
                await session.work(bound)
            finally:
                await asyncio.to_thread(bound.catalog.close)
            self.verdict_count += session.verdict_count
            self.log(f"Left run {run_id[:8]} after {counted(session.verdict_count, 'execution')}.")
        except Exception as error:  # One run must not cost the others their worker.
            if isinstance(error, TemporalError) or is_store_outage(error):
                self._note_outage("Temporal" if isinstance(error, TemporalError) else "The store", error)
                await session.pause(TIMINGS.outage_retry)
            else:
                self._refuse(run_id, error)
                await session.pause(TIMINGS.refusal_retry)

    def _refuse(self, run_id: str, error: Exception) -> None:
        refusal = str(error) if isinstance(error, InputError | RunError) else f"{type(error).__name__}; see its log"
        if self._refusals.get(run_id) != refusal:
            self.log(f"Leaving run {run_id[:8]} to others: {log_entry(error)}")
        self._refusals[run_id] = refusal

    def _troubles(self) -> dict[str, str | None]:
        """Returns why this worker is not polling for each run that it knows of, or None where it is."""
        loading = {run_id: STILL_LOADING for run_id, (session, _) in self._sessions.items() if session.is_slow_to_load}
        return {**loading, **self._refusals, **dict.fromkeys(self._polled_runs())}

    def _polled_runs(self) -> list[str]:
        return [run_id for run_id, (session, _) in self._sessions.items() if session.is_polling]

    def _report(self, troubles: dict[str, str | None]) -> None:
        is_due = troubles and time.monotonic() - self._reported_at > TIMINGS.worker_report
        if is_due or troubles != self._reported:
            with self.store.writing() as db:
                workers.report(db, self.temporal.client.identity, troubles)
                for run_id in troubles:
                    locks.evict_frozen_holders(db, run_id, TIMINGS.idle_writer)
            self._reported, self._reported_at = troubles, time.monotonic()

    async def _restart_lost_workflows(self) -> None:
        """Keeps a workflow going for each polled run, since Temporal may lose one while nobody watches."""
        while True:
            await asyncio.sleep(TIMINGS.workflow_poll)
            try:
                for run_id in self._polled_runs():
                    await self.temporal.ensure_workflow(WorkflowInput(run_id))
                    self._note_outage("Temporal", None)
            except TemporalError as error:
                self._note_outage("Temporal", error)

    def _note_outage(self, server: str, error: RunError | None) -> None:
        if error and server not in self._outages:
            self._outages.add(server)
            self.log(f"Waiting, since {error}")
        elif not error and server in self._outages:
            self._outages.remove(server)
            self.log(f"{server} is back.")
