"""The drawn executions as a table to label. Nothing in it tells Vigilo's verdict."""

import csv
from collections.abc import Iterable
from typing import TextIO

from vigilo.model.execution import Execution
from vigilo.model.jsonvalue import Json, JsonObject, as_text, shorten
from vigilo.model.output import spell_call
from vigilo.model.review import SAMPLE_COLUMNS
from vigilo.policy.redaction import is_redacted
from vigilo.report.case_summary import reply_field, value_text
from vigilo.report.text import visible
from vigilo.support.spreadsheets import escaped, may_be_retyped, without_inner_formulas

# Excel spills what is past 32,767 UTF-16 units into other rows, and a character may take two.
MAX_CELL_CHARS = 16_000


def write_sample(executions: Iterable[Execution], out: TextIO) -> None:
    table = csv.DictWriter(out, SAMPLE_COLUMNS)
    table.writeheader()
    for row in map(sample_row, executions):
        table.writerow({column: escaped(str(value)) for column, value in row.items()})


def sample_row(execution: Execution) -> JsonObject:
    """The columns that are left out are the reviewer's to fill in."""
    return {
        "case": _case_cell(execution),
        "trial": execution.trial,
        "input": _cell(_asked(execution.input_payload)),
        "expected": _cell(_expected(execution)),
        "reply": reply_cell(execution),
    }


def reply_cell(execution: Execution) -> str:
    """Gives what the agent did as well as what it said last, since either may be what is wrong."""
    actual = execution.actual
    if is_redacted(actual):
        return value_text(actual)
    if transcript := transcript_of(execution):
        return _cell("\n".join(map(_event, transcript)))
    lines = [*actual.get("turns", ())[:-1], *map(_call, actual["tool_calls"])]
    said = reply_field("", actual | {"tool_calls": []})
    return _cell("\n".join(lines if lines and said.is_note else [*lines, said.text]))


def transcript_of(execution: Execution) -> list[Json]:
    """Gives the events if they run up to the reply, and so can stand for all of it. An agent's own trace may not."""
    match execution.actual:
        case {"text": text, "trace": [_, *_, {"kind": "assistant", "payload": last}] as events} if last == text:
            return list(events)
    return []


def _case_cell(execution: Execution) -> str:
    """A name that would not come back as it is gives way to the case's UUID."""
    name = execution.case_name
    is_safe = name and name.isprintable() and name == without_inner_formulas(name.strip()) and not may_be_retyped(name)
    return name if name and is_safe and len(name) <= MAX_CELL_CHARS else execution.case_id


def _cell(text: str) -> str:
    return shorten(without_inner_formulas(visible(text)), MAX_CELL_CHARS)


def _asked(payload: Json) -> str:
    if isinstance(payload, dict) and len(payload) == 1 and isinstance(only := next(iter(payload.values())), str):
        return only
    return value_text(payload)


def _expected(execution: Execution) -> str:
    lines = [] if execution.expected_output is None else [value_text(execution.expected_output)]
    if execution.case_checks and not is_redacted(execution.case_checks):
        lines += [f"{name}: {as_text(value)}" for check in execution.case_checks for name, value in check.items()]
    return "\n".join(lines)


def _call(call: Json) -> str:
    return f"[tool call] {spell_call(call)}" + ("" if call.get("result") is None else f" → {as_text(call['result'])}")


def _event(event: Json) -> str:
    match event:
        case {"kind": "tool_call", "name": name, "payload": payload}:
            return _call({"name": name, "arguments": payload})
        case {"kind": str(kind), "payload": payload}:
            return f"[{kind.replace('_', ' ')}] {as_text(payload)}"
    return as_text(event)
