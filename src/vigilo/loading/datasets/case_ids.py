"""Derives ids for cases that lack a UUID, and finds repeated ones in little memory."""

import re
from collections import defaultdict

from blake3 import blake3

_is_uuid = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}").fullmatch
_NUMBER_BYTES = 6


def derived_uuid(kind: str, text: str) -> str:
    """A version 8 UUID. Baselines pair cases by it, so the recipe must never change."""
    digits = blake3(f"{kind}:{text}".encode()).hexdigest(16)
    return f"{digits[:8]}-{digits[8:12]}-8{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def id_and_name(text: str) -> tuple[str, str | None]:
    return (text.lower(), None) if _is_uuid(text) else (derived_uuid("id", text), text)


class IdTable:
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
