"""The store, and its transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeGuard

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, select
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from vigilo.model.errors import InputError, Problem, RunError
from vigilo.store.engine import schema, tables
from vigilo.store.engine.address import DEFAULT_FILE, locate_store
from vigilo.store.engine.postgres import Patience, postgres_engine
from vigilo.support.timings import TIMINGS


class NoStoreError(InputError):
    """Nothing was ever stored here. Reading does not create a store."""


class StoreError(RunError):
    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass
        """The server may be restarting, so the same work is worth another try."""


def is_store_outage(error: BaseException) -> TypeGuard[StoreError]:
    return isinstance(error, StoreError) and error.may_pass


class Store:
    def __init__(self, database_url: str | None = None) -> None:
        self.url = locate_store(database_url)
        self.file = Path(str(self.url.database)) if self.url.drivername == "sqlite" else None
        without_password = self.url.difference_update_query(["password", "sslpassword"])
        self.name = str(self.file) if self.file else without_password.render_as_string(hide_password=True)
        self.options = ("--database-url", f"sqlite:///{self.name}" if self.file else self.name) if database_url else ()
        """What a later command must be given to find this store, without its password."""
        self.patience = Patience()
        self.engine = _sqlite_engine(self.url) if self.file else postgres_engine(self.url, self.patience)
        self._opened = False
        self._opening = threading.Lock()
        self._follows_path = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        """Drops the connections. Further use makes new ones."""
        self.engine.dispose()

    def follow_path(self) -> None:
        """From now on, each use opens whatever SQLite file is at the path, and holds nothing open afterwards.

        A connection that was kept would go on reading a store that has been deleted and made anew.
        """
        if self.file:
            self.close()
            self.engine, self._opened, self._follows_path = _sqlite_engine(self.url, pooled=False), False, True

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent snapshot."""
        self.open(create=False)
        with self.explaining_errors(), self.engine.connect() as db:
            db.exec_driver_sql("BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends."""
        self.open(create=True)
        with self.explaining_errors(), self.engine.begin() as db:
            if self.file:
                db.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                db.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{TIMINGS.idle_writer:g}s'")
            yield db

    def open(self, *, create: bool) -> None:
        with self._opening, self.explaining_errors():
            if self.file and not self.file.exists():
                self._make_room(self.file, create)
            if not self._opened:
                schema.require_current(self.engine, self.name, self.file)
                self._opened = not self._follows_path

    def set_up(self) -> bool:
        """Creates or migrates the store, and says whether anything changed."""
        with self.explaining_errors():
            if self.file:
                self._make_room(self.file, create=True)
            return schema.migrate(self.engine, self.name, self.file)

    def identity(self) -> str:
        """Tells this store from every other, whatever address it is reached by."""
        with self.reading() as db:
            return str(db.execute(select(tables.store_identity.c.id)).scalar_one())

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            is_outage = self.file is None and not isinstance(error, DataError | IntegrityError | ProgrammingError)
            may_pass = is_outage and not self.patience.has_given_up
            raise StoreError(f"the store {self.name} failed: {cause}", may_pass=may_pass) from error
        except PoolTimeoutError as error:
            raise StoreError(f"the store {self.name} is too slow: no connection came free", may_pass=True) from error
        except OSError as error:
            raise StoreError(f"the store {self.name} failed: {error}") from error

    def _make_room(self, file: Path, create: bool) -> None:
        # SQLite would go on writing to a deleted file, and report a run that nobody can read back.
        if self._opened:
            raise StoreError(f"the store {self.name} was removed while in use")
        if not create:
            remedy = "Start a run with `vigilo run test`, go to the folder where you did, or pass --database-url."
            raise NoStoreError(Problem(f"no runs are stored at {self.name}", remedy))
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.parent.name == DEFAULT_FILE.parent.name:
            (file.parent / ".gitignore").write_text("*\n", encoding="utf-8")


# Long enough to wait behind another process that is storing a million cases.
SQLITE_BUSY_TIMEOUT_SECS = 600


def _sqlite_engine(url: URL, *, pooled: bool = True) -> Engine:
    waiting, pool = {"timeout": SQLITE_BUSY_TIMEOUT_SECS}, None if pooled else NullPool
    # Parameters hold cases and replies, which must stay out of error messages.
    engine = create_engine(url, connect_args=waiting, poolclass=pool, hide_parameters=True)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # FULL makes a commit survive a power cut as well as a crash. Deleted runs leave no bytes behind in used pages.
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=FAST", "cache_size=-16000"):
        connection.execute(f"PRAGMA {pragma}")
