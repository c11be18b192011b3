"""The command's process: signals become exceptions, and no secret passes stdout or stderr."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from vigilo.support.scrubbing import OUTPUT

# Wrappers such as `timeout` deliver one signal twice. A later one is a person who will not wait.
ECHO_SECS = 2.0


class SignalInterrupt(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.exit_code = 128 + signal_number


@contextmanager
def interruptible() -> Iterator[None]:
    first_at: float | None = None

    def interrupt(signal_number: int, _frame: object) -> None:
        nonlocal first_at
        if first_at is None:
            first_at = time.monotonic()
            raise SignalInterrupt(signal_number)
        if time.monotonic() - first_at > ECHO_SECS:
            os._exit(128 + signal_number)

    earlier = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


class _ScrubbedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(OUTPUT.scrub(text, may_be_cut=True))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def guarded_streams() -> Iterator[None]:
    streams = sys.stdout, sys.stderr
    for stream in streams:
        # Cases can hold any character, and a terminal that lacks one must not end the run.
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    OUTPUT.clear()
    sys.stdout, sys.stderr = map(_ScrubbedStream, streams)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams
