"""What changed between two runs' profiles: the keys, the items of lists, and the words of long texts."""

from collections.abc import Iterator
from itertools import takewhile, zip_longest
from typing import Literal, NamedTuple

from vigilo.model.errors import KeyPath
from vigilo.model.jsonvalue import Json, JsonObject, canonical, shorten
from vigilo.policy.redaction import redact_profile
from vigilo.report.case_summary import value_text
from vigilo.report.html.diff import stretches, words_of
from vigilo.support.json_diff import matches, spell_path

_SHORT_TEXT = 40
_CONTEXT_CHARS = 40
_MAX_CHARS = 2000
_MAX_PIECES = 200


class Piece(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


class ChangedSetting(NamedTuple):
    key: str
    pieces: list[Piece]


def changed_settings(before: JsonObject, after: JsonObject) -> list[ChangedSetting]:
    """The snapshots already have their credentials masked."""
    if "summary" in (before["persistence"]["mode"], after["persistence"]["mode"]):
        before, after = redact_profile(before), redact_profile(after)
    return [ChangedSetting(spell_path(path), _pieces(old, new)) for path, old, new in _changes(before, after, ())]


def _changes(old: Json, new: Json, path: KeyPath) -> Iterator[tuple[KeyPath, Json, Json]]:
    """A side that has nothing at a path is None, as is a key that is not set."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        for index, one, other in _changed_items(old, new):
            yield from _changes(one, other, (*path, index))
    elif not matches(old, new):
        yield path, old, new


def _changed_items(old: list[Json], new: list[Json]) -> Iterator[tuple[int, Json, Json]]:
    """Items are matched by what they are and not by their place, so that adding one does not change all after it."""
    olds, news = iter(enumerate(old)), iter(enumerate(new))
    for left, right, _ in stretches([_identity(item) for item in old], [_identity(item) for item in new]):
        ones, others = [next(olds) for _ in left], [next(news) for _ in right]
        for one, other in zip_longest(ones, others):
            yield (other or one)[0], one and one[1], other and other[1]


def _identity(item: Json) -> str:
    """An evaluator or a group is still the same one after its settings are edited."""
    names = (item.get(key) for key in ("ref", "id", "name")) if isinstance(item, dict) else ()
    return canonical(next(filter(None, names), item))


def _pieces(old: Json, new: Json) -> list[Piece]:
    if isinstance(old, str) and isinstance(new, str) and max(len(old), len(new)) > _SHORT_TEXT:
        pieces = _changed_words(old, new)
        return pieces[:_MAX_PIECES] + [Piece("same", " [further changes left out]")] * (len(pieces) > _MAX_PIECES)
    removed, added = (shorten(value_text(value), _MAX_CHARS) for value in (old, new))
    if old is None:
        return [Piece("same", "added: "), Piece("added", added)]
    if new is None:
        return [Piece("same", "removed: "), Piece("removed", removed)]
    return [Piece("removed", removed), Piece("same", " → "), Piece("added", added)]


def _changed_words(old: str, new: str) -> list[Piece]:
    left, right = words_of(old), words_of(new)
    # Matching reads only so many words, so the ends that the texts share are taken off first.
    head = _count_shared(left, right)
    tail = _count_shared(left[head:][::-1], right[head:][::-1])
    start, end = "".join(left[:head]), "".join(left[len(left) - tail :])
    pieces = [Piece("same", f"…{start[-_CONTEXT_CHARS:]}" if len(start) > _CONTEXT_CHARS else start)]
    for removed, added, same in stretches(left[head : len(left) - tail], right[head : len(right) - tail]):
        if same:
            pieces.append(Piece("same", shorten("".join(added), 2 * _CONTEXT_CHARS)))
        else:
            pieces.append(Piece("removed", shorten("".join(removed), _MAX_CHARS)))
            pieces.append(Piece("added", shorten("".join(added), _MAX_CHARS)))
    pieces.append(Piece("same", f"{end[:_CONTEXT_CHARS]}…" if len(end) > _CONTEXT_CHARS else end))
    return [piece for piece in pieces if piece.text]


def _count_shared(left: list[str], right: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(left, right, strict=False))))
