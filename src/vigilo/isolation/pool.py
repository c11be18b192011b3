"""As many child processes as the work needs. Each runs one call at a time, so a crash costs only that call."""

import asyncio
import os
import pickle
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from vigilo.isolation import child as remote
from vigilo.isolation.child import CallTimeoutError, LoadTimeoutError
from vigilo.isolation.process import LOAD_TIMEOUT_SECS, Child

_TICK_SECS = 0.05
_QUICK_SECS = 0.001
"""While calls average less than this, another process would cost more than it saves."""
_SLOW_TICKS_TO_GROW = 2
_MAX_CHILDREN = 64
"""Each is a whole interpreter, so a high concurrency must not fill the memory with them."""
_MAX_BATCH = 32
_STREAK_TO_BATCH = 64
"""Calls behind a slow one in its batch must wait for it, so a function that is often slow gets no batches."""

_T = TypeVar("_T")

Factory: TypeAlias = Callable[[], Callable[..., _T]]
"""Builds a function, once in each child. It must pickle, as a `functools.partial` of a module's function does.

It may raise LoadError. Any other exception, from the factory or from its function, ends the child.
"""


@dataclass(slots=True)
class _PendingCall:
    factory: Factory[Any]
    arguments: bytes
    future: asyncio.Future[Any]


@dataclass(slots=True)
class _CallOutcome:
    result: object = None
    secs: float = 0.0
    error: Exception | None = None


class ChildPool:
    """Starts with one child, and adds more, up to `limit`, while slow calls keep others waiting.

    `timeout` is for each call. `spare` may give a child that is running already, to be the first.
    """

    def __init__(self, limit: int, timeout: float, spare: Callable[[], Child | None] = lambda: None) -> None:
        self._limit = min(limit, _MAX_CHILDREN)
        self._timeout = timeout
        self._spare = spare
        self._waiting: queue.SimpleQueue[_PendingCall | None] = queue.SimpleQueue()
        self._finished: deque[tuple[_PendingCall, _CallOutcome]] = deque()
        self._closing = False
        self._threads: list[_ChildThread] = []
        self._supervisor: asyncio.Task[None] | None = None
        self._recent_secs: list[float] = []

    def submit(self, factory: Factory[_T], *arguments: object) -> asyncio.Future[_T]:
        """Calls the function that `factory` builds, in a child. Pass the same factory object for every call to it.

        The future raises one of the errors in `isolation.child`, or OSError if no process could be started.
        """
        loop = asyncio.get_running_loop()
        call = _PendingCall(factory, pickle.dumps(arguments), loop.create_future())
        if self._supervisor is None:
            self._add_thread(self._spare())
            self._supervisor = loop.create_task(self._supervise())
        self._waiting.put(call)
        return call.future

    async def close(self) -> None:
        """Ends every child. A call that has no result yet never gets one, so the caller cancels it."""
        if self._supervisor is None:
            return
        self._closing = True
        self._supervisor.cancel()
        for thread in self._threads:
            thread.stop()
            self._waiting.put(None)
        while any(thread.is_alive() for thread in self._threads):
            await asyncio.sleep(0.005)
            for thread in self._threads:
                thread.stop()

    def _add_thread(self, child: Child | None = None) -> None:
        thread = _ChildThread(self._waiting, self._timeout, self._finished, self._deliver, child)
        self._threads.append(thread)
        thread.start()

    def _deliver(self) -> None:
        """This runs after each batch and on every tick, so that a call that hangs keeps back no finished one."""
        # A child that `close` killed did not fail.
        while self._finished and not self._closing:
            call, outcome = self._finished.popleft()
            self._recent_secs.append(outcome.secs)
            if call.future.done():
                continue
            if outcome.error:
                call.future.set_exception(outcome.error)
            else:
                call.future.set_result(outcome.result)

    async def _supervise(self) -> None:
        steps: list[int] = []
        while True:
            await asyncio.sleep(_TICK_SECS)
            self._deliver()
            room = self._limit - len(self._threads)
            steps = [*steps, self._useful_step()] if room and self._is_held_up() else []
            self._recent_secs.clear()
            if len(steps) == _SLOW_TICKS_TO_GROW:
                # The smallest step counts, since a child that computes may be seen waiting between two calls.
                for _ in range(min(*steps, self._waiting.qsize(), room)):
                    self._add_thread()
                steps = []

    def _useful_step(self) -> int:
        """Returns how many more children would help."""
        cores = os.cpu_count() or 1
        computing = sum(child.is_computing for thread in self._threads if (child := thread.child))
        if computing * 2 >= len(self._threads):
            # More busy processes than cores would only push each other past the timeout.
            return cores - len(self._threads)
        # The pool grows in steps, because processes that all start at once all start late.
        return max(len(self._threads), cores)

    def _is_held_up(self) -> bool:
        if self._waiting.empty() or any(thread.state == "loading" for thread in self._threads):
            return False
        if self._recent_secs:
            return sum(self._recent_secs) >= _QUICK_SECS * len(self._recent_secs)
        return all(thread.state == "calling" for thread in self._threads)


