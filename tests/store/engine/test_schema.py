"""Creating, migrating and refusing stores."""

import os
import sqlite3
import subprocess
import sys
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, inspect, text, update
from sqlalchemy.exc import IntegrityError

from tests.helpers.postgres import PASSWORD
from tests.helpers.project import Project, case, cases, echo, profile
from tests.helpers.server import free_port
from vigilo.store.engine import tables
from vigilo.store.engine.database import Store
from vigilo.store.engine.schema import VERSION_TABLE, run_migrations


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_database(request, tmp_path):
    """Gives the URL of another database with nothing in it, each time it is called."""
    if request.param == "sqlite":
        return lambda: f"sqlite:///{tmp_path / uuid4().hex}.db"
    return request.getfixturevalue("postgres").empty_database


def migrated(url):
    with Store(url) as store, store.engine.begin() as db:
        run_migrations(db)
    return url


def described(url):
    """All that the database says of its tables, and how many rows each has."""
    with Store(url) as store, store.reading() as db:
        found = inspect(db)
        return {
            name: [
                [{**column, "type": repr(column["type"])} for column in found.get_columns(name)],
                found.get_pk_constraint(name),
                found.get_table_options(name),
                *(
                    sorted(parts(name), key=str)
                    for parts in (found.get_foreign_keys, found.get_indexes, found.get_check_constraints)
                ),
                db.scalar(text(f"SELECT count(*) FROM {name}")),
            ]
            for name in found.get_table_names()
        }


def test_a_new_store_is_what_the_migrations_would_have_made(empty_database):
    first, second = empty_database(), empty_database()
    with Store(first) as store, Store(second) as other:
        assert (store.set_up(), other.set_up(), store.set_up()) == (True, True, False)
        assert store.identity() != other.identity()

    assert described(first) == described(migrated(empty_database()))


def test_a_new_store_is_made_without_importing_alembic(tmp_path):
    script = "import sys; from vigilo.cli import main; main(['setup']); print(*sys.modules)"
    environment = {**os.environ, "VIGILO_DATABASE_URL": ""}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)

    assert "now up to date" in printed
    assert "alembic" not in printed.split()


def test_the_migrations_produce_the_declared_schema(empty_database):
    with Store(migrated(empty_database())) as store, store.writing() as db:
        options = {"version_table": VERSION_TABLE, "compare_type": True}
        assert compare_metadata(MigrationContext.configure(db, opts=options), tables.metadata) == []
        # Alembic compares neither checks nor the order of columns, which bulk writes rely on.
        for table in tables.metadata.sorted_tables:
            assert [column["name"] for column in inspect(db).get_columns(table.name)] == table.c.keys()
            checks = {each.name: str(each.sqltext) for each in table.constraints if isinstance(each, CheckConstraint)}
            made = {each["name"]: each["sqltext"] for each in inspect(db).get_check_constraints(table.name)}
            assert made == checks if store.file else made.keys() == checks.keys()


def test_the_store_itself_refuses_a_pass_for_a_run_that_did_not_complete(project, serve, database_url):
    project.write(profile(serve(echo).url), cases(1))
    project.test()

    with Store(database_url) as store, store.engine.connect() as db, pytest.raises(IntegrityError):
        db.execute(update(tables.runs).values(status="cancelled"))


def test_a_newer_store_is_refused_untouched(project, serve, database_url):
    server = serve(echo)
    project.write(profile(server.url), cases(1))
    with Store(database_url) as store, store.writing() as db:
        db.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    before = project.stored_bytes()

    outcomes = [project.test(), project.vigilo("setup"), project.vigilo("run", "list")]

    assert [(each.code, "newer Vigilo" in each.err) for each in outcomes] == [(2, True)] * 3
    assert (project.stored_bytes(), server.received) == (before, [])


def test_postgresql_is_migrated_only_by_setup(tmp_path, serve, postgres):
    project = Project(tmp_path, postgres.empty_database().replace("postgresql://", "postgres://"))
    project.write(profile(serve(echo).url), cases(1))

    refusal = project.test()
    assert refusal.code == 2
    assert "vigilo setup" in refusal.err

    setups = [project.vigilo("setup", "--json") for _ in range(2)]
    assert [each.json["changed"] for each in setups] == [True, False]
    assert PASSWORD not in setups[0].out + refusal.err
    assert project.test().code == 0


@pytest.mark.parametrize(("encoding", "codes"), [("LATIN1", (2, 2)), ("SQL_ASCII", (0, 0))])
def test_setup_refuses_a_database_that_cannot_hold_all_text(tmp_path, serve, postgres, encoding, codes):
    project = Project(tmp_path, postgres.empty_database(encoding))
    project.write(profile(serve(echo).url), [case(0, input="🙂", expected="🙂")])

    setup = project.vigilo("setup")

    assert (setup.code, project.test().code) == codes
    assert (encoding in setup.err) == bool(setup.code)


def test_an_unreachable_store_is_exit_3_and_named_without_its_password(project, serve):
    server, port = serve(echo), free_port()
    project.write(profile(server.url), cases(1))

    outcome = project.test("--database-url", f"postgresql://me:hunter2@127.0.0.1:{port}/db", "--json")

    assert (outcome.code, server.received) == (3, [])
    assert f"127.0.0.1:{port}/db" in outcome.json["error"]["message"]
    assert "hunter2" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@127.0.0.1/db",
        "hunter2",
        "sqlite://",
        "postgres://a:hunter2@x@127.0.0.1/d",
        "postgres://a:hunter2@/d?host=127.0.0.1&port=five",
    ],
)
def test_an_unusable_address_is_exit_2_and_is_not_quoted(project, url):
    outcome = project.vigilo("run", "list", "--database-url", url)

    assert outcome.code == 2
    assert "hunter2" not in outcome.err


def test_another_programs_database_is_left_alone(project):
    with sqlite3.connect(project.folder / "app.db") as db:
        db.execute("CREATE TABLE runs (distance)")
    db.close()
    before = (project.folder / "app.db").read_bytes()

    outcome = project.vigilo("setup", "--database-url", "sqlite:///app.db")

    assert (outcome.code, (project.folder / "app.db").read_bytes()) == (2, before)


def test_the_default_store_ignores_itself_in_git_and_database_url_is_not_read(project, serve):
    project.write(profile(serve(echo).url), cases(1))
    environment = {"VIGILO_DATABASE_URL": "", "DATABASE_URL": "sqlite:///application.db"}

    assert project.start("setup", env=environment).wait() == 0
    assert (project.folder / ".vigilo" / "vigilo.db").exists()
    assert (project.folder / ".vigilo" / ".gitignore").read_text() == "*\n"
    assert not (project.folder / "application.db").exists()


@pytest.mark.parametrize(
    "form", ["postgresql+psycopg2://{user}@{server}{rest}", "postgres://{user}@{dead},{server}{rest}"]
)
def test_an_address_as_other_programs_spell_it_is_taken(project, postgres, form):
    url = urlsplit(postgres.new_store())
    user, _, server = url.netloc.rpartition("@")
    written = form.format(user=user, server=server, dead=f"127.0.0.1:{free_port()}", rest=url.path)

    assert project.vigilo("run", "list", "--database-url", written).code == 0
    with Store(written) as store:
        assert project.vigilo("run", "list", *store.options).code == 0
