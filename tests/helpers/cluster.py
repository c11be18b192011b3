"""A throwaway Temporal server on loopback, and workers as real processes."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import psycopg
import pytest

from tests.helpers.programs import program
from tests.helpers.project import FILES, Project
from tests.helpers.server import free_port
from tests.helpers.waiting import until
from vigilo.cluster import client
from vigilo.runner.prepare.request import Observer, Request
from vigilo.store.engine.database import Store


class TemporalServer:
    def __init__(self):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._folder = Path(tempfile.mkdtemp(prefix="vigilo-temporal-"))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_error):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self, *, forgetting=False):
        """`forgetting` starts it with an empty database."""
        if forgetting:
            for path in self._folder.iterdir():
                path.unlink()
        options = ["--headless", "--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", "temporal.db"]
        with (self._folder / "log").open("a") as log:
            command = [program("temporal"), "server", "start-dev", *options, "--sqlite-pragma", "journal_mode=WAL"]
            self.process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        until(self._is_ready)

    def stop(self):
        """As abruptly as a crash."""
        self.process.kill()
        self.process.wait()

    def ask(self, question):
        """The answer of `await question(client)`."""
        from temporalio.client import Client

        async def connected():
            return await question(await Client.connect(self.address))

        return asyncio.run(connected())

    def described(self, run_id):
        return self.ask(lambda client: client.get_workflow_handle(run_id).describe()).raw_description

    def workflow_status(self, run_id):
        return self.ask(lambda client: client.get_workflow_handle(run_id).describe()).status.name

    def heartbeating(self, run_id):
        """The ids of the workflow's chunk activities that are under way and have sent a heartbeat."""
        described = self.described(run_id)
        chunks = (each for each in described.pending_activities if each.activity_type.name == "execute_chunk")
        return [
            each.activity_id
            for each in chunks
            if each.last_heartbeat_time.ToNanoseconds() > each.last_started_time.ToNanoseconds()
        ]

    def histories(self, run_id):
        """Of the workflow, and of each that it was continued from, oldest first."""

        async def fetch(client):
            found, previous = [], None
            while previous != "":
                found.insert(0, await client.get_workflow_handle(run_id, run_id=previous).fetch_history())
                previous = found[0].events[0].workflow_execution_started_event_attributes.continued_execution_run_id
            return found

        return self.ask(fetch)

    def _is_ready(self):
        from temporalio.service import RPCError

        assert self.process.poll() is None, (self._folder / "log").read_text()
        try:
            return self.ask(lambda client: client.count_workflows()) is not None
        except (RuntimeError, RPCError):
            return False


class Cluster(Project):
    """A project on a PostgreSQL store, with a Temporal server."""

    def __init__(self, folder, database_url, temporal):
        super().__init__(folder, database_url)
        self.temporal = temporal
        self.address = ("--temporal-address", temporal.address)
        self._logs = {}

    def create(self, *options, files=FILES):
        """The id of a run queued by the command."""
        created = self.vigilo("run", "create", *files, *self.address, "--json", *options)
        assert created.code == 0, created.err
        return created.json["run_id"]

    def queue(self, chunk_size, **tuning):
        """The same, with settings that the command lacks. A worker that is running may start it without `tuning`."""
        request = Request(profile="profile.json", dataset="dataset.json")
        with Store(self.database_url) as store, chdir(self.folder):
            address = self.temporal.address
            return client.create(store, address, request, Observer(), chunk_size=chunk_size, **tuning).run_id

    def worker(self, *options, env=None, fresh=False):
        path = self.folder / f"worker-{len(self._logs)}.log"
        with path.open("w") as log:
            process = self.start("worker", "start", *self.address, *options, env=env, fresh=fresh, stderr=log)
        self._logs[process] = path
        return process

    def log(self, worker):
        return self._logs[worker].read_text(encoding="utf-8")

    def await_log(self, worker, text):
        until(lambda: worker.poll() is not None or text in self.log(worker))
        assert text in self.log(worker)

    def watch(self, run="latest", *options):
        return self.vigilo("run", "watch", run, *self.address, "--timeout", 150, *options)

    def query(self, sql, *parameters):
        with psycopg.connect(self.database_url) as db:
            return db.execute(sql, parameters).fetchall()

    def print_logs(self):
        """pytest shows them only when a test fails."""
        for worker in self._logs:
            print(self.log(worker))


@pytest.fixture(scope="session")
def temporal():
    with TemporalServer() as server:
        yield server


@pytest.fixture
def cluster(tmp_path, postgres, temporal, monkeypatch):
    for name in os.environ:
        if "TEMPORAL_" in name:
            monkeypatch.delenv(name)
    folder = Cluster(tmp_path, postgres.new_store(), temporal)
    yield folder
    folder.close()
    folder.print_logs()
