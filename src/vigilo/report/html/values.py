"""Values as a page shows them: each in the shape that reads best, and cut to fit."""

import re
from dataclasses import dataclass
from os.path import commonprefix
from typing import Literal, NamedTuple

from vigilo.model.jsonvalue import Json, as_text, dump
from vigilo.policy.redaction import is_redacted
from vigilo.report.html.baseline import Counterpart
from vigilo.report.html.diff import DiffLine, DiffSpan, folded, side_by_side, spell_pair
from vigilo.report.html.wrong_calls import CallMarks

_MAX_FIELDS = 30
FITS_A_LINE = 100
_LINES_AN_ITEM = 5
# The indent stays within a line, or a run of blank lines would be read again from each of them.
_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\)|^[^\S\n]*\s(File \".*\", line \d|at \S.*:\d+)", re.MULTILINE
)


class DisplayValue(NamedTuple):
    kind: Literal["absent", "redacted", "text", "traceback", "json", "fields", "transcript"]
    text: str = ""
    parts: tuple["LabelledValue", ...] = ()


class LabelledValue(NamedTuple):
    """An object's field, or an event of a transcript."""

    label: str
    value: DisplayValue
    name: str = ""
    turn: int | None = None
    """This event begins the turn of this number."""
    is_wrong: bool = False


@dataclass(frozen=True, slots=True)
class DisplayLimits:
    """How much of one value, and of one list, a page shows."""

    chars: int
    items: int

    def show(self, value: Json) -> DisplayValue:
        """An object's first level is laid out as fields, so that the text in it is not shown escaped."""
        if isinstance(value, dict) and 0 < len(value) <= _MAX_FIELDS and not is_redacted(value):
            parts = tuple(LabelledValue(self.clip(key), self._field(each)) for key, each in value.items())
            return DisplayValue("fields", parts=parts)
        return DisplayValue("absent", "none") if value is None else self._field(value)

    def verbatim(self, value: Json) -> DisplayValue:
        if is_redacted(value):
            return DisplayValue("redacted", value["reason"])
        if isinstance(value, str) and value.strip():
            text = self.clip(value)
            return DisplayValue("traceback" if _TRACEBACK.search(text) else "text", text)
        compact = dump(value)
        return DisplayValue("json", self.clip(compact if len(compact) <= FITS_A_LINE else dump(value, indent=2)))

    def reply(self, other: Counterpart) -> DisplayValue:
        """A reply that is only JSON is laid out as JSON, as it is on its own page."""
        actual = other.execution.actual if other.execution else {}
        is_json = actual.get("structured") is not None and not (actual.get("text") or actual.get("tool_calls"))
        return self.verbatim(actual["structured"] if is_json else other.reply.text)

    def transcript(self, events: list[Json], marks: CallMarks | None = None) -> DisplayValue:
        """Lays out Vigilo's own events, or chat messages. An agent may report a trace of any other shape."""
        parts: list[LabelledValue] = []
        turn = 0
        for event in events[: self.items]:
            part = self._event(event)
            if part.label == "user":
                part = part._replace(turn=(turn := turn + 1))
            elif part.label == "tool_call" and marks and "payload" in event:
                part = part._replace(is_wrong=marks.take(event.get("name"), event["payload"]))
            parts.append(part)
        if left_out := len(events) - len(parts):
            parts.append(LabelledValue("", DisplayValue("absent", f"{left_out:,} more left out")))
        return DisplayValue("transcript", parts=tuple(parts))

    def diff(self, expected: Json, actual: Json) -> list[DiffLine | int]:
        lines = folded(side_by_side(*self._clip_pair(*spell_pair(expected, actual))))
        limit = self.items * _LINES_AN_ITEM
        note = [DiffSpan(f"[{len(lines) - limit:,} lines left out]")]
        return lines if len(lines) <= limit else [*lines[:limit], DiffLine(note, note, changed=False)]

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

    def _field(self, value: Json) -> DisplayValue:
        is_chat = value and isinstance(value, list) and all(_has_keys(each, "role", "content") for each in value)
        return self.transcript(value) if is_chat else self.verbatim(value)

    def _event(self, event: Json) -> LabelledValue:
        if _has_keys(event, "role", "content"):
            return LabelledValue(self.clip(as_text(event["role"])), self.verbatim(event["content"]))
        if _has_keys(event, "kind", "payload") or _has_keys(event, "kind", "name", "payload"):
            label, name = (self.clip(as_text(each)) for each in (event["kind"], event.get("name") or ""))
            return LabelledValue(label, self.verbatim(event["payload"]), name)
        return LabelledValue("event", self.verbatim(event))


def _has_keys(value: Json, *keys: str) -> bool:
    """Tells whether it has exactly these keys, since laying it out would hide any others."""
    return isinstance(value, dict) and value.keys() == set(keys)
