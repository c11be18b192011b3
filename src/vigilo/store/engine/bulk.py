"""Writing many rows at once, as tuples: SQLAlchemy's own handling of each row costs more than the database's."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import Connection, Dialect, Table, bindparam

from vigilo.model.jsonvalue import well_formed

Item = TypeVar("Item")

BATCH_SIZE = 500


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH_SIZE)):
        yield batch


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
