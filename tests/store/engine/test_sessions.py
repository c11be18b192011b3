"""What PostgreSQL's sessions, which can end or run short, must not cost a run."""

from contextlib import ExitStack

import psycopg
import pytest

from tests.helpers.agents import Held
from tests.helpers.project import FILES, Project, cases, ended, profile
from tests.helpers.waiting import until
from vigilo.store.engine.database import Store, StoreError
from vigilo.store.engine.ownership import is_owned, owning
from vigilo.store.write import creation

OWNERS_LOCKS = """
    SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND application_name = 'owner'
"""


def test_a_live_run_is_still_its_own_after_a_restart(tmp_path, serve, own_postgres, real_timings):
    agent = Held(0)
    server = serve(agent)
    with ExitStack() as running:
        project = Project(tmp_path, own_postgres.new_store())
        running.callback(project.close)
        project.write(profile(server.url, defaults={"request_timeout_secs": 280}), cases(2))
        run = project.start("run", "test", *FILES, env={"PGAPPNAME": "owner"})
        until(lambda: agent.waiting == 2)
        run_id = project.status()["run_id"]
        watching = project.start("run", "watch", run_id)
        assert any(" done" in line for line in watching.stderr)

        own_postgres.stop()
        own_postgres.start()
        with psycopg.connect(project.database_url, autocommit=True) as db:
            until(lambda: db.execute(OWNERS_LOCKS).fetchall())
        assert project.vigilo("run", "resume", run_id).code == 2

        agent.release()
        assert (ended(run).code, ended(watching).code, len(server.received)) == (0, 0, 2)


def test_an_owner_that_lives_on_lets_go(database_url):
    with Store(database_url) as store:
        with owning(store, "run") as taken:
            assert (taken, is_owned(store, "run")) == (True, True)
        until(lambda: not is_owned(store, "run"))


def test_creating_a_run_may_pause_for_longer_than_a_commit_may(postgres, timings):
    timings(idle_writer=2)
    url = postgres.new_store()
    with Store(url) as store, store.writing() as creating, psycopg.connect(url, autocommit=True) as observer:
        creation.begin(creating)

        def pause_until_ended(db):
            pid = db.exec_driver_sql("SELECT pg_backend_pid()").scalar()
            until(lambda: not observer.execute("SELECT 1 FROM pg_stat_activity WHERE pid = %s", [pid]).fetchall())
            db.exec_driver_sql("SELECT 1")

        with pytest.raises(StoreError), store.writing() as committing:
            pause_until_ended(committing)
        assert creating.exec_driver_sql("SELECT 1").scalar() == 1


def test_running_out_of_connections_is_an_outage_and_no_crash(postgres, monkeypatch):
    with Store(postgres.new_store()) as store, ExitStack() as held:
        monkeypatch.setattr(store.engine.pool, "_timeout", 0.01)
        for _ in range(15):
            held.enter_context(store.reading())
        with pytest.raises(StoreError) as raised:
            store.identity()
    assert raised.value.may_pass
