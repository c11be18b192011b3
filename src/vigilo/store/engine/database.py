"""The store: where it is, how it is connected to, and its transactions."""

import math
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeGuard, TypeVar

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, make_url, select
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from vigilo.model.errors import InputError, Problem, RunError, missing_extra
from vigilo.store.engine import schema, tables
from vigilo.support.timings import TIMINGS

if TYPE_CHECKING:
    import psycopg

Result = TypeVar("Result")


class NoStoreError(InputError):
    """Nothing was ever stored here. Reading does not create a store."""


class StoreError(RunError):
    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass
        """The server may be restarting, so the same work is worth another try."""


def is_store_outage(error: BaseException) -> TypeGuard[StoreError]:
    return isinstance(error, StoreError) and error.may_pass


@dataclass(slots=True)
class Patience:
    """Says how long to wait for a PostgreSQL server that is silent.

    A frozen server looks like one that is busy or waits for a lock: its machine still answers TCP, and its own timeouts
    are frozen too. So there is no limit until the caller has a reason for one.
    """

    ends_at: float = math.inf
    has_given_up: bool = False

    def end_in(self, secs: float) -> None:
        """After `secs`, a silence of `store_silence` fails every use of the store, in any thread and for good."""
        self.ends_at = min(self.ends_at, time.monotonic() + secs)

    @contextmanager
    def ending_on_interrupt(self) -> Iterator[None]:
        """What an interrupted command still reads or writes must not keep it from ending."""
        try:
            yield
        except KeyboardInterrupt:
            self.end_in(0)
            raise

    def gives_up(self, silent_since: float) -> bool:
        if time.monotonic() > max(self.ends_at, silent_since + TIMINGS.store_silence):
            self.has_given_up = True
        return self.has_given_up


class Store:
    def __init__(self, database_url: str | None = None) -> None:
        self.url = locate_store(database_url)
        self.file = Path(str(self.url.database)) if self.url.drivername == "sqlite" else None
        without_password = self.url.difference_update_query(["password", "sslpassword"])
        self.name = str(self.file) if self.file else without_password.render_as_string(hide_password=True)
        self.options = ("--database-url", f"sqlite:///{self.name}" if self.file else self.name) if database_url else ()
        """What a later command must be given to find this store, without its password."""
        self.patience = Patience()
        self.engine = _sqlite_engine(self.url) if self.file else _postgres_engine(self.url, self.patience)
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


_POSTGRES_DEFAULTS = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "30"}
_PATIENCE_POLL_SECS = 0.1


def _postgres_engine(url: URL, patience: Patience) -> Engine:
    if not find_spec("psycopg"):
        raise missing_extra("postgres", "A PostgreSQL store")
    try:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query}),
            paramstyle="format",
            client_encoding="utf8",
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ArgumentError:
        raise bad_url("has an option that cannot be used", "After `?`, give only libpq's parameters.") from None
    _wait_with_patience(engine, patience)
    event.listen(engine, "connect", _configure_postgres)
    return engine


def _configure_postgres(connection: "psycopg.Connection", _record: object) -> None:
    """Behind a pooler, the next transaction may get a session that lacks the statements which this one prepared."""
    # A pooler greets its clients with a process id of its own making.
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None
    connection.rollback()


def _wait_with_patience(engine: Engine, patience: Patience) -> None:
    """Has the engine ask `patience` while it waits for the server. Neither libpq nor psycopg can limit that wait."""
    import psycopg
    from psycopg import waiting
    from psycopg.abc import RV, PQGen

    def check(silent_since: float) -> None:
        if patience.gives_up(silent_since):
            raise psycopg.OperationalError(f"it did not answer in {TIMINGS.store_silence:g} s")

    def checked(exchange: PQGen[RV]) -> PQGen[RV]:
        heard_at = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                if ready := (yield awaited):
                    heard_at = time.monotonic()
                check(heard_at)
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: RV = end.value
            return result

    class PatientConnection(psycopg.Connection):
        def wait(self, gen: PQGen[RV], *_args: Any, **_options: Any) -> RV:
            try:
                return waiting.wait(checked(gen), self.pgconn.socket, interval=_PATIENCE_POLL_SECS)
            except KeyboardInterrupt:
                patience.end_in(0)
                # psycopg would go on to wait for the cancelled statement, which a frozen server never ends.
                with suppress(psycopg.Error):
                    self.cancel_safe(timeout=TIMINGS.statement_cancel)
                self.pgconn.finish()
                raise
            except psycopg.OperationalError:
                if patience.has_given_up:
                    self.pgconn.finish()
                raise

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, arguments: Any, options: Any) -> PatientConnection:
        check(began := time.monotonic())
        connecting = in_daemon_thread(lambda: PatientConnection.connect(*arguments, **options), "vigilo-connecting")
        with patience.ending_on_interrupt():
            while not wait([connecting], _PATIENCE_POLL_SECS).done:
                check(began)
        return connecting.result()


def in_daemon_thread(work: Callable[[], Result], name: str) -> Future[Result]:
    """Starts work that may be left behind. An executor's thread would keep the process from ending."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future
