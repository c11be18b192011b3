"""Two long values cut down to where they first differ. Whole, they would fill a table's cells with the same start."""

import json
from collections import Counter
from typing import TypeAlias

from rapidfuzz.distance import Prefix

from vigilo.model.jsonvalue import Json, as_text, canonical, dump
from vigilo.report.brief import spell_call

Texts: TypeAlias = tuple[str, str]

FITS_A_CELL = 40
NOTHING = "(nothing)"

_LEAD_IN = 14


def narrowed(expected: Json, actual: Json) -> Texts:
    expected, actual = json.loads(dump([expected, actual]), parse_float=_whole_if_it_is)
    return _narrowed(expected, actual, "")


def _whole_if_it_is(spelling: str) -> float:
    """250.0 against 250 is not the difference that anyone is looking for."""
    number = float(spelling)
    return int(number) if number.is_integer() else number


def _narrowed(expected: Json, actual: Json, key: str) -> Texts:
    """`key` is the nearest one above the two values."""
    if _is_call(expected) and _is_call(actual):
        if expected["name"] == actual["name"]:
            return _narrowed(expected["arguments"], actual["arguments"], expected["name"])
    elif isinstance(expected, dict) and isinstance(actual, dict):
        for name in expected | actual:
            if name not in expected or name not in actual:
                left, right = (
                    f"{name}: {dump(side[name])}" if name in side else NOTHING for side in (expected, actual)
                )
                return left, right
            if canonical(expected[name]) != canonical(actual[name]):
                return _narrowed(expected[name], actual[name], name)
    elif isinstance(expected, list) and isinstance(actual, list):
        missing, extra = _not_in(actual, expected), _not_in(expected, actual)
        if missing and extra and isinstance(missing[0], dict | list):
            return _narrowed(missing[0], extra[0], key)
        if missing or extra:
            return _labelled(key, *(", ".join(map(_spell, items)) or NOTHING for items in (missing, extra)))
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


def _is_call(value: Json) -> bool:
    return isinstance(value, dict) and value.keys() == {"name", "arguments"} and isinstance(value["name"], str)


def _spell(value: Json) -> str:
    return spell_call(value) if _is_call(value) else as_text(value)


def _from_difference(left: str, right: str) -> Texts:
    same = Prefix.similarity(left, right)
    return (left, right) if same < FITS_A_CELL else (f"…{left[same - _LEAD_IN :]}", f"…{right[same - _LEAD_IN :]}")


def _labelled(key: str, *texts: str) -> Texts:
    left, right = (f"{key}: {text}" if key else text for text in texts)
    return left, right
