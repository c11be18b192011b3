"""What the page of one execution shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.model.jsonvalue import Json, JsonObject, dump
from vigilo.model.run import RunDocument
from vigilo.policy.redaction import is_redacted
from vigilo.policy.scoring.explanation import explain
from vigilo.report.case_summary import compares, differing_paths, paths_in_place_of, spell_check
from vigilo.report.first_difference import compared_values, whole_values
from vigilo.report.html.baseline import Counterpart, whole_reply
from vigilo.report.html.diff import DiffLine
from vigilo.report.html.tables import main_finding
from vigilo.report.html.values import FITS_A_LINE, DisplayLimits, DisplayValue
from vigilo.report.html.wrong_calls import CallMarks
from vigilo.report.timeline import TimelineRow, timeline

_MAX_MAIN_FINDINGS = 5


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
    """This is the same case in the run that this one is being compared with."""

    @property
    def reply(self) -> JsonObject:
        """It is empty if the execution has no reply, or if that is redacted."""
        actual = self.execution.actual
        return {} if actual is None or is_redacted(actual) else actual

    def main_findings(self) -> list[EvaluatorResult]:
        """Gives the findings whose two values head the page: the one behind the verdict, then other failures."""
        first = main_finding(self.execution)
        if not (first and _has_sides(first)):
            return []
        failed = (each for each in self.execution.evaluator_results if each.status == "failed" and _has_sides(each))
        return [first, *(each for each in failed if each is not first)][:_MAX_MAIN_FINDINGS]

    def change_of_reply(self) -> list[DiffLine | int]:
        """Gives the baseline's reply beside the run's, if both are whole and too long to compare by eye."""
        if not (self.counterpart and self.counterpart.execution):
            return []
        own, other = whole_reply(self.execution), self.counterpart.reply
        if own.is_note or own.text == other.text or min(len(own.text), len(other.text)) <= FITS_A_LINE:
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
        """Sets the case's expected value beside the whole reply, for a failure whose finding names no two values."""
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
        """Gives the errors and failures first."""
        order = {"error": 0, "failed": 1}
        return sorted(self.execution.evaluator_results, key=lambda finding: order.get(finding.status, len(order)))

    def explanation(self) -> list[str]:
        defaults = self.run.profile_snapshot["defaults"]
        return explain(self.execution, defaults["min_execution_score"], defaults["fail_on_any_blocking_failure"])
