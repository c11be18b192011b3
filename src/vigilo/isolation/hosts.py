"""Vigilo's side of the place where calls run, a child process or its own, and whose fault it is when that fails."""

import asyncio
import os
import pickle
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from itertools import count
from time import monotonic
from typing import NamedTuple, TypeAlias

from vigilo.isolation import serving
from vigilo.isolation.call_runner import CallRunner, Late, Raised, Report, Returned, Work
from vigilo.isolation.child import CallTimeoutError, LoadTimeoutError, load
from vigilo.isolation.process import LOAD_TIMEOUT_SECS, Child
from vigilo.isolation.stacks import dumped_stacks

_TICK_SECS = 0.1
_TICKS_TO_FREEZE = 20
"""A child is frozen if it lets this many pass without reporting an overdue call. Ticks stop if Vigilo itself stalls."""


class TimedOut(NamedTuple):
    stack: str
    disturbed_others: bool = False


class Crashed(NamedTuple):
    ending: str
    """This completes "The process …"."""
    stack: str


class Interrupted(NamedTuple):
    """The call was lost through no proven fault of its own."""

    is_suspect: bool


Outcome: TypeAlias = Returned | Raised | TimedOut | Crashed | Interrupted


class _Pending(NamedTuple):
    started: float
    outcome: asyncio.Future[Outcome]


class Host(ABC):
    """Runs calls of one function. It must be used on one event loop."""

    def __init__(self) -> None:
        self.lease_count = 0
        """This many attempts have ever been given this host. If only one has, any trouble is its own."""
        self.is_retired = False
        """It is to be given no more attempts, and closed once its present ones are over."""
        self._pending: dict[int, _Pending] = {}
        self._numbers = count()
        self._after_end: Outcome | None = None

    @abstractmethod
    async def open(self, timeout_secs: float, concurrency: int, warn: Callable[[str], None]) -> None:
        """`warn` is told of trouble that no call is blamed for, in words that follow the function's name."""
        self._timeout, self._warn = timeout_secs, warn
        self._loop = asyncio.get_running_loop()

    @abstractmethod
    async def close(self) -> None: ...

    async def call(self, argument: object) -> Outcome:
        """The function gets a copy of `argument`."""
        if self._after_end is not None:
            return self._after_end
        number = next(self._numbers)
        outcome: asyncio.Future[Outcome] = self._loop.create_future()
        self._send(pickle.dumps((number, argument)))
        self._pending[number] = _Pending(monotonic(), outcome)
        try:
            return await outcome
        except asyncio.CancelledError:
            self.is_retired = True
            raise

    @abstractmethod
    def _send(self, request: bytes) -> None: ...

    @abstractmethod
    def _kill(self) -> None: ...

    def _receive(self, number: int, report: Report) -> None:
        if number not in self._pending:
            return
        if not isinstance(report, Late):
            self._settle(number, report)
            return
        self.is_retired |= report.still_holds is not None
        if report.held_up_by is None:
            self._settle(number, TimedOut(report.stack, disturbed_others=report.still_holds == "loop"))
            if report.still_holds == "loop":
                self._end({}, Interrupted(is_suspect=False))
            return
        if report.held_up_by == "unknown":
            self._warn("blocked its event loop or held the GIL, so that calls ran out of time while they waited")
        self._settle(number, Interrupted(is_suspect=report.held_up_by == "unknown"))

    def _settle(self, number: int, outcome: Outcome) -> None:
        if not (waiting := self._pending.pop(number).outcome).done():
            waiting.set_result(outcome)

    def _end(self, blamed: dict[int, Outcome], others: Outcome) -> None:
        """`others` is the outcome of every other call, and of those that are still to come."""
        self.is_retired, self._after_end = True, others
        self._kill()
        for number in list(self._pending):
            self._settle(number, blamed.get(number, others))


class OwnProcessHost(Host):
    """Runs calls in threads of this process. It can give up a call that hangs, but cannot outlive one that crashes."""

    def __init__(self, work: Work, context: Context, loop: asyncio.AbstractEventLoop | None) -> None:
        super().__init__()
        self._work, self._context, self._callers_loop = work, context, loop

    async def open(self, timeout_secs: float, concurrency: int, warn: Callable[[str], None]) -> None:
        await super().open(timeout_secs, concurrency, warn)
        self._runner = CallRunner(self._work, timeout_secs, self._report, self._context, self._callers_loop)
        self._runner.start()

    async def close(self) -> None:
        self._kill()

    def _report(self, number: int, report: Report) -> None:
        with suppress(RuntimeError):  # The run is over, and its loop is closed.
            self._loop.call_soon_threadsafe(self._receive, number, report)

    def _send(self, request: bytes) -> None:
        self._runner.submit(*pickle.loads(request))

    def _kill(self) -> None:
        self._runner.stop()


