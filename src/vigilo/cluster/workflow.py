"""A queued run as a Temporal workflow. All that passes through here is kept by Temporal, so it is ids and numbers.

Workers replay the histories that older ones wrote. A change to the order of the steps needs `workflow.patched`.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception

from vigilo.support.timings import TIMINGS

NEXT_BATCH, EXECUTE_CHUNK, AWAIT_END, DECIDE_GATE = "next_batch", "execute_chunk", "await_end", "decide_gate"

# Heartbeats tell whether an activity is alive, but Temporal wants a limit on each as well.
_NO_LIMIT = timedelta(days=365)
_ONCE = RetryPolicy(maximum_attempts=1)


@dataclass(frozen=True, slots=True)
class WorkflowInput:
    run_id: str
    heartbeat_timeout_secs: float = field(default_factory=lambda: TIMINGS.heartbeat_timeout)
    batch_size: int = 1000
    """One history has this many chunks. Each adds up to six events, and Temporal warns at 10,240."""


@dataclass(frozen=True, slots=True)
class Chunk:
    number: int
    first_position: int
    end_position: int

    @property
    def positions(self) -> range:
        return range(self.first_position, self.end_position)


@dataclass(frozen=True, slots=True)
class Batch:
    chunks: list[Chunk]
    window: int
    """This many chunks may be offered to workers at once."""


def chunk_queue(store_queue: str, run_id: str, *, orphans: bool) -> str:
    """Names one of a run's two queues, which keep its chunks from workers that may not take the run.

    One is for chunks that lost their worker. In the other they would wait behind the whole window, and a priority
    would not help, since it holds only within one of a queue's partitions.
    """
    return f"{store_queue}-{run_id}{'-orphans' if orphans else ''}"


@workflow.defn(name="vigilo_run", sandboxed=False)
class RunWorkflow:
    """Offers one batch of chunks to workers, and then goes on with the next batch or has the gate decided."""

    @workflow.init
    def __init__(self, workflow_input: WorkflowInput) -> None:
        self._input = workflow_input

    @workflow.run
    async def run(self, workflow_input: WorkflowInput) -> None:
        batch: Batch = await self._start(NEXT_BATCH, workflow_input, result_type=Batch)
        if batch.chunks:
            waiting = iter(batch.chunks)
            offers = asyncio.gather(*(self._offer(waiting) for _ in range(batch.window)))
            # A run is cancelled or stopped in the store, and by then no worker may be there to take a chunk.
            ended = self._start(AWAIT_END, workflow_input.run_id)
            await workflow.wait([offers, ended], return_when=asyncio.FIRST_COMPLETED)
            if ended.done():
                return
            offers.result()
        if len(batch.chunks) == workflow_input.batch_size:
            workflow.continue_as_new(workflow_input)
        await self._start(DECIDE_GATE, workflow_input.run_id)

    async def _offer(self, waiting: Iterator[Chunk]) -> None:
        queue = partial(chunk_queue, workflow.info().task_queue, self._input.run_id)
        for chunk in waiting:
            try:
                await self._start(EXECUTE_CHUNK, chunk, _ONCE, task_queue=queue(orphans=False))
            except ActivityError as error:
                if is_cancelled_exception(error):
                    raise
                await self._start(EXECUTE_CHUNK, chunk, task_queue=queue(orphans=True))

    def _start(
        self, name: str, argument: object, retries: RetryPolicy | None = None, **options: Any
    ) -> workflow.ActivityHandle[Any]:
        unlimited = RetryPolicy(
            initial_interval=timedelta(seconds=TIMINGS.first_activity_retry),
            maximum_interval=timedelta(seconds=TIMINGS.longest_activity_retry),
        )
        return workflow.start_activity(
            name,
            argument,
            start_to_close_timeout=_NO_LIMIT,
            heartbeat_timeout=timedelta(seconds=self._input.heartbeat_timeout_secs),
            retry_policy=retries or unlimited,
            **options,
        )
