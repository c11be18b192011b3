"""What the page of one execution shows."""

from dataclasses import dataclass
from typing import NamedTuple

from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.run import RunDocument
from vigilo.policy.redaction import is_redacted
from vigilo.policy.scoring.explanation import explain
from vigilo.report.brief import compares
from vigilo.report.html.diff import Line
from vigilo.report.html.pairs import Change, Side, changed_case
from vigilo.report.html.rows import telling_finding
from vigilo.report.html.values import Room, Shown
from vigilo.report.narrowing import compared_values, whole_values

_MAX_LEADS = 5


class Evidence(NamedTuple):
    status: str
    diff: list[Line | int]
    detail: Shown | None
    rest: Shown | None


@dataclass(frozen=True, slots=True)
class CasePage:
    execution: Execution
    run: RunDocument
    room: Room

    @property
    def reply(self) -> JsonObject:
        """Empty if none came, or it is redacted."""
        actual = self.execution.actual
        return {} if actual is None or is_redacted(actual) else actual

    def leads(self) -> list[EvaluatorResult]:
        """The findings whose expected and actual head the page: the one behind the verdict, then other failures."""
        first = telling_finding(self.execution)
        if not (first and compares(first)):
            return []
        failed = (each for each in self.execution.evaluator_results if each.status == "failed" and compares(each))
        return [first, *(each for each in failed if each is not first)][:_MAX_LEADS]

    def change(self) -> tuple[Change, Side] | None:
        return changed_case(self.run.comparison, self.execution.case_id)

    def overall_diff(self) -> list[Line | int]:
        """For a failure whose finding names no two values: the case's expected value beside the whole reply."""
        values = whole_values(self.execution) if self.execution.verdict == "failed" else None
        return self.room.diff(*values) if values else []

    def evidence(self, finding: EvaluatorResult) -> Evidence:
        evidence: Json = finding.evidence
        if not isinstance(evidence, dict) or is_redacted(evidence):
            return Evidence(finding.status, [], None, None if evidence is None else self.room.show(evidence))
        diff = self.room.diff(*compared_values(self.execution, finding)) if compares(finding) else []
        rest = {key: value for key, value in evidence.items() if not (diff and key in ("expected", "actual"))}
        detail = self.room.verbatim(rest.pop("detail")) if rest.get("detail") else None
        return Evidence(finding.status, diff, detail, self.room.show(rest) if rest else None)

    def findings(self) -> list[EvaluatorResult]:
        """Errors and failures first."""
        order = {"error": 0, "failed": 1}
        return sorted(self.execution.evaluator_results, key=lambda finding: order.get(finding.status, len(order)))

    def arithmetic(self) -> list[str]:
        defaults = self.run.profile_snapshot["defaults"]
        return explain(self.execution, defaults["min_execution_score"], defaults["fail_on_any_blocking_failure"])
