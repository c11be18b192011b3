"""`expected_path` and `actual_path`: JSONPaths over `{input, expected, context, metadata, tags, actual}`."""

import re
from dataclasses import fields
from typing import Annotated

from pydantic import AfterValidator

from vigilo.agent.jsonpath import MISSING, JsonPath
from vigilo.model.case import Case
from vigilo.model.errors import KeyPath, Problem, suggest
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.output import AgentOutput
from vigilo.model.validation import invalid

CASE_FIELDS = ("input", "expected", "context", "metadata", "tags")
REPLY_FIELDS = tuple(field.name for field in fields(AgentOutput))

_NAME = r"""(?:\.(\w+)|\[\s*['"](\w+)['"]\s*\])"""
_HEAD = re.compile(rf"\${_NAME}{_NAME}?")
_STEM = re.compile(rf"\$(?:{_NAME}|\[-?\d+\])+")


def reply_document(actual: AgentOutput) -> JsonObject:
    return {name: value for name in REPLY_FIELDS if (value := getattr(actual, name)) is not None}


def _heads(expression: str) -> list[tuple[str, str | None]]:
    """The first two names after each `$`. A filter may hold further paths."""
    return [(head[1] or head[2], head[3] or head[4]) for head in _HEAD.finditer(expression)]


class Selector:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        self._path = JsonPath(expression)
        heads = _heads(expression)
        self.root, self.field = heads[0]
        self.reads_reply = any(root == "actual" for root, _ in heads)
        stem = _STEM.match(expression)
        assert stem is not None
        self._stem = self._path if self._path.singular else JsonPath(stem[0])
        self.place: KeyPath = self._stem.steps or ()

    def find(self, case: Case, actual: AgentOutput | None = None) -> Json:
        """The value of a singular path, and the list of values of any other.

        MISSING if there is no value, or nothing to select from: `$.a.b[*]` finds an empty list only if `$.a.b` exists.
        """
        value = self._stem.find(self._reachable(case, actual))
        if self._path.singular or value is MISSING:
            return value
        document = {name: value for name in CASE_FIELDS if (value := getattr(case, name)) is not None}
        return self._path.find(document | {"actual": reply_document(actual)} if actual else document)

    def _reachable(self, case: Case, actual: AgentOutput | None) -> JsonObject:
        """This runs for every case, so it builds only the part of the document that the stem can reach."""
        if self.root != "actual":
            value = getattr(case, self.root)
            return {} if value is None else {self.root: value}
        assert actual is not None
        if self.field is None:
            return {"actual": reply_document(actual)}
        value = getattr(actual, self.field)
        return {} if value is None else {"actual": {self.field: value}}

    def lacking(self, ref: str, key: str = "expected_path") -> Problem:
        message = f"the case has no value at `{self.expression}`, which {ref} needs"
        return Problem(message, f"Add it to the case, or set the binding's `config.{key}`.", self.place)


def _check_path(expression: str) -> str:
    try:
        JsonPath(expression)
    except ValueError as error:
        raise invalid(str(error), "Write a path such as `$.expected.label` or `$.actual.structured.label`.") from None
    # `$..label` is refused too: it would select the expected value and the reply alike, and so always match.
    root, field = _heads(expression)[0] if _HEAD.match(expression) else (None, None)
    if root not in (*CASE_FIELDS, "actual"):
        starts = ", ".join(f"`$.{name}`" for name in (*CASE_FIELDS, "actual"))
        raise invalid(f"`{expression}` does not lead into the case or the reply", f"Start it with one of {starts}.")
    if root == "actual" and field is not None and field not in REPLY_FIELDS:
        remedy = f"{suggest(field, REPLY_FIELDS)} The fields of a JSON reply are under `$.actual.structured`."
        raise invalid(f"a reply has no `{field}`", remedy)
    return expression


def _check_reads_reply(expression: str) -> str:
    if not Selector(expression).reads_reply:
        raise invalid(f"`{expression}` does not look at the reply, so no reply could fail", "Start it with `$.actual`.")
    return expression


ExpectedPath = Annotated[str, AfterValidator(_check_path)]
ActualPath = Annotated[ExpectedPath, AfterValidator(_check_reads_reply)]
