"""Holds any number of items without holding them in memory."""

import pickle
import sqlite3
from collections.abc import Iterator
from typing import Generic, TypeVar

from vigilo.model.errors import RunError

Item = TypeVar("Item")

BATCH_SIZE = 500


class Spool(Generic[Item]):
    """Gives its items back in order of key. SQLite spills them to a nameless file, which no crash leaves behind."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE items (key PRIMARY KEY, item)")
        self._waiting: list[tuple[int | str, bytes]] = []

    def __del__(self) -> None:
        self._db.close()

    def __setitem__(self, key: int | str, item: Item) -> None:
        self._waiting.append((key, pickle.dumps(item)))
        if len(self._waiting) == BATCH_SIZE:
            self._flush()

    def __getitem__(self, key: int | str) -> Item:
        self._flush()
        item: Item = pickle.loads(self._db.execute("SELECT item FROM items WHERE key = ?", (key,)).fetchone()[0])
        return item

    def __iter__(self) -> Iterator[Item]:
        # As a generator, it keeps the spool open for as long as it is read.
        self._flush()
        for (item,) in self._db.execute("SELECT item FROM items ORDER BY key"):
            yield pickle.loads(item)

    def _flush(self) -> None:
        if not self._waiting:
            return
        try:
            self._db.executemany("INSERT OR REPLACE INTO items VALUES (?, ?)", self._waiting)
        except sqlite3.OperationalError as error:
            raise RunError(f"a temporary file could not be written: {error}. Set TMPDIR to a roomier disk.") from error
        self._waiting.clear()
