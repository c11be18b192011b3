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
from dataclasses import dataclass
from functools import partial
from io import FileIO
from time import monotonic
from typing import NamedTuple, TypeAlias

from vigilo.isolation import serving
from vigilo.isolation.call_runner import CallRunner, Cancel, Ping, Raised, Report, Request, Returned, Stack, Start, Work
from vigilo.isolation.child import CallTimeoutError, LoadTimeoutError, load
from vigilo.isolation.process import LOAD_TIMEOUT_SECS, Child
from vigilo.isolation.stacks import dumped_stacks

_PING_SECS = 0.1
_STALL_SECS = 0.25
"""If a ping takes longer than this, something holds either the event loop or the GIL."""
_HARMLESS_STALLS = 0.1
"""Stalls that took less than this share of a call's time do not excuse its lateness."""
_CANCEL_SECS = 0.5
"""A late call that has not ended after this long is given up."""
_DUMP_SECS = 0.1


class TimedOut(NamedTuple):
    stack: str


class Crashed(NamedTuple):
    ending: str
    """This completes "The process …"."""
    stack: str = ""


class Interrupted(NamedTuple):
    """The call was lost through no proven fault of its own."""

    cause: TimedOut | Crashed
    is_suspect: bool


Outcome: TypeAlias = Returned | Raised | TimedOut | Crashed | Interrupted