class _ChildThread(threading.Thread):
    """Sends calls to one child, and replaces the child if it dies. Being a thread, it never waits on a busy loop."""

    def __init__(
        self,
        waiting: queue.SimpleQueue[_PendingCall | None],
        timeout: float,
        finished: deque[tuple[_PendingCall, _CallOutcome]],
        deliver: Callable[[], None],
        child: Child | None,
    ) -> None:
        super().__init__(name="vigilo-child", daemon=True)
        self.child = child
        self.state: Literal["idle", "loading", "calling"] = "idle"
        self._waiting = waiting
        self._timeout = timeout
        self._finished = finished
        self._deliver = deliver
        self._loop = asyncio.get_running_loop()
        self._stopping = False
        self._quick_streak = 0
        # Holding each factory keeps its id from being reused.
        self._loaded: dict[int, Factory[Any]] = {}

    def stop(self) -> None:
        self._stopping = True
        if self.state != "idle" and (child := self.child):
            child.kill()

    def run(self) -> None:
        while first := self._waiting.get():
            if self._stopping or first.future.done():
                continue
            batch = self._batch(first)
            unfinished = iter(batch)
            for outcome in self._outcomes(batch):
                self._finished.append((next(unfinished), outcome))
            self.state = "idle"
            for call in unfinished:
                self._waiting.put(call)
            if not self._stopping:
                self._loop.call_soon_threadsafe(self._deliver)
        if self.child:
            self.child.close()

    def _batch(self, first: _PendingCall) -> list[_PendingCall]:
        """Waking the child costs more than a quick call, so while all are quick they are sent together."""
        batch = [first]
        with suppress(queue.Empty):
            while self._quick_streak >= _STREAK_TO_BATCH and len(batch) < _MAX_BATCH:
                call = self._waiting.get_nowait()
                if call is None or id(call.factory) not in self._loaded:
                    self._waiting.put(call)
                    break
                batch.append(call)
        return batch

    def _outcomes(self, batch: list[_PendingCall]) -> Iterator[_CallOutcome]:
        """Yields the outcome of the first call, and of those after it until one is slow or ends the child."""
        try:
            yield from self._send(batch)
        except Exception as error:
            self._quick_streak = 0
            # Answers may be left in the pipe, and must not be taken for those to the next calls.
            if self.child:
                self.child.close()
            yield _CallOutcome(error=error, secs=error.secs if isinstance(error, CallTimeoutError) else 0.0)

    def _send(self, batch: list[_PendingCall]) -> Iterator[_CallOutcome]:
        if self.child is None or not self.child.is_alive:
            self.state = "loading"
            self._loaded.clear()
            self.child = Child()
            batch = batch[:1]
        if id(factory := batch[0].factory) not in self._loaded:
            self.state = "loading"
            try:
                error = self.child.call(remote.load, id(factory), factory, timeout=LOAD_TIMEOUT_SECS)
            except CallTimeoutError as late:
                raise LoadTimeoutError(late.secs) from None
            if error:
                yield _CallOutcome(error=error)
                return
            self._loaded[id(factory)] = factory
        self.state = "calling"
        requests = [(id(call.factory), call.arguments) for call in batch]
        results = self.child.stream(remote.call_each, requests, timeout=self._timeout)
        for _ in batch:
            result, secs = next(results)
            yield _CallOutcome(result, secs, CallTimeoutError(self._timeout) if secs > self._timeout else None)
            if secs >= remote.SLOW_SECS:
                self._quick_streak = 0
                return
            self._quick_streak += 1
