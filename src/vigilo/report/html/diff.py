"""Expected beside actual, line by line, with the words that differ marked."""

import json
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from rapidfuzz.distance import Indel

from vigilo.model.jsonvalue import Json

# A number is one word, so that 1,250.5 against 1,250.7 is marked whole.
_WORD = re.compile(r"\d+(?:[.,]\d+)+|\w+|\s+|.", re.DOTALL)
# Between lines less alike than this, the words in common are chance, and marking the rest is confetti.
_ALIKE = 0.5
# Matching takes quadratic time and memory.
_MAX_ITEMS = 4000


class Span(NamedTuple):
    text: str
    differs: bool = False


class Line(NamedTuple):
    """A side is None where only the other has a line."""

    expected: list[Span] | None
    actual: list[Span] | None
    changed: bool


def spell_pair(expected: Json, actual: Json) -> tuple[str, str]:
    """Keys are sorted, since their order is no difference. Text is quoted only where the type is all that differs."""
    left, right = _spell(expected), _spell(actual)
    if left == right and isinstance(expected, str) != isinstance(actual, str):
        return json.dumps(expected, ensure_ascii=False), json.dumps(actual, ensure_ascii=False)
    return left, right


def _spell(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)


def side_by_side(expected: str, actual: str) -> list[Line]:
    lines = []
    for left, right, same in _runs(expected.split("\n"), actual.split("\n")):
        if same:
            lines += [Line([Span(text)], [Span(text)], changed=False) for text in left]
        else:
            lines += [_changed_line(one, other) for one, other in zip_longest(left, right)]
    return lines


def _changed_line(expected: str | None, actual: str | None) -> Line:
    left, right = _WORD.findall(expected or ""), _WORD.findall(actual or "")
    runs = list(_runs(left, right))
    shared = sum(len(word) for words, _, same in runs if same for word in words)
    if not expected or not actual or 2 * shared < _ALIKE * (len(expected) + len(actual)):
        return Line(_whole(expected), _whole(actual), changed=True)
    return Line(
        [Span("".join(words), not same) for words, _, same in runs if words],
        [Span("".join(words), not same) for _, words, same in runs if words],
        changed=True,
    )


def _whole(text: str | None) -> list[Span] | None:
    return None if text is None else [Span(text)]


def _runs(left: list[str], right: list[str]) -> Iterator[tuple[list[str], list[str], bool]]:
    """Both lists in stretches that are by turns different and the same."""
    left_done = right_done = 0
    for block in Indel.editops(left[:_MAX_ITEMS], right[:_MAX_ITEMS]).as_matching_blocks():
        if not block.size:
            continue
        if block.a > left_done or block.b > right_done:
            yield left[left_done : block.a], right[right_done : block.b], False
        left_done, right_done = block.a + block.size, block.b + block.size
        yield left[block.a : left_done], right[block.b : right_done], True
    if left[left_done:] or right[right_done:]:
        yield left[left_done:], right[right_done:], left[left_done:] == right[right_done:]
