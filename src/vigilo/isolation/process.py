"""Vigilo's side of one child process."""

import os
import pickle
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any, TypeVar

LOAD_TIMEOUT_SECS = 120.0
"""For starting a child and importing or compiling an evaluator, none of which counts against its own timeout."""

_EXIT_GRACE_SECS = 1.0

# Not multiprocessing, whose children import the caller's `__main__` again.
_BOOT = "import sys; _, fd, *sys.path[:] = sys.argv; del sys.argv[1:]; import {0}; {0}.main(int(fd))".format(
    "vigilo.isolation.child"
)

_T = TypeVar("_T")


class ChildGoneError(Exception):
    """The process ended, or had to be ended, before it answered."""

    def __init__(self, how: str, *, timed_out: bool) -> None:
        super().__init__(how)
        self.timed_out = timed_out


class Child:
    """A Python process that dies with Vigilo. One thread calls it, and another must see to `kill_if_overdue`."""

    def __init__(self) -> None:
        lifeline, held = os.pipe()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOT, str(lifeline), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[lifeline] if sys.platform == "linux" else [],
                start_new_session=True,
            )
        except OSError:
            os.close(held)
            raise
        finally:
            os.close(lifeline)
        self._deadline: float | None = None
        self._timed_out = False
        self._request_numbers = count()
        self.close = weakref.finalize(self, _close, self._process, held)
        """Lets the process exit by itself, so that the evaluator's files are flushed, and then kills what is left."""

    @property
    def is_alive(self) -> bool:
        return self.close.alive and not self._timed_out and self._process.poll() is None

    @property
    def is_computing(self) -> bool:
        """Whether it wants a core right now, rather than waiting on something."""
        import psutil

        try:
            return psutil.Process(self._process.pid).status() == psutil.STATUS_RUNNING
        except psutil.Error:
            return False

    def call(self, function: Callable[..., _T], *arguments: object, timeout: float) -> _T:
        """Run `function(*arguments)` in the child, and wait. The function must not raise."""
        result: _T = next(self._answers(function, arguments, timeout))
        return result

    def stream(self, function: Callable[..., Iterator[_T]], *arguments: object, timeout: float) -> Iterator[_T]:
        """The same for a generator, with `timeout` for each item. The caller must take exactly as many as it yields."""
        return self._answers(function, arguments, timeout)

    def _answers(self, function: Callable[..., object], arguments: tuple[object, ...], timeout: float) -> Iterator[Any]:
        """Each carries its request's number and its place in it, so that none can be taken for another job's."""
        number = next(self._request_numbers)
        request = pickle.dumps((number, function, arguments))
        for place in count():
            match self._exchange(b"" if place else request, timeout):
                case (job, answer) if job == (number, place):
                    yield answer
                case _:
                    self.close()
                    raise ChildGoneError("was ended for sending something other than its answer", timed_out=False)

    def _exchange(self, request: bytes, timeout: float) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        self._deadline = time.monotonic() + timeout
        try:
            if request:
                requests.write(request)
                requests.flush()
            result = pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._deadline = None
            self.close()
            code = self._process.returncode
            how = f"ended by signal {-code}" if code < 0 else f"exited with code {code}"
            raise ChildGoneError(how, timed_out=self._timed_out) from None
        self._deadline = None
        return result

    def kill_if_overdue(self) -> None:
        deadline = self._deadline
        if deadline is not None and time.monotonic() >= deadline:
            self._timed_out = True
            self.kill()

    def kill(self) -> None:
        if self.close.alive:
            _kill(self._process)


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _close(process: "subprocess.Popen[bytes]", lifeline: int) -> None:
    assert process.stdin is not None
    assert process.stdout is not None
    with suppress(OSError):
        process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_EXIT_GRACE_SECS)
    _kill(process)
    process.wait()
    process.stdout.close()
    os.close(lifeline)
