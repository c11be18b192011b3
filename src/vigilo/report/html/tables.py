"""An execution as a row of a table."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.policy.redaction import is_redacted
from vigilo.policy.scoring.verdict import deciding_finding
from vigilo.policy.wording import binding_name
from vigilo.report.case_summary import Field, compares, field, reply_field
from vigilo.report.first_difference import FITS_A_CELL, narrowed_fields
from vigilo.store.read.browsing import UNFINISHED

OUTCOME_WORDS = {"error": "errored", "failed": "failed", "passed": "passed", UNFINISHED: "unfinished"}

_SHORT_VALUE = 10


@dataclass(frozen=True, slots=True)
class CaseRow:
    execution: Execution
    input: Field
    expected: Field | None
    actual: Field
    aside: Field | None
    """This field says most about the verdict, after the cause."""

    @property
    def why(self) -> str:
        """Gives the cause with its reason first, since a cell cuts off the end. A lone binding is not named."""
        cause, finding = self.execution.cause or "", deciding_finding(self.execution)
        if not (cause and finding):
            return cause
        name = binding_name(finding.binding_id)
        reason = cause.removeprefix(f"{name}: ")
        return reason if len(self.execution.evaluator_manifest) == 1 else f"{reason} ({name})"

    @property
    def score(self) -> float | None:
        """An errored execution may have the score of the checks that were made, which is not its score."""
        return None if self.execution.verdict == "error" else self.execution.aggregate_score

    @property
    def facets(self) -> str:
        """Gives what the file's filters test. The JSON is all ASCII, so it reaches the script unchanged."""
        this = self.execution
        tags = [] if is_redacted(this.tags) else this.tags
        facets = {"verdict": [outcome(this)], "cause": [this.cause], "tag": tags, "rule": this.rule_ids}
        return json.dumps(facets | ({"finding": ["error"]} if this.evaluator_error_count else {}))


def outcome(execution: Execution) -> str:
    return execution.verdict or UNFINISHED


def main_finding(execution: Execution) -> EvaluatorResult | None:
    """Gives the finding behind the verdict, or for a pass the first that compared two values."""
    return deciding_finding(execution) or next(filter(compares, execution.evaluator_results), None)


def row_of(execution: Execution) -> CaseRow:
    fields = {each.label: each for each in narrowed_fields(execution, FITS_A_CELL)}
    finding = main_finding(execution)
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
