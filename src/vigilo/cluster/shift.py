"""One worker's part in one run."""

import asyncio
import math
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from temporalio.worker import FixedSizeSlotSupplier, PollerBehaviorSimpleMaximum, WorkerTuner

from vigilo.cluster.activities import Log
from vigilo.cluster.chunk_work import ChunkWork
from vigilo.cluster.polling import DRAIN_SECS, Poller, polling
from vigilo.cluster.temporal import Temporal
from vigilo.cluster.workflow import chunk_queue
from vigilo.cluster.workload import Workload
from vigilo.runner.engine.ledger import Ledger
from vigilo.runner.engine.pipeline import open_pipeline
from vigilo.runner.prepare.reopening import reopen
from vigilo.runner.prepare.standards import Standards
from vigilo.store.engine.database import Store
from vigilo.support.secrets import Secrets

SLOW_LOADING_SECS = 2.0


@dataclass(frozen=True, slots=True)
class Allowance:
    """What a worker may use. A profile cannot widen it."""

    variables: Sequence[str]
    evaluator_paths: list[Path]

    def standards(self, store: Store, run_id: str) -> Standards:
        """Raises InputError if this worker may not take the run."""
        secrets = Secrets(os.environ, self.variables)
        return reopen(store, run_id, secrets, calls_agent=True, evaluator_paths=self.evaluator_paths)


class Shift:
    def __init__(self, store: Store, temporal: Temporal, workload: Workload, run_id: str, log: Log) -> None:
        self.is_polling = False
        self.is_slow_to_load = False
        self.verdict_count = 0
        self._store, self._temporal, self._workload, self._run_id, self._log = store, temporal, workload, run_id, log
        self._grace_secs: asyncio.Future[float] = asyncio.get_running_loop().create_future()

    def end(self, grace_secs: float) -> None:
        if not self._grace_secs.done():
            self._grace_secs.set_result(grace_secs)

    async def rest(self, secs: float) -> None:
        """Returns early if the shift is ended."""
        await asyncio.wait([self._grace_secs], timeout=secs)

    async def load(self, allowance: Allowance) -> Standards | None:
        """None if the shift ends first. Compiling an evaluator can outlast a drain, so its thread is left behind."""
        loading: Future[Standards] = Future()
        loading.set_running_or_notify_cancel()

        def load() -> None:
            try:
                loading.set_result(allowance.standards(self._store, self._run_id))
            except Exception as error:
                loading.set_exception(error)

        threading.Thread(target=load, name="vigilo-loading", daemon=True).start()
        loaded = asyncio.wrap_future(loading)
        ends: list[asyncio.Future[Any]] = [loaded, self._grace_secs]
        while not any(each.done() for each in ends):
            done, _ = await asyncio.wait(ends, timeout=SLOW_LOADING_SECS, return_when=asyncio.FIRST_COMPLETED)
            self.is_slow_to_load = not done
        if not loaded.cancel():
            return loaded.result()
        loading.add_done_callback(_close_unused)
        return None

    async def work(self, standards: Standards) -> None:
        """Executes the run's chunks until `end`, and returns once all that it has finished is stored."""
        workload, run_id = self._workload, self._run_id
        # An outage is waited out however long it lasts: the replies in hand were paid for, and nobody else has them.
        ledger = Ledger(self._store, run_id, math.inf)
        async with open_pipeline(standards, ledger, workload.capacity) as pipeline, AsyncExitStack() as opened:
            pipeline.on_verdict = partial(workload.settle, run_id)
            shared = (self._store, standards, ledger, pipeline, workload, self._log)
            works = [ChunkWork(*shared, orphans) for orphans in (False, True)]
            pollers = [await opened.enter_async_context(self._polling(work)) for work in works]
            self.is_polling = True
            ends: list[asyncio.Future[Any]] = [self._grace_secs, *(poller.stopped for poller in pollers)]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            self.is_polling = False
            for poller, work in zip(pollers, works, strict=True):
                poller.stop()
                work.halt(self._grace_secs.result() if self._grace_secs.done() else DRAIN_SECS)
            await workload.until_rid_of(run_id)
            self.verdict_count = pipeline.verdicts.total()

    def _polling(self, work: ChunkWork) -> AbstractAsyncContextManager[Poller]:
        unused = FixedSizeSlotSupplier(1)
        return polling(
            self._temporal,
            task_queue=chunk_queue(self._temporal.queue, self._run_id, orphans=work.orphans),
            activities=[work.execute],
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            tuner=WorkerTuner.create_composite(
                activity_supplier=work.appetite,
                workflow_supplier=unused,
                local_activity_supplier=unused,
                nexus_supplier=unused,
            ),
        )


def _close_unused(loading: Future[Standards]) -> None:
    if not loading.exception():
        loading.result().catalog.close()
