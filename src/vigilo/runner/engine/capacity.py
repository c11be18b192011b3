"""How many executions may be at each stage at once."""

import asyncio

# Those in backoff hold no slot. Without a bound, an outage would use up every case's attempts within seconds.
CALLING_PER_SLOT = 4
MIN_BACKLOG = 256
MAX_AWAITING_SPANS = 4096


class Capacity:
    def __init__(self, concurrency: int) -> None:
        self.concurrency = concurrency
        self.slots = asyncio.Semaphore(concurrency)
        """One is held from the start of an attempt until its outcome is committed, which bounds what a crash loses."""
        self.calling = asyncio.Semaphore(concurrency * CALLING_PER_SLOT)
        self.backlog = asyncio.Semaphore(max(MIN_BACKLOG, concurrency * CALLING_PER_SLOT))
        """Replies in memory that wait for a slow evaluator."""
        self.awaiting_spans = asyncio.Semaphore(MAX_AWAITING_SPANS)

    async def admit(self, *, needs_slot: bool) -> "Reservation":
        reservation = Reservation(self)
        try:
            for stage in (self.calling, self.slots) if needs_slot else (self.backlog,):
                await reservation.take(stage)
        except asyncio.CancelledError:
            reservation.leave()
            raise
        return reservation


class Reservation:
    """What one execution holds of the capacity."""

    __slots__ = ("_capacity", "_held")

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._held: list[asyncio.Semaphore] = []

    async def take(self, stage: asyncio.Semaphore) -> None:
        await stage.acquire()
        self._held.append(stage)

    async def take_slot(self) -> None:
        await self.take(self._capacity.slots)

    async def join_backlog(self) -> bool:
        """Takes a place in the backlog without waiting. Gives False if it is full."""
        if self._capacity.backlog.locked():
            return False
        await self.take(self._capacity.backlog)
        return True

    async def await_spans(self) -> None:
        """Lets the next call start, once there is room for one more reply that waits for its trace."""
        if self._capacity.awaiting_spans not in self._held:
            await self.take(self._capacity.awaiting_spans)
        self.end_call()

    def free_slot(self) -> None:
        self._give_back(self._capacity.slots)

    def end_call(self) -> None:
        self.free_slot()
        self._give_back(self._capacity.calling)

    def leave(self, _finished_task: object = None) -> None:
        while self._held:
            self._held.pop().release()

    def _give_back(self, stage: asyncio.Semaphore) -> None:
        if stage in self._held:
            self._held.remove(stage)
            stage.release()
