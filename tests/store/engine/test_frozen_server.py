"""A PostgreSQL server that keeps its connections open, and answers none."""

import signal

import psycopg
import pytest

from tests.helpers.agents import Held
from tests.helpers.freezing import frozen
from tests.helpers.project import FILES, Project, cases, ended, profile
from tests.helpers.waiting import until
from vigilo.store.engine.database import Store, StoreError


@pytest.fixture
def running(tmp_path, serve, own_postgres, timings):
    """A project with a run whose calls are held. libpq's own limit on connecting is out of the way."""
    timings(store_silence=2)
    project = Project(tmp_path, f"{own_postgres.new_store()}?connect_timeout=3600")
    project.agent = Held(0)
    project.write(profile(serve(project.agent).url, defaults={"request_timeout_secs": 280}), cases(2))
    project.testing = project.start("run", "test", *FILES)
    until(lambda: project.agent.waiting == 2)
    yield project
    project.close()


def watching(project, *options):
    process = project.start("run", "watch", "latest", *options)
    # Each of its polls asks for the run's lock, to see that the run has an owner.
    with psycopg.connect(project.database_url, autocommit=True) as db:
        until(lambda: db.execute("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted").fetchall())
    return process


def test_watch_ends_at_its_timeout_with_its_reports_and_the_run_goes_on(running, own_postgres):
    process = watching(running, "--timeout", 8, "--json", "--junit", "report.xml")
    with frozen(own_postgres):
        watched = ended(process)
    assert (watched.code, watched.json["gate_status"]) == (3, "unknown")
    assert watched.json["error"]["message"].endswith("failed: it did not answer in 2 s")
    assert "<error" in (running.folder / "report.xml").read_text()
    assert "Traceback" not in watched.err
    assert "UNKNOWN  The store cannot be read. The run may be going on" in watched.err
    assert "vigilo run watch" in watched.err
    for text in (watched.err, (running.folder / "report.xml").read_text()):
        assert "INTERRUPTED" not in text
        assert "run resume" not in text

    running.agent.release()
    assert ended(running.testing).code == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_one_signal_ends_watch(running, own_postgres, number):
    process = watching(running)
    with frozen(own_postgres):
        process.send_signal(number)
        watched = ended(process)
    assert (watched.code, "Traceback" in watched.err) == (128 + number, False)


def test_watch_ends_at_its_timeout_if_the_server_froze_before_it_began(running, own_postgres):
    with frozen(own_postgres):
        watched = ended(running.start("run", "watch", "latest", "--timeout", 1, "--json"))
    assert watched.code == 3
    assert watched.json["error"]["message"].endswith("failed: it did not answer in 2 s")


def test_one_signal_ends_a_run_that_cannot_store_its_replies_and_it_can_be_resumed(running, own_postgres):
    with frozen(own_postgres):
        running.agent.release()
        until(lambda: not running.agent.waiting)
        running.testing.terminate()
        stopped = ended(running.testing)
    assert (stopped.code, "Traceback" in stopped.err) == (143, False)
    assert "INTERRUPTED" in stopped.out
    assert running.vigilo("run", "resume", "latest").code == 0


@pytest.mark.parametrize("is_connected", [False, True])
def test_the_store_gives_up_whether_it_is_connecting_or_connected(own_postgres, timings, is_connected):
    timings(store_silence=0.5)
    with Store(f"{own_postgres.new_store()}?connect_timeout=3600") as store:
        if is_connected:
            store.identity()
        store.patience.end_in(0)
        with frozen(own_postgres), pytest.raises(StoreError, match="did not answer") as raised:
            store.identity()
    assert not raised.value.may_pass


def test_the_store_gives_up_in_the_middle_of_a_batch(own_postgres, timings):
    timings(store_silence=0.5)
    with Store(own_postgres.new_store()) as store:

        def write_batch():
            with store.writing() as db, frozen(own_postgres):
                store.patience.end_in(0)
                db.exec_driver_sql("INSERT INTO store_identity VALUES (%s)", [("a",), ("b",)])

        with pytest.raises(StoreError, match="did not answer"):
            write_batch()
    with psycopg.connect(store.url.render_as_string(hide_password=False)) as db:
        assert db.execute("SELECT count(*) FROM store_identity").fetchall() == [(1,)]


def test_a_slow_statement_is_waited_for_until_patience_ends_and_a_quick_one_even_then(postgres, timings):
    with Store(postgres.new_store()) as store, store.reading() as db:
        timings(store_silence=0.1)
        store.patience.end_in(3600)
        assert db.exec_driver_sql("SELECT 1 FROM pg_sleep(0.5)").scalar() == 1
        timings(store_silence=60)
        store.patience.end_in(0)
        assert db.exec_driver_sql("SELECT 1 FROM pg_sleep(0.5)").scalar() == 1
