"""Holds a run to `--max-spend`. The total is in the store, so a resume and every worker share it."""

import asyncio

from vigilo.policy.stopping import Stop, check_spending
from vigilo.runner.engine.batch_writer import BatchWriter
from vigilo.store import spending


class SpendingCap:
    """A call's cost is stored before its slot can start another, so only calls in flight can overshoot."""

    def __init__(self, writer: BatchWriter, max_spend: float) -> None:
        self.stop: Stop | None = None
        """This is set once a call was refused, or a cost is unknown. A run that needs no more calls may complete."""
        self._writer, self._max_spend = writer, max_spend
        self._spent: float | None = 0.0
        self._unsaved: list[float | None] = []
        self._exchange_count = 0
        self._exchanging = asyncio.Lock()

    async def allows_call(self) -> bool:
        if not self.stop:
            await self._exchange()
        self.stop = self.stop or check_spending(_total([self._spent, *self._unsaved]), self._max_spend)
        return not self.stop

    async def charge(self, cost: float | None) -> None:
        self._unsaved.append(cost)
        if cost is None:
            self.stop = self.stop or check_spending(None, self._max_spend)
        await self._exchange()

    async def _exchange(self) -> None:
        """Stores what is unsaved, and reads the total. One exchange serves all who asked before it began."""
        asked_at, run_id = self._exchange_count, self._writer.run_id
        async with self._exchanging:
            if self._exchange_count > asked_at:
                return
            self._exchange_count += 1
            saving, self._unsaved = self._unsaved, []
            if saving:
                self._spent = await self._writer.transact(lambda db: spending.add(db, run_id, _total(saving)))
            else:
                self._spent = await self._writer.read(lambda db: spending.total(db, run_id))


def _total(costs: list[float | None]) -> float | None:
    return None if None in costs else sum(filter(None, costs))
