"""Checks such as `contains: refunded`, each of which is a short way to bind a built-in evaluator."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Annotated, Any, NamedTuple, TypeAlias

from pydantic import WithJsonSchema

from vigilo.model.config import is_ignored_key, quote
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.jsonvalue import Json, JsonObject, as_list, parse

DIMENSION = "checks"
JUDGE_REF = "core/llm-judge:1.0.0"
MAX_CHECKS = 1000

# The built-in finds the other patterns that match everything, but tries none that has an anchor.
_ONE_ANCHOR = re.compile(r"(\(\?[a-z]+\))?(\^(\.\*)?|(\.\*)?\$)")


def _unusable(value: Json, flaw: str, remedy: str) -> InputError:
    return InputError(Problem(f"{quote(value)} {flaw}", remedy))


def _as_written(value: Json) -> Json:
    return value


def _not_boolean(value: Json) -> Json:
    """YAML reads `True` as `true`, which a reply of `True` does not equal."""
    for item in as_list(value):
        if item is None or isinstance(item, bool):
            raise _unusable(item, "is not read as text", "Put it in quotes, spelt as the reply has it.")
    return value


def _texts(value: Json) -> list[Json]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            parse(value)
            raise _unusable(
                value,
                "is a list inside a text",
                "Write it without the outer quotes. In a table, end the header in `:json`.",
            )
    return [_without_last_line_break(item) for item in as_list(value)]


def _without_last_line_break(value: Json) -> Json:
    """YAML's block text and a file's text end in one, and a forbidden value would be found only before one."""
    return value.rstrip("\r\n") or value if isinstance(value, str) else value


def _text(value: Json) -> str:
    if not isinstance(value, str):
        raise _unusable(value, "is not one text", "Put it in single quotes. For several, write a check for each.")
    return value


def _pattern(value: Json) -> str:
    if "\b" in _text(value):
        remedy = r"In YAML, put a pattern in single quotes. In JSON, write `\\b`, and in Python, `r'…'`."
        raise _unusable(value, r"holds a backspace, which is what `\b` means between double quotes", remedy)
    if _ONE_ANCHOR.fullmatch(value):
        raise _unusable(value, "matches every reply", "Make it match at least one character.")
    return str(_without_last_line_break(value))


def _schema(value: Json) -> Json:
    if value is True or (isinstance(value, dict) and _CONSTRAINTS.isdisjoint(value)):
        remedy = "Write a JSON Schema, such as `{type: object, required: [label]}`. To compare values, use `json`."
        raise _unusable(value, "is a schema that any JSON fits", remedy)
    return value


_CONSTRAINTS = {
    *("type", "enum", "const", "required", "properties", "patternProperties", "additionalProperties", "items"),
    *("prefixItems", "contains", "allOf", "anyOf", "oneOf", "not", "if", "$ref", "pattern", "format", "minimum"),
    *("maximum", "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
}


def _text_or_json(value: Json) -> JsonObject:
    return {"actual_path": "$.actual.structured"} if isinstance(value, dict | list) else {}


def _call_settings(value: Json) -> JsonObject:
    has_names_only = all(isinstance(call, str) for call in as_list(value))
    return {"match_mode": "names_only" if has_names_only else "partial_arguments", "allow_extra": True}


class CheckKind(NamedTuple):
    builtin: str
    key: str
    """The key of the built-in's config that takes the check's value."""
    settings: JsonObject | Callable[[Json], JsonObject]
    """The rest of that config, which may depend on the value."""
    shape: JsonObject
    """The value's JSON Schema, for editors."""
    description: str
    read: Callable[[Json], Json] = _as_written
    """Gives the value as the built-in takes it. Raises InputError."""

    @property
    def ref(self) -> str:
        return f"core/{self.builtin}:1.0.0"

    @property
    def takes_data(self) -> bool:
        """Whether a table's cell that starts with a bracket is JSON. To the other checks it may be text."""
        return self.shape in (_OBJECT, _CHOICES, _CALLS)


def _one_or_many(shape: JsonObject) -> JsonObject:
    return {"anyOf": [shape, {"type": "array", "items": shape, "minItems": 1}]}


_TEXT = {"type": "string", "minLength": 1}
_WORD = {"type": ["string", "number"], "minLength": 1}
_WORDS = _one_or_many(_WORD)
_OBJECT = {"type": "object", "minProperties": 1}
_VALUE = {"type": ["string", "number", "object", "array"]}
_CHOICES = {"type": "array", "items": _WORD, "minItems": 1}
_CALL = {"type": "object", "properties": {"name": _TEXT, "arguments": {"type": "object"}}}
_CALLS = _one_or_many({"anyOf": [_TEXT, _CALL]})

_NOWHERE = {"mode": "none", "ignore_case": True, "turns": "all"}
_NO_MATCH = {"must_match": False, "turns": "all"}
_NOT_MADE = {"match_mode": "partial_arguments", "forbid": True}

