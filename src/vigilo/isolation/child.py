"""The child's side: it calls each function that Vigilo sends, one at a time, and sends back the result.

The code that it runs may fork. Such a copy belongs to that code, and takes no part in the exchange with Vigilo.
"""

import os
import pickle
import select
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator

SLOW_SECS = 0.002
"""A call this long ends its batch, so that other processes can take the rest."""

AS_A_SCRIPT = 'Put code that runs as a script under `if __name__ == "__main__":`.'
"""The remedy for code that ends its process as it is imported."""

_STOPS = (signal.SIGINT, signal.SIGTERM)

_functions: dict[int, Callable[..., object]] = {}
_original: int | None = None


class ChildGoneError(Exception):
    """The process ended, or had to be ended, before it answered. The message completes "The process …"."""


class CallTimeoutError(ChildGoneError):
    """A call took longer than it may."""

    def __init__(self, secs: float) -> None:
        super().__init__(f"took more than {secs:g} s")
        self.secs = secs


class LoadTimeoutError(CallTimeoutError):
    """A child took too long to start and to run a factory."""


class LoadError(Exception):
    """A factory raises this in the child when it cannot build its function. `details` must pickle."""

    def __init__(self, details: object) -> None:
        super().__init__(details)
        self.details = details


def main(lifeline: int) -> None:
    _die_with_parent(lifeline)
    _ignore_stops()
    # The code's prints go to stderr and its reads find nothing, so neither can touch the pipes to Vigilo.
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        _disown_forks(requests.fileno(), replies.fileno())
        while requests.peek(1):
            number, function, arguments = pickle.load(requests)
            if number is None:
                function(requests, replies, *arguments)
                return
            result = function(*arguments)
            for place, reply in enumerate(result if isinstance(result, Generator) else [result]):
                end_if_fork()
                replies.write(pickle.dumps(((number, place), reply)))
                replies.flush()


def load(key: int, factory: Callable[[], Callable[..., object]]) -> LoadError | None:
    """Keeps the function that `factory` builds for `call_each`, or returns the error that it raised."""
    try:
        _functions[key] = factory()
    except LoadError as error:
        return error
    return None


def loaded(key: int) -> Callable[..., object]:
    return _functions[key]


def call_each(batch: list[tuple[int, bytes]]) -> Iterator[tuple[object, float]]:
    """Yields each result with the seconds that it took. They go one by one, so that a crash is laid to its own call."""
    for key, pickled in batch:
        # Each call gets its own copy of the arguments.
        arguments = pickle.loads(pickled)
        started = time.perf_counter()
        result = _functions[key](*arguments)
        yield result, (secs := time.perf_counter() - started)
        if secs >= SLOW_SECS:
            return


def is_fork() -> bool:
    return _original is not None and os.getpid() != _original


def end_if_fork(error: BaseException | None = None) -> None:
    """Ends a forked copy that has left the user's code, with the status that a script would have.

    Whatever catches an exception from that code calls this first. In the child itself it does nothing.
    """
    if not is_fork():
        return
    status = 1
    try:
        if error is None:
            status = 0
        elif isinstance(error, SystemExit) and isinstance(error.code, int | None):
            status = (error.code or 0) & 0xFF
        else:
            traceback.print_exception(error)
    finally:
        os._exit(status)


def _die_with_parent(lifeline: int) -> None:
    if sys.platform == "linux":
        import fcntl

        # The kernel kills this process group when the pipe's other end closes, even if native code holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        closed_already = select.poll()
        closed_already.register(lifeline)
        if closed_already.poll(0):
            os._exit(1)
    else:
        threading.Thread(target=_outlive_parent_briefly, daemon=True).start()


def _outlive_parent_briefly() -> None:
    import psutil

    try:
        psutil.Process(os.getppid()).wait()
    finally:
        os._exit(1)


def _disown_forks(*pipes: int) -> None:
    """From now on a copy of this process holds none of `pipes`, and can be stopped as any process can."""
    global _original
    if sys.platform == "win32":
        return
    _original = os.getpid()
    forking = threading.local()
    held = list(pipes)

    def hold_stops() -> None:
        # One that reached the copy while it still had this process's handlers would be lost.
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)

    def release_stops() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def reset_copy() -> None:
        # Only the first copy does this, since its own copies may have put the numbers to another use.
        if held:
            nothing = os.open(os.devnull, os.O_RDWR)
            while held:
                os.dup2(nothing, held.pop(), inheritable=False)
            os.close(nothing)
        for stop in _STOPS:
            if signal.getsignal(stop) is _ignore:
                signal.signal(stop, signal.default_int_handler if stop == signal.SIGINT else signal.SIG_DFL)
        release_stops()

    os.register_at_fork(before=hold_stops, after_in_parent=release_stops, after_in_child=reset_copy)


def _ignore_stops() -> None:
    """Vigilo alone ends this process, so a signal sent to the whole job is never taken for a crash."""
    for stop in _STOPS:
        signal.signal(stop, _ignore)


def _ignore(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the programs that the user's code starts."""
