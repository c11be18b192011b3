"""What the page of one execution shows: its values, each in the shape that reads best and cut to fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Literal, NamedTuple

from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.model.jsonvalue import Json, JsonObject, as_text, dump
from vigilo.model.run import RunDocument
from vigilo.policy.redaction import is_redacted
from vigilo.policy.scoring.explanation import explain
from vigilo.report.case_summary import compares, differing_paths, paths_in_place_of, spell_check
from vigilo.report.first_difference import compared_values, whole_values
from vigilo.report.html.baseline import Counterpart, whole_reply
from vigilo.report.html.diff import DiffLine, DiffSpan, folded, side_by_side, spell_pair
from vigilo.report.html.tables import telling_finding
from vigilo.report.html.wrong_calls import CallMarks
from vigilo.report.timeline import TimelineRow, timeline

_MAX_FIELDS = 30
_FITS_A_LINE = 100
_LINES_AN_ITEM = 5
_MAX_LEADS = 5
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
    """The number of the turn that this event begins."""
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
        return DisplayValue("json", self.clip(compact if len(compact) <= _FITS_A_LINE else dump(value, indent=2)))

    def reply(self, other: Counterpart) -> DisplayValue:
        """A reply that is only JSON is laid out as JSON, as it is on its own page."""
        actual = other.execution.actual if other.execution else {}
        is_json = actual.get("structured") is not None and not (actual.get("text") or actual.get("tool_calls"))
        return self.verbatim(actual["structured"] if is_json else other.reply.text)

    def transcript(self, events: list[Json], marks: CallMarks | None = None) -> DisplayValue:
        """Of Vigilo's own events or chat messages. An agent may report a trace of any other shape."""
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
    """And no others, which laying it out would hide."""
    return isinstance(value, dict) and value.keys() == set(keys)


def _has_sides(finding: EvaluatorResult) -> bool:
    return compares(finding) or bool(differing_paths(finding.evidence))


class DifferingPath(NamedTuple):
    path: str
    expected: str | None
    actual: str | None
    """A side is None if it has nothing there."""


class Evidence(NamedTuple):
    status: str
    diff: list[DiffLine | int]
    detail: DisplayValue | None
    rest: DisplayValue | None
    paths: Sequence[DifferingPath] = ()


@dataclass(frozen=True, slots=True)
class CasePage:
    execution: Execution
    run: RunDocument
    limits: DisplayLimits
    counterpart: Counterpart | None = None
    """The same case in the run that this one is being compared with."""

    @property
    def reply(self) -> JsonObject:
        """Empty if none came, or it is redacted."""
        actual = self.execution.actual
        return {} if actual is None or is_redacted(actual) else actual

    def leads(self) -> list[EvaluatorResult]:
        """The findings whose expected and actual head the page: the one behind the verdict, then other failures."""
        first = telling_finding(self.execution)
        if not (first and _has_sides(first)):
            return []
        failed = (each for each in self.execution.evaluator_results if each.status == "failed" and _has_sides(each))
        return [first, *(each for each in failed if each is not first)][:_MAX_LEADS]

    def change_of_reply(self) -> list[DiffLine | int]:
        """Gives the baseline's reply beside the run's, if both are whole and too long to compare by eye."""
        if not (self.counterpart and self.counterpart.execution):
            return []
        own, other = whole_reply(self.execution), self.counterpart.reply
        if own.is_note or own.text == other.text or min(len(own.text), len(other.text)) <= _FITS_A_LINE:
            return []
        before, after = (other, own) if self.counterpart.is_baseline else (own, other)
        return self.limits.diff(before.text, after.text)

    def transcript(self) -> DisplayValue:
        return self.limits.transcript(self.reply["trace"], CallMarks(self.execution))

    def calls(self) -> list[tuple[JsonObject, bool]]:
        """Gives each tool call, and whether a check found it wrong."""
        marks = CallMarks(self.execution)
        return [(call, marks.take(call["name"], call["arguments"])) for call in self.reply["tool_calls"]]

    def overall_diff(self) -> list[DiffLine | int]:
        """For a failure whose finding names no two values: the case's expected value beside the whole reply."""
        values = whole_values(self.execution) if self.execution.verdict == "failed" else None
        return self.limits.diff(*values) if values else []

    def evidence(self, finding: EvaluatorResult) -> Evidence:
        evidence: Json = finding.evidence
        if not isinstance(evidence, dict) or is_redacted(evidence):
            return Evidence(finding.status, [], None, None if evidence is None else self.limits.show(evidence))
        if listed := paths_in_place_of(evidence):
            return Evidence(finding.status, [], None, None, list(map(self._differing, listed)))
        diff = self.limits.diff(*compared_values(self.execution, finding)) if compares(finding) else []
        rest = {key: value for key, value in evidence.items() if not (diff and key in ("expected", "actual"))}
        detail = self.limits.verbatim(rest.pop("detail")) if rest.get("detail") else None
        return Evidence(finding.status, diff, detail, self.limits.show(rest) if rest else None)

    def _differing(self, written: JsonObject) -> DifferingPath:
        expected, actual = (
            self.limits.clip(dump(written[key])) if key in written else None for key in ("expected", "actual")
        )
        return DifferingPath(self.limits.clip(written["path"]), expected, actual)

    def timeline(self) -> list[TimelineRow]:
        return timeline(self.reply.get("spans") or [])

    def check(self, finding: EvaluatorResult) -> str | None:
        return spell_check(self.execution, finding)

    def findings(self) -> list[EvaluatorResult]:
        """Errors and failures first."""
        order = {"error": 0, "failed": 1}
        return sorted(self.execution.evaluator_results, key=lambda finding: order.get(finding.status, len(order)))

    def explanation(self) -> list[str]:
        defaults = self.run.profile_snapshot["defaults"]
        return explain(self.execution, defaults["min_execution_score"], defaults["fail_on_any_blocking_failure"])
