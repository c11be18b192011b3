"""`--start-agent`."""

import shlex
import sys

import psutil
import pytest

from tests.helpers.project import FILES, cases, echo, ended, profile
from tests.helpers.server import free_port
from tests.helpers.waiting import until

AGENT = """
import json, os, subprocess, sys, time
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"].encode()
        open("called", "w").close()
        exec(sys.argv[2])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

nap = [sys.executable, "-c", "import time; time.sleep(600)"]
children = [subprocess.Popen(nap, start_new_session=apart) for apart in json.loads(sys.argv[3])]
open("pids", "w").write(json.dumps([os.getpid(), *(child.pid for child in children)]))
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.fixture
def agent(project):
    port = free_port()
    project.write(profile(f"http://127.0.0.1:{port}/", defaults={"max_attempts": 1}), cases(2))
    project.save("agent.py", AGENT)

    def command(on_call="pass", children="[]"):
        return shlex.join([sys.executable, "agent.py", str(port), on_call, children])

    return command


def survivors(project):
    pids = map(int, (project.folder / "pids").read_text().strip("[]").split(","))
    alive = {each.pid for each in psutil.process_iter(["status"]) if each.info["status"] != psutil.STATUS_ZOMBIE}
    return alive.intersection(pids)


def test_the_agent_and_all_its_children_are_stopped_at_the_end(project, agent):
    assert project.test("--start-agent", agent(children="[false, true]")).code == 0
    assert not survivors(project)


def test_the_agent_dies_with_a_killed_run_so_that_it_can_be_resumed(project, agent):
    run = project.start("run", "test", *FILES, "--start-agent", agent("time.sleep(600)", "[false]"))
    until((project.folder / "called").exists)

    run.kill()
    ended(run)

    until(lambda: not survivors(project))
    assert project.vigilo("run", "resume", "latest", "--start-agent", agent()).code == 0


def test_an_agent_that_dies_at_once_has_its_output_shown_without_secrets(project, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", "sk-very-secret")
    http = {"url": f"http://127.0.0.1:{free_port()}/", "headers": {"Authorization": "${AGENT_KEY}"}}
    project.write(profile("", agent={"http": http}), cases(1))

    outcome = project.test("--start-agent", "echo bad key $AGENT_KEY >&2; exit 7")

    assert outcome.code == 2
    assert "status 7" in outcome.err
    assert "bad key" in outcome.err
    assert "sk-very-secret" not in outcome.err


def test_an_agent_that_dies_during_the_run_has_its_output_shown(project, agent):
    outcome = project.test("--start-agent", agent("print('out of memory', flush=True); os._exit(9)"))

    assert outcome.code == 3
    assert "out of memory" in outcome.err


def test_a_port_that_is_open_already_is_refused(project, serve):
    stale = serve(echo)
    project.write(profile(stale.url), cases(1))

    outcome = project.test("--start-agent", "touch started")

    assert (outcome.code, stale.received) == (2, [])
    assert "open already" in outcome.err
    assert not (project.folder / "started").exists()