KINDS = {
    "equals": CheckKind("exact-match", "expected", _text_or_json, _VALUE, "The reply is this.", _not_boolean),
    "one_of": CheckKind("exact-match", "expected", {"one_of": True}, _CHOICES, "It is one of these.", _not_boolean),
    "contains": CheckKind("contains", "values", {}, _WORDS, "The reply has this, or all of these.", _texts),
    "not_contains": CheckKind("contains", "values", _NOWHERE, _WORDS, "No turn has this, in any case.", _texts),
    "regex": CheckKind("regex", "pattern", {}, _TEXT, "This pattern is found in the reply.", _pattern),
    "not_regex": CheckKind("regex", "pattern", _NO_MATCH, _TEXT, "This pattern is found in no turn.", _pattern),
    "number": CheckKind("within-tolerance", "expected", {}, _WORD, "The reply's last number is this."),
    "json": CheckKind("json-match", "expected", {}, _OBJECT, "The reply is JSON with these fields."),
    "schema": CheckKind("json-schema", "schema", {}, _OBJECT, "The reply is JSON that fits this schema.", _schema),
    "state": CheckKind("state-match", "expected", {"match_mode": "partial"}, _OBJECT, "The end state has these."),
    "calls": CheckKind(
        "tool-call-match", "expected", _call_settings, _CALLS, "The agent made this call, or all of these."
    ),
    "not_calls": CheckKind("tool-call-match", "expected", _NOT_MADE, _CALLS, "The agent made no such call."),
    "judge": CheckKind("llm-judge", "rubric", {}, _TEXT, "The profile's `judge` finds this rubric met.", _text),
}

CHECK_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {name: kind.shape | {"description": kind.description} for name, kind in KINDS.items()},
    "patternProperties": {"^x-": {}},
    "additionalProperties": False,
    "minProperties": 1,
}


def checks_schema(item: JsonObject) -> JsonObject:
    return {"anyOf": [{"type": "array", "items": item, "maxItems": MAX_CHECKS}, item, {"type": "null"}]}


WrittenChecks: TypeAlias = Annotated[Any, WithJsonSchema(checks_schema(CHECK_SCHEMA))]
"""A case's `checks` as its file has them, which `read_checks` checks."""

_HOW_TO_WRITE = "Write each check as `- NAME: VALUE`, such as `- contains: refunded`."
_BINDING_KEYS = ("ref", "config", "dimension", "weight", "blocking", "required")


class Check(NamedTuple):
    name: str
    value: Json
    path: KeyPath
    """Where it is written, from the `checks` key down."""

    @property
    def is_binding(self) -> bool:
        """Whether `value` is a full binding, as only a profile may have."""
        return self.name == "ref"

    def claim_key(self, taken: set[str]) -> str:
        """Gives its binding's id, which is never redacted: its name, numbered from the second on."""
        key, number = self.name, 1
        while key in taken:
            key = f"{self.name}#{(number := number + 1)}"
        taken.add(key)
        return key

    @property
    def written(self) -> JsonObject:
        return {self.name: self.value}

    def config(self) -> JsonObject:
        """Gives the config of its built-in. Raises InputError, with no path."""
        kind = KINDS[self.name]
        if self.value is None or (isinstance(self.value, str) and not self.value.strip()):
            remedy = "Give it a value, or remove it. Put text that starts with `#`, and the word null, in quotes."
            raise InputError(Problem(f"`{self.name}` is empty, so it checks nothing", remedy))
        return {
            kind.key: kind.read(self.value),
            **(kind.settings(self.value) if callable(kind.settings) else kind.settings),
        }


def read_checks(written: Json, path: KeyPath = (), *, with_bindings: bool = False) -> Iterator[Check | Problem]:
    """Gives each check of a list, or of a mapping such as a table's columns make, and what is no check."""
    if isinstance(written, list) and len(written) > MAX_CHECKS and not path:
        remedy = "Give one check a list of values, or split the case."
        yield Problem(f"there are {len(written):,} checks here, and the limit is {MAX_CHECKS:,}", remedy)
    elif isinstance(written, list) and not path:
        for index, item in enumerate(written):
            yield from read_checks(item, (index,), with_bindings=with_bindings)
    elif not isinstance(written, dict) or all(map(is_ignored_key, written)):
        yield Problem(f"{quote(written)} is not a check", _HOW_TO_WRITE, path)
    elif "ref" in written and with_bindings:
        yield Check("ref", written, path)
    elif "ref" in written:
        remedy = "Move it to the profile's `checks`, or to a group. A dataset cannot name code, a URL or a secret."
        yield Problem("a case cannot have a full binding", remedy, path)
    else:
        for name, value in written.items():
            if name in KINDS:
                yield Check(name, value, (*path, name))
            elif not is_ignored_key(name):
                yield Problem(f"unknown check `{name}`", _instead_of(name, written), (*path, name))


def configs_of(written: Json) -> Iterator[JsonObject]:
    """Gives the config of each of some checks that were found sound."""
    for check in read_checks(written or [], with_bindings=True):
        assert isinstance(check, Check)
        yield check.value.get("config") or {} if check.is_binding else check.config()


def is_within_check(path: KeyPath) -> bool:
    """Says whether a place, counted from a case or a profile, is in the value of a check."""
    return path[:1] == ("checks",) and next((key for key in path[1:] if isinstance(key, str)), None) in KINDS


def _instead_of(name: str, beside: JsonObject) -> str:
    if nearest := get_close_matches(name.lower(), KINDS, n=1, cutoff=0.7):
        return f"Did you mean `{nearest[0]}`?"
    if beside[name] is None and len(beside) > 1:
        return "Between `{` and `}` a comma ends the text. Put text that holds one in quotes."
    if name in ("name", "arguments"):
        return "If it belongs to the call above it, indent it further."
    if name in _BINDING_KEYS or not KINDS.keys().isdisjoint(beside):
        return "A check takes no options. For those, write it in the long form, with a `ref`, in the profile."
    return f"Use one of: {', '.join(KINDS)}."
