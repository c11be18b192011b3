"""Freezes what this version stores and exports, for every later version to open.

    python -m tests.compatibility.freeze

Run it for each release that changes a format. A folder that exists is never written again.
"""

import asyncio
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import vigilo
from tests.compatibility import scenario_0_2
from tests.compatibility.scenario import agent, write_files
from tests.compatibility.scenario_0_2 import shop
from tests.helpers.agents import Held
from tests.helpers.postgres import Postgres
from tests.helpers.project import FILES, Project, ended
from tests.helpers.server import Server
from tests.helpers.waiting import until

FROZEN = Path(__file__).with_name("frozen")


def fill(project, server, into):
    """A run of each kind, and in each state."""
    write_files(project)
    project.test("--label", "full", "--trials", 2)
    project.test("--label", "summary", "--trials", 2, "--baseline", "full", "--set", "persistence.mode=summary")
    project.vigilo("run", "retry", "full", "--label", "retried")
    project.vigilo("run", "rescore", "full", "--label", "rescored", "--profile-file", "profile.json")
    for label in ("cancelled", "interrupted"):
        server.handler, before = Held(2, agent), len(server.received)
        process = project.start("run", "test", *FILES, "--label", label, "--sample", 4, "--concurrency", 1)
        until(lambda before=before: len(server.received) == before + 3)
        process.kill()
        ended(process)
    server.handler = agent
    project.vigilo("run", "cancel", "cancelled")
    fill_with_what_0_2_added(project, server)
    into.mkdir(parents=True)
    for run in project.vigilo("run", "list", "--json").json["runs"]:
        shutil.copy(project.export("export", run["label"]), into / f"{run['label']}.jsonl")


def fill_with_what_0_2_added(project, server):
    scenario_0_2.write_files(project)
    server.handler = shop
    test = ("run", "test", *scenario_0_2.FILES, "--max-spend", 1)
    assert project.vigilo(*test, "--label", "shop", "--variant", "patient").code == 1
    assert project.vigilo("run", "test", *scenario_0_2.RECORDED_FILES, "--label", "recorded").code == 1
    project.vigilo("review", "sample", "shop", "--size", 2)
    project.save("labels.csv", "case,label,note,reviewer\norder-0,pass,,\norder-3,fail,Not refunded.,a model\n")
    assert project.vigilo("review", "import", "shop", "labels.csv").code == 0

    async def hold_the_third_judgement(received):
        if sum(each.request.path == "/judge" for each in server.received[before:]) == 3:
            await asyncio.Event().wait()
        return shop(received)

    server.handler, before = hold_the_third_judgement, len(server.received)
    compared = ("--baseline", "shop", "--set", "gate.baseline.require=no_newly_failing")
    process = project.start(*test, "--label", "shop-interrupted", *compared, "--concurrency", 1)
    until(lambda: sum(each.request.path == "/judge" for each in server.received[before:]) == 3)
    until(lambda: sum(bool(each["actual"]) for each in project.executions("shop-interrupted")) == 3)
    process.kill()
    ended(process)
    server.handler = agent


def freeze(into):
    server = Server(agent)
    os.environ["AGENT_URL"] = server.url
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        fill(Project(Path(folder)), server, into / "sqlite")
        with closing(sqlite3.connect(Path(folder, ".vigilo", "vigilo.db"))) as db:
            db.execute("VACUUM")
        shutil.copy(Path(folder, ".vigilo", "vigilo.db"), into / "sqlite")

        url = postgres.new_store()
        fill(Project(Path(folder), url), server, into / "postgresql")
        dump = subprocess.check_output([postgres.bin / "pg_dump", "--no-owner", "--no-privileges", url], text=True)
        # Comments, and guards that only a recent psql knows.
        (into / "postgresql" / "dump.sql").write_text(re.sub(r"(?m)^(--.*|\\(un)?restrict .*|)\n", "", dump))
    server.close()


if __name__ == "__main__":
    freeze(FROZEN / vigilo.__version__)
