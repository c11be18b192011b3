"""How many calls may be in flight, and how often one may start."""

import asyncio
import random
import time
from collections import deque

from vigilo.policy.retry import backoff_secs
from vigilo.support.timings import TIMINGS

_LEAST_GROWTH = 0.1


class Pacer:
    """A semaphore whose limit halves under back-pressure, and grows back with each call that meets none."""

    def __init__(self, concurrency: int, interval_secs: float = 0.0) -> None:
        self._ceiling = concurrency
        self._limit = float(concurrency)
        self._in_flight = 0
        self._cuts = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._interval = interval_secs
        self._next_start = 0.0
        self._starting = asyncio.Lock()

    async def enter(self, *, urgent: bool = False) -> int:
        """Waits for a place, and gives a ticket for `slow_down`. Work that is under way is `urgent`, and goes first."""
        if self._waiting or self._in_flight + 1 > self._limit:
            await self._queue(urgent)
        else:
            self._in_flight += 1
        if self._interval:
            try:
                await self._keep_interval()
            except asyncio.CancelledError:
                self.leave()
                raise
        return self._cuts

    def leave(self) -> None:
        self._in_flight -= 1
        self._admit()

    def slow_down(self, ticket: int) -> None:
        # The calls of one burst are refused together, and that is one signal, not many.
        if ticket == self._cuts:
            self._cuts += 1
            self._limit = max(1.0, self._limit / 2)

    def speed_up(self) -> None:
        if self._limit < self._ceiling:
            # One more place for each round of calls, or a tenth more where that is quicker.
            self._limit = min(self._ceiling, self._limit + max(1 / self._limit, _LEAST_GROWTH))
            self._admit()

    async def _queue(self, urgent: bool) -> None:
        place: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        (self._waiting.appendleft if urgent else self._waiting.append)(place)
        try:
            await place
        except asyncio.CancelledError:
            if not place.cancelled():
                self.leave()
            raise

    def _admit(self) -> None:
        while self._waiting and self._in_flight + 1 <= self._limit:
            if not (place := self._waiting.popleft()).cancelled():
                self._in_flight += 1
                place.set_result(None)

    async def _keep_interval(self) -> None:
        # Timed from the last real start, not from a schedule, so a stall is never followed by a burst.
        async with self._starting:
            await asyncio.sleep(self._next_start - time.monotonic())
            self._next_start = max(self._next_start, time.monotonic()) + self._interval


def throttle_wait(requested: float | None, resends: int, remaining: float) -> float:
    """How long to wait before the nth resend, within the `remaining` seconds."""
    backoff = backoff_secs(resends, random.random(), TIMINGS.first_backoff)
    # A server that keeps answering `Retry-After: 0` must not be hammered.
    return min(remaining, backoff if requested is None else max(requested, backoff / 50))
