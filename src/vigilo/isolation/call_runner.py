"""Runs a function's calls at once, in threads or on one event loop, and reports those that outlast their time."""

import asyncio
import queue
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from time import monotonic
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from vigilo.isolation import stacks
from vigilo.isolation.child import end_if_fork

_TICK_SECS = 0.05
_STALL_SECS = 0.25
"""If the loop takes longer than this to answer, something holds either the loop or the GIL."""
_CANCEL_SECS = 0.5
"""A cancelled call that has not ended after this long is given up."""
_HARMLESS_STALLS = 0.1
"""Stalls that are over, and took less than this share of a call's time, do not excuse its lateness."""
_MAX_HELPER_THREADS = 1024


class Work(Protocol):
    """What a runner calls. It may return a coroutine, which is then run on the loop."""

    is_async: bool
    """Whether it is called on the loop. If not, it is called in a thread."""

    def __call__(self, argument: Any, /) -> object: ...


class Returned(NamedTuple):
    value: Any


class Raised(NamedTuple):
    type_name: str
    traceback: str


class Late(NamedTuple):
    stack: str
    still_holds: Literal["thread", "loop"] | None
    """The call could not be stopped, and keeps this."""
    held_up_by: Literal["known", "unknown"] | None
    """Other calls may have kept this one from running. Unless that call is known, it may have been this one."""


Report: TypeAlias = Returned | Raised | Late


@dataclass(slots=True)
class _Call:
    number: int
    argument: object
    context: Context
    started: float
    earlier_stall_secs: float
    had_company: bool
    is_on_loop: bool
    thread_id: int | None = None
    task: "asyncio.Task[None] | None" = None
    late: Late | None = None
    """This is what was seen when its time ran out."""


