"""Runs a function's calls at once, in threads or on one event loop. It keeps no time: its host does."""

import asyncio
import pickle
import queue
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from vigilo.isolation import stacks
from vigilo.isolation.child import end_if_fork


class Work(Protocol):
    """What a runner calls. It may return a coroutine, which is then run on the loop."""

    is_async: bool
    """Whether it is called on the loop. If not, it is called in a thread."""

    def __call__(self, argument: Any, /) -> object: ...


class Start(NamedTuple):
    """A request to make a call. It is answered by Returned or Raised."""

    number: int
    argument: bytes
    """It is pickled by itself, so that no two calls share a part of it."""


class Cancel(NamedTuple):
    """A request to stop a call, answered by Stack if it is still under way. Only a call on the loop can be stopped."""

    number: int


class Ping(NamedTuple):
    """A request that is sent back as soon as the loop is free."""


class Returned(NamedTuple):
    number: int
    value: Any


class Raised(NamedTuple):
    number: int
    type_name: str
    traceback: str


class Stack(NamedTuple):
    number: int
    traceback: str


Request: TypeAlias = Start | Cancel | Ping
Report: TypeAlias = Returned | Raised | Stack | Ping


@dataclass(slots=True)
class _Call:
    number: int
    argument: object
    context: Context
    thread_id: int = 0
    task: "asyncio.Task[None] | None" = None


class CallRunner:
    """Takes requests from one thread, and calls `report` from any."""

    def __init__(
        self,
        work: Work,
        report: Callable[[Report], None],
        context: Context,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        """Each call runs in a copy of `context`. A `loop` must be running already; without one, it makes its own."""
        self._work, self._report, self._context = work, report, context
        self._loop, self._owns_loop = loop or asyncio.new_event_loop(), loop is None
        self._calls: dict[int, _Call] = {}
        self._for_threads: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self._spare_threads = threading.Semaphore(0)
        self._is_stopped = False

    def start(self) -> None:
        if self._owns_loop:
            start_thread(self._run_loop)

    def run_here(self, take_requests: Callable[[], None]) -> None:
        """Takes the place of `start`. The calling thread runs calls until `stop`, and another takes the requests."""
        if self._work.is_async:
            start_thread(take_requests)
            self._run_loop()
        else:
            self.start()
            self._spare_threads.release()
            start_thread(take_requests)
            self._run_thread()

    def handle(self, requests: list[Request]) -> None:
        for_loop: list[_Call] = []
        for number, argument in (each for each in requests if isinstance(each, Start)):
            self._calls[number] = call = _Call(number, pickle.loads(argument), self._context.copy())
            (for_loop.append if self._work.is_async else self._give_to_thread)(call)
        # Waking the loop takes a system call, so those that came together share one.
        if for_loop:
            self._on_loop(self._start_tasks, for_loop)
        for request in requests:
            if isinstance(request, Ping):
                self._on_loop(self._report, request)
            elif isinstance(request, Cancel) and (late := self._calls.get(request.number)):
                self._report(Stack(late.number, self._stack(late)))
                self._on_loop(_cancel, late)

    def stop(self) -> None:
        """Cancels what can be cancelled."""
        self._is_stopped = True
        self._for_threads.put(None)
        for call in list(self._calls.values()):
            self._on_loop(_cancel, call)
        if self._owns_loop:
            self._on_loop(self._loop.stop)

    def _give_to_thread(self, call: _Call) -> None:
        self._for_threads.put(call)
        # A ThreadPoolExecutor would not do, since Python waits at its exit for a call that hangs there.
        if not self._spare_threads.acquire(blocking=False):
            start_thread(self._run_thread)

    def _on_loop(self, callback: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            self._loop.call_soon_threadsafe(callback, *arguments)

    def _run_thread(self) -> None:
        while call := self._for_threads.get():
            call.thread_id = threading.get_ident()
            outcome = call.context.run(stacks.marked(_called, call.number), self._work, call)
            self._spare_threads.release()
            if isinstance(outcome, Returned) and asyncio.iscoroutine(outcome.value):
                self._on_loop(self._start_task, call, outcome.value)
            else:
                self._finish(outcome)
        self._for_threads.put(None)

    def _run_loop(self) -> None:
        loop = self._loop
        # The default has so few threads that `asyncio.to_thread` would keep calls waiting.
        loop.set_default_executor(ThreadPoolExecutor(sys.maxsize))
        while not self._is_stopped:
            # A task that calls `sys.exit` also ends the loop, which the other calls still need.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
            end_if_fork()
        # The calls that `stop` cancelled get to run their `finally` blocks.
        with suppress(RuntimeError):
            loop.run_until_complete(asyncio.sleep(0))
        loop.close()

    def _start_tasks(self, calls: list[_Call]) -> None:
        for call in calls:
            self._start_task(call, None)

    def _start_task(self, call: _Call, begun: Coroutine[Any, Any, object] | None) -> None:
        running = stacks.marked(CallRunner._run_task, call.number)(self, call, begun)
        call.thread_id, call.task = threading.get_ident(), self._loop.create_task(running, context=call.context)

    async def _run_task(self, call: _Call, begun: Any) -> None:
        outcome: Returned | Raised
        try:
            outcome = Returned(call.number, await (begun or self._work(call.argument)))  # type: ignore[misc]
            end_if_fork()
        except BaseException as error:
            outcome = _raised(call, error)
        self._finish(outcome)

    def _finish(self, outcome: Returned | Raised) -> None:
        del self._calls[outcome.number]
        self._report(outcome)

    def _stack(self, call: _Call) -> str:
        if call.task and call.task is not asyncio.current_task(self._loop):
            return stacks.awaiting_stack(call.task.get_coro())
        return stacks.thread_stack(sys._current_frames().get(call.thread_id))


def start_thread(target: Callable[[], None]) -> None:
    """A call that hangs in such a thread does not keep the process alive."""
    threading.Thread(target=target, name="vigilo-function", daemon=True).start()


def _called(work: Work, call: _Call) -> Returned | Raised:
    try:
        returned = Returned(call.number, work(call.argument))
    except BaseException as error:
        return _raised(call, error)
    end_if_fork()
    return returned


def _raised(call: _Call, error: BaseException) -> Raised:
    end_if_fork(error)
    return Raised(call.number, type(error).__name__, stacks.traceback_of(error))


def _cancel(call: _Call) -> None:
    if call.task:
        call.task.cancel()
