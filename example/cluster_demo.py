"""Runs this folder's example through PostgreSQL, Temporal and two workers, and stops them all: `make demo-cluster`."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.helpers.cluster import TemporalServer
from tests.helpers.postgres import Postgres
from tests.helpers.server import free_port
from tests.helpers.waiting import until

EXAMPLE = Path(__file__).parent
# Enough executions for both workers to get chunks.
TRIALS = 20


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as running:

        def start(*command: str, stderr: int | None = None) -> subprocess.Popen[bytes]:
            process = running.enter_context(subprocess.Popen([sys.executable, *command], stderr=stderr))
            running.callback(process.terminate)
            return process

        def vigilo(*words: str) -> subprocess.Popen[bytes]:
            print(f"\n$ vigilo {shlex.join(words)}", flush=True)
            return start("-m", "vigilo", *words)

        print("Starting PostgreSQL, Temporal and the agent on loopback.", flush=True)
        os.environ["VIGILO_DATABASE_URL"] = running.enter_context(Postgres()).empty_database()
        os.environ["VIGILO_TEMPORAL_ADDRESS"] = running.enter_context(TemporalServer()).address
        for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
            del os.environ[name]
        port = free_port()
        start(str(EXAMPLE / "agent.py"), str(port), stderr=subprocess.DEVNULL)
        until(lambda: is_open(port))
        profile = Path(running.enter_context(tempfile.TemporaryDirectory()), "profile.yaml")
        profile.write_bytes((EXAMPLE / "profile.yaml").read_bytes().replace(b":8765", b":%d" % port))

        if code := vigilo("setup").wait():
            return code
        for _ in range(2):
            vigilo("worker", "start")
        files = ("--profile-file", str(profile), "--dataset-file", os.path.relpath(EXAMPLE / "dataset.yaml"))
        if code := vigilo("run", "create", *files, "--trials", str(TRIALS)).wait():
            return code
        return vigilo("run", "watch", "latest", "--timeout", "240").wait()


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    sys.exit(main())
