"""A store behind a real PgBouncer."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.cluster.agents import Metered
from tests.helpers.cluster import Cluster
from tests.helpers.postgres import PASSWORD
from tests.helpers.programs import program
from tests.helpers.project import FILES, Project, cases, echo, ended, profile
from tests.helpers.server import free_port
from tests.helpers.waiting import until
from vigilo.store.engine.database import Store
from vigilo.store.engine.ownership import is_owned, owning

SETTINGS = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = {mode}
"""


@contextmanager
def pgbouncer(postgres, mode):
    """Gives the URL of an empty database behind it."""
    port = free_port()
    url = postgres.empty_database().replace(f":{postgres.port}/", f":{port}/")
    with tempfile.TemporaryDirectory(prefix="vigilo-pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(f'"vigilo" "{PASSWORD}"\n')
        Path(folder, "settings").write_text(SETTINGS.format(server_port=postgres.port, port=port, mode=mode))
        # PgBouncer refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([program("pgbouncer"), "settings"], cwd=folder, user=user) as process:

            def answers():
                assert process.poll() is None
                with suppress(psycopg.OperationalError), psycopg.connect(url):
                    return True

            try:
                until(answers)
                yield url
            finally:
                process.kill()


@pytest.fixture(params=["transaction", "session"])
def pooled(request, postgres, tmp_path):
    with pgbouncer(postgres, request.param) as url:
        project = Project(tmp_path, url)
        assert project.vigilo("setup").code == 0
        yield project
        project.close()


def test_a_run_has_one_owner_whichever_connection_the_pooler_hands_out(pooled):
    with Store(pooled.database_url) as one, Store(pooled.database_url) as other:
        with owning(one, "run") as taken, ExitStack() as busy:
            assert taken
            # Each round keeps one more of the server's connections busy, so the question goes to another.
            for _ in range(4):
                assert (is_owned(other, "run"), is_owned(other, "another run")) == (True, False)
                busy.enter_context(other.reading())
        until(lambda: not is_owned(other, "run"))


def test_a_statement_that_is_used_often_is_prepared_only_without_a_pooler(pooled, postgres):
    def prepared_count(url):
        with Store(url) as store, store.writing() as db:
            for number in range(10):
                db.exec_driver_sql("SELECT %s", (number,))
            return db.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar()

    assert (prepared_count(pooled.database_url), prepared_count(postgres.new_store())) == (0, 1)


def test_a_run_cannot_be_resumed_while_its_process_lives_and_can_once_it_is_dead(pooled, serve):
    agent = Metered(allowed=30)
    pooled.write(profile(serve(agent).url, defaults={"request_timeout_secs": 280}), cases(60))
    testing = pooled.start("run", "test", *FILES, "--concurrency", 2)
    agent.await_waiting(2)

    refused = ended(pooled.start("run", "resume", "latest"))
    assert (refused.code, "live process" in refused.err) == (2, True)

    testing.kill()
    until(lambda: not agent.waiting.total() and "INTERRUPTED" in pooled.vigilo("run", "status", "latest").out)
    agent.open()
    assert (pooled.vigilo("run", "resume", "latest").code, agent.calls.total()) == (0, 62)


def test_runs_at_the_same_time_each_pass(pooled, serve):
    agent = Metered(allowed=0)
    pooled.write(profile(serve(agent).url, defaults={"request_timeout_secs": 280}), cases(60))
    runs = [pooled.start("run", "test", *FILES, "--concurrency", 2, "--junit", f"{each}.xml") for each in "ab"]
    agent.await_waiting(4)
    agent.open()
    assert ([ended(each).code for each in runs], agent.calls.total()) == ([0, 0], 120)


def test_workers_finish_a_queued_run(pooled, serve, temporal):
    agent = serve(echo)
    cluster = Cluster(pooled.folder, pooled.database_url, temporal)
    with ExitStack() as running:
        running.callback(cluster.close)
        cluster.write(profile(agent.url), cases(60))
        cluster.queue(chunk_size=10)
        workers = [cluster.worker("--concurrency", 2) for _ in range(2)]
        assert (cluster.watch().code, len(agent.received)) == (0, 60)
        assert not any("Traceback" in cluster.log(each) for each in workers)


def test_statement_mode_is_named_as_the_cause(postgres, tmp_path):
    with pgbouncer(postgres, "statement") as url:
        refused = Project(tmp_path, url).vigilo("setup")
    assert (refused.code, "statement pooling mode" in " ".join(refused.err.split())) == (3, True)


def test_an_owner_outlasts_the_servers_idle_limit_and_does_not_hold_back_vacuum(postgres, timings):
    timings(owner_poll=2)
    url = postgres.new_store()
    holder = """
        SELECT backend_xid, backend_xmin FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND datname = current_database() AND state = 'idle in transaction'
        AND now() - xact_start > '3 s'
    """
    with Store(url) as store, psycopg.connect(url, autocommit=True) as observer:
        observer.execute(f"ALTER DATABASE {observer.info.dbname} SET idle_in_transaction_session_timeout = '1s'")
        with owning(store, "run"):
            assert until(lambda: observer.execute(holder).fetchall()) == [(None, None)]
