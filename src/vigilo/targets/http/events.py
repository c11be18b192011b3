"""A streamed body, split into its events: server-sent events, or JSON Lines."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from vigilo.targets.base import CallError

_FIELD = re.compile(r"([\w-]*)(?:: ?(.*))?")


class Event(NamedTuple):
    name: str
    """Empty unless the server named it."""
    text: str


class EventParser:
    """Takes a body in pieces that may end anywhere. Its first character tells the two framings apart."""

    def __init__(self) -> None:
        self.is_json_lines: bool | None = None
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._line: list[str] = []
        self._name = ""
        self._data: list[str] = []

    @property
    def is_within_event(self) -> bool:
        return bool(self._name or self._data or "".join(self._line).strip())

    def feed(self, piece: str, *, is_last: bool = False) -> Iterator[Event]:
        """Gives the events that this piece completes. Raises CallError for a line that belongs to neither framing."""
        if self.is_json_lines is None and (start := piece.lstrip()[:1]):
            self.is_json_lines = start in '{["'
        *ended, rest = self._newlines.decode(piece, is_last).split("\n")
        # JSON Lines need not end in a line break, but an event that lacks its blank line was cut short.
        if is_last and self.is_json_lines:
            ended, rest = [*ended, rest], ""
        for end in ended:
            line, self._line = "".join([*self._line, end]), []
            if not self.is_json_lines:
                yield from self._read_field(line)
            elif line.strip():
                yield Event("", line)
        self._line.append(rest)

    def _read_field(self, line: str) -> Iterator[Event]:
        if not line.strip():
            if self._data or self._name:
                yield Event(self._name, "\n".join(self._data))
            self._name, self._data = "", []
        elif not (field := _FIELD.fullmatch(line)):
            # A browser would skip it, but it may be text that the agent meant to send, or the report of a crash.
            raise CallError("bad_reply", "the reply holds a line that is no part of a stream of events", line)
        elif field[1] == "data":
            self._data.append(field[2] or "")
        elif field[1] == "event":
            self._name = "" if field[2] == "message" else (field[2] or "").strip()
        elif field[1] == "error":
            yield Event("error", field[2] or "")
