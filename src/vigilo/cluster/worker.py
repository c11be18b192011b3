"""`worker start`: executes queued runs until it is told to stop."""

import asyncio
import os
import socket
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio.worker import PollerBehaviorSimpleMaximum

from vigilo.cluster.activities import Log, store_activities
from vigilo.cluster.polling import DRAIN_SECS, GOODBYE_SECS, polling
from vigilo.cluster.rota import Rota
from vigilo.cluster.shift import Allowance
from vigilo.cluster.temporal import Temporal, TemporalError
from vigilo.cluster.workflow import RunWorkflow
from vigilo.cluster.workload import Workload
from vigilo.model.errors import RunError
from vigilo.runner.engine.executing import TICK_SECS, run_loop
from vigilo.store.engine.database import Store

# The worker says goodbye on a run's two queues and on the store's, one after another.
EXIT_SECS = DRAIN_SECS + 3 * GOODBYE_SECS + 1


@dataclass(slots=True, kw_only=True)
class Worker:
    store: Store
    address: str
    allowance: Allowance
    concurrency: int
    log: Log
    only_run_id: str | None = None
    name: str = field(default_factory=lambda: f"{os.getpid()}@{socket.gethostname()}")
    _stop: Future[None] = field(default_factory=Future)
    _outcome: Future[int] = field(default_factory=Future)

    def run(self) -> int:
        """How many verdicts it stored. It drains when interrupted, which is how a worker for all runs normally ends."""
        # A signal must not land inside a task, and a server that never answers must not keep the process alive.
        threading.Thread(target=self._run_loop, name="vigilo-worker", daemon=True).start()
        try:
            while not wait([self._outcome], TICK_SECS).done:
                pass
        except KeyboardInterrupt:
            self._stop.set_result(None)
            if not wait([self._outcome], EXIT_SECS).done:
                raise RunError("the worker stopped with results unstored. Others will repeat those calls.") from None
            if self.only_run_id:
                raise
        return self._outcome.result()

    def _run_loop(self) -> None:
        run_loop(self._settle_outcome())

    async def _settle_outcome(self) -> None:
        try:
            self._outcome.set_result(await self._serve())
        except Exception as error:
            self._outcome.set_exception(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)

    async def _serve(self) -> int:
        temporal = await Temporal.connect(self.address, self.store.identity(), self.name)
        rota = Rota(self.store, temporal, Workload(self.concurrency), self.allowance, self.only_run_id, self.log)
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
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
        ) as poller:
            self.log(f"Worker {self.name} is ready: {self.store.name}, Temporal at {self.address}.")
            keeping = asyncio.create_task(rota.keep())
            ends = [keeping, poller.stopped, asyncio.wrap_future(self._stop)]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            run_has_ended = not keeping.cancel()
            rota.end_shifts(0 if run_has_ended else DRAIN_SECS)
            if not run_has_ended:
                self.log(f"Draining: calls under way have {DRAIN_SECS:g} s to finish.")
            await rota.leave()
            if run_has_ended:
                keeping.result()
                await self._see_workflow_out(temporal)
        return rota.verdict_count

    async def _see_workflow_out(self, temporal: Temporal) -> None:
        """Its last step needs a worker, and this may be the only one. If that fails, the next worker takes it."""
        with suppress(TemporalError):
            await temporal.await_workflow(str(self.only_run_id))
