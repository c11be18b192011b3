"""Finding executions for a person to look through: filtered, failures first, and never for long at a time."""

import re
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, func, or_, select

from vigilo.model.execution import Verdict
from vigilo.model.jsonvalue import Json, as_text, dump, load
from vigilo.model.run import RunStatus
from vigilo.policy.redaction import is_redacted
from vigilo.store.engine.bulk import plain
from vigilo.store.engine.tables import attempts, evaluator_results, executions, runs

UNFINISHED = "unfinished"
SECTIONS = ("error", "failed", "passed", UNFINISHED)
"""A listing has this order. Within a section, executions are in dataset order."""

# One query may read this many rows. The clock is looked at between queries.
WINDOW = 1000

# A search reads these columns of each table: first those of plain text, then those of JSON.
_SEARCHED = {
    executions: (
        ("case_id", "case_name", "cause"),
        ("tags", "input_payload", "expected_output", "case_context", "case_metadata", "case_user", "actual"),
    ),
    attempts: (("error", "teardown_error"), ("error_body", "teardown_error_body")),
    evaluator_results: (("reason",), ("evidence",)),
}
# This tells a search for a key with its value, as in `"label":"calm"`, from a search for a value.
# Pages show JSON with and without a space after the colon, so that space is ignored.
_KEY_END = re.compile(r'":\s*')
_ESCAPED_IN_JSON = re.compile(r'["\\\x00-\x1f]')


@dataclass(frozen=True, slots=True)
class ListFilter:
    """An empty field selects everything."""

    verdict: str = ""
    tag: str = ""
    rule: str = ""
    cause: str = ""
    finding: str = ""
    """`error` selects the executions on which an evaluator errored, whatever their verdict."""
    search: str = ""


@dataclass(frozen=True, slots=True)
class Cases:
    """The executions of one run that a selection takes."""

    run_id: str
    selection: ListFilter = ListFilter()
    also_found: Collection[str] = ()
    """The cases with these ids match the search by something outside the run, such as a baseline's reply."""


class Place(NamedTuple):
    section: str
    position: int


class Found(NamedTuple):
    places: list[Place]
    resume: Place | None
    """The listing goes on from here. It is None at the end."""
    out_of_time: bool = False


class MatchCount(NamedTuple):
    total: int
    is_whole: bool
    """If not, time ran out, and there may be more."""
    through: int | None
    """This many matches come up to and with the given place. It is None if time ran out before that."""


def find(
    db: Connection,
    cases: Cases,
    *,
    limit: int,
    time_limit_secs: float,
    after: Place | None = None,
    backwards: bool = False,
) -> Found:
    """Gives the next `limit` matches, or as many as turn up in the time.

    An index of the text would slow every run for the sake of a few searches, so a long search is done in instalments.
    """
    deadline = time.monotonic() + time_limit_secs
    places: list[Place] = []
    for matches, reached in _windows(db, cases, after, backwards):
        for place in matches:
            if len(places) == limit:
                return Found(places, places[-1])
            places.append(place)
        if reached and time.monotonic() >= deadline:
            return Found(places, reached, out_of_time=True)
    return Found(places, None)


def count_matches(db: Connection, cases: Cases, place: Place | None, *, time_limit_secs: float) -> MatchCount:
    """Counts the matches, for as long as the time allows. No `place` stands for the start of the listing."""
    if cases.selection == ListFilter(verdict=cases.selection.verdict):
        return _count_by_index(db, cases, place)
    deadline, mark = time.monotonic() + time_limit_secs, _order(place)
    total = through = 0
    for matches, reached in _windows(db, cases, None, backwards=False):
        for match in matches:
            total += 1
            through += _order(match) <= mark
        if reached and time.monotonic() >= deadline:
            return MatchCount(total, False, through if _order(reached) >= mark else None)
    return MatchCount(total, True, through)


def _count_by_index(db: Connection, cases: Cases, place: Place | None) -> MatchCount:
    total = through = 0
    for section in [cases.selection.verdict] if cases.selection.verdict else SECTIONS:
        counting = _section(cases.run_id, section).with_only_columns(func.count())
        total += (size := db.execute(counting).scalar_one())
        if place and section == place.section:
            through += db.execute(counting.where(executions.c.position <= place.position)).scalar_one()
        elif _order(Place(section, 0)) < _order(place):
            through += size
    return MatchCount(total, True, through)


def _order(place: Place | None) -> tuple[int, int]:
    return (SECTIONS.index(place.section), place.position) if place else (-1, 0)


def _section(run_id: str, section: str) -> Select[Any]:
    verdict = None if section == UNFINISHED else section
    return select(executions.c.position).where(executions.c.run_id == run_id, executions.c.verdict == verdict)


def _windows(
    db: Connection, cases: Cases, after: Place | None, backwards: bool
) -> Iterator[tuple[Iterator[Place], Place | None]]:
    """Yields each window's matches, and its last row unless it ends a section."""
    position = executions.c.position
    sections = SECTIONS[::-1] if backwards else SECTIONS
    for section in sections[sections.index(after.section) if after else 0 :]:
        if cases.selection.verdict not in ("", section):
            continue
        whole = _section(cases.run_id, section).order_by(position.desc() if backwards else position)
        start = after.position if after and after.section == section else None
        while True:
            window = whole if start is None else whole.where(position < start if backwards else position > start)
            end = db.scalar(window.offset(WINDOW - 1).limit(1))
            if end is not None:
                window = window.where(position >= end if backwards else position <= end)
            matches = (Place(section, each) for each in _matching(db, cases, window))
            yield matches, None if end is None else Place(section, end)
            if (start := end) is None:
                break


