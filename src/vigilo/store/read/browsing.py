"""Finding executions for a person to look through: filtered, failures first, and never for long at a time."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, or_, select

from vigilo.model.execution import Verdict
from vigilo.model.jsonvalue import Json, as_text, dump, load
from vigilo.model.run import RunStatus
from vigilo.policy.redaction import is_redacted
from vigilo.store.engine.bulk import plain
from vigilo.store.engine.tables import executions, runs

UNFINISHED = "unfinished"
SECTIONS = ("error", "failed", "passed", UNFINISHED)
"""The order of a listing. Within a section, executions are in dataset order."""

# The rows that one query may read. The clock is looked at between queries.
WINDOW = 1000

_NAMES = (executions.c.case_id, executions.c.case_name, executions.c.cause)
_CONTENT = (executions.c.input_payload, executions.c.expected_output, executions.c.actual)
_ESCAPED_IN_JSON = re.compile(r'["\\\x00-\x1f]')


@dataclass(frozen=True, slots=True)
class Selection:
    """An empty field selects everything."""

    verdict: str = ""
    tag: str = ""
    rule: str = ""
    cause: str = ""
    finding: str = ""
    """`error`, for the executions on which an evaluator errored, whatever their verdict."""
    search: str = ""


class Place(NamedTuple):
    section: str
    position: int


class Found(NamedTuple):
    places: list[Place]
    resume: Place | None
    """Where to go on from, unless the listing has ended."""
    out_of_time: bool = False


def find(
    db: Connection,
    run_id: str,
    selection: Selection,
    *,
    limit: int,
    patience_secs: float,
    after: Place | None = None,
    backwards: bool = False,
) -> Found:
    """The next `limit` matches, or as many as turn up in the time.

    An index of the text would slow every run for the sake of a few searches, so a long search is done in instalments.
    """
    deadline = time.monotonic() + patience_secs
    places: list[Place] = []
    for matches, reached in _windows(db, run_id, selection, after, backwards):
        for place in matches:
            if len(places) == limit:
                return Found(places, places[-1])
            places.append(place)
        if reached and time.monotonic() >= deadline:
            return Found(places, reached, out_of_time=True)
    return Found(places, None)


def _windows(
    db: Connection, run_id: str, selection: Selection, after: Place | None, backwards: bool
) -> Iterator[tuple[Iterator[Place], Place | None]]:
    """Each window's matches, and its last row unless it ends a section."""
    position = executions.c.position
    conditions = list(_rough_conditions(db, selection))
    columns = (executions.c.rule_ids, executions.c.tags, *(_NAMES + _CONTENT if selection.search else ()))
    sections = SECTIONS[::-1] if backwards else SECTIONS
    for section in sections[sections.index(after.section) if after else 0 :]:
        if selection.verdict not in ("", section):
            continue
        verdict = None if section == UNFINISHED else section
        whole = select(position).where(executions.c.run_id == run_id, executions.c.verdict == verdict)
        whole = whole.order_by(position.desc() if backwards else position)
        start = after.position if after and after.section == section else None
        while True:
            window = whole if start is None else whole.where(position < start if backwards else position > start)
            end = db.scalar(window.offset(WINDOW - 1).limit(1))
            if end is not None:
                window = window.where(position >= end if backwards else position <= end)
            rows = db.execute(window.where(*conditions).add_columns(*columns)).all()
            matches = (Place(section, row.position) for row in rows if _matches(row, selection))
            yield matches, None if end is None else Place(section, end)
            if (start := end) is None:
                break


def _rough_conditions(db: Connection, selection: Selection) -> Iterator[ColumnElement[bool]]:
    """Tests on the stored JSON text, which let through every match and few other rows."""
    if selection.finding:
        yield executions.c.evaluator_error_count > 0
    if selection.cause:
        yield executions.c.cause == plain(selection.cause)
    for column, member in ((executions.c.tags, selection.tag), (executions.c.rule_ids, selection.rule)):
        if member:
            yield column.contains(dump(member), autoescape=True)
    if selection.search:
        pattern, columns = _pattern(selection.search), (executions.c.tags, *_NAMES, *_CONTENT)
        # SQLite's LIKE ignores case already, and is far quicker without the `lower()` that stands in for ILIKE.
        on_sqlite = db.dialect.name == "sqlite"
        yield or_(*((column.like if on_sqlite else column.ilike)(pattern, escape="/") for column in columns))


def _pattern(search: str) -> str:
    """Whatever JSON escapes, or SQL cannot fold the case of, is a wildcard."""

    def spell(char: str) -> str:
        if _ESCAPED_IN_JSON.match(char) or (not char.isascii() and char.lower() != char.upper()):
            return "%"
        return f"/{char}" if char in "%_/" else char

    return f"%{''.join(map(spell, search))}%"


def _matches(row: Row[Any], selection: Selection) -> bool:
    for stored, member in ((row.tags, selection.tag), (row.rule_ids, selection.rule)):
        if member and (is_redacted(members := load(stored)) or member not in members):
            return False
    return not selection.search or _mentions(row, selection.search.lower())


def _mentions(row: Row[Any], search: str) -> bool:
    """The stored reply has keys, timings and the raw body too, and a match in those is none."""
    case = map(load, (row.tags, row.input_payload, row.expected_output))
    values = (row.case_id, row.case_name, row.cause, *case, *_said(load(row.actual or "null")))
    text = "\n".join(as_text(value) for value in values if value is not None and not is_redacted(value)).lower()
    return search in text or dump(search)[1:-1] in text


def _said(actual: Json) -> Iterator[Json]:
    if actual:
        yield from (actual.get("text"), actual.get("structured"))
        for call in actual.get("tool_calls", ()):
            yield from call.values()


def trials_of(db: Connection, run_id: str, positions: range) -> list[tuple[int, Verdict | None]]:
    """The position and verdict of each."""
    position = executions.c.position
    query = select(position, executions.c.verdict).where(executions.c.run_id == run_id).order_by(position)
    return [(row[0], row[1]) for row in db.execute(query.where(position.between(positions[0], positions[-1])))]


def newest_runs(db: Connection, profile_id: str, limit: int, offset: int) -> list[tuple[str, RunStatus]]:
    """Ids and statuses, of one profile or, if `profile_id` is empty, of all."""
    query = select(runs.c.id, runs.c.status).order_by(runs.c.created_at.desc()).limit(limit).offset(offset)
    if profile_id:
        query = query.where(runs.c.document.contains(f'"profile":{{"profile_id":{dump(profile_id)},', autoescape=True))
    return [(row.id, row.status) for row in db.execute(query)]
