"""An execution as a row of a table."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.policy.redaction import is_redacted
from vigilo.policy.wording import binding_name
from vigilo.report.brief import Field, compares, deciding_finding, field, reply_field
from vigilo.report.narrowing import FITS_A_CELL, narrowed_brief
from vigilo.store.read.browsing import UNFINISHED

_SHORT_VALUE = 10


@dataclass(frozen=True, slots=True)
class Row:
    execution: Execution
    input: Field
    expected: Field | None
    actual: Field
    aside: Field | None
    """What says most about the verdict, after the cause."""

    @property
    def why(self) -> str:
        """The cause with its reason first, since a cell cuts off the end. A lone binding is not named."""
        cause, bindings = self.execution.cause or "", self.execution.evaluator_manifest
        for name in (binding_name(binding["id"]) for binding in bindings):
            if (reason := cause.removeprefix(f"{name}: ")) != cause:
                return reason if len(bindings) == 1 else f"{reason} ({name})"
        return cause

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


def row_of(execution: Execution) -> Row:
    fields = {each.label: each for each in narrowed_brief(execution, FITS_A_CELL)}
    finding = telling_finding(execution)
    if finding and finding.status == "passed" and compares(finding):
        fields |= {label: field(label, finding.evidence[label]) for label in ("expected", "actual")}
        if (reply := reply_field("reply", execution.actual)).text != fields["actual"].text:
            fields["reply"] = reply
    elif execution.actual is None and execution.expected_output is not None:
        fields["expected"] = field("expected", execution.expected_output)
    aside = next((fields[label] for label in ("detail", "response", "evidence", "reply") if label in fields), None)
    return Row(execution, fields["input"], fields.get("expected"), fields["actual"], aside)


def column_width(cells: Sequence[Field | None]) -> str:
    """A column of labels or numbers leaves its room to the others."""
    lengths = [len(cell.text) for cell in cells if cell and not cell.is_note]
    return "wide" if sum(length > _SHORT_VALUE for length in lengths) > len(lengths) / 10 else "slim"
