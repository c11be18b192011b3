"""The command's stdout and stderr, through which no secret passes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from vigilo.support.scrubbing import OUTPUT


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
