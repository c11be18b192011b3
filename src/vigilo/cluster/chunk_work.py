"""The activity that feeds a chunk to the pipeline."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from temporalio import activity

from vigilo.cluster.activities import HEARTBEAT_SECS, Log, supervised, try_again
from vigilo.cluster.workflow import EXECUTE_CHUNK, Chunk
from vigilo.cluster.workload import Appetite, Workload
from vigilo.runner.engine.finishing import finish
from vigilo.runner.engine.ledger import Ledger
from vigilo.runner.engine.pipeline import Pipeline
from vigilo.runner.prepare.standards import Standards
from vigilo.store import chunks
from vigilo.store.engine.database import Store

# A worker that has lost a chunk, and lives, learns of it from its next heartbeats.
HANDOVER_SECS = 3 * HEARTBEAT_SECS


@dataclass(slots=True)
class ChunkWork:
    store: Store
    standards: Standards
    ledger: Ledger
    pipeline: Pipeline
    workload: Workload
    log: Log
    orphans: bool
    """It serves the queue of chunks that another worker held before."""
    appetite: Appetite = field(init=False)
    _halted: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.appetite = Appetite(self.workload.until_able_to_adopt if self.orphans else self.workload.until_hungry)

    def halt(self, grace_secs: float) -> None:
        self._halted.set()
        self.pipeline.halt(grace_secs)

    @activity.defn(name=EXECUTE_CHUNK)
    async def execute(self, chunk: Chunk) -> None:
        with self.workload.holding(self.ledger.run_id, chunk.positions, is_orphan=self.orphans):
            self.appetite.note_arrival()
            async with supervised(self.log):
                await self._keep_caps(chunk)
                for alone in (False, True):
                    async with self.workload.working(alone=alone):
                        if await self._take(chunk, alone) != "suspect":
                            return

    async def _take(self, chunk: Chunk, alone: bool) -> chunks.Taking:
        if self._halted.is_set():
            raise try_again("the worker is leaving")
        taking = await self.ledger.transact(
            partial(chunks.take, run_id=self.ledger.run_id, number=chunk.number, alone=alone)
        )
        if taking == "taken":
            await self._work_off(chunk)
        elif taking == "failed":
            await asyncio.to_thread(self._fail_run, chunk)
        return taking

    async def _work_off(self, chunk: Chunk) -> None:
        """An internal error leaves the strike standing, as a crash does, so that it is not met for ever."""
        let_go = partial(chunks.let_go, run_id=self.ledger.run_id, number=chunk.number)
        try:
            completed = await self.pipeline.work_off(chunk.positions)
        except asyncio.CancelledError:
            await self.ledger.transact(partial(let_go, completed=False))
            raise
        await self.ledger.transact(partial(let_go, completed=completed))
        if reason := self.pipeline.stop_reason:
            await asyncio.to_thread(finish, self.store, self.ledger.run_id, "failed", reason)
        if not completed:
            raise try_again("the chunk was handed back")

    def _fail_run(self, chunk: Chunk) -> None:
        with self.store.reading() as db:
            case_id = chunks.first_open_case(db, self.ledger.run_id, chunk.positions)
        reason = f"chunk {chunk.number} took its worker down {chunks.MAX_STRIKES} times in a row without progress"
        reason += f" (its first unchecked case is {case_id})" if case_id else ""
        finish(self.store, self.ledger.run_id, "failed", reason)

    async def _keep_caps(self, chunk: Chunk) -> None:
        """Another worker may have made the run's last call a moment ago."""
        called = (self.standards.profile.agent, *self.standards.judges())
        if not any(each.http.is_capped for each in called):
            return
        pause = max(60 / (each.http.requests_per_minute or float("inf")) for each in called)
        if self.orphans:
            pause += HANDOVER_SECS
        elif chunk.number == 0:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(self._halted.wait(), pause)
