"""Which workers are there for a run, and why some will not take it. PostgreSQL only.

Temporal cannot say: it lists a dead worker for minutes, and a busy one not at all.
"""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, func, insert, select

from vigilo.store.engine.bulk import plain
from vigilo.store.engine.tables import attendance

REPORT_SECS = 2.0
ABSENT_AFTER_SECS = 10.0
FORGOTTEN_AFTER_SECS = 3600.0

# The server's clock, since the machines' own may differ.
_NOW = func.date_part("epoch", func.now())


def report(db: Connection, worker: str, troubles: Mapping[str, str | None]) -> None:
    """Replaces what this worker said before. `troubles` has each run that it knows of: None if it polls for it."""
    long_gone = select(attendance.c.worker).where(attendance.c.seen_at < _NOW - FORGOTTEN_AFTER_SECS)
    db.execute(delete(attendance).where(attendance.c.worker == worker))
    db.execute(delete(attendance).where(attendance.c.worker.in_(long_gone.with_for_update(skip_locked=True))))
    for run_id, trouble in troubles.items():
        db.execute(insert(attendance).values(worker=worker, run_id=run_id, seen_at=_NOW, trouble=plain(trouble)))


def present(db: Connection, run_id: str) -> dict[str, str | None]:
    """Each worker that has lately reported on the run, with its trouble."""
    query = select(attendance.c.worker, attendance.c.trouble).where(attendance.c.run_id == run_id)
    return dict(db.execute(query.where(attendance.c.seen_at > _NOW - ABSENT_AFTER_SECS)).all())
