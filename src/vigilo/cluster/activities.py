"""The workflow's activities: those that only touch the store, and the one that feeds a chunk to the pipeline."""

import asyncio
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from vigilo.cluster.workflow import (
    AWAIT_END,
    DECIDE_GATE,
    EXECUTE_CHUNK,
    NEXT_BATCH,
    Batch,
    Chunk,
    WorkflowInput,
)
from vigilo.cluster.workload import ChunkSlotSupplier, Workload
from vigilo.model.errors import InputError, RunError
from vigilo.runner.engine.batch_writer import BatchWriter
from vigilo.runner.engine.finishing import finish, give_up
from vigilo.runner.engine.pipeline import Pipeline
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.store import workers
from vigilo.store.engine.database import Store, is_store_outage
from vigilo.store.read import runs
from vigilo.support.timings import TIMINGS

# A worker holds one or two chunks, so this feeds fifty or more. A wider window makes each of Temporal's steps slower.
WINDOW = 100

Log = Callable[[str], None]
Result = TypeVar("Result")


def try_again(why: str) -> ApplicationError:
    """Hands an activity back to Temporal, which keeps `why` in the history."""
    return ApplicationError(why, category=ApplicationErrorCategory.BENIGN)


def log_entry(error: Exception) -> str:
    """Vigilo's own errors explain themselves, and any other is given with its traceback."""
    return str(error) if isinstance(error, InputError | RunError) else "".join(traceback.format_exception(error))


@asynccontextmanager
async def supervised(log: Log) -> AsyncIterator[None]:
    """Sends heartbeats. An error's text might quote a case, so it goes to this worker's log and not to the history."""
    heartbeats = asyncio.create_task(_heartbeat())
    try:
        yield
    except ApplicationError:
        raise
    except runs.NewerRunError:
        raise try_again("the run needs a newer worker") from None
    except Exception as error:
        if not is_store_outage(error):
            log(log_entry(error))
        raise try_again(f"{type(error).__name__}; see the worker's log") from None
    finally:
        heartbeats.cancel()


async def _heartbeat() -> None:
    while True:
        await asyncio.sleep(TIMINGS.heartbeat)
        activity.heartbeat()


def store_activities(store: Store, log: Log) -> list[Callable[..., Any]]:
    """Returns the activities that need only the store, which any worker may execute for any run."""

    def read_batch(workflow_input: WorkflowInput) -> Batch:
        with store.reading() as db:
            if not runs.is_unfinished(db, workflow_input.run_id):
                return Batch([], 0)
            rows = workers.unfinished(db, workflow_input.run_id, workflow_input.batch_size)
            return Batch([Chunk(*row) for row in rows], 1 if runs.setup(db, workflow_input.run_id).capped else WINDOW)

    def is_unfinished(run_id: str) -> bool:
        with store.reading() as db:
            return runs.is_unfinished(db, run_id)

    def finish_if_done(run_id: str) -> None:
        """Decides the gate, unless the store has chunks left.

        A store restored from a backup may lack chunks that the workflow saw done. The next workflow offers them.
        """
        with store.reading() as db:
            is_due = runs.is_unfinished(db, run_id) and not workers.unfinished(db, run_id, 1)
            if is_due:
                # This raises for a newer run, whose gate may have rules that this worker does not know.
                runs.setup(db, run_id)
        if is_due:
            finish(store, run_id)

    async def do_or_fail_run(run_id: str, work: Callable[[], Result]) -> Result:
        """Fails the run if `work` keeps raising, since Temporal would try for ever. An outage is waited out."""
        try:
            return await asyncio.to_thread(work)
        except runs.NewerRunError:
            raise
        except Exception as error:
            if activity.info().attempt >= workers.MAX_STRIKES and not is_store_outage(error):
                reason = f"its workers keep failing with {type(error).__name__}, so see their logs"
                await asyncio.to_thread(give_up, store, run_id, reason)
            raise

    @activity.defn(name=NEXT_BATCH)
    async def next_batch(workflow_input: WorkflowInput) -> Batch:
        async with supervised(log):
            return await do_or_fail_run(workflow_input.run_id, partial(read_batch, workflow_input))

    @activity.defn(name=AWAIT_END)
    async def await_end(run_id: str) -> None:
        """Returns once the run has ended. It polls by being retried, which adds nothing to the history."""
        async with supervised(log):
            if await asyncio.to_thread(is_unfinished, run_id):
                raise try_again("the run has not ended")

    @activity.defn(name=DECIDE_GATE)
    async def decide_gate(run_id: str) -> None:
        async with supervised(log):
            await do_or_fail_run(run_id, partial(finish_if_done, run_id))

    return [next_batch, await_end, decide_gate]


