"""Passes what a child process prints on to Vigilo's stderr, without any secret."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import BinaryIO

from vigilo.support.scrubbing import OUTPUT
from vigilo.support.secrets import Secrets

_LONGEST_LINE = 2**16
_LONGEST_SECRET = 2**14
_STEP_SECS = 0.05
# One piece may be in hand, the next empties the pipe, and the last is a line without an end.
_PIECES_OWED = 3


class PrintRelay(threading.Thread):
    """Reads a pipe until every process has closed it. It writes whole lines, as a secret may be printed in pieces."""

    def __init__(self, pipe: int) -> None:
        super().__init__(name="vigilo-prints", daemon=True)
        self._pipe = pipe
        self._pieces_read = 0
        self._is_reading = True

    def run(self) -> None:
        held = b""
        with open(self._pipe, "rb", 0) as pipe:
            while piece := self._read(pipe):
                held = self._pass_on_lines(held + piece)
        _write(self._scrubbed(held))

    def wait_for(self, ends_within: Callable[[float], bool], secs: float) -> None:
        """Waits for something to end. Time that goes on passing on what was printed by now does not count.

        So a slow reader of stderr loses nothing, and a process that prints for ever is still given up on.
        """
        last_owed = self._pieces_read + _PIECES_OWED
        while secs > 0 and not ends_within(_STEP_SECS):
            if self._is_reading or self._pieces_read > last_owed or not self.is_alive():
                secs -= _STEP_SECS

    def ends_within(self, secs: float) -> bool:
        self.join(secs)
        return not self.is_alive()

    def _read(self, pipe: BinaryIO) -> bytes:
        self._is_reading = True
        piece = pipe.read(_LONGEST_LINE)
        self._pieces_read += 1
        self._is_reading = False
        return piece

    def _pass_on_lines(self, printed: bytes) -> bytes:
        """Gives back what must wait for the rest of its line. A progress bar ends each with a carriage return."""
        if end := max(printed.rfind(b"\n"), printed.rfind(b"\r")) + 1:
            _write(self._scrubbed(printed[:end]))
        if len(rest := printed[end:]) <= _LONGEST_LINE:
            return rest
        rest = self._scrubbed(rest)
        _write(rest[:-_LONGEST_SECRET])
        return rest[-_LONGEST_SECRET:]

    def _scrubbed(self, printed: bytes) -> bytes:
        if not printed:
            return printed
        text: str = self._inherited.scrub_error(OUTPUT.scrub(printed.decode(errors="surrogateescape")))
        return text.encode(errors="surrogateescape")

    @cached_property
    def _inherited(self) -> Secrets:
        """The child has every variable, whether or not the profile names it."""
        secrets = Secrets(dict(os.environ))
        secrets.learn_inherited_keys()
        return secrets


def _write(printed: bytes) -> None:
    # Python's own stream has a lock, which a daemon thread must not hold as the interpreter ends.
    with suppress(OSError):
        while printed and sys.__stderr__:
            printed = printed[os.write(2, printed) :]