class CallRunner:
    """Gives `report` each call's number and how it went, once, from any thread. Calls have increasing numbers."""

    def __init__(
        self,
        work: Work,
        timeout: float,
        report: Callable[[int, Report], None],
        context: Context,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        """Each call runs in a copy of `context`. A `loop` must be running already; without one, it makes its own."""
        self._work, self._timeout, self._report, self._context = work, timeout, report, context
        self._loop, self._owns_loop = loop or asyncio.new_event_loop(), loop is None
        self._lock = threading.Lock()
        self._calls: dict[int, _Call] = {}
        self._for_threads: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self._spare_threads = 0
        self._stopped = threading.Event()
        self._last_beat, self._past_stall_secs = monotonic(), 0.0

    def start(self, *, lends_thread: bool = False) -> Callable[[], None]:
        """With `lends_thread`, the caller must call the result, which runs calls until `stop`."""
        start_thread(self._watch)
        if self._owns_loop and not (lends_thread and self._work.is_async):
            start_thread(self._run_loop)
        self._spare_threads = int(lends_thread)
        return self._run_loop if self._work.is_async else self._run_thread

    def submit(self, number: int, argument: object) -> None:
        now, is_async = monotonic(), self._work.is_async
        with self._lock:
            stall_secs = self._past_stall_secs + self._present_stall_secs(now)
            call = _Call(number, argument, self._context.copy(), now, stall_secs, bool(self._calls), is_async)
            if len(self._calls) == 1:
                next(iter(self._calls.values())).had_company = True
            self._calls[number] = call
            needs_thread = not (is_async or self._spare_threads)
            self._spare_threads -= not (is_async or needs_thread)
        if is_async:
            self._loop.call_soon_threadsafe(self._start_task, call, None)
            return
        self._for_threads.put(call)
        if needs_thread:
            start_thread(self._run_thread)

    def stop(self) -> None:
        """Cancels what can be cancelled, and reports nothing more."""
        with self._lock:
            calls, self._calls = list(self._calls.values()), {}
        self._stopped.set()
        self._for_threads.put(None)
        with suppress(RuntimeError):  # The loop may have been closed.
            for call in calls:
                self._loop.call_soon_threadsafe(_cancel, call)
            if self._owns_loop:
                self._loop.call_soon_threadsafe(self._loop.stop)

    def _run_thread(self) -> None:
        while call := self._for_threads.get():
            call.thread_id = threading.get_ident()
            outcome = call.context.run(stacks.marked(_called, call.number), self._work, call.argument)
            with self._lock:
                self._spare_threads += 1
            if isinstance(outcome, Returned) and asyncio.iscoroutine(outcome.value) and not self._stopped.is_set():
                call.is_on_loop = True
                self._loop.call_soon_threadsafe(self._start_task, call, outcome.value)
            else:
                self._finish(call, outcome)
        self._for_threads.put(None)

    def _run_loop(self) -> None:
        loop = self._loop
        # The default has so few threads that `asyncio.to_thread` would keep calls waiting.
        loop.set_default_executor(ThreadPoolExecutor(_MAX_HELPER_THREADS))
        while not self._stopped.is_set():
            # A task that calls `sys.exit` also ends the loop, which the other calls still need.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
            end_if_fork()
        # The calls that `stop` cancelled get to run their `finally` blocks.
        with suppress(RuntimeError):
            loop.run_until_complete(asyncio.sleep(0))
        loop.close()

    def _start_task(self, call: _Call, begun: Coroutine[Any, Any, object] | None) -> None:
        running = stacks.marked(CallRunner._run_task, call.number)(self, call, begun)
        call.thread_id, call.task = threading.get_ident(), self._loop.create_task(running, context=call.context)

    async def _run_task(self, call: _Call, begun: Any) -> None:
        outcome: Returned | Raised
        try:
            outcome = Returned(await (begun or self._work(call.argument)))  # type: ignore[misc]
            end_if_fork()
        except BaseException as error:
            outcome = _raised(error)
        self._finish(call, outcome)

    def _finish(self, call: _Call, outcome: Report) -> None:
        now = monotonic()
        with self._lock:
            if self._calls.pop(call.number, None) is None:
                return
            if now - call.started > self._timeout:
                late = call.late or Late("", None, None)
                held_up_by = late.held_up_by if late.still_holds == "loop" else self._held_up_by(call, now)
                outcome = Late(late.stack, "thread" if late.still_holds == "thread" else None, held_up_by)
        self._report(call.number, outcome)

    def _watch(self) -> None:
        while not self._stopped.wait(_TICK_SECS):
            with suppress(RuntimeError):  # The loop may have been closed.
                self._loop.call_soon_threadsafe(self._beat)
            now, given_up = monotonic(), []
            with self._lock:
                for call in self._calls.values():
                    if now - call.started <= self._timeout:
                        break
                    if late := self._give_up(call, now):
                        given_up.append((call.number, late))
                for number, _ in given_up:
                    del self._calls[number]
            for number, late in given_up:
                self._report(number, late)

    def _give_up(self, call: _Call, now: float) -> Late | None:
        """Gives None while a call on the loop may still obey its cancellation."""
        if not call.is_on_loop:
            stack = stacks.thread_stack(sys._current_frames().get(call.thread_id or 0))
            return Late(stack, "thread", self._held_up_by(call, now))
        if call.late is None:
            call.late = self._seen_on_loop(call, now)
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(_cancel, call)
            return None
        if now - call.started < self._timeout + _CANCEL_SECS:
            return None
        late = self._seen_on_loop(call, now)
        return Late(call.late.stack or late.stack, late.still_holds or "thread", late.held_up_by)

    def _seen_on_loop(self, call: _Call, now: float) -> Late:
        if call.task and call.task is asyncio.current_task(self._loop):
            stack = stacks.thread_stack(sys._current_frames().get(call.thread_id or 0))
            return Late(stack, "loop", self._held_up_by(call, self._last_beat))
        frames = list(stacks.awaiting_frames(call.task and call.task.get_coro()))
        leaves_thread = any(frame.f_code is asyncio.to_thread.__code__ for frame in frames)
        return Late(stacks.awaiting_stack(frames), "thread" if leaves_thread else None, self._held_up_by(call, now))

    def _held_up_by(self, call: _Call, until: float) -> Literal["known", "unknown"] | None:
        present_secs = self._present_stall_secs(until)
        past_secs = self._past_stall_secs - call.earlier_stall_secs
        if not (call.had_company and (present_secs or past_secs > self._timeout * _HARMLESS_STALLS)):
            return None
        running = asyncio.current_task(self._loop) if present_secs and call.is_on_loop else None
        is_known = running and any(other.task is running for other in self._calls.values() if other is not call)
        return "known" if is_known else "unknown"

    def _present_stall_secs(self, now: float) -> float:
        return secs if (secs := now - self._last_beat) > _STALL_SECS else 0.0

    def _beat(self) -> None:
        now = monotonic()
        with self._lock:
            self._past_stall_secs += self._present_stall_secs(now)
            self._last_beat = now


def start_thread(target: Callable[[], None]) -> None:
    """A call that hangs in such a thread does not keep the process alive."""
    threading.Thread(target=target, name="vigilo-function", daemon=True).start()


def _called(work: Work, argument: object) -> Returned | Raised:
    try:
        returned = Returned(work(argument))
    except BaseException as error:
        return _raised(error)
    end_if_fork()
    return returned


def _raised(error: BaseException) -> Raised:
    end_if_fork(error)
    return Raised(type(error).__name__, stacks.traceback_of(error))


def _cancel(call: _Call) -> None:
    if call.task:
        call.task.cancel()
