"""`expected_path` and `actual_path`: JSONPaths over `{input, expected, context, metadata, tags, actual}`."""

import re
from collections.abc import Iterable
from dataclasses import fields
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator

from vigilo.model.case import Case
from vigilo.model.config import invalid
from vigilo.model.errors import KeyPath, Problem, suggest
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.output import AgentOutput, Retrieved, ToolCall, TracedSpan
from vigilo.support.jsonpath import MISSING, JsonPath

CASE_FIELDS = ("input", "expected", "context", "metadata", "tags")
REPLY_FIELDS = tuple(field.name for field in fields(AgentOutput) if field.name != "unread")

_ITEM_KEYS = {
    field: tuple(item.__annotations__)
    for field, item in (("tool_calls", ToolCall), ("retrieved", Retrieved), ("spans", TracedSpan))
}

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_WORD = r"(?:\w|[^\x00-\x7f])+"
_NAME = rf"""(?:\s*\.({_WORD})|\s*\[\s*['"](\w+)['"]\s*\])"""
_HEAD = re.compile(rf"{_QUOTED}|\$(?:{_NAME}{_NAME}?)?")
_INTO_ITEMS = re.compile(rf"\${_NAME}{_NAME}(?:\.\*|\[(?P<choice>(?:{_QUOTED}|[^][\"'])*)\]){_NAME}?")
_ITEM_KEY = re.compile(rf"{_QUOTED}|@\.({_WORD})")


def present_fields(record: Case | AgentOutput, names: Iterable[str]) -> JsonObject:
    return {name: value for name in names if (value := getattr(record, name)) is not None}


def _heads(expression: str) -> list[tuple[str, str | None]]:
    """The first two names after each `$`, as far as it has any. A filter may hold further paths."""
    heads = (head for head in _HEAD.finditer(expression) if head[0].startswith("$"))
    return [(head[1] or head[2] or "", head[3] or head[4]) for head in heads]


class Selector:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        self._path = JsonPath(expression)
        heads = _heads(expression)
        self.root, self.field = heads[0]
        # A field that is unknown must not be touched by a path that cannot reach it.
        reached = {field for root, field in heads if root not in CASE_FIELDS}
        self._reply_fields = [name for name in REPLY_FIELDS if name in reached or None in reached]
        self.reads_reply = bool(reached)
        self.reads_tool_calls = "tool_calls" in self._reply_fields
        self.place: KeyPath = self._path.stem
        self.steps = self._path.steps

    def find(self, case: Case, actual: AgentOutput | None = None) -> Json:
        """The value of a singular path, and the list of values of any other.

        MISSING if there is no value, or nothing to select from: `$.a.b[*]` needs a list or an object at `$.a.b`.
        """
        value = self._path.find_stem(self._reachable(case, actual))
        if self._path.singular:
            return value
        if not isinstance(value, dict | list):
            return MISSING
        document = present_fields(case, CASE_FIELDS)
        if actual:
            document["actual"] = present_fields(actual, self._reply_fields)
        return self._path.find(document)

    def _reachable(self, case: Case, actual: AgentOutput | None) -> JsonObject:
        """This runs for every case, so it builds only the part of the document that the stem can reach."""
        if self.root != "actual":
            value = getattr(case, self.root)
            return {} if value is None else {self.root: value}
        assert actual is not None
        if self.field is None:
            return {"actual": present_fields(actual, REPLY_FIELDS)}
        value = getattr(actual, self.field)
        return {} if value is None else {"actual": {self.field: value}}

    def lacking(self, ref: str, key: str = "expected_path") -> Problem:
        message = f"the case has no value at `{self.expression}`, which {ref} needs"
        return Problem(message, f"Add it to the case, or set the binding's `config.{key}`.", self.place)


selector = lru_cache(maxsize=256)(Selector)
"""Each case may have checks of its own, and all of them use the same few paths."""


def _check_path(expression: str) -> str:
    try:
        JsonPath(expression)
    except ValueError as error:
        raise invalid(str(error), "Write a path such as `$.expected.label` or `$.actual.structured.label`.") from None
    # `$..label` is refused too: it would select the expected value and the reply alike, and so always match.
    first, *in_filters = _heads(expression)
    for root, field in [first, *(head for head in in_filters if head[0])]:
        _check_head(expression, root, field)
    _check_item_keys(expression)
    return expression


def _check_head(expression: str, root: str, field: str | None) -> None:
    if root not in (*CASE_FIELDS, "actual"):
        starts = ", ".join(f"`$.{name}`" for name in (*CASE_FIELDS, "actual"))
        raise invalid(f"`{expression}` does not lead into the case or the reply", f"Start it with one of {starts}.")
    if root == "actual" and field is not None and field not in REPLY_FIELDS:
        remedy = f"{suggest(field, REPLY_FIELDS)} The fields of a JSON reply are under `$.actual.structured`."
        raise invalid(f"a reply has no `{field}`", remedy)


def _check_item_keys(expression: str) -> None:
    """`$.actual.tool_calls[*].args` finds an empty list in every reply, and that passes a check that forbids."""
    root, field = _heads(expression)[0]
    into = _INTO_ITEMS.match(expression)
    if into is None or root != "actual" or field not in _ITEM_KEYS:
        return
    for key in (*_ITEM_KEY.findall(into["choice"] or ""), *into.groups()[-2:]):
        if key and key not in _ITEM_KEYS[field]:
            raise invalid(f"the items of `{field}` have no `{key}`", suggest(key, _ITEM_KEYS[field]))


def _check_reads_reply(expression: str) -> str:
    if not Selector(expression).reads_reply:
        raise invalid(f"`{expression}` does not look at the reply, so no reply could fail", "Start it with `$.actual`.")
    return expression


def _rooted(path: str) -> str:
    rooted = path if path.startswith("$") else f"$.{path}"
    try:
        JsonPath(rooted)
    except ValueError as error:
        raise invalid(str(error), "Write a path such as `$.id`, `$['first name']` or `$.items[*].id`.") from None
    return rooted


def inner_paths(paths: list[str], *own_paths: str) -> list[JsonPath]:
    """`$.expected.id` can only mean `$.id`, and is what someone who has just written `expected_path` will type."""
    prefixes = [f"{own}." for own in own_paths]
    return [
        JsonPath(next((f"$.{path.removeprefix(prefix)}" for prefix in prefixes if path.startswith(prefix)), path))
        for path in paths
    ]


InnerPath = Annotated[str, AfterValidator(_rooted)]
"""A path into the value that a built-in compares. It may leave out the `$.`."""
ExpectedPath = Annotated[str, AfterValidator(_check_path)]
ActualPath = Annotated[ExpectedPath, AfterValidator(_check_reads_reply)]
