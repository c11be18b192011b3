"""Keeping the store's schema and the program in step."""

from contextlib import nullcontext
from pathlib import Path

from sqlalchemy import Connection, Engine, column, inspect, select, table

from vigilo.model.errors import InputError, Problem
from vigilo.store.engine import locks, tables

VERSION_TABLE = "vigilo_version"
MIGRATIONS = Path(__file__).parents[1] / "migrations"
# Read from the file names, since importing Alembic to ask it would slow every command.
REVISIONS = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def require_current(engine: Engine, name: str, file: Path | None) -> None:
    with engine.connect() as db:
        revision = _revision(db, name)
    if revision == REVISIONS[-1]:
        return
    if file is None:
        # Workers that are still running the older program share this database, so upgrading it is a person's decision.
        state = "needs migrating" if revision else "is not set up"
        raise InputError(Problem(f"the store {name} {state}", "Run `vigilo setup` with the same address."))
    migrate(engine, name, file)


def migrate(engine: Engine, name: str, file: Path | None) -> bool:
    """Brings the store to the newest schema in one transaction, and says whether it was behind."""
    from alembic import command
    from alembic.config import Config

    # Switching a file to WAL fails, without waiting, if another process is doing the same.
    with locks.file_lock(file, "schema") if file else nullcontext(), engine.begin() as db:
        locks.hold(db, "schema")
        if _revision(db, name) == REVISIONS[-1]:
            return False
        if file:
            db.exec_driver_sql("PRAGMA journal_mode=WAL")
            db.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            _require_unicode(db, name)
        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
    return True


def _require_unicode(db: Connection, name: str) -> None:
    """Otherwise the first reply with an emoji in it would end its run. SQL_ASCII keeps whatever bytes it is given."""
    encoding = db.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):
        remedy = "Use one made with `createdb --encoding=UTF8 --template=template0`."
        raise InputError(Problem(f"the database {name} is encoded in {encoding}, which cannot hold all text", remedy))


def _revision(db: Connection, name: str) -> str | None:
    present = set(inspect(db).get_table_names())
    if VERSION_TABLE not in present:
        if taken := sorted(present & tables.metadata.tables.keys()):
            message = f"{name} is another program's database: it already has a table named `{taken[0]}`"
            raise InputError(Problem(message, "Give Vigilo a database of its own."))
        return None
    revision: str | None = db.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    if revision is not None and revision not in REVISIONS:
        message = f"the store {name} was written by a newer Vigilo (schema {revision}; this one knows {REVISIONS[-1]})"
        raise InputError(Problem(message, "Upgrade Vigilo. The store was not changed."))
    return revision
