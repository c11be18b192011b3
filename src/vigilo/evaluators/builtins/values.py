"""Compares JSON values, and says where they differ."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from vigilo.model.config import quote
from vigilo.model.errors import KeyPath
from vigilo.model.jsonvalue import Json, as_text, dump, parse
from vigilo.support.jsonpath import MISSING


def composed(text: str) -> str:
    """NFC. The looser NFKC would make `2²` equal `22`."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Without letter case. Unicode alone folds the Turkish `İ` to an `i` with a second dot."""
    return composed(composed(text).casefold().replace("i\u0307", "i"))


def is_text_or_number(value: Json) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def text_of(value: Json) -> str:
    """A value as text to search. A list has an item a line, so that its texts are not escaped."""
    return "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def leaves(value: Json) -> Iterator[Json]:
    """Each value that is neither a list nor an object, at any depth."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def texts_in(value: Json) -> Iterator[str]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, str))


def as_data(value: Json) -> Json:
    """The object or list that a text spells in JSON, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return parse(value)
    return value


def searchable(value: Json) -> str:
    """`text_of`, and then any text that JSON's escaping of a quote, a backslash or a line break hid in it."""
    whole = text_of(value)
    if isinstance(value, str) or "\\" not in whole:
        return whole
    items = value if isinstance(value, list) else [value]
    nested = (text for item in items if not isinstance(item, str) for text in texts_in(item))
    return "\n".join([whole, *(text for text in nested if dump(text)[1:-1] != text)])


def spell(path: KeyPath) -> str:
    steps = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{dump(key)}]" for key in path)
    return "".join(steps).removeprefix(".")


@dataclass(frozen=True, slots=True)
class Difference:
    path: KeyPath
    expected: Json
    actual: Json

    def __str__(self) -> str:
        place = spell(self.path) or "the value"
        if self.actual is MISSING:
            return f"{place} is missing (expected {quote(self.expected)})"
        if self.expected is MISSING:
            return f"{place} was not expected (it is {quote(self.actual)})"
        return f"{place} is {quote(self.actual)}, not {quote(self.expected)}"


def differences(
    expected: Json,
    actual: Json,
    path: KeyPath = (),
    *,
    subset: bool = False,
    normal: Callable[[str], str] = composed,
) -> Iterator[Difference]:
    """`1` equals `1.0`, and neither equals `true` or `"1"`. With `subset`, objects may have further keys."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            yield from differences(value, actual.get(key, MISSING), (*path, key), subset=subset, normal=normal)
        if not subset:
            yield from (Difference((*path, key), MISSING, actual[key]) for key in actual if key not in expected)
    elif isinstance(expected, list) and isinstance(actual, list):
        for index in range(max(len(expected), len(actual))):
            wanted, got = (items[index] if index < len(items) else MISSING for items in (expected, actual))
            yield from differences(wanted, got, (*path, index), subset=subset, normal=normal)
    elif isinstance(expected, str) and isinstance(actual, str):
        if expected != actual and normal(expected) != normal(actual):
            yield Difference(path, expected, actual)
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield Difference(path, expected, actual)
