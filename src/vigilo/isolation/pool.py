"""As many child processes as the work needs. Each runs one evaluation at a time, so a crash costs only that one."""

import asyncio
import os
import queue
from collections import deque
from collections.abc import Callable

from vigilo.isolation.child import Recipe
from vigilo.isolation.feeder import Feeder, Job, Timed
from vigilo.isolation.process import Child
from vigilo.model.finding import Evaluation

_TICK_SECS = 0.05
_QUICK_SECS = 0.001
"""While evaluations average less than this, another process would cost more than it saves."""
_SLOW_TICKS_TO_GROW = 2
_MAX_CHILDREN = 64
"""Each is a whole interpreter, so a high concurrency must not be taken for leave to fill the memory."""


class ChildPool:
    """Starts with one child, and adds more, up to `limit`, while slow evaluations keep others waiting."""

    def __init__(self, limit: int, timeout: float, spare: Callable[[], Child | None]) -> None:
        self._limit = min(limit, _MAX_CHILDREN)
        self._timeout = timeout
        self._spare = spare
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._answered: deque[tuple[Job, Timed]] = deque()
        self._closing = False
        self._feeders: list[Feeder] = []
        self._supervisor: asyncio.Task[None] | None = None
        self._recent_secs: list[float] = []

    def submit(self, recipe: Recipe, question: bytes) -> asyncio.Future[Evaluation]:
        """`question` is a pickle of the case, the reply and their ids."""
        loop = asyncio.get_running_loop()
        if self._supervisor is None:
            self._add_feeder(self._spare())
            self._supervisor = loop.create_task(self._supervise())
        job = Job(recipe, question, loop.create_future())
        self._jobs.put(job)
        return job.answer

    async def close(self) -> None:
        if self._supervisor is None:
            return
        self._closing = True
        self._supervisor.cancel()
        for feeder in self._feeders:
            feeder.stop()
            self._jobs.put(None)
        while any(feeder.is_alive() for feeder in self._feeders):
            await asyncio.sleep(0.005)
            for feeder in self._feeders:
                feeder.stop()

    def _add_feeder(self, child: Child | None = None) -> None:
        feeder = Feeder(self._jobs, self._timeout, self._answered, self._deliver, child)
        self._feeders.append(feeder)
        feeder.start()

    def _deliver(self) -> None:
        """At the end of each batch, and on every tick, so that one that hangs keeps back no finished answer."""
        # A child that `close` killed did not fail.
        while self._answered and not self._closing:
            job, (evaluation, secs) = self._answered.popleft()
            self._recent_secs.append(secs)
            if not job.answer.done():
                job.answer.set_result(evaluation)

    async def _supervise(self) -> None:
        slow_ticks = 0
        while True:
            await asyncio.sleep(_TICK_SECS)
            self._deliver()
            for feeder in self._feeders:
                if child := feeder.child:
                    child.kill_if_overdue()
            slow_ticks = slow_ticks + 1 if self._is_held_up() else 0
            self._recent_secs.clear()
            if slow_ticks >= _SLOW_TICKS_TO_GROW:
                for _ in range(min(self._useful_step(), self._jobs.qsize(), self._limit - len(self._feeders))):
                    self._add_feeder()
                slow_ticks = 0

    def _useful_step(self) -> int:
        cores = os.cpu_count() or 1
        computing = sum(child.is_computing for feeder in self._feeders if (child := feeder.child))
        if computing * 2 >= len(self._feeders):
            # More busy processes than cores would only push each other past the timeout.
            return cores - len(self._feeders)
        # In steps, because processes that all start at once all start late.
        return max(len(self._feeders), cores)

    def _is_held_up(self) -> bool:
        if self._jobs.empty() or any(feeder.state == "loading" for feeder in self._feeders):
            return False
        if self._recent_secs:
            return sum(self._recent_secs) >= _QUICK_SECS * len(self._recent_secs)
        return all(feeder.state == "evaluating" for feeder in self._feeders)
