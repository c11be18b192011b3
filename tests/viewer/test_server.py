"""The server: whom it answers, what it refuses, and how it starts and stops."""

import html
import signal
import socket
import sqlite3
from contextlib import closing
from http.client import HTTPConnection

import psutil

from tests.helpers.browser import start_viewer
from tests.helpers.checks import checked, run_suite
from tests.helpers.docs import blocks
from tests.helpers.project import ended
from tests.viewer.runs import CAPITALS, run


def fetch(viewer, path, method="GET", **headers):
    with closing(HTTPConnection(viewer.removeprefix("http://"))) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, html.unescape(response.read().decode()), response.headers


def test_it_listens_on_loopback_only_and_stops_quietly(project):
    process, _ = start_viewer(project, fresh=True)
    listening = [each for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    process.send_signal(signal.SIGINT)
    outcome = ended(process)
    assert (outcome.code, outcome.out) == (0, "")
    assert not (project.folder / ".vigilo").exists()


def test_a_port_in_use_is_a_usage_error(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = project.vigilo("view", "--port", taken.getsockname()[1])
    assert outcome.code == 2
    assert "already in use" in outcome.err
    assert "--port" in outcome.err


def test_only_this_machines_names_are_answered(project, agent, viewer):
    run(project, agent)
    for host in ("localhost", "LOCALHOST:9000", "127.0.0.1:7878"):
        assert fetch(viewer, "/runs/latest", Host=host)[0] == 200
    for host in ("example.test", "localhost.example.test:7878", "127.0.0.1.example.test", "example.test:localhost", ""):
        status, text, _ = fetch(viewer, "/runs/latest", Host=host)
        assert status == 403
        assert "Paris" not in text


def test_every_page_shows_a_project_in_the_short_form(project, viewer):
    for reply in ("Hi", "Bye"):
        run_suite(project, [checked(reply, {"contains": "Hi"})])
    for path in ("/", "/?profile=unnamed", "/runs/latest", "/runs/latest/cases/0", "/compare"):
        assert fetch(viewer, path)[0] == 200, path


def test_every_answer_has_a_strict_policy_and_nothing_is_written(project, agent, viewer):
    run(project, agent)
    run(project, agent)
    with closing(sqlite3.connect(project.folder / ".vigilo" / "vigilo.db")) as db:
        before = list(db.iterdump())
        for path in ("/", "/runs/latest?search=a", "/runs/latest/cases/0", "/compare", "/nowhere"):
            policy = fetch(viewer, path)[2]["Content-Security-Policy"]
            assert "default-src 'none'" in policy
            assert "frame-ancestors 'none'" in policy
            assert "unsafe" not in policy
        for method in ("POST", "PUT", "DELETE"):
            assert fetch(viewer, "/runs/latest", method)[0] == 405
        assert list(db.iterdump()) == before


def test_a_bad_address_is_explained(project, database_url, agent, viewer):
    run(project, agent)
    project.export("exported.jsonl")
    for path, (status, words) in {
        "/nowhere": (404, "no page at this address"),
        "/runs/zzz": (404, "No stored run matches"),
        "/runs/%00": (404, "No stored run matches"),
        "/compare?base=exported.jsonl": (404, "No stored run matches"),
        "/runs/latest/cases/5": (404, "from 0 to 4"),
        "/runs/latest/cases/99999999999999999999": (404, "no page at this address"),
        "/runs/latest?verdict=faild": (400, "Did you mean <code>failed</code>?"),
        "/runs/latest?after=failed-x": (400, "<code>after</code>"),
        f"/runs/latest?search={'x' * 201}": (400, "at most 200"),
        "/?page=0": (400, "1 or more"),
        "/?page=999999999": (200, "No more runs"),
        "/?profile=%00": (200, "No run matches"),
        "/runs/latest?search=%00%ff&tag=%00&cause=%00&rule=%00": (200, "No case matches"),
    }.items():
        answer = fetch(viewer, path)
        assert answer[0] == status, path
        assert words in answer[1], path


def test_a_store_that_goes_away_is_explained(project, agent, viewer):
    run(project, agent)
    assert fetch(viewer, "/")[0] == 200
    (project.folder / ".vigilo" / "vigilo.db").unlink()
    assert "No runs yet" in fetch(viewer, "/")[1]
    status, text, _ = fetch(viewer, "/runs/latest")
    assert status == 404
    assert "No runs are stored at" in text
    assert not (project.folder / ".vigilo" / "vigilo.db").exists()


def test_the_manuals_addresses_answer(project, agent, viewer):
    run(project, agent, CAPITALS, "--label", "main")
    run(project, agent, CAPITALS, "--label", "pr-214")
    for line in blocks("docs/viewer.md", "text")[0].splitlines():
        assert fetch(viewer, line.split()[0])[0] == 200, line