@dataclass(slots=True)
class _Pending:
    wake: asyncio.Future[None] | None = None
    outcome: Outcome | None = None
    stack: str | None = None

    def end(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.stop_waiting()

    def stop_waiting(self) -> None:
        if self.wake and not self.wake.done():
            self.wake.set_result(None)


class Host(ABC):
    """Runs calls of one function, and holds each to its time. It must be used on one event loop."""

    def __init__(self) -> None:
        self.is_retired = False
        """It is to be given no more attempts, and closed once its present ones are over."""
        self._pending: dict[int, _Pending] = {}
        """A call that was given up stays here for as long as it runs."""
        self._call_count = 0
        self._pinged_at: float | None = None
        self._past_stall_secs = 0.0

    @property
    def is_stuck(self) -> bool:
        """Whether a new call would have to wait for it."""
        return self._pinged_at is not None and monotonic() - self._pinged_at > _STALL_SECS

    async def open(self, timeout_secs: float, concurrency: int) -> None:
        self._timeout, self._loop = timeout_secs, asyncio.get_running_loop()
        await self._start(concurrency)
        self._ping()

    async def close(self) -> None:
        self._next_ping.cancel()
        await self._stop()

    async def call(self, argument: object) -> Outcome:
        """The function gets a copy of `argument`."""
        number = self._call_count = self._call_count + 1
        began_alone, earlier_stall_secs = not self._pending, self._stall_secs()
        self._send(Start(number, pickle.dumps(argument)))
        self._pending[number] = call = _Pending()
        if outcome := await self._outcome_within(call, self._timeout):
            return outcome
        was_alone = began_alone and number == self._call_count
        self._send(Cancel(number))
        if not await self._outcome_within(call, _CANCEL_SECS):
            self.is_retired = True
            if call.stack is None:
                call.stack = await self._frozen_stack(number)
        was_held_up = self._stall_secs() - earlier_stall_secs > self._timeout * _HARMLESS_STALLS
        late = TimedOut(call.stack or "")
        return Interrupted(late, is_suspect=True) if was_held_up and not was_alone else late

    @abstractmethod
    async def _start(self, concurrency: int) -> None: ...

    @abstractmethod
    async def _stop(self) -> None: ...

    @abstractmethod
    def _send(self, request: Request) -> None: ...

    async def _frozen_stack(self, number: int) -> str:
        """Gives the stack of a call whose runner cannot answer."""
        return ""

    async def _outcome_within(self, call: _Pending, secs: float) -> Outcome | None:
        """`asyncio.wait` would cost as much as all the rest of a quick call."""
        call.wake, timer = self._loop.create_future(), self._loop.call_later(secs, call.stop_waiting)
        try:
            await call.wake
        except asyncio.CancelledError:
            self.is_retired = True
            raise
        finally:
            timer.cancel()
        return call.outcome

    def _receive(self, report: Report) -> None:
        if isinstance(report, Ping):
            self._past_stall_secs, self._pinged_at = self._stall_secs(), None
        elif not isinstance(report, Stack):
            self._pending.pop(report.number).end(report)
        elif call := self._pending.get(report.number):
            call.stack = report.traceback

    def _ping(self) -> None:
        if self._pinged_at is None:
            self._pinged_at = monotonic()
            self._send(Ping())
        self._next_ping = self._loop.call_later(_PING_SECS, self._ping)

    def _stall_secs(self) -> float:
        """How long the calls have been kept from running, in all."""
        waited_secs = 0.0 if self._pinged_at is None else monotonic() - self._pinged_at
        return self._past_stall_secs + (waited_secs if waited_secs > _STALL_SECS else 0.0)


class OwnProcessHost(Host):
    """Runs calls in threads of this process. It can give up a call that hangs, but cannot outlive one that crashes."""

    def __init__(self, work: Work, context: Context, loop: asyncio.AbstractEventLoop | None) -> None:
        super().__init__()
        self._runner = CallRunner(work, self._report, context, loop)

    async def _start(self, concurrency: int) -> None:
        self._runner.start()

    async def _stop(self) -> None:
        self._runner.stop()

    def _send(self, request: Request) -> None:
        self._runner.handle([request])

    def _report(self, report: Report) -> None:
        with suppress(RuntimeError):  # The run is over, and its loop is closed.
            self._loop.call_soon_threadsafe(self._receive, report)


class ChildHost(Host, asyncio.Protocol):
    """Runs calls in a child process, which builds the function once, with `factory`."""

    def __init__(self, factory: Callable[[], Work]) -> None:
        super().__init__()
        self._factory = factory
        self._child = Child()
        self._is_loaded = False
        self._dumped_size = 0
        self._unsent: list[Request] = []
        self._unread = bytearray()
        self._ending: asyncio.Task[Crashed] | None = None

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
            self._child.kill()
            self.discard()
            if isinstance(error, CallTimeoutError):
                raise LoadTimeoutError(error.secs) from None
            raise
        self._is_loaded = True

    def discard(self) -> None:
        """Ends a child that was never opened."""
        self._child.close()

    async def call(self, argument: object) -> Outcome:
        if self._ending:
            return Interrupted(await asyncio.shield(self._ending), is_suspect=False)
        return await super().call(argument)

    def data_received(self, data: bytes) -> None:
        unread, start, head = self._unread, 0, serving.LENGTH.size
        unread += data
        while len(unread) >= start + head:
            if len(unread) < (end := start + head + serving.LENGTH.unpack_from(unread, start)[0]):
                break
            self._receive(pickle.loads(unread[start + head : end]))
            start = end
        del unread[:start]

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_retired = True
        self._ending = self._loop.create_task(self._blame_crash())

    async def _start(self, concurrency: int) -> None:
        try:
            if not self._is_loaded:
                await asyncio.to_thread(self.load)
            # uvloop closes the descriptor and then its file too, by when another thread may have been given the number.
            as_file = partial(FileIO, closefd=isinstance(self._loop, asyncio.BaseEventLoop))
            requests, replies = map(as_file, self._child.give_pipes(serving.serve, concurrency), "wr")
            self._requests, _ = await self._loop.connect_write_pipe(asyncio.Protocol, requests)
            self._replies, _ = await self._loop.connect_read_pipe(lambda: self, replies)
        except asyncio.CancelledError:
            self._child.kill()
            raise

    async def _stop(self) -> None:
        """An idle child gets to exit by itself, so that its files are flushed."""
        if self._pending:
            self._child.kill()
        if not self._requests.is_closing():
            self._requests.abort()
        if self._ending:
            await self._ending
            return
        self._replies.set_protocol(asyncio.Protocol())
        self._replies.close()
        await asyncio.to_thread(self._child.close)

    def _send(self, request: Request) -> None:
        # Requests that are made in one turn of the loop wake the child once.
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(request)

    def _flush(self) -> None:
        if not self._requests.is_closing():
            self._requests.write(pickle.dumps(self._unsent))
        self._unsent.clear()

    async def _blame_crash(self) -> Crashed:
        """A call is to blame if the dying process named it, or if it was alone. If none is, all are suspects."""
        await asyncio.to_thread(self._child.close)
        crash, stacks = Crashed(self._child.ending), self._dumped_stacks(self._dumped_size)
        for number, call in self._pending.items():
            if number in stacks or (not stacks and len(self._pending) == 1):
                call.end(Crashed(crash.ending, stacks.get(number, "")))
            else:
                call.end(Interrupted(crash, is_suspect=not stacks))
        return crash

    async def _frozen_stack(self, number: int) -> str:
        self._child.send_signal(serving.DUMP_SIGNAL)
        await asyncio.sleep(_DUMP_SECS)
        # This dump shows every call, and must not be taken for that of a later crash.
        self._dumped_size = os.fstat(self._dump).st_size
        return self._dumped_stacks(0).get(number, "")

    def _dumped_stacks(self, start: int) -> dict[int, str]:
        return dumped_stacks(os.pread(self._dump, os.fstat(self._dump).st_size, start).decode(errors="replace"))
