"""Compares two JSON values, and says where they differ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from vigilo.model.config import quote
from vigilo.model.errors import KeyPath
from vigilo.model.jsonvalue import Json, dump
from vigilo.support.jsonpath import MISSING


@dataclass(frozen=True, slots=True)
class JsonDifference:
    """One place where two values differ. The side that has nothing there is MISSING."""

    path: KeyPath
    expected: Json
    actual: Json

    def __str__(self) -> str:
        place = spell_path(self.path) or "the value"
        if self.actual is MISSING:
            return f"{place} is missing (expected {quote(self.expected)})"
        if self.expected is MISSING:
            return f"{place} was not expected (it is {quote(self.actual)})"
        return f"{place} is {quote(self.actual)}, not {quote(self.expected)}"


def differences(
    expected: Json, actual: Json, *, partial: bool = False, normalize: Callable[[str], str] = str
) -> Iterator[JsonDifference]:
    """Yields each difference, depth first, with an object's expected keys before its unexpected ones.

    `1` equals `1.0`, and neither equals `true` or `"1"`. Lists are compared item by item. With `partial`, an object in
    `actual` may have further keys, at any depth. Two texts are equal if `normalize` makes them so.
    """
    return _walk(expected, actual, (), partial, normalize)


def matches(expected: Json, actual: Json, *, partial: bool = False) -> bool:
    """Says whether `differences` would yield nothing."""
    return next(differences(expected, actual, partial=partial), None) is None


def spell_path(path: KeyPath) -> str:
    steps = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{dump(key)}]" for key in path)
    return "".join(steps).removeprefix(".")


def _walk(
    expected: Json, actual: Json, path: KeyPath, partial: bool, normalize: Callable[[str], str]
) -> Iterator[JsonDifference]:
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            yield from _walk(value, actual.get(key, MISSING), (*path, key), partial, normalize)
        if not partial:
            yield from (JsonDifference((*path, key), MISSING, actual[key]) for key in actual if key not in expected)
    elif isinstance(expected, list) and isinstance(actual, list):
        for index, (wanted, got) in enumerate(zip_longest(expected, actual, fillvalue=MISSING)):
            yield from _walk(wanted, got, (*path, index), partial, normalize)
    elif isinstance(expected, str) and isinstance(actual, str):
        if expected != actual and normalize(expected) != normalize(actual):
            yield JsonDifference(path, expected, actual)
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield JsonDifference(path, expected, actual)
