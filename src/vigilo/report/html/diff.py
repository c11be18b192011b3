"""Expected beside actual, line by line, with the words that differ marked."""

import json
import re
from collections.abc import Iterator
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import NamedTuple

from rapidfuzz.distance import Indel

from vigilo.model.jsonvalue import Json, dump

# A number is one word, so that 1,250.5 against 1,250.7 is marked whole.
_WORD = re.compile(r"\d+(?:[.,]\d+)+|\w+|\s+|.", re.DOTALL)
# Between lines less alike than this, the words in common are chance, and marking the rest would only distract.
_ALIKE = 0.4
# Matching takes quadratic time and memory.
_MAX_ITEMS = 4000
_FITS_A_LINE = 52
_CONTEXT_LINES = 3


class DiffSpan(NamedTuple):
    text: str
    differs: bool = False


class DiffLine(NamedTuple):
    """A side is None where only the other has a line."""

    expected: list[DiffSpan] | None
    actual: list[DiffSpan] | None
    changed: bool


def spell_pair(expected: Json, actual: Json) -> tuple[str, str]:
    """Text is quoted only where the type is all that differs."""
    left, right = (value if isinstance(value, str) else _outline(value) for value in (expected, actual))
    if left == right and isinstance(expected, str) != isinstance(actual, str):
        return dump(expected), dump(actual)
    return left, right


def _outline(value: Json, indent: str = "") -> str:
    """Gives JSON with sorted keys and no commas between lines, since neither order nor commas are a difference."""
    flat = json.dumps(value, sort_keys=True, ensure_ascii=False)
    if not isinstance(value, dict | list) or len(flat) <= _FITS_A_LINE:
        return flat
    inner = f"{indent}  "
    if isinstance(value, list):
        items = [_outline(item, inner) for item in value]
    else:
        plain_first = sorted(value, key=lambda key: (isinstance(value[key], dict | list), key))
        items = [f"{dump(key)}: {_outline(value[key], inner)}" for key in plain_first]
    return "\n".join([flat[0], *(inner + item for item in items), indent + flat[-1]])


def side_by_side(expected: str, actual: str) -> list[DiffLine]:
    lines = []
    for left, right, same in stretches(expected.split("\n"), actual.split("\n")):
        if same:
            lines += [DiffLine([DiffSpan(text)], [DiffSpan(text)], changed=False) for text in left]
        else:
            lines += [_changed_line(one, other) for one, other in zip_longest(left, right)]
    return lines


def folded(lines: list[DiffLine]) -> list[DiffLine | int]:
    """A long stretch that is the same on both sides keeps its ends, and the count of its other lines."""
    shown: list[DiffLine | int] = []
    for changed, group in groupby(lines, attrgetter("changed")):
        stretch = list(group)
        if changed or (hidden := len(stretch) - 2 * _CONTEXT_LINES) < _CONTEXT_LINES:
            shown += stretch
        else:
            shown += [*stretch[:_CONTEXT_LINES], hidden, *stretch[-_CONTEXT_LINES:]]
    return shown


def _changed_line(expected: str | None, actual: str | None) -> DiffLine:
    left, right = words_of(expected or ""), words_of(actual or "")
    runs = list(stretches(left, right))
    shared = sum(len(word) for words, _, same in runs if same for word in words)
    if not expected or not actual or 2 * shared < _ALIKE * (len(expected) + len(actual)):
        return DiffLine(_whole(expected), _whole(actual), changed=True)
    return DiffLine(
        [DiffSpan("".join(words), not same) for words, _, same in runs if words],
        [DiffSpan("".join(words), not same) for _, words, same in runs if words],
        changed=True,
    )


def words_of(text: str) -> list[str]:
    """Gives the words and what is between them, which together are the text."""
    return _WORD.findall(text)


def _whole(text: str | None) -> list[DiffSpan] | None:
    return None if text is None else [DiffSpan(text)]


def stretches(left: list[str], right: list[str]) -> Iterator[tuple[list[str], list[str], bool]]:
    """Yields both lists in stretches that are by turns different and the same."""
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
