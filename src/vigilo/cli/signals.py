"""SIGINT and SIGTERM as an exception, so that a command unwinds and stores what has finished."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Wrappers such as `timeout` deliver one signal twice. A later one is a person who will not wait.
ECHO_SECS = 2.0


class Interrupted(KeyboardInterrupt):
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
            raise Interrupted(signal_number)
        if time.monotonic() - first_at > ECHO_SECS:
            os._exit(128 + signal_number)

    earlier = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
