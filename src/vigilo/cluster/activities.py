"""What all activities do alike, and those that only touch the store, which any worker may run."""

import asyncio
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from vigilo.cluster.workflow import AWAIT_END, DECIDE_GATE, NEXT_BATCH, Batch, Chunk, Order
from vigilo.runner.engine.finishing import finish
from vigilo.store import chunks
from vigilo.store.engine.database import Store, StoreError
from vigilo.store.read import runs

HEARTBEAT_SECS = 1.0
# A worker holds one or two chunks, so this feeds fifty or more. A wider window makes each of Temporal's steps slower.
WINDOW = 100

Log = Callable[[str], None]


def try_again(why: str) -> ApplicationError:
    """Hands an activity back to Temporal, which keeps `why` in the history."""
    return ApplicationError(why, category=ApplicationErrorCategory.BENIGN)


@asynccontextmanager
async def supervised(log: Log) -> AsyncIterator[None]:
    """Heartbeats, and keeps an error's text, which might quote a case, in this worker's log and out of the history."""
    beating = asyncio.create_task(_beat())
    try:
        yield
    except ApplicationError:
        raise
    except Exception as error:
        if not (isinstance(error, StoreError) and error.may_pass):
            log("".join(traceback.format_exception(error)))
        raise try_again(f"{type(error).__name__}; see the worker's log") from None
    finally:
        beating.cancel()


async def _beat() -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECS)
        activity.heartbeat()


def store_activities(store: Store, log: Log) -> list[Callable[..., Any]]:
    def read_batch(order: Order) -> Batch:
        with store.reading() as db:
            if not runs.is_unfinished(db, order.run_id):
                return Batch([], 0)
            spans = chunks.unfinished(db, order.run_id, order.batch_size)
            return Batch([Chunk(*span) for span in spans], 1 if runs.setup(db, order.run_id).capped else WINDOW)

    def is_unfinished(run_id: str) -> bool:
        with store.reading() as db:
            return runs.is_unfinished(db, run_id)

    def finish_if_done(run_id: str) -> None:
        """A store restored from a backup may lack chunks that the workflow saw done. The next workflow offers them."""
        with store.reading() as db:
            is_due = runs.is_unfinished(db, run_id) and not chunks.unfinished(db, run_id, 1)
        if is_due:
            finish(store, run_id)

    @activity.defn(name=NEXT_BATCH)
    async def next_batch(order: Order) -> Batch:
        async with supervised(log):
            return await asyncio.to_thread(read_batch, order)

    @activity.defn(name=AWAIT_END)
    async def await_end(run_id: str) -> None:
        """Polls by being retried, which adds nothing to the history."""
        async with supervised(log):
            if await asyncio.to_thread(is_unfinished, run_id):
                raise try_again("the run has not ended")

    @activity.defn(name=DECIDE_GATE)
    async def decide_gate(run_id: str) -> None:
        async with supervised(log):
            await asyncio.to_thread(finish_if_done, run_id)

    return [next_batch, await_end, decide_gate]
