"""Holds any number of items without holding them in memory."""

import sqlite3
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Generic, TypeVar

from msgspec.json import Decoder, encode

from vigilo.model.errors import RunError
from vigilo.model.limits import MIB

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """Gives its items back in order of key. SQLite spills them to a nameless file, which no crash leaves behind."""

    def __init__(self, kind: "TypeForm[Item]") -> None:
        """Items are kept as JSON, and read back as `kind`."""
        self._decode: Callable[[bytes], Item] = Decoder(kind).decode
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE items (key PRIMARY KEY, item)")
        self._waiting: list[tuple[int | str, bytes]] = []
        self._waiting_bytes = 0

    def __del__(self) -> None:
        self._db.close()

    def __setitem__(self, key: int | str, item: Item) -> None:
        self._waiting.append((key, written := encode(item)))
        self._waiting_bytes += len(written)
        if self._waiting_bytes > MIB:
            self._flush()

    def __getitem__(self, key: int | str) -> Item:
        self._flush()
        return self._decode(self._db.execute("SELECT item FROM items WHERE key = ?", (key,)).fetchone()[0])

    def __iter__(self) -> Iterator[Item]:
        # As a generator, it keeps the spool open for as long as it is read.
        self._flush()
        for (item,) in self._db.execute("SELECT item FROM items ORDER BY key"):
            yield self._decode(item)

    def _flush(self) -> None:
        if not self._waiting:
            return
        try:
            self._db.executemany("INSERT OR REPLACE INTO items VALUES (?, ?)", self._waiting)
        except sqlite3.OperationalError as error:
            raise RunError(f"a temporary file could not be written: {error}. Set TMPDIR to a roomier disk.") from error
        self._waiting.clear()
        self._waiting_bytes = 0
