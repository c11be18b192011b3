"""RFC 9535 JSONPaths. A path to one value is followed here; the library is loaded only for the rest."""

import json
import re
from typing import TYPE_CHECKING, Final

from vigilo.model.jsonvalue import Json

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathQuery


class _Missing:
    def __repr__(self) -> str:
        return "MISSING"

    def __reduce__(self) -> str:
        return "MISSING"


MISSING: Final = _Missing()
"""What a singular path finds where there is no value. Unlike None, it is not a JSON value."""

_PLAIN = re.compile(r"\$(?:\.[A-Za-z_]\w*|\[(?:0|-?[1-9]\d{0,8})\])*", re.ASCII)
_STEP = re.compile(
    r"""\s*(?:\.(?P<name>[^\x00-/:-@\[-^`{-\x7f]+)|\[\s*(?:(?P<index>-?\d+)|(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))\s*\])"""
)


class JsonPath:
    """A compiled path. Raises ValueError if `expression` is not one."""

    def __init__(self, expression: str) -> None:
        self.expression = expression
        self._query = None if _PLAIN.fullmatch(expression) else _compile(expression)
        self.stem, self.singular = _leading_steps(expression)
        self.steps = self.stem if self.singular else None
        """The keys and indexes that lead to the value, if the path can only ever select one."""

    def find(self, document: Json) -> Json:
        """Gives a singular path's value or MISSING, and any other path's list of values."""
        if self.singular:
            return self.find_stem(document)
        assert self._query is not None
        return [node.value for node in self._query.finditer(document)]

    def matches(self, document: Json) -> list[Json]:
        """The selected values that are not null."""
        found = self.find(document)
        return [match for match in ([found] if self.singular else found) if match is not None and match is not MISSING]

    def find_stem(self, document: Json) -> Json:
        """The value that the path leads to before it first branches, or MISSING."""
        for step in self.stem:
            if isinstance(step, str):
                if not isinstance(document, dict) or step not in document:
                    return MISSING
            elif not isinstance(document, list) or not -len(document) <= step < len(document):
                return MISSING
            document = document[step]
        return document

    def places(self, document: Json) -> list[tuple[str | int, ...]]:
        """The keys and indexes that lead to each selected value."""
        self._query = self._query or _compile(self.expression)
        return [node.location for node in self._query.finditer(document)]


def _compile(expression: str) -> "JSONPathQuery":
    if not expression.startswith("$"):
        raise ValueError(f"`{expression}` is not a JSONPath: it must start with `$`, as in `$.answer.text`")
    import jsonpath_rfc9535

    try:
        return jsonpath_rfc9535.compile(expression)
    except (jsonpath_rfc9535.JSONPathError, RecursionError) as error:
        cause = str(error.args[0]).splitlines()[0]
        raise ValueError(f"`{expression}` is not a JSONPath: {cause}") from None


def _leading_steps(valid_expression: str) -> tuple[tuple[str | int, ...], bool]:
    """The steps that each select one value, and whether they are the whole path."""
    steps: list[str | int] = []
    position = 1
    while position < len(valid_expression):
        step = _STEP.match(valid_expression, position)
        if step is None:
            break
        steps.append(step["name"] or (int(step["index"]) if step["index"] else _unquote(step["quoted"])))
        position = step.end()
    return tuple(steps), position == len(valid_expression)


def _unquote(quoted: str) -> str:
    as_json = re.sub(r'\\.|"', lambda found: {"\\'": "'", '"': '\\"'}.get(found[0], found[0]), quoted[1:-1])
    return str(json.loads(f'"{as_json}"'))
