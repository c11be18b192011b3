"""The chunks that a worker holds, and when it should ask for another."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

from temporalio.worker import (
    CustomSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)

from vigilo.runner.engine.capacity import Capacity
from vigilo.support.timings import TIMINGS

# One round of calls is in flight and one waits, so that calls flow across the border between chunks.
ROUNDS_IN_HAND = 2


@dataclass(eq=False, slots=True)
class _HeldChunk:
    run_id: str
    open_positions: set[int]
    is_orphan: bool


class Workload:
    """The chunks that a worker holds, across all of its runs. An orphan is one that another worker held before."""

    def __init__(self, concurrency: int) -> None:
        self.capacity = Capacity(concurrency)
        self._held: set[_HeldChunk] = set()
        self._working = 0
        self._changed = asyncio.Event()
        self._admission = asyncio.Lock()
        self._turn = asyncio.Lock()
        self._arrived = asyncio.Event()

    @contextmanager
    def holding(self, run_id: str, positions: range, *, is_orphan: bool) -> Iterator[None]:
        chunk = _HeldChunk(run_id, set(positions), is_orphan)
        self._held.add(chunk)
        self._arrived.set()
        try:
            yield
        finally:
            self._held.remove(chunk)
            self._notify()

    def note_verdict(self, run_id: str, position: int) -> None:
        for chunk in self._held:
            if chunk.run_id == run_id:
                chunk.open_positions.discard(position)
        self._notify()

    async def until_released(self, run_id: str) -> None:
        await self._until(lambda: all(chunk.run_id != run_id for chunk in self._held))

    async def until_short_of_work(self) -> None:
        """Waits until the worker needs a chunk. If it took one sooner, it would sit on it while others were idle."""
        async with self._turn:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), TIMINGS.chunk_turn)
            await self._until(self._is_short_of_work)
            self._arrived.clear()

    async def until_ready_for_orphan(self) -> None:
        """Waits until the worker may take an orphan. Even a busy one takes one, since it has waited long enough."""
        await self._until(lambda: self._is_short_of_work() or not any(chunk.is_orphan for chunk in self._held))

    @asynccontextmanager
    async def working(self, *, alone: bool) -> AsyncIterator[None]:
        """A chunk that works `alone` waits for the others to end, and keeps new ones from starting."""
        async with self._admission:
            if alone:
                await self._until(lambda: not self._working)
                yield
                return
        self._working += 1
        try:
            yield
        finally:
            self._working -= 1
            self._notify()

    def _is_short_of_work(self) -> bool:
        in_hand = sum(len(chunk.open_positions) for chunk in self._held)
        return in_hand < ROUNDS_IN_HAND * self.capacity.concurrency and not self._admission.locked()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()


class ChunkSlotSupplier(CustomSlotSupplier):
    """Lets the SDK poll one queue: for one chunk at a time, and only once `until_wanted` returns."""

    def __init__(self, until_wanted: Callable[[], Awaitable[None]]) -> None:
        self._until_wanted = until_wanted
        self._loop = asyncio.get_running_loop()
        self._polling: SlotPermit | None = None
        self._may_poll = asyncio.Event()
        self._may_poll.set()

    def note_arrival(self) -> None:
        """Allows the next poll, now that the last one's chunk is part of the workload."""
        self._polling = None
        self._may_poll.set()

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        await self._may_poll.wait()
        await self._until_wanted()
        self._may_poll.clear()
        self._polling = SlotPermit()
        return self._polling

    def try_reserve_slot(self, ctx: SlotReserveContext) -> None:
        return None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        # The SDK calls this from a thread of its own.
        self._loop.call_soon_threadsafe(self._note_release, ctx.permit)

    def _note_release(self, permit: SlotPermit) -> None:
        if permit is self._polling:
            self.note_arrival()
