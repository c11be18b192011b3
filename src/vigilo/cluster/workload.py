"""The chunks that a worker holds, and when it should ask for another."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from temporalio.worker import (
    CustomSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)

from vigilo.runner.capacity import Capacity

# One round of calls in flight and one waiting, so that calls flow across the border between chunks.
ROUNDS_IN_HAND = 2
# How long one run's poll gets to bring in a chunk before another run's may start.
TURN_SECS = 0.1


class Workload:
    """Shared by all of a worker's runs."""

    def __init__(self, concurrency: int) -> None:
        self.capacity = Capacity(concurrency)
        self._held: dict[object, tuple[str, set[int]]] = {}
        self._working = 0
        self._changed = asyncio.Event()
        self._door = asyncio.Lock()
        self._turn = asyncio.Lock()
        self._fed = asyncio.Event()

    @contextmanager
    def holding(self, run_id: str, positions: range) -> Iterator[None]:
        key = object()
        self._held[key] = run_id, set(positions)
        self._fed.set()
        try:
            yield
        finally:
            del self._held[key]
            self._announce()

    def settle(self, run_id: str, position: int) -> None:
        for held_run_id, positions in self._held.values():
            if held_run_id == run_id:
                positions.discard(position)
        self._announce()

    async def until_rid_of(self, run_id: str) -> None:
        await self._until(lambda: all(held_run_id != run_id for held_run_id, _ in self._held.values()))

    async def until_hungry(self) -> None:
        """A worker that took chunks any sooner would sit on them while others were idle."""
        async with self._turn:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._fed.wait(), TURN_SECS)
            await self._until(self._is_hungry)
            self._fed.clear()

    @asynccontextmanager
    async def working(self, *, alone: bool) -> AsyncIterator[None]:
        """A chunk that works `alone` waits for the others to end, and keeps new ones from starting."""
        async with self._door:
            if alone:
                await self._until(lambda: not self._working)
                yield
                return
        self._working += 1
        try:
            yield
        finally:
            self._working -= 1
            self._announce()

    def _is_hungry(self) -> bool:
        in_hand = sum(len(positions) for _, positions in self._held.values())
        return in_hand < ROUNDS_IN_HAND * self.capacity.concurrency and not self._door.locked()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()


class Appetite(CustomSlotSupplier):
    """Lets the SDK poll for one run's chunks: one at a time, and only while the worker is short of work."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._loop = asyncio.get_running_loop()
        self._polling: SlotPermit | None = None
        self._may_poll = asyncio.Event()
        self._may_poll.set()

    def note_arrival(self) -> None:
        """The last poll's chunk is now part of the workload."""
        self._polling = None
        self._may_poll.set()

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        await self._may_poll.wait()
        await self._workload.until_hungry()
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