def _matching(db: Connection, cases: Cases, window: Select[Any]) -> Iterator[int]:
    """SQL tests the stored JSON text, which lets through every match and few other rows. Those are then read."""
    selection, search, own = cases.selection, cases.selection.search, executions.c
    query = window.where(*_prefilters(selection)).add_columns(own.rule_ids, own.case_id, own.tags)
    found: set[int] = set()
    if search:
        found = {*_mentioned_in(db, attempts, cases, window), *_mentioned_in(db, evaluator_results, cases, window)}
        is_found = own.position.in_(found) | own.case_id.in_(cases.also_found)
        query = query.where(is_found | _may_mention(db, executions, search))
        query = query.with_only_columns(own.position, own.rule_ids, *_searched_columns(executions))
    for row in db.execute(query).all():
        is_known = not search or row.position in found or row.case_id in cases.also_found
        if _has_members(row, selection) and (is_known or mentions(_searched_values(executions, row), search)):
            yield row.position


def _mentioned_in(db: Connection, table: Table, cases: Cases, window: Select[Any]) -> Iterator[int]:
    search, in_window = cases.selection.search, table.c.position.in_(window.order_by(None))
    query = select(table.c.position, *_searched_columns(table)).where(table.c.run_id == cases.run_id, in_window)
    rows = db.execute(query.where(_may_mention(db, table, search))).all()
    return (row.position for row in rows if mentions(_searched_values(table, row), search))


def _prefilters(selection: ListFilter) -> Iterator[ColumnElement[bool]]:
    if selection.finding:
        yield executions.c.evaluator_error_count > 0
    if selection.cause:
        yield executions.c.cause == plain(selection.cause)
    for column, member in ((executions.c.tags, selection.tag), (executions.c.rule_ids, selection.rule)):
        if member:
            yield column.contains(dump(member), autoescape=True)


def _searched_columns(table: Table) -> list[ColumnElement[Any]]:
    return [table.c[name] for names in _SEARCHED[table] for name in names]


def _may_mention(db: Connection, table: Table, search: str) -> ColumnElement[bool]:
    # SQLite's LIKE ignores case already, and is far quicker without the `lower()` that stands in for ILIKE.
    on_sqlite, pattern = db.dialect.name == "sqlite", _pattern(search)
    return or_(*((each.like if on_sqlite else each.ilike)(pattern, escape="/") for each in _searched_columns(table)))


def _pattern(search: str) -> str:
    """Whatever JSON escapes, or SQL cannot fold the case of, is a wildcard. So is the end of a key."""

    def spell(char: str) -> str:
        if _ESCAPED_IN_JSON.match(char) or (not char.isascii() and char.lower() != char.upper()):
            return "%"
        return f"/{char}" if char in "%_/" else char

    return "%{}%".format("%".join("".join(map(spell, part)) for part in _KEY_END.split(search)))


def _has_members(row: Row[Any], selection: ListFilter) -> bool:
    for stored, member in ((row.tags, selection.tag), (row.rule_ids, selection.rule)):
        if member and (is_redacted(members := load(stored)) or member not in members):
            return False
    return True


def _searched_values(table: Table, row: Row[Any]) -> Iterator[Json]:
    texts, stored = _SEARCHED[table]
    yield from (getattr(row, name) for name in texts)
    for name in stored:
        value = load(getattr(row, name) or "null")
        yield from _reply_values(value) if name == "actual" else [value]


def _reply_values(actual: Json) -> Iterator[Json]:
    """The stored reply has timings and the raw body too, and a match in those is none."""
    if actual:
        yield from (actual.get(key) for key in ("text", "structured", "tool_calls", "trace", "retrieved", "state"))
        yield (actual.get("metadata") or {}).get("reasoning")
        yield [span["name"] for span in actual.get("spans", ())]


def mentions(values: Iterable[Json], search: str) -> bool:
    """Tells whether any value has the text, in any letter case. A key alone does not count, as every case has it."""
    search, kept = search.lower(), [value for value in values if not is_redacted(value)]
    text = "\n".join(_leaves(kept)).lower()
    if _KEY_END.search(search):
        text = "\n".join([text, *map(as_text, kept)]).lower()
        text, search = (_KEY_END.sub('":', each) for each in (text, search))
    return search in text or dump(search)[1:-1] in text


def _leaves(values: list[Json]) -> Iterator[str]:
    waiting = list(values)
    while waiting:
        match value := waiting.pop():
            # Who speaks in a transcript is as much a label as a key is.
            case {"role": _, "content": said, **rest} | {"kind": _, "payload": said, **rest}:
                waiting += [said, *rest.values()]
            case dict():
                waiting += value.values()
            case list():
                waiting += value
            case _ if value is not None:
                yield as_text(value)


def trials_of(db: Connection, run_id: str, positions: range) -> list[tuple[int, Verdict | None]]:
    """Gives the position and the verdict of each of these executions."""
    position = executions.c.position
    query = select(position, executions.c.verdict).where(executions.c.run_id == run_id).order_by(position)
    return [(row[0], row[1]) for row in db.execute(query.where(position.between(positions[0], positions[-1])))]


def newest_runs(db: Connection) -> list[tuple[str, RunStatus]]:
    """Gives the id and the status of every run."""
    query = select(runs.c.id, runs.c.status).order_by(runs.c.created_at.desc())
    return [(row.id, row.status) for row in db.execute(query)]