@dataclass(slots=True)
class ChunkActivity:
    """Executes the chunks that arrive on one of a run's two queues."""

    store: Store
    bound: BoundProfile
    writer: BatchWriter
    pipeline: Pipeline
    workload: Workload
    log: Log
    orphans: bool
    """This is set for the queue of chunks that another worker held before."""
    slot_supplier: ChunkSlotSupplier = field(init=False)
    _halted: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.slot_supplier = ChunkSlotSupplier(
            self.workload.until_ready_for_orphan if self.orphans else self.workload.until_short_of_work
        )

    def halt(self, grace_secs: float) -> None:
        self._halted.set()
        self.pipeline.halt(grace_secs)

    @activity.defn(name=EXECUTE_CHUNK)
    async def execute(self, chunk: Chunk) -> None:
        """Takes the chunk beside others. If the store calls it suspect, it is taken again to run alone."""
        with self.workload.holding(self.writer.run_id, chunk.positions, is_orphan=self.orphans):
            self.slot_supplier.note_arrival()
            async with supervised(self.log):
                await self._wait_for_rate_caps(chunk)
                for alone in (False, True):
                    async with self.workload.working(alone=alone):
                        if await self._take(chunk, alone) != "suspect":
                            return

    async def _take(self, chunk: Chunk, alone: bool) -> workers.Taking:
        if self._halted.is_set():
            raise try_again("the worker is leaving")
        taking = await self.writer.transact(
            partial(workers.take, run_id=self.writer.run_id, number=chunk.number, alone=alone)
        )
        if taking == "taken":
            await self._run_pending(chunk)
        elif taking == "failed":
            await asyncio.to_thread(self._fail_run, chunk)
        return taking

    async def _run_pending(self, chunk: Chunk) -> None:
        """Executes the chunk. An internal error leaves its strike standing, so that it is not tried for ever."""
        let_go = partial(workers.let_go, run_id=self.writer.run_id, number=chunk.number)
        try:
            completed = await self.pipeline.run_pending(chunk.positions)
        except asyncio.CancelledError:
            await self.writer.transact(partial(let_go, completed=False))
            raise
        await self.writer.transact(partial(let_go, completed=completed))
        if reason := self.pipeline.stop_reason:
            await asyncio.to_thread(finish, self.store, self.writer.run_id, "failed", reason)
        if not completed:
            raise try_again("the chunk was handed back")

    def _fail_run(self, chunk: Chunk) -> None:
        with self.store.reading() as db:
            case_id = workers.first_open_case(db, self.writer.run_id, chunk.positions)
        reason = f"chunk {chunk.number} took its worker down {workers.MAX_STRIKES} times in a row without progress"
        reason += f" (its first unchecked case is {case_id})" if case_id else ""
        finish(self.store, self.writer.run_id, "failed", reason)

    async def _wait_for_rate_caps(self, chunk: Chunk) -> None:
        if pause := self.pause_before(chunk):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halted.wait(), pause)

    def pause_before(self, chunk: Chunk) -> float:
        """Returns how long a capped run's chunk waits, since another worker may have made a call a moment ago."""
        agent = self.bound.profile.agent
        called = (agent, *filter(None, [agent.simulated_user]), *self.bound.judges())
        if not any(each.is_capped for each in called):
            return 0
        pause = max(each.min_secs_between_calls for each in called)
        if self.orphans:
            # A worker that has lost a chunk, and lives, learns of it from its next heartbeats.
            pause += 3 * TIMINGS.heartbeat
        elif chunk.number == 0:
            return 0
        return pause
