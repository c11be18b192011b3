"""Derives ids for cases that lack a UUID, and finds repeated ids in little memory."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

from blake3 import blake3

_is_uuid = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}").fullmatch
_NUMBER_BYTES = 6
_POSITIONS = 2**32

Describe: TypeAlias = Callable[[int], str]
"""Names the case at a position in its file, which is a line or an index."""


def derived_uuid(kind: str, text: str) -> str:
    """A version 8 UUID. Baselines pair cases by it, so the recipe must never change."""
    digits = blake3(f"{kind}:{text}".encode()).hexdigest(16)
    return f"{digits[:8]}-{digits[8:12]}-8{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def id_and_name(text: str) -> tuple[str, str | None]:
    return (text.lower(), None) if _is_uuid(text) else (derived_uuid("id", text), text)


class _IdTable:
    """A number for each id, in some 25 bytes an entry where a dict takes 170."""

    def __init__(self) -> None:
        self._buckets: defaultdict[bytes, bytearray] = defaultdict(bytearray)

    def swap(self, case_id: str, number: int) -> int | None:
        """Stores `number`, and returns the one that it replaces."""
        digest = blake3(case_id.encode()).digest(14)
        bucket, key, packed = self._buckets[digest[:2]], digest[2:], number.to_bytes(_NUMBER_BYTES)
        if (found := bucket.find(key)) < 0:
            bucket += key + packed
            return None
        slot = slice(found + len(key), found + len(key) + _NUMBER_BYTES)
        earlier, bucket[slot] = int.from_bytes(bucket[slot]), packed
        return earlier

    def count(self, case_id: str) -> int:
        """Adds one to the id's number, and returns the sum."""
        if earlier := self.swap(case_id, 1):
            self.swap(case_id, earlier + 1)
        return (earlier or 0) + 1


class Claims:
    """Records which case has each id, across the files of a run. Each file calls `begin` before it claims an id."""

    def __init__(self) -> None:
        self._files: list[tuple[str, Describe]] = []
        self._places = _IdTable()
        self._copies = _IdTable()

    def begin(self, name: str, describe: Describe) -> None:
        self._files.append((name, describe))

    def claim(self, case_id: str, position: int) -> int | None:
        """Returns the place of an earlier case with this id, which `describe` puts in words, or None."""
        return self._places.swap(case_id, (len(self._files) - 1) * _POSITIONS + position)

    def next_copy(self, case_id: str, content: str) -> str:
        """The id for one more case with the content that `case_id` was derived from."""
        return derived_uuid("content", f"{content}:{self._copies.count(case_id) + 1}")

    def describe(self, place: int) -> str:
        index, position = divmod(place, _POSITIONS)
        name, describe = self._files[index]
        return describe(position) if index == len(self._files) - 1 else f"in {name}, {describe(position)}"
