"""Published WebAssembly evaluators, kept by content hash."""

from sqlalchemy import select

from vigilo.store.database import NoStoreError, Store
from vigilo.store.tables import components, published_evaluators


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store

    def hashes(self) -> dict[str, str]:
        try:
            with self._store.reading() as db:
                return {row.ref: row.content_hash for row in db.execute(select(published_evaluators))}
        except NoStoreError:
            return {}

    def content(self, content_hash: str) -> bytes:
        query = select(components.c.content).where(components.c.content_hash == content_hash)
        with self._store.reading() as db:
            return bytes(db.execute(query).scalar_one())
