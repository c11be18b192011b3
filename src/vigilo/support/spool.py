"""Holds any number of items without holding them in memory."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from msgspec.json import Decoder, encode

from vigilo.model.errors import RunError
from vigilo.model.limits import MIB

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Item = TypeVar("Item")

_AS_ADDED = "SELECT item FROM items ORDER BY rowid"
_LAST_OF_EACH_KEY = "SELECT item, max(rowid) FROM items GROUP BY key ORDER BY key"


class Spool(Generic[Item]):
    """Gives its items back in order of key. SQLite spills them to a nameless file, which no crash leaves behind."""

    def __init__(self, kind: "TypeForm[Item]") -> None:
        """Items are kept as JSON, and read back as `kind`."""
        self._decode: Callable[[bytes], Item] = Decoder(kind).decode
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE items (key, item)")
        self._waiting: list[tuple[int | str, bytes]] = []
        self._waiting_bytes = 0
        self._last_key: Any = None
        self._is_in_order = True

    def __del__(self) -> None:
        self._db.close()

    def __setitem__(self, key: int | str, item: Item) -> None:
        self._is_in_order = self._is_in_order and (self._last_key is None or self._last_key < key)
        self._last_key = key
        self._waiting.append((key, written := encode(item)))
        self._waiting_bytes += len(written)
        if self._waiting_bytes > MIB:
            self._flush()

    def __getitem__(self, key: int | str) -> Item:
        self._flush()
        with _needing_room():
            # Keeping an index from the start would double the cost of the many spools that are only read through.
            self._db.execute("CREATE INDEX IF NOT EXISTS by_key ON items (key)")
        found = self._db.execute("SELECT item FROM items WHERE key = ? ORDER BY rowid DESC", (key,))
        return self._decode(found.fetchone()[0])

    def __iter__(self) -> Iterator[Item]:
        # As a generator, it keeps the spool open for as long as it is read.
        self._flush()
        with _needing_room():
            for row in self._db.execute(_AS_ADDED if self._is_in_order else _LAST_OF_EACH_KEY):
                yield self._decode(row[0])

    def _flush(self) -> None:
        if not self._waiting:
            return
        with _needing_room():
            self._db.executemany("INSERT INTO items VALUES (?, ?)", self._waiting)
        self._waiting.clear()
        self._waiting_bytes = 0


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise RunError(f"a temporary file could not be written: {error}. Set TMPDIR to a roomier disk.") from error
