"""Named locks that end with their holder, however it dies."""

from hashlib import sha256
from pathlib import Path

from filelock import BaseFileLock, FileLock
from sqlalchemy import Connection, func, select


def file_lock(database: Path, name: str) -> BaseFileLock:
    return FileLock(database.resolve().with_name(f"{database.name}-locks") / name, thread_local=False)


def advisory_key(name: str) -> int:
    return int.from_bytes(sha256(f"vigilo:{name}".encode()).digest()[:8], signed=True)


def hold(db: Connection, name: str, *, shared: bool = False) -> None:
    """Holds the lock until the transaction ends. SQLite needs none, as it has one writer at a time.

    Advisory locks queue fairly. With row locks, a stream of commits could starve `run cancel`.
    """
    if db.dialect.name == "postgresql":
        take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
        db.execute(select(take(advisory_key(name))))
