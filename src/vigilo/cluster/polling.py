"""Running one of the SDK's workers, which polls one queue."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from temporalio.worker import Worker

from vigilo import __version__
from vigilo.cluster.activities import HEARTBEAT_SECS
from vigilo.cluster.temporal import Temporal, TemporalError

# Calls under way get this long when a worker is told to stop. Kubernetes waits 30 s by default.
DRAIN_SECS = 20.0
# All that is left by then is to tell Temporal, which finds out anyway when the heartbeats stop.
GOODBYE_SECS = 2.0


class Poller:
    def __init__(self, worker: Worker) -> None:
        self.stopped = asyncio.create_task(worker.run())
        self._worker = worker
        self._stopping: asyncio.Task[None] | None = None

    def stop(self) -> None:
        """Asks for no more tasks. Those under way go on."""
        self._stopping = self._stopping or asyncio.create_task(self._worker.shutdown())


@asynccontextmanager
async def polling(temporal: Temporal, **options: Any) -> AsyncIterator[Poller]:
    """`options` are the SDK worker's. Raises TemporalError if that gave up."""
    poller = Poller(
        Worker(
            temporal.client,
            # Given none, the SDK would hash every module that is loaded.
            build_id=__version__,
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECS),
            graceful_shutdown_timeout=timedelta(seconds=DRAIN_SECS + GOODBYE_SECS),
            disable_eager_activity_execution=True,
            **options,
        )
    )
    try:
        yield poller
    finally:
        poller.stop()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(poller.stopped), GOODBYE_SECS)
        except RuntimeError as error:
            raise TemporalError(f"Temporal at {temporal.address} failed: {error.__cause__ or error}") from error
