"""The rows of a page's tables: an execution, or a case in two runs, with the links that lead from them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from vigilo.model.comparison import ChangedCase, Comparison
from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.policy.redaction import is_redacted
from vigilo.policy.scoring.verdict import deciding_finding
from vigilo.policy.wording import binding_name
from vigilo.report.case_summary import Field, compares, field, reply_field
from vigilo.report.comparison_summary import changed_case_fields
from vigilo.report.first_difference import FITS_A_CELL, narrowed_fields
from vigilo.store.read.browsing import UNFINISHED

_SHORT_VALUE = 10


def query(**fields: object) -> str:
    """Without the fields that are empty."""
    return urlencode({name: value for name, value in fields.items() if value})


@dataclass(frozen=True, slots=True)
class Links:
    run: str
    case_pattern: str
    comparison: str

    def cases(self, **selection: str) -> str:
        return f"{self.run}?{query(**selection)}"

    def case(self, position: int) -> str:
        return self.case_pattern.format(position)


IN_FILE = Links("#", "#case-{}", "#comparison")


@dataclass(frozen=True, slots=True)
class CaseRow:
    execution: Execution
    input: Field
    expected: Field | None
    actual: Field
    aside: Field | None
    """What says most about the verdict, after the cause."""

    @property
    def why(self) -> str:
        """The cause with its reason first, since a cell cuts off the end. A lone binding is not named."""
        cause, finding = self.execution.cause or "", deciding_finding(self.execution)
        if not (cause and finding):
            return cause
        name = binding_name(finding.binding_id)
        reason = cause.removeprefix(f"{name}: ")
        return reason if len(self.execution.evaluator_manifest) == 1 else f"{reason} ({name})"

    @property
    def facets(self) -> str:
        """What the file's filters test, as JSON that is all ASCII and so reaches its script unchanged."""
        this = self.execution
        tags = [] if is_redacted(this.tags) else this.tags
        facets = {"verdict": [outcome(this)], "cause": [this.cause], "tag": tags, "rule": this.rule_ids}
        return json.dumps(facets | ({"finding": ["error"]} if this.evaluator_error_count else {}))


def outcome(execution: Execution) -> str:
    return execution.verdict or UNFINISHED


def short_title(case_name: str | None, case_id: str) -> str:
    """Ids that people write differ at the end."""
    return case_name or f"…{case_id[-8:]}"


def telling_finding(execution: Execution) -> EvaluatorResult | None:
    """The finding behind the verdict. For a pass, the first that compared two values."""
    return deciding_finding(execution) or next(filter(compares, execution.evaluator_results), None)


def row_of(execution: Execution) -> CaseRow:
    fields = {each.label: each for each in narrowed_fields(execution, FITS_A_CELL)}
    finding = telling_finding(execution)
    if finding and finding.status == "passed" and compares(finding):
        fields |= {label: field(label, finding.evidence[label]) for label in ("expected", "actual")}
        if (reply := reply_field("reply", execution.actual)).text != fields["actual"].text:
            fields["reply"] = reply
    elif execution.actual is None and execution.expected_output is not None:
        fields["expected"] = field("expected", execution.expected_output)
    aside = next((fields[label] for label in ("detail", "response", "evidence", "reply") if label in fields), None)
    return CaseRow(execution, fields["input"], fields.get("expected"), fields["actual"], aside)


def column_width(cells: Sequence[Field | None]) -> str:
    """A column of labels or numbers leaves its room to the others."""
    lengths = [len(cell.text) for cell in cells if cell and not cell.is_note]
    return "wide" if sum(length > _SHORT_VALUE for length in lengths) > len(lengths) / 10 else "slim"


class ChangeKind(NamedTuple):
    label: str
    tone: str


CHANGES = {
    "newly-failing": ChangeKind("Newly failing", "failed"),
    "fewer-trials": ChangeKind("Passes less", "failed"),
    "newly-passing": ChangeKind("Newly passing", "passed"),
    "more-trials": ChangeKind("Passes more", "passed"),
    "still-failing": ChangeKind("Still failing", "neutral"),
    "still-passing": ChangeKind("Still passing", "neutral"),
}
"""In the order of the table."""


class PairSide(NamedTuple):
    passes: int
    actual: Field
    aside: Field | None
    link: str | None = None


class PairRow(NamedTuple):
    change: ChangeKind
    title: str
    asked: CaseRow | None
    baseline: PairSide
    run: PairSide


def change_of(baseline_passes: int, passes: int, trials: int) -> str:
    if passes == baseline_passes:
        return "still-passing" if passes == trials else "still-failing"
    if abs(passes - baseline_passes) == trials:
        return "newly-passing" if passes else "newly-failing"
    return "more-trials" if passes > baseline_passes else "fewer-trials"


def side_of(execution: Execution, passes: int, links: Links) -> PairSide:
    row = row_of(execution)
    return PairSide(
        passes, row.actual, Field("cause", row.why) if row.why else row.aside, links.case(execution.position)
    )


def recorded_pairs(comparison: Comparison, executions: Mapping[int, Execution], links: Links) -> Iterator[PairRow]:
    """From what the run kept of its baseline. `executions` are those of the run that have a page."""
    for change, case in _recorded(comparison):
        _, now, cause = changed_case_fields(case)
        execution = executions.get(case.position)
        recorded = PairSide(case.passes, now, None if case.passes else cause)
        yield PairRow(
            change,
            short_title(case.case_name, case.case_id),
            row_of(execution) if execution else None,
            _baseline_side(case),
            side_of(execution, case.passes, links) if execution else recorded,
        )


def recorded_changes(comparison: Comparison | None) -> dict[str, ChangeKind]:
    """By case id. A run keeps only the first of each kind."""
    return {case.case_id: change for change, case in _recorded(comparison)}


def changed_case(comparison: Comparison | None, case_id: str) -> tuple[ChangeKind, PairSide] | None:
    """How the case changed, and what it did in the baseline."""
    for change, case in _recorded(comparison):
        if case.case_id == case_id:
            return change, _baseline_side(case)
    return None


def changed_positions(comparison: Comparison | None) -> list[int]:
    return [case.position for _, case in _recorded(comparison)]


def _recorded(comparison: Comparison | None) -> Iterator[tuple[ChangeKind, ChangedCase]]:
    if comparison:
        yield from ((CHANGES["newly-failing"], case) for case in comparison.newly_failing)
        yield from ((CHANGES["newly-passing"], case) for case in comparison.newly_passing)


def _baseline_side(case: ChangedCase) -> PairSide:
    before, _, cause = changed_case_fields(case)
    return PairSide(case.baseline_passes, before, None if case.baseline_passes else cause)
