"""How each database is connected to."""

import sqlite3
from importlib.util import find_spec

from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.exc import ArgumentError

from vigilo.model.errors import missing_extra
from vigilo.store.engine.location import bad_url

# Long enough to wait behind another process that is storing a million cases.
SQLITE_BUSY_TIMEOUT_SECS = 600

_POSTGRES_DEFAULTS = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "30"}


def connect(url: URL) -> Engine:
    # Parameters hold cases and replies, which must stay out of error messages.
    if url.drivername == "sqlite":
        engine = create_engine(url, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECS}, hide_parameters=True)
        event.listen(engine, "connect", _configure_sqlite)
        return engine
    if not find_spec("psycopg"):
        raise missing_extra("postgres", "A PostgreSQL store")
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query}),
            paramstyle="format",
            client_encoding="utf8",
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ArgumentError:
        raise bad_url("has an option that cannot be used", "After `?`, give only libpq's parameters.") from None


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # FULL makes a commit survive a power cut as well as a crash. Deleted runs leave no bytes behind in used pages.
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=FAST", "cache_size=-16000"):
        connection.execute(f"PRAGMA {pragma}")
