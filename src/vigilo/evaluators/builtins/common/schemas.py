"""JSON Schemas: compiled without touching the network or the disk, with errors that say where."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple, NoReturn

import jsonschema_rs

from vigilo.evaluators.builtins.common.evidence import listed
from vigilo.model.jsonvalue import Json, as_list, dump, shorten
from vigilo.support.json_diff import spell_path

_MAX_CHARS_FOR_EVERY_ERROR = 100_000

_HOLD_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_NAME_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_KEYWORDS = (
    *_HOLD_SCHEMAS,
    *_NAME_SCHEMAS,
    *("type", "enum", "const", "required", "pattern", "format", "multipleOf", "uniqueItems", "$ref", "description"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "dependentRequired"),
    *(f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")),
)


class Violation(NamedTuple):
    keyword: str
    """The first keyword that failed."""
    detail: str


class Schema:
    """Raises ValueError if `schema` is not one."""

    def __init__(self, schema: Json) -> None:
        if not isinstance(schema, dict | bool):
            raise ValueError("it should be a mapping, `true` or `false`")
        try:
            self._validator = jsonschema_rs.validator_for(schema, retriever=_refuse, validate_formats=True)
        except jsonschema_rs.ValidationError as error:
            raise ValueError(_sentence(error)) from None
        except jsonschema_rs.ReferencingError as error:
            raise ValueError(error.message) from None

    def violation(self, value: Json) -> Violation | None:
        if self._validator.is_valid(value):
            return None
        errors = self._errors(value)
        return Violation(errors[0].kind.name, listed([_sentence(error) for error in errors]))

    def _errors(self, value: Json) -> list[jsonschema_rs.ValidationError]:
        # A huge reply could hold millions of errors, so only its first is looked for.
        if len(dump(value)) > _MAX_CHARS_FOR_EVERY_ERROR:
            try:
                self._validator.validate(value)
            except jsonschema_rs.ValidationError as error:
                return [error]
        return list(self._validator.iter_errors(value))


def misspelt_keywords(schema: Json) -> Iterator[tuple[str, str]]:
    """Gives each slip with the keyword that was meant. JSON Schema ignores a slip, which then checks nothing."""
    for each in as_list(schema):
        for key, value in each.items() if isinstance(each, dict) else ():
            if key in _HOLD_SCHEMAS:
                yield from misspelt_keywords(value)
            elif key in _NAME_SCHEMAS and isinstance(value, dict):
                yield from misspelt_keywords(list(value.values()))
            elif key not in _KEYWORDS and not key.startswith("x-"):
                yield from ((key, meant) for meant in get_close_matches(key, _KEYWORDS, n=1, cutoff=0.84))


def _refuse(uri: str) -> NoReturn:
    raise LookupError("remote references are never fetched; copy the definition into `$defs`")


def _sentence(error: jsonschema_rs.ValidationError) -> str:
    message = shorten(" ".join(error.message.split()), 240)
    return f"{spell_path(tuple(error.instance_path))}: {message}" if error.instance_path else message