class ChildHost(Host, asyncio.Protocol):
    """Runs calls in a child process, which builds the function once, with `factory`."""

    def __init__(self, factory: Callable[[], Work]) -> None:
        super().__init__()
        self._factory = factory
        self._child = Child()
        self._is_loaded = False
        self._unsent: list[bytes] = []
        self._unread = bytearray()
        self._is_gone = asyncio.Event()

    def load(self) -> None:
        """Blocks until the function is built. Raises what `ChildPool.submit` names."""
        try:
            # The file has a name only until the child has opened it, so that it is never left behind.
            with tempfile.NamedTemporaryFile(prefix="vigilo-stacks-") as named:
                self._dump = os.dup(named.fileno())
                weakref.finalize(self, os.close, self._dump)
                self._child.call(serving.dump_on_death, named.name, timeout=LOAD_TIMEOUT_SECS)
            if refusal := self._child.call(load, serving.KEY, self._factory, timeout=LOAD_TIMEOUT_SECS):
                raise refusal
        except BaseException as error:
            self._kill()
            self.discard()
            if isinstance(error, CallTimeoutError):
                raise LoadTimeoutError(error.secs) from None
            raise
        self._is_loaded = True

    def discard(self) -> None:
        """Ends a child that was never opened."""
        self._child.close()

    async def open(self, timeout_secs: float, concurrency: int, warn: Callable[[str], None]) -> None:
        await super().open(timeout_secs, concurrency, warn)
        try:
            if not self._is_loaded:
                await asyncio.to_thread(self.load)
            requests, replies = self._child.give_pipes(serving.serve, timeout_secs, concurrency)
            self._requests, _ = await self._loop.connect_write_pipe(asyncio.Protocol, requests)
            self._replies, _ = await self._loop.connect_read_pipe(lambda: self, replies)
        except asyncio.CancelledError:
            self._kill()
            raise
        self._supervisor = self._loop.create_task(self._supervise())

    async def close(self) -> None:
        """An idle child gets to exit by itself, so that its files are flushed."""
        if self._is_gone.is_set():
            # A crash must be on the record, even if no call waits to hear of it.
            await self._supervisor
        if self._pending:
            self._kill()
        self._after_end = Interrupted(is_suspect=False)
        self._supervisor.cancel()
        self._replies.close()
        if not self._requests.is_closing():
            self._requests.abort()
        await asyncio.to_thread(self._child.close)

    def data_received(self, data: bytes) -> None:
        unread, start, head = self._unread, 0, serving.LENGTH.size
        unread += data
        while len(unread) >= start + head:
            if len(unread) < (end := start + head + serving.LENGTH.unpack_from(unread, start)[0]):
                break
            self._receive(*pickle.loads(unread[start + head : end]))
            start = end
        del unread[:start]

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_retired = True
        self._is_gone.set()

    def _send(self, request: bytes) -> None:
        # Requests that are made in one turn of the loop wake the child once.
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(request)

    def _flush(self) -> None:
        if not self._requests.is_closing():
            self._requests.write(b"".join(self._unsent))
        self._unsent.clear()

    def _kill(self) -> None:
        self._child.kill()

    async def _supervise(self) -> None:
        """The child reports late calls itself, so this only has to notice that it has ended or can report nothing."""
        overdue_number, ticks = None, 0
        while ticks < _TICKS_TO_FREEZE:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_gone.wait(), _TICK_SECS)
                await self._blame_crash()
                return
            number, oldest = next(iter(self._pending.items()), (None, None))
            is_overdue = oldest and monotonic() - oldest.started > self._timeout
            overdue_number, ticks = number, ticks + 1 if is_overdue and number == overdue_number else 0
        if self._after_end is None:
            await self._blame_freeze()

    async def _blame_crash(self) -> None:
        # A call that is made from here on was not under way, and so is no suspect.
        under_way = list(self._pending)
        await asyncio.to_thread(self._child.close)
        if self._after_end is not None:
            return
        ending, stacks = self._child.ending, self._dumped_stacks()
        culprits = under_way if self.lease_count == 1 else [number for number in stacks if number in under_way]
        blamed: dict[int, Outcome] = dict.fromkeys(() if stacks else under_way, Interrupted(is_suspect=True))
        blamed |= {number: Crashed(ending, stacks.get(number, "")) for number in culprits}
        if not culprits:
            self._warn(f"lost its process, which {ending} with no one call to blame")
        self._end(blamed, Crashed(ending, "") if self.lease_count == 1 else Interrupted(is_suspect=False))

    async def _blame_freeze(self) -> None:
        """A dump does not say which thread holds the GIL, so only a call that is alone can be blamed."""
        # A call that was given up earlier may be the one that holds it.
        is_alone = len(self._pending) == 1 and (self.lease_count == 1 or not self.is_retired)
        under_way, self.is_retired = list(self._pending), True
        self._child.send_signal(serving.DUMP_SIGNAL)
        await asyncio.sleep(_TICK_SECS)
        blamed: dict[int, Outcome] = dict.fromkeys(under_way, Interrupted(is_suspect=True))
        if is_alone:
            blamed[under_way[0]] = TimedOut(self._dumped_stacks().get(under_way[0], ""), disturbed_others=True)
        else:
            self._warn("froze its process with several calls under way")
        self._end(blamed, Interrupted(is_suspect=False))

    def _dumped_stacks(self) -> dict[int, str]:
        return dumped_stacks(os.pread(self._dump, os.fstat(self._dump).st_size, 0).decode(errors="replace"))
