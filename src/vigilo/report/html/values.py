"""Any JSON value in the shape that reads best, cut to a size that a page can hold."""

from dataclasses import dataclass
from os.path import commonprefix
from typing import Literal, NamedTuple

from vigilo.model.jsonvalue import Json, as_text, dump
from vigilo.policy.redaction import is_redacted
from vigilo.report.html.diff import Line, Span, folded, side_by_side, spell_pair

_MAX_FIELDS = 30
_FITS_A_LINE = 100
_LINES_AN_ITEM = 5


class Shown(NamedTuple):
    kind: Literal["absent", "redacted", "text", "json", "fields", "transcript"]
    text: str = ""
    parts: tuple["Part", ...] = ()


class Part(NamedTuple):
    """An object's field, or an event of a transcript."""

    label: str
    value: Shown
    name: str = ""


@dataclass(frozen=True, slots=True)
class Room:
    """How much of one value, and of one list, a page shows."""

    chars: int
    items: int

    def show(self, value: Json) -> Shown:
        """An object's first level is laid out as fields, so that the text in it is not shown escaped."""
        if isinstance(value, dict) and 0 < len(value) <= _MAX_FIELDS and not is_redacted(value):
            return Shown("fields", parts=tuple(Part(self.clip(key), self._field(each)) for key, each in value.items()))
        return Shown("absent", "none") if value is None else self._field(value)

    def verbatim(self, value: Json) -> Shown:
        if is_redacted(value):
            return Shown("redacted", value["reason"])
        if isinstance(value, str):
            return Shown("text", self.clip(value)) if value.strip() else Shown("json", self.clip(dump(value)))
        compact = dump(value)
        return Shown("json", self.clip(compact if len(compact) <= _FITS_A_LINE else dump(value, indent=2)))

    def transcript(self, events: list[Json]) -> Shown:
        """Of Vigilo's own events or chat messages. An agent may report a trace of any other shape."""
        parts = [self._event(event) for event in events[: self.items]]
        if left_out := len(events) - len(parts):
            parts.append(Part("", Shown("absent", f"{left_out:,} more left out")))
        return Shown("transcript", parts=tuple(parts))

    def diff(self, expected: Json, actual: Json) -> list[Line | int]:
        lines = folded(side_by_side(*self._clip_pair(*spell_pair(expected, actual))))
        limit = self.items * _LINES_AN_ITEM
        note = [Span(f"[{len(lines) - limit:,} lines left out]")]
        return lines if len(lines) <= limit else [*lines[:limit], Line(note, note, changed=False)]

    def clip(self, text: str) -> str:
        if len(text) <= self.chars:
            return text
        tail = self.chars // 3
        return f"{text[: self.chars - tail]}\n[{len(text) - self.chars:,} characters left out]\n{text[-tail:]}"

    def _clip_pair(self, *texts: str) -> list[str]:
        """Their common start goes first, so that the first difference is never in what is left out."""
        skipped = len(commonprefix(texts)) - self.chars // 3  # noqa: RUF071 (text, not paths)
        if skipped > 0 and max(map(len, texts)) > self.chars:
            return [f"[{skipped:,} characters left out]\n{self.clip(text[skipped:])}" for text in texts]
        return [self.clip(text) for text in texts]

    def _field(self, value: Json) -> Shown:
        is_chat = value and isinstance(value, list) and all(_has_keys(each, "role", "content") for each in value)
        return self.transcript(value) if is_chat else self.verbatim(value)

    def _event(self, event: Json) -> Part:
        if _has_keys(event, "role", "content"):
            return Part(self.clip(as_text(event["role"])), self.verbatim(event["content"]))
        if _has_keys(event, "kind", "payload") or _has_keys(event, "kind", "name", "payload"):
            label, name = (self.clip(as_text(each)) for each in (event["kind"], event.get("name") or ""))
            return Part(label, self.verbatim(event["payload"]), name)
        return Part("event", self.verbatim(event))


def _has_keys(value: Json, *keys: str) -> bool:
    """And no others, which laying it out would hide."""
    return isinstance(value, dict) and value.keys() == set(keys)
