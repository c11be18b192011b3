"""Connecting to PostgreSQL, which may stand behind a pooler, and may fall silent."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.exc import ArgumentError

from vigilo.model.errors import missing_extra
from vigilo.store.engine.address import bad_url
from vigilo.support.threads import in_daemon_thread
from vigilo.support.timings import TIMINGS

if TYPE_CHECKING:
    import psycopg

_POSTGRES_DEFAULTS = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "30"}
_PATIENCE_POLL_SECS = 0.1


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


def postgres_engine(url: URL, patience: Patience) -> Engine:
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
