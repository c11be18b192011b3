"""Many rows at once, in bounded memory. They are written as tuples, since SQLAlchemy's handling of each is slow."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import chain, starmap
from typing import Any, TypeVar

from msgspec import Struct, defstruct
from msgspec.msgpack import encode
from sqlalchemy import Connection, Dialect, Result, Select, Table, bindparam

from vigilo.model.jsonvalue import well_formed
from vigilo.model.limits import MIB

Item = TypeVar("Item")

BATCH_SIZE = 500
BATCH_BYTES = 4 * MIB
CASES_PER_FETCH = 16
"""Rows that hold a case or a reply may be megabytes each, so few are fetched at a time."""

# Without adapters of their own, sqlite3 searches for one each time that it binds these, at six times a number's cost.
sqlite3.register_adapter(type(None), lambda nothing: nothing)
sqlite3.register_adapter(bool, int)


def batches(items: Iterable[Item], size: Callable[[Item], int] = lambda item: 0) -> Iterator[list[Item]]:
    """Each batch ends at `BATCH_SIZE` items, or once their sizes add up to `BATCH_BYTES`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= BATCH_BYTES or len(batch) == BATCH_SIZE:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def size_of(row: tuple[Any, ...] | Struct) -> int:
    """Packing a row is quicker than adding up the lengths of its texts."""
    return len(encode(row))


def named_rows(result: Result[*tuple[Any, ...]], size: int = BATCH_SIZE) -> Iterator[Any]:
    """Gives records, `size` fetched at a time. Their fields are far quicker to read than those of SQLAlchemy's rows."""
    return starmap(_row_type(*result.keys()), chain.from_iterable(result.partitions(size)))


@cache
def _row_type(*names: str) -> Any:
    return defstruct("Row", list(map(str, names)), gc=False, array_like=True)


def first_batch(db: Connection, query: Select[*tuple[Any, ...]], **values: object) -> list[Any]:
    """Gives as many of the query's first rows as make one batch."""
    with db.execute(query.limit(BATCH_SIZE), values, execution_options={"yield_per": CASES_PER_FETCH}) as result:
        return next(batches(named_rows(result, CASES_PER_FETCH), size_of), [])


def plain(text: str | None) -> str | None:
    """PostgreSQL's text cannot hold NUL, so both stores keep the symbol for it. JSON columns escape it."""
    return text and text.replace("\0", "␀")


def askable(typed: str) -> str:
    """A name from a command line or a URL, in a form that both databases can look up."""
    return plain(well_formed(typed)) or ""


def insert_rows(
    db: Connection,
    table: Table,
    rows: Sequence[tuple[Any, ...]],
    *,
    columns: tuple[str, ...] | None = None,
    skip_existing: bool = False,
) -> None:
    """Each row has `columns`, by default all of them, in the table's order."""
    if rows:
        db.exec_driver_sql(_insert_sql(db.dialect, table, columns, skip_existing), rows)


def update_rows(db: Connection, table: Table, rows: Sequence[tuple[Any, ...]], *, columns: tuple[str, ...]) -> None:
    """Each row has `columns` in the table's order, and then the primary key."""
    if rows:
        db.exec_driver_sql(_update_sql(db.dialect, table, columns), rows)


@cache
def _insert_sql(dialect: Dialect, table: Table, columns: tuple[str, ...] | None, skip_existing: bool) -> str:
    statement = import_module(f"sqlalchemy.dialects.{dialect.name}").insert(table).inline()
    if skip_existing:
        statement = statement.on_conflict_do_nothing()
    return str(statement.compile(dialect=dialect, column_keys=columns))


@cache
def _update_sql(dialect: Dialect, table: Table, columns: tuple[str, ...]) -> str:
    statement = table.update().where(*(key == bindparam(f"key_{key.name}") for key in table.primary_key))
    return str(statement.compile(dialect=dialect, column_keys=columns))
