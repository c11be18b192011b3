"""Keeps a worker on the queued runs that it may take, and off the others."""

import asyncio
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field

from vigilo.cluster.activities import Log
from vigilo.cluster.shift import Allowance, Shift
from vigilo.cluster.temporal import Temporal, TemporalError
from vigilo.cluster.workflow import Order
from vigilo.cluster.workload import Workload
from vigilo.model.errors import InputError, RunError
from vigilo.policy.wording import counted
from vigilo.store import attendance
from vigilo.store.engine import locks
from vigilo.store.engine.database import IDLE_WRITER_SECS, Store, StoreError
from vigilo.store.read import runs

LOOK_SECS = 0.25
WORKFLOW_CHECK_SECS = 5.0
# Each costs a thread, a connection to the store, and a process if it uses the worker's evaluators.
MAX_RUNS = 8
# A refusal can end: an evaluator's file may be put back.
RETRY_REFUSED_SECS = 30.0
RETRY_FAILED_SECS = 2.0

STILL_LOADING = "it is still loading the run's evaluators, and will join once it has them"


@dataclass(slots=True)
class Rota:
    store: Store
    temporal: Temporal
    workload: Workload
    allowance: Allowance
    only_run_id: str | None
    log: Log
    verdict_count: int = 0
    _shifts: dict[str, tuple[Shift, asyncio.Task[None]]] = field(default_factory=dict)
    _refusals: dict[str, str] = field(default_factory=dict)
    _is_queued: dict[str, bool] = field(default_factory=dict)
    _reported: dict[str, str | None] = field(default_factory=dict)
    _reported_at: float = 0.0
    _outages: set[str] = field(default_factory=set)

    async def keep(self) -> None:
        """Returns only once `only_run_id` has ended."""
        async with asyncio.TaskGroup() as background:
            keeper = background.create_task(self._keep_workflows())
            while await self._look():  # noqa: ASYNC110 (the store is polled)
                await asyncio.sleep(LOOK_SECS)
            keeper.cancel()

    def end_shifts(self, grace_secs: float) -> None:
        for shift, _ in self._shifts.values():
            shift.end(grace_secs)

    async def leave(self) -> None:
        """Waits for the shifts that were ended."""
        if self._shifts:
            await asyncio.wait([task for _, task in self._shifts.values()])
        with suppress(StoreError):
            await asyncio.to_thread(self._report, {})

    async def _look(self) -> bool:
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
            self._is_queued = {each: known[each] if each in known else runs.setup(db, each).queued for each in ids}
        return [run_id for run_id in ids if self._is_queued[run_id]]

    def _assign(self, queued: list[str]) -> None:
        self._refusals = {run_id: why for run_id, why in self._refusals.items() if run_id in queued}
        for run_id, (shift, task) in list(self._shifts.items()):
            if task.done():
                del self._shifts[run_id]
            elif run_id not in queued:
                shift.end(0)
        for run_id in queued:
            if run_id not in self._shifts and len(self._shifts.keys() - self._refusals.keys()) < MAX_RUNS:
                shift = Shift(self.store, self.temporal, self.workload, run_id, self.log)
                self._shifts[run_id] = shift, asyncio.create_task(self._attend(run_id, shift))

    async def _attend(self, run_id: str, shift: Shift) -> None:
        try:
            if (standards := await shift.load(self.allowance)) is None:
                return
            self._refusals.pop(run_id, None)
            try:
                await self.temporal.ensure_workflow(Order(run_id))
                self.log(f"Joined run {run_id[:8]}.")
                await shift.work(standards)
            finally:
                await asyncio.to_thread(standards.catalog.close)
            self.verdict_count += shift.verdict_count
            self.log(f"Left run {run_id[:8]} after {counted(shift.verdict_count, 'execution')}.")
        except Exception as error:  # one run must not cost the others their worker
            if isinstance(error, TemporalError) or (isinstance(error, StoreError) and error.may_pass):
                self._note_outage("Temporal" if isinstance(error, TemporalError) else "The store", error)
                await shift.rest(RETRY_FAILED_SECS)
            else:
                self._refuse(run_id, error)
                await shift.rest(RETRY_REFUSED_SECS)

    def _refuse(self, run_id: str, error: Exception) -> None:
        is_explained = isinstance(error, InputError | RunError)
        refusal = str(error) if is_explained else f"{type(error).__name__}; see its log"
        if self._refusals.get(run_id) != refusal:
            detail = refusal if is_explained else "".join(traceback.format_exception(error))
            self.log(f"Leaving run {run_id[:8]} to others: {detail}")
        self._refusals[run_id] = refusal

    def _troubles(self) -> dict[str, str | None]:
        loading = {run_id: STILL_LOADING for run_id, (shift, _) in self._shifts.items() if shift.is_slow_to_load}
        return {**loading, **self._refusals, **dict.fromkeys(self._polled())}

    def _polled(self) -> list[str]:
        return [run_id for run_id, (shift, _) in self._shifts.items() if shift.is_polling]

    def _report(self, troubles: dict[str, str | None]) -> None:
        is_due = troubles and time.monotonic() - self._reported_at > attendance.REPORT_SECS
        if is_due or troubles != self._reported:
            with self.store.writing() as db:
                attendance.report(db, self.temporal.client.identity, troubles)
                for run_id in troubles:
                    locks.evict_frozen_holders(db, run_id, IDLE_WRITER_SECS)
            self._reported, self._reported_at = troubles, time.monotonic()

    async def _keep_workflows(self) -> None:
        """Temporal may lose a workflow, or come back empty, with nobody watching the run."""
        while True:
            await asyncio.sleep(WORKFLOW_CHECK_SECS)
            try:
                for run_id in self._polled():
                    await self.temporal.ensure_workflow(Order(run_id))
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
