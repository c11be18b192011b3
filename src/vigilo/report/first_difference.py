"""Two long values cut down to where they first differ. Cut anywhere else, they could look the same."""

import json
from collections import Counter
from os.path import commonprefix
from typing import TypeAlias

from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.model.jsonvalue import Json, canonical, dump
from vigilo.model.output import spell_call
from vigilo.policy.redaction import is_redacted
from vigilo.policy.scoring.verdict import deciding_finding
from vigilo.report.case_summary import Field, case_fields, compares, value_text
from vigilo.support.json_diff import differences

Texts: TypeAlias = tuple[str, str]

FITS_A_CELL = 40
MISSING, UNEXPECTED = "(missing)", "(not expected)"

_LEAD_IN = 14


def narrowed_fields(execution: Execution, limit: int) -> list[Field]:
    """Gives `case_fields`, with compared values longer than `limit` cut to their first difference, and a `note`."""
    fields, finding = case_fields(execution), deciding_finding(execution)
    if not (finding and finding.status == "failed" and compares(finding)) or execution.actual is None:
        return fields
    asked, expected, actual, *rest = fields
    if max(len(expected.text), len(actual.text)) <= limit:
        return fields
    values = compared_values(execution, finding)
    left, right = narrowed(*values)
    if left == right or (left, right) == tuple(value_text(value) for value in values):
        return fields
    expected = Field("expected", left, "note" if left == UNEXPECTED else "value")
    actual = Field("actual", right, "note" if right == MISSING else "value")
    return [asked, expected, actual, Field("note", "(these two are cut to their first difference)", "note"), *rest]


def compared_values(execution: Execution, finding: EvaluatorResult) -> tuple[Json, Json]:
    """Gives the two values of a finding that `compares`, or the whole ones if its evidence lost their difference."""
    expected, actual = finding.evidence["expected"], finding.evidence["actual"]
    is_lost = finding.status == "failed" and isinstance(expected, str) and "…" in expected and expected == actual
    return (is_lost and whole_values(execution)) or (expected, actual)


def whole_values(execution: Execution) -> tuple[Json, Json] | None:
    """Gives the case's expected value and the reply, if both were kept."""
    expected, reply = execution.expected_output, execution.actual
    if expected is None or reply is None or is_redacted(reply):
        return None
    text, structured = reply.get("text"), reply.get("structured")
    actual = text if structured is None or (isinstance(expected, str) and text is not None) else structured
    return None if actual is None else (expected, actual)


def narrowed(expected: Json, actual: Json) -> Texts:
    expected, actual = json.loads(dump([expected, actual]), parse_float=_int_if_whole)
    return _narrowed(expected, actual, "")


def _int_if_whole(spelling: str) -> float:
    """250.0 against 250 is not the difference that anyone is looking for."""
    number = float(spelling)
    return int(number) if number.is_integer() else number


def _narrowed(expected: Json, actual: Json, key: str) -> Texts:
    """`key` is the nearest one above the two values."""
    if _is_call(expected) and _is_call(actual):
        if expected["name"] == actual["name"]:
            return _narrowed(expected["arguments"], actual["arguments"], expected["name"])
    elif isinstance(expected, dict) and isinstance(actual, dict):
        if first := next(differences(expected, actual), None):
            name = str(first.path[0])
            if name not in actual:
                return f"{name}: {dump(expected[name])}", MISSING
            if name not in expected:
                return UNEXPECTED, f"{name}: {dump(actual[name])}"
            return _narrowed(expected[name], actual[name], name)
    elif isinstance(expected, list) and isinstance(actual, list):
        missing, extra = _not_in(actual, expected), _not_in(expected, actual)
        if missing and extra and isinstance(missing[0], dict | list):
            return _narrowed(missing[0], _counterpart(missing[0], extra), key)
        if missing or extra:
            left, right = _labelled(key, *(", ".join(map(_spell, items)) for items in (missing, extra)))
            return left if missing else UNEXPECTED, right if extra else MISSING
    left, right = _spell(expected), _spell(actual)
    return _labelled(key, *((dump(expected), dump(actual)) if left == right else _from_difference(left, right)))


def _not_in(others: list[Json], items: list[Json]) -> list[Json]:
    spare = Counter(map(canonical, others))
    left_over = []
    for item in items:
        spare[text := canonical(item)] -= 1
        if spare[text] < 0:
            left_over.append(item)
    return left_over


def _counterpart(item: Json, others: list[Json]) -> Json:
    """A call is set against a call of the same tool, if there is one."""
    same_tool = (each for each in others if _is_call(item) and _is_call(each) and each["name"] == item["name"])
    return next(same_tool, others[0])


def _is_call(value: Json) -> bool:
    return isinstance(value, dict) and value.keys() == {"name", "arguments"} and isinstance(value["name"], str)


def _spell(value: Json) -> str:
    return spell_call(value) if _is_call(value) else value_text(value)


def _from_difference(left: str, right: str) -> Texts:
    same = len(commonprefix([left, right]))  # noqa: RUF071 (text, not paths)
    return (left, right) if same < FITS_A_CELL else (f"…{left[same - _LEAD_IN :]}", f"…{right[same - _LEAD_IN :]}")


def _labelled(key: str, *texts: str) -> Texts:
    left, right = (f"{key}: {text}" if key else text for text in texts)
    return left, right
