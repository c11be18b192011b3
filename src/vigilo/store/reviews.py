"""People's labels, and the replies that were drawn for them. Each belongs to a reply, whichever runs hold it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from importlib import import_module
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, delete, exists, func, select

from vigilo.model.review import Candidate, Label
from vigilo.policy.review import current_draw
from vigilo.store.engine.bulk import BATCH_SIZE, batches, insert_rows, plain
from vigilo.store.engine.tables import IS_LAST_ATTEMPT, attempts, drawn_replies, executions, labels

# Every page of a review needs the draw, and ranking a large run takes most of such a page's time.
_last_draw: dict[tuple[str, int, frozenset[str]], list[int]] = {}


class ReplyPlace(NamedTuple):
    position: int
    case_id: str
    trial: int
    reply_id: str | None


def _is_empty(db: Connection, table: Table) -> bool:
    """Most stores were never reviewed, and asking this first spares them a pass over a run."""
    return not db.scalar(select(exists().select_from(table)))


def _is_in(table: Table) -> Any:
    return exists().where(table.c.reply_id == attempts.c.id).correlate(attempts)


def candidates(db: Connection, run_id: str) -> Iterator[Candidate]:
    query = select(executions.c.position, attempts.c.id, _is_in(drawn_replies))
    query = query.join_from(executions, attempts, IS_LAST_ATTEMPT)
    query = query.where(executions.c.run_id == run_id, executions.c.verdict != "error")
    return map(Candidate._make, db.execute(query.execution_options(yield_per=BATCH_SIZE)))


def draw_of(db: Connection, run_id: str) -> list[int]:
    """Gives the positions that were drawn, in the draw's order."""
    marked = select(attempts.c.id).where(attempts.c.run_id == run_id, _is_in(drawn_replies))
    if _is_empty(db, drawn_replies) or not (drawn := frozenset(db.scalars(marked))):
        return []
    # A verdict is never changed, so a run with as many as before has the same candidates.
    decided = select(func.count()).where(executions.c.run_id == run_id, executions.c.verdict.is_not(None))
    key = (run_id, db.execute(decided).scalar_one(), drawn)
    if (draw := _last_draw.get(key)) is None:
        _last_draw.clear()
        _last_draw[key] = draw = current_draw(list(candidates(db, run_id)))
    return draw.copy()


def labelled_positions(db: Connection, run_id: str, reviewer: str | None = None) -> list[int]:
    """Gives the executions with a label by this reviewer, or else by any, in dataset order."""
    if _is_empty(db, labels):
        return []
    is_labelled = _is_in(labels) if reviewer is None else _is_in(labels).where(labels.c.reviewer == plain(reviewer))
    query = select(attempts.c.position).where(attempts.c.run_id == run_id, is_labelled)
    return list(db.scalars(query.order_by(attempts.c.position)))


def reply_places(db: Connection, run_id: str) -> Iterator[ReplyPlace]:
    """Gives every execution of the run, with the id of its reply if one came."""
    query = select(*executions.c["position", "case_id", "trial"], attempts.c.id).where(executions.c.run_id == run_id)
    query = query.outerjoin_from(executions, attempts, IS_LAST_ATTEMPT & executions.c.actual.is_not(None))
    return map(ReplyPlace._make, db.execute(query.execution_options(yield_per=BATCH_SIZE)))


def labels_of(db: Connection, reply_ids: Collection[str]) -> dict[str, list[Label]]:
    """Gives each reply's labels, oldest first."""
    found = defaultdict(list)
    for batch in () if _is_empty(db, labels) else batches(reply_ids):
        query = select(labels).where(labels.c.reply_id.in_(batch)).order_by(labels.c.created_at, labels.c.reviewer)
        for row in db.execute(query):
            label = Label(label=row.label, note=row.note, reviewer=row.reviewer or None, created_at=row.created_at)
            found[row.reply_id].append(label)
    return found


def drawn_among(db: Connection, reply_ids: Collection[str]) -> set[str]:
    drawn = drawn_replies.c.reply_id
    wanted = () if _is_empty(db, drawn_replies) else batches(reply_ids)
    return {each for batch in wanted for each in db.scalars(select(drawn).where(drawn.in_(batch)))}


def mark_drawn(db: Connection, reply_ids: Iterable[str]) -> None:
    # Writers that take rows in one order cannot deadlock.
    for batch in batches(sorted(reply_ids)):
        insert_rows(db, drawn_replies, [(each,) for each in batch], skip_existing=True)


def add_labels(db: Connection, given: Iterable[tuple[str, Label]], *, only_if_newer: bool = False) -> None:
    """Takes each reply's id with a label, which replaces that reviewer's earlier one."""
    insert = import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert(labels)
    upsert = insert.on_conflict_do_update(
        index_elements=labels.primary_key,
        set_={name: insert.excluded[name] for name in ("label", "note", "created_at")},
        where=labels.c.created_at < insert.excluded.created_at if only_if_newer else None,
    )
    rows = {(reply_id, plain(each.reviewer) or ""): each for reply_id, each in given}
    for batch in batches(sorted(rows)):
        values = [(*key, rows[key].label, plain(rows[key].note), rows[key].created_at) for key in batch]
        db.execute(upsert, [dict(zip(labels.c.keys(), row, strict=True)) for row in values])


def remove_label(db: Connection, reply_id: str, reviewer: str) -> None:
    db.execute(delete(labels).where(labels.c.reply_id == reply_id, labels.c.reviewer == plain(reviewer)))


def delete_unshared(db: Connection, run_id: str) -> int:
    """Removes what belongs to the replies that no other run holds, and gives the number of labels among it."""
    counts = {labels: 0}
    for table in (labels, drawn_replies):
        if not _is_empty(db, table):
            reviewed = select(attempts.c.id).where(attempts.c.id.in_(select(table.c.reply_id).correlate(None)))
            unshared = reviewed.where(attempts.c.run_id == run_id).except_(reviewed.where(attempts.c.run_id != run_id))
            counts[table] = db.execute(delete(table).where(table.c.reply_id.in_(unshared))).rowcount
    return counts[labels]
