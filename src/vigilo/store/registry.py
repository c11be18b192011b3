"""Published WebAssembly evaluators, kept by content hash."""

from sqlalchemy import select

from vigilo.model.errors import InputError, Problem
from vigilo.policy.identity import digest
from vigilo.store.engine import locks
from vigilo.store.engine.bulk import insert_rows
from vigilo.store.engine.database import NoStoreError, Store
from vigilo.store.engine.tables import components, published_evaluators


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

    def publish(self, ref: str, content: bytes) -> bool:
        """Says whether the ref is new. Raises InputError if it names other bytes."""
        content_hash = digest(content)
        query = select(published_evaluators.c.content_hash).where(published_evaluators.c.ref == ref)
        with self._store.writing() as db:
            locks.hold(db, "registry")
            if held := db.scalar(query):
                refuse_change(ref, held, content_hash)
                return False
            insert_rows(db, components, [(content_hash, content)], skip_existing=True)
            insert_rows(db, published_evaluators, [(ref, content_hash)])
        return True


def refuse_change(ref: str, held: str, offered: str) -> None:
    if held != offered:
        message = f"{ref} is already published with other content ({held[:12]}; this file is {offered[:12]})"
        raise InputError(Problem(message, "A published ref never changes. Publish this file under a new version."))
