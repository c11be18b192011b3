"""Which case has each id, across all the files of a run."""

from collections.abc import Callable
from typing import TypeAlias

from vigilo.loading.datasets.case_ids import IdTable, derived_uuid

Describe: TypeAlias = Callable[[int], str]
"""Names the case at a position in its file, which is a line or an index."""

_POSITIONS = 2**32


class Claims:
    """Files are read one after the other, and each calls `begin` before it claims an id."""

    def __init__(self) -> None:
        self._files: list[tuple[str, Describe]] = []
        self._places = IdTable()
        self._copies = IdTable()

    def begin(self, name: str, describe: Describe) -> None:
        self._files.append((name, describe))

    def claim(self, case_id: str, position: int) -> int | None:
        """The place of an earlier case with this id, for `describe`."""
        return self._places.swap(case_id, (len(self._files) - 1) * _POSITIONS + position)

    def next_copy(self, case_id: str, content: str) -> str:
        """The id for one more case with the content that `case_id` was derived from."""
        return derived_uuid("content", f"{content}:{self._copies.count(case_id) + 1}")

    def describe(self, place: int) -> str:
        index, position = divmod(place, _POSITIONS)
        name, describe = self._files[index]
        return describe(position) if index == len(self._files) - 1 else f"in {name}, {describe(position)}"
