"""Where the store is: its URL as people write it, in the one form that is connected to."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from vigilo.model.errors import InputError, Problem

DEFAULT_FILE = Path(".vigilo", "vigilo.db")

_POSTGRES_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg", "postgresql+psycopg2", "postgresql+asyncpg")
_SEVERAL_HOSTS = re.compile(r"(postgres[^:]*://(?:[^@]*@)?)([^@/?]*,[^@/?]*)([/?][^@]*)?")
_FORMS = "Write sqlite:///path/to/file.db or postgresql://user:password@host/database."


def locate_store(database_url: str | None) -> URL:
    """`DATABASE_URL` is never read: in CI it names the application's own database."""
    written = database_url or os.environ.get("VIGILO_DATABASE_URL") or f"sqlite:///{DEFAULT_FILE}"
    # No message here quotes the URL: where it is malformed, there is no telling which part is the password.
    try:
        url = _parsed(written.strip())
    except (ArgumentError, ValueError):
        raise bad_url("is not a URL", _FORMS) from None
    if url.drivername in _POSTGRES_SCHEMES:
        if "@" in f"{url.host}{url.database}":
            raise bad_url("has more than one `@`", "In a password, write `@` as %40 and `/` as %2F.")
        return url.set(drivername="postgresql")
    if url.drivername != "sqlite":
        raise bad_url(f"names `{url.drivername}`, and the store is SQLite or PostgreSQL", _FORMS)
    if url.host or url.database in (None, "", ":memory:"):
        raise bad_url("names no file", "Write sqlite:///relative/file.db or sqlite:////absolute/file.db.")
    return URL.create("sqlite", database=str(Path(str(url.database)).expanduser().absolute()))


def _parsed(written: str) -> URL:
    """libpq lists several servers with commas between them, and SQLAlchemy takes them only as parameters."""
    if not (found := _SEVERAL_HOSTS.fullmatch(written)):
        return make_url(written)
    servers = [make_url(f"postgresql://{each}") for each in found[2].split(",")]
    hosts, ports = ",".join(each.host or "" for each in servers), ",".join(str(each.port or 5432) for each in servers)
    return make_url(found[1] + (found[3] or "")).update_query_dict({"host": hosts, "port": ports})


def bad_url(fault: str, remedy: str) -> InputError:
    return InputError(Problem(f"the store's address (--database-url or VIGILO_DATABASE_URL) {fault}", remedy))
