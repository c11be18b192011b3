"""Keeping the store's schema and the program in step."""

from contextlib import nullcontext
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Column, Connection, Engine, MetaData, PrimaryKeyConstraint, String, Table, inspect, select

from vigilo.model.errors import InputError, Problem
from vigilo.store.engine import locks, tables

VERSION_TABLE = "vigilo_version"
MIGRATIONS = Path(__file__).parents[1] / "migrations"
# Read from the file names, since importing Alembic to ask it would slow every command.
REVISIONS = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))

# This is the table in which Alembic keeps the revision, as Alembic itself would create it.
_version = Table(
    VERSION_TABLE,
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc"),
)


def require_current(engine: Engine, name: str, file: Path | None) -> None:
    """Migrates a SQLite store that is behind. Raises InputError for a PostgreSQL store that is, or for a newer one."""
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
    # Switching a file to WAL fails, without waiting, if another process is doing the same.
    with locks.file_lock(file, "schema") if file else nullcontext(), engine.begin() as db:
        locks.hold(db, "schema")
        if (revision := _revision(db, name)) == REVISIONS[-1]:
            return False
        if file:
            db.exec_driver_sql("PRAGMA journal_mode=WAL")
            db.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            _require_unicode(db, name)
        if revision is None:
            _create(db)
        else:
            run_migrations(db)
    return True


def run_migrations(db: Connection) -> None:
    """Applies each migration that the store lacks, within the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def _create(db: Connection) -> None:
    """Makes what the migrations would make of an empty database, and spares a first run the import of Alembic."""
    tables.metadata.create_all(db, checkfirst=False)
    db.execute(tables.store_identity.insert().values(id=str(uuid4())))
    _version.create(db, checkfirst=True)
    db.execute(_version.insert().values(version_num=REVISIONS[-1]))


def _require_unicode(db: Connection, name: str) -> None:
    """In another encoding, the first reply with an emoji would end its run. SQL_ASCII keeps any bytes it is given."""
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
    revision: str | None = db.scalar(select(_version.c.version_num))
    if revision is not None and revision not in REVISIONS:
        message = f"the store {name} was written by a newer Vigilo (schema {revision}; this one knows {REVISIONS[-1]})"
        raise InputError(Problem(message, "Upgrade Vigilo. The store was not changed."))
    return revision
