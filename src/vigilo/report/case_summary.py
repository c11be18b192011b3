"""One execution in a few lines: what went in, what was due, and what came out."""

import re
from typing import Literal, NamedTuple

from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.model.jsonvalue import Json, JsonObject, as_text, dump
from vigilo.model.output import spell_call
from vigilo.model.review import LabelledExecution
from vigilo.model.run import RunDocument
from vigilo.policy.redaction import is_redacted
from vigilo.policy.scoring.verdict import deciding_finding
from vigilo.policy.wording import counted, format_score
from vigilo.report.text import one_line

_MAX_TITLE = 100

_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)(?:\n  +(?!File ").*)*', re.MULTILINE)
_GROUP_MARGIN = re.compile(r"^ +(?:[|+] (?:Exception Group )?|\+-.*)", re.MULTILINE)


class Field(NamedTuple):
    label: str
    text: str
    """It is whole and raw, since each format shortens and escapes it."""
    kind: Literal["value", "note", "redacted"] = "value"

    @property
    def is_note(self) -> bool:
        """Tells whether the text is Vigilo's words about a value that is redacted or absent, and not the value."""
        return self.kind != "value"


def case_fields(execution: Execution) -> list[Field]:
    """Gives `input`, and then whichever apply of `expected`, `actual`, `detail`, `evidence`, `response` and `reply`.

    Where further checks failed, `also` names them.
    """
    fields = [field("input", bare_input(execution.input_payload))]
    if execution.actual is None:
        return fields + _no_reply(execution)
    finding = deciding_finding(execution)
    evidence = finding.evidence if finding else None
    known = evidence if isinstance(evidence, dict) and not is_redacted(evidence) else {}
    reply = reply_field("actual", execution.actual)
    checked = known.get("actual")
    is_a_part = checked is not None and not reply.is_note and _says_more(execution.actual, checked)

    if finding and (check := spell_check(execution, finding)):
        fields.append(Field("expected", check))
    elif "expected" in known:
        fields.append(field("expected", known["expected"]))
    elif execution.expected_output is not None and not is_a_part:
        fields.append(field("expected", execution.expected_output))
    fields.append(reply if checked is None else field("actual", checked))
    if "expected" in known and checked is not None and fields[-1].text == fields[-2].text:
        # Only their types tell them apart.
        fields[-2:] = [Field(label, dump(known[label])) for label in ("expected", "actual")]

    others = {key: value for key, value in known.items() if key not in ("expected", "actual", "detail")}
    if known.get("detail") is not None:
        fields.append(field("detail", known["detail"]))
    elif others or (evidence and not known):
        fields.append(field("evidence", others or evidence))
    # Where no answer was found in a reply, as under a mistyped `agent.response` path, only its body shows why.
    if reply.is_note and execution.actual.get("raw") not in (None, ""):
        fields.append(field("response", execution.actual["raw"]))
    if is_a_part:
        fields.append(reply._replace(label="reply"))
    return fields + _other_failed_checks(execution, finding)


def spell_check(execution: Execution, finding: EvaluatorResult) -> str | None:
    """Gives the check behind a finding much as it was written, or None for any other binding and in summary mode."""
    check = next((each.get("check") for each in execution.evaluator_manifest if each["id"] == finding.binding_id), None)
    if check is None or is_redacted(check):
        return None
    [(name, value)] = check.items()
    return f"{name}: {as_text(value)}"


def _other_failed_checks(execution: Execution, deciding: EvaluatorResult | None) -> list[Field]:
    failed = (each for each in execution.evaluator_results if each.status == "failed")
    others = {each.binding_id: each for each in failed if deciding and each.binding_id != deciding.binding_id}
    checks = list(filter(None, (spell_check(execution, each) for each in others.values())))
    return [Field("also", f"failed {'; '.join(checks)}")] if checks else []


def aligned(fields: list[Field], limit: int) -> list[str]:
    """Gives a line of plain text for each field, with no value longer than `limit`."""
    return [f"{label:<8}  {one_line(text, limit)}" for label, text, _ in fields]


def case_title(execution: Execution | LabelledExecution, trials: int) -> str:
    return execution.title if trials == 1 else f"{execution.title}, trial {execution.trial}"


def caption(execution: Execution, run: RunDocument) -> str:
    """Gives a short title that is safe to print, such as `irony  (score 0.50, needs 0.85)`."""
    title, why = one_line(case_title(execution, run.trials), _MAX_TITLE), shortfall(execution, run)
    return f"{title}  ({why})" if why else title


def shortfall(execution: Execution, run: RunDocument) -> str:
    """Says which rule of scoring failed the execution. It is empty for any other verdict."""
    if execution.verdict != "failed":
        return ""
    if execution.failed_by_blocking:
        return "a blocking check failed"
    required = run.profile_snapshot["defaults"]["min_execution_score"]
    return f"score {format_score(execution.aggregate_score, required)}, needs {format_score(required, required)}"


def compares(finding: EvaluatorResult) -> bool:
    return isinstance(finding.evidence, dict) and {"expected", "actual"} <= finding.evidence.keys()


def differing_paths(evidence: Json) -> list[JsonObject]:
    """Gives the `differences` of a state's evidence. An evaluator of the user's may have anything under that key."""
    listed = evidence.get("differences") if isinstance(evidence, dict) else None
    is_ours = isinstance(listed, list) and all(
        isinstance(each, dict) and isinstance(each.get("path"), str) and each.keys() <= {"path", "expected", "actual"}
        for each in listed
    )
    return list(listed or ()) if is_ours else []


def paths_in_place_of(evidence: Json) -> list[JsonObject]:
    """Gives the differing paths if showing them, and not the evidence, leaves nothing out."""
    paths = differing_paths(evidence)
    return paths if paths and evidence.keys() <= {"detail", "differences"} else []


def field(label: str, value: Json) -> Field:
    if is_redacted(value):
        return Field(label, f"(redacted by {value['reason']})", "redacted")
    if isinstance(value, str) and not value.strip():
        return Field(label, dump(value))
    return Field(label, as_text(value))


def value_text(value: Json) -> str:
    return field("", value).text


def bare_input(payload: Json) -> Json:
    """Unwraps an input: `{"user_message": "Hi"}` is `Hi`, and a chat is its last message."""
    if not isinstance(payload, dict):
        return payload
    match [item for item in payload.items() if item[0] != "tools"]:
        case [(_, str(text))] | [("messages", [*_, {"role": "user", "content": str(text)}])]:
            return text
        case [("turns", [*turns])]:
            return " → ".join(map(as_text, turns))
    return payload


def reply_field(label: str, actual: Json) -> Field:
    """Gives a stored reply's text, or else its JSON, or else its tool calls."""
    if actual is None:
        return Field(label, "(no reply)", "note")
    if is_redacted(actual):
        return field(label, actual)
    if actual.get("text"):
        return field(label, actual["text"])
    if actual.get("structured") is not None:
        return field(label, actual["structured"])
    if actual.get("tool_calls"):
        return Field(label, ", ".join(map(spell_call, actual["tool_calls"])))
    if isinstance(metadata := actual.get("metadata"), dict) and metadata.get("finish_reason") == "max_steps":
        return Field(label, "(no text: the conversation was not over within `max_steps`)", "note")
    return Field(label, "(no text)", "note")


def _says_more(actual: Json, checked: Json) -> bool:
    """Tells whether the reply holds anything but the value that was checked."""
    text, structured = actual.get("text"), actual.get("structured")
    if structured is not None:
        return checked not in (text, structured) and not (
            isinstance(structured, dict) and list(structured.values()) == [checked]
        )
    return bool(text) and text.strip() != as_text(checked).strip()


def _no_reply(execution: Execution) -> list[Field]:
    if not execution.attempts:
        return [reply_field("actual", None)]
    fields = [Field("actual", f"(no usable reply in {counted(len(execution.attempts), 'attempt')})", "note")]
    if body := execution.attempts[-1].error_body:
        fields += _traceback_fields(body) or [field("response", body)]
    return fields


def _traceback_fields(body: Json) -> list[Field]:
    """A traceback on one line would lose what matters: the exception, and the last place in the user's own code."""
    body = _GROUP_MARGIN.sub("", body) if isinstance(body, str) else ""
    if not (body.startswith("Traceback") and (frames := list(_FRAME.finditer(body)))):
        return []
    file, line, function = ([each for each in frames if "/lib/python" not in each[1]] or frames)[-1].groups()
    said = body[frames[-1].end() :].strip()
    place = Field("at", f"{file.rpartition('/')[2]}, line {line}, in {function}")
    return [Field("raised", said), place] if said else [place]
