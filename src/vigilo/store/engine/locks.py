"""Named locks that end with their holder, however it dies."""

from hashlib import sha256
from pathlib import Path

from filelock import BaseFileLock, FileLock
from sqlalchemy import Connection, func, select, text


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


_FROZEN_HOLDERS = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
    AND wait_event_type = 'Client' AND state_change < now() - make_interval(secs => :secs)
    AND pid IN (
        SELECT pid FROM pg_locks
        WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = :key
    )
""")


def evict_frozen_holders(db: Connection, name: str, secs: float) -> None:
    """Ends the PostgreSQL sessions that hold this lock while their client has been silent for `secs`.

    The server's idle timeout misses a client that froze in the middle of a batch, since it counts that one as active.
    """
    db.execute(_FROZEN_HOLDERS, {"secs": secs, "key": advisory_key(name)})
