"""Which runs have a live process behind them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import Timeout
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from vigilo.store import locks
from vigilo.store.database import Store

# Outlasts a passing `is_owned`, and the moment PostgreSQL takes to notice a dead client.
PATIENCE_SECS = 1.0


@contextmanager
def owning(store: Store, run_id: str, patience_secs: float = PATIENCE_SECS) -> Iterator[bool]:
    """Makes this process the run's owner for the block. Yields False if another live process is."""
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
    db = held.enter_context(store.engine.connect()).execution_options(isolation_level="AUTOCOMMIT")
    # The lock lasts as long as the session, so the connection must be closed and not returned to the pool.
    held.callback(db.invalidate)
    db.execute(select(func.set_config("lock_timeout", f"{patience_secs * 1000:.0f}ms", False)))
    try:
        db.execute(select(func.pg_advisory_lock(locks.advisory_key(f"owner:{run_id}"))))
    except OperationalError as error:
        if error.connection_invalidated:
            raise
        return False
    return True
