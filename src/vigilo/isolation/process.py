"""Vigilo's side of one child process."""

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

from vigilo.isolation.child import CallTimeoutError, ChildGoneError
from vigilo.isolation.prints import PrintRelay

LOAD_TIMEOUT_SECS = 120.0
"""The limit for starting a child and loading a user's code, neither of which counts against a call's timeout."""

_EXIT_GRACE_SECS = 1.0

# The children of multiprocessing would import the caller's `__main__` again.
_BOOT = "import sys; _, fd, *sys.path[:] = sys.argv; del sys.argv[1:]; import {0}; {0}.main(int(fd))".format(
    "vigilo.isolation.child"
)

_T = TypeVar("_T")


class Child:
    """A Python process that dies with Vigilo. One thread at a time may call it."""

    def __init__(self) -> None:
        lifeline, held = os.pipe()
        printed, stderr = os.pipe()
        relay = PrintRelay(printed)
        relay.start()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOT, str(lifeline), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                pass_fds=[lifeline] if sys.platform == "linux" else [],
                start_new_session=True,
            )
        except OSError:
            os.close(held)
            raise
        finally:
            os.close(lifeline)
            os.close(stderr)
        self._watchdog = _Watchdog(self._process)
        self._watchdog.start()
        self._request_numbers = count()
        self.close = weakref.finalize(self, _close, self._process, self._watchdog, relay, held)
        """Lets the process exit by itself, so that its files are flushed, and then kills what is left."""

    @property
    def is_alive(self) -> bool:
        return self.close.alive and not self._watchdog.fired and self._process.poll() is None

    @property
    def is_computing(self) -> bool:
        """Whether it wants a core right now, rather than waiting on something."""
        import psutil

        try:
            return psutil.Process(self._process.pid).status() == psutil.STATUS_RUNNING
        except psutil.Error:
            return False

    @property
    def ending(self) -> str:
        """Completes "The process …", once it has been closed."""
        code = self._process.returncode
        return f"ended by signal {-code}" if code < 0 else f"exited with code {code}"

    def call(self, function: Callable[..., _T], *arguments: object, timeout: float) -> _T:
        """Runs `function(*arguments)` in the child, and returns its result. The function must not raise.

        Raises ChildGoneError if the process ends first, and kills it and raises CallTimeoutError after `timeout`.
        """
        result: _T = next(self.stream(function, *arguments, timeout=timeout))
        return result

    def stream(self, function: Callable[..., object], *arguments: object, timeout: float) -> Iterator[Any]:
        """Runs a generator as `call` runs a function, with `timeout` for each item. The caller must take every item."""
        # Each answer carries its request's number and its place in it, so that none can be taken for another's.
        number = next(self._request_numbers)
        request = pickle.dumps((number, function, arguments))
        for place in count():
            match self._exchange(b"" if place else request, timeout):
                case (label, answer) if label == (number, place):
                    yield answer
                case _:
                    self.close()
                    raise ChildGoneError("was ended for sending something other than its answer")

    def give_pipes(self, function: Callable[..., None], *arguments: object) -> tuple[int, int]:
        """Has the child run `function(requests, replies, *arguments)` for the rest of its life.

        Returns descriptors for this side's ends of those two pipes, which the caller must close.
        """
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        with suppress(OSError):  # If the child has ended, the caller finds that out by reading.
            requests.write(pickle.dumps((None, function, arguments)))
            requests.flush()
        return os.dup(requests.fileno()), os.dup(replies.fileno())

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def _exchange(self, request: bytes, timeout: float) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        self._watchdog.set_timeout(timeout)
        try:
            if request:
                requests.write(request)
                requests.flush()
            return pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            if self._watchdog.fired:
                raise CallTimeoutError(timeout) from None
            raise ChildGoneError(self.ending) from None
        finally:
            self._watchdog.set_timeout(math.inf)

    def kill(self) -> None:
        """Ends the process and its own children at once. Any thread may call this."""
        if self.close.alive:
            _kill(self._process)


class _Watchdog(threading.Thread):
    """Kills a process at its deadline."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        super().__init__(name="vigilo-watchdog", daemon=True)
        self.fired = False
        self._process = process
        self._changed = threading.Condition()
        self._deadline = self._wakes_at = math.inf
        self._stopping = False

    def set_timeout(self, secs: float) -> None:
        with self._changed:
            self._deadline = time.monotonic() + secs
            # Waking this thread for every call would cost more than a quick call does.
            if self._deadline < self._wakes_at:
                self._wakes_at = self._deadline
                self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def run(self) -> None:
        with self._changed:
            while not self._stopping:
                now = time.monotonic()
                if now >= self._deadline:
                    self.fired = True
                    _kill(self._process)
                    return
                if now >= self._wakes_at:
                    self._wakes_at = self._deadline
                self._changed.wait(min(self._wakes_at - now, threading.TIMEOUT_MAX))


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _close(process: "subprocess.Popen[bytes]", watchdog: _Watchdog, relay: PrintRelay, lifeline: int) -> None:
    watchdog.stop()
    assert process.stdin is not None
    assert process.stdout is not None
    with suppress(OSError):
        process.stdin.close()
    # The collector may run this in any thread, and the relay cannot wait for itself.
    is_relay = relay is threading.current_thread()
    if is_relay:
        _exits_within(process, _EXIT_GRACE_SECS)
    else:
        relay.wait_for(partial(_exits_within, process), _EXIT_GRACE_SECS)
    _kill(process)
    process.wait()
    process.stdout.close()
    os.close(lifeline)
    # A helper that has left the process group may hold the pipe for ever.
    if not is_relay:
        relay.wait_for(relay.ends_within, _EXIT_GRACE_SECS)


def _exits_within(process: "subprocess.Popen[bytes]", secs: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(secs)
    return process.returncode is not None
