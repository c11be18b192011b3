"""A throwaway PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg

from tests.helpers.programs import program
from tests.helpers.server import free_port

PASSWORD = "throwaway-password"


class Postgres:
    def __init__(self, *, fsync=False):
        """Without `fsync` its data still outlasts a crash of the server, though not one of the machine."""
        self._fsync = fsync
        self.port = free_port()
        self.bin = program("postgres").parent
        self._folder = Path(tempfile.mkdtemp(prefix="vigilo-postgres-"))
        self.pid_file = self._folder / "data" / "postmaster.pid"
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)

    def __enter__(self):
        self._run("initdb", "-D", "data", "-U", "vigilo", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_error):
        if self.pid_file.exists():
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        settings = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "-D", "data", "-l", "log", "-o", settings)

    def stop(self):
        """As abruptly as a crash."""
        self._run("pg_ctl", "stop", "--wait", "-D", "data", "-m", "immediate")

    def url(self, database):
        return f"postgresql://vigilo:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def empty_database(self, encoding="UTF8"):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        return self.url(name)

    def new_store(self):
        """The URL of a database that `vigilo setup` has prepared."""
        from vigilo.store.engine.database import Store

        url = self.empty_database()
        with Store(url) as store:
            store.set_up()
        return url

    def _run(self, name, *arguments):
        command = [self.bin / name, *arguments]
        subprocess.run(command, check=True, cwd=self._folder, user=self._user, stdout=subprocess.DEVNULL)
