"""Which runs have a live process behind them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import Timeout
from sqlalchemy import Connection, select
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from vigilo.store.engine import locks
from vigilo.store.engine.database import Store
from vigilo.support.timings import TIMINGS


@contextmanager
def owning(store: Store, run_id: str, patience_secs: float | None = None) -> Iterator[bool]:
    """Makes this process the run's owner for the block. Yields False if another live process is."""
    patience_secs = patience_secs or TIMINGS.owner_patience
    store.open(create=True)
    with ExitStack() as held:
        with store.explaining_errors():
            if store.file:
                taken = _take_file(held, store.file, run_id, patience_secs)
            else:
                taken = _take_advisory(held, store, run_id, patience_secs)
        yield taken


def is_owned(store: Store, run_id: str) -> bool:
    with owning(store, run_id, patience_secs=0.02) as taken:
        return not taken


def _take_file(held: ExitStack, database: Path, run_id: str, patience_secs: float) -> bool:
    try:
        held.enter_context(locks.file_lock(database, run_id).acquire(timeout=patience_secs))
    except Timeout:
        return False
    return True


def _take_advisory(held: ExitStack, store: Store, run_id: str, patience_secs: float) -> bool:
    take = partial(_transaction_with_lock, store, run_id, patience_secs)
    if (db := take()) is None:
        return False
    done = threading.Event()
    keeper = threading.Thread(target=_keep, args=(db, take, done), name="vigilo-owner", daemon=True)
    keeper.start()
    held.callback(keeper.join, TIMINGS.owner_patience)
    held.callback(done.set)
    return True


def _keep(db: Connection | None, take: Callable[[], Connection | None], done: threading.Event) -> None:
    """The lock ends with its connection, and a run outlives a restart of the server or a dropped connection."""
    while not done.wait(TIMINGS.owner_poll):
        if db is not None:
            try:
                db.execute(select(1))
            except SQLAlchemyError:
                _end(db)
                db = None
        if db is None:
            with suppress(SQLAlchemyError):
                db = take()
    if db is not None:
        _end(db)


def _transaction_with_lock(store: Store, run_id: str, patience_secs: float) -> Connection | None:
    """Gives a connection whose open transaction holds the run's lock, or None if another holds it.

    A session's lock would not do, since a pooler lends a session to others between transactions. At this level of
    isolation an idle transaction keeps no snapshot, so it does not hold back vacuum.
    """
    with ExitStack() as unless_taken:
        db = store.engine.connect().execution_options(isolation_level="READ COMMITTED")
        unless_taken.callback(_end, db)
        db.exec_driver_sql(f"SET LOCAL lock_timeout = '{patience_secs * 1000:.0f}ms'")
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        try:
            locks.hold(db, f"owner:{run_id}")
        except OperationalError as error:
            if error.connection_invalidated:
                raise
            return None
        unless_taken.pop_all()
    return db


def _end(db: Connection) -> None:
    """A connection that is lost has let go of its lock already."""
    with suppress(SQLAlchemyError):
        db.close()
