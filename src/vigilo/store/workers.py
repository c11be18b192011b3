"""What workers keep in the store: their hold on chunks, and their reports of which runs they serve.

A dead worker reports nothing. So taking a chunk costs it a strike in advance, and a worker that lives to let go of
the chunk takes the strike back. Progress clears them all.

Temporal cannot say who serves a run: it lists a dead worker for minutes, and a busy one not at all.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from vigilo.store.engine import locks
from vigilo.store.engine.bulk import plain
from vigilo.store.engine.tables import attendance, chunks, executions
from vigilo.store.read import runs
from vigilo.store.write import recording
from vigilo.support.timings import TIMINGS

MAX_STRIKES = 3
FORGOTTEN_AFTER_SECS = 3600.0

# Reports go by the server's clock, since the machines' own may differ.
_NOW = func.date_part("epoch", func.now())

Taking: TypeAlias = Literal["taken", "suspect", "failed", "needless"]


class ChunkRow(NamedTuple):
    number: int
    first_position: int
    end_position: int


def unfinished(db: Connection, run_id: str, limit: int) -> list[ChunkRow]:
    query = select(*chunks.c[ChunkRow._fields]).where(chunks.c.run_id == run_id, chunks.c.status != "completed")
    return [ChunkRow(*row) for row in db.execute(query.order_by(chunks.c.number).limit(limit))]


def take(db: Connection, run_id: str, number: int, *, alone: bool) -> Taking:
    """A chunk with a strike is `suspect`: only a worker that holds no other may take it, so it alone is to blame."""
    if not _may_change(db, run_id):
        return "needless"
    chunk = db.execute(select(chunks).where(_is(run_id, number)).with_for_update()).one()
    if chunk.status != "pending":
        return "failed" if chunk.status == "failed" else "needless"
    position = executions.c.position
    progress, open_count = db.execute(
        select(func.sum(executions.c.attempt_count), func.count() - func.count(executions.c.verdict))
        .where(executions.c.run_id == run_id)
        .where(position >= chunk.first_position, position < chunk.end_position)
    ).one()
    progress += chunk.end_position - chunk.first_position - open_count
    strikes = chunk.strikes if progress == chunk.progress else 0
    change = update(chunks).where(_is(run_id, number))
    if strikes >= MAX_STRIKES:
        db.execute(change.values(status="failed"))
        return "failed"
    if strikes and not alone:
        return "suspect"
    db.execute(change.values(strikes=strikes + 1, progress=progress))
    recording.mark_running(db, run_id)
    return "taken"


def let_go(db: Connection, run_id: str, number: int, *, completed: bool) -> None:
    if _may_change(db, run_id):
        change = update(chunks).where(_is(run_id, number), chunks.c.status == "pending")
        if completed:
            db.execute(change.values(status="completed", strikes=0))
        else:
            db.execute(change.where(chunks.c.strikes > 0).values(strikes=chunks.c.strikes - 1))


def first_open_case(db: Connection, run_id: str, positions: range) -> str | None:
    """Returns the id of the first case among these that has no verdict."""
    position = executions.c.position
    query = select(executions.c.case_id).where(executions.c.run_id == run_id, executions.c.verdict.is_(None))
    query = query.where(position >= positions.start, position < positions.stop)
    case_id: str | None = db.scalar(query.order_by(position).limit(1))
    return case_id


def _may_change(db: Connection, run_id: str) -> bool:
    locks.hold(db, run_id, shared=True)
    return runs.is_unfinished(db, run_id)


def _is(run_id: str, number: int) -> ColumnElement[bool]:
    return (chunks.c.run_id == run_id) & (chunks.c.number == number)


def report(db: Connection, worker: str, troubles: Mapping[str, str | None]) -> None:
    """Replaces what this worker said before. `troubles` has each run that it knows of: None if it polls for it."""
    long_gone = select(attendance.c.worker).where(attendance.c.seen_at < _NOW - FORGOTTEN_AFTER_SECS)
    db.execute(delete(attendance).where(attendance.c.worker == worker))
    db.execute(delete(attendance).where(attendance.c.worker.in_(long_gone.with_for_update(skip_locked=True))))
    for run_id, trouble in troubles.items():
        db.execute(insert(attendance).values(worker=worker, run_id=run_id, seen_at=_NOW, trouble=plain(trouble)))


def present(db: Connection, run_id: str) -> dict[str, str | None]:
    """Returns each worker that has lately reported on the run, with its reason for leaving it, if it has one."""
    query = select(attendance.c.worker, attendance.c.trouble).where(attendance.c.run_id == run_id)
    return dict(db.execute(query.where(attendance.c.seen_at > _NOW - TIMINGS.worker_absent)).all())
