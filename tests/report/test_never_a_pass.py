"""Every case that was checked passed, and still no format may read as a pass."""

import asyncio
from dataclasses import replace

import pytest
from aiohttp import web
from junitparser import JUnitXml

from tests.helpers.project import FILES, cases, echo, ended, profile
from tests.helpers.waiting import until
from tests.report.rendering import printed, unwrapped
from tests.report.scenario import every_format, view_of
from vigilo.report.formats import junit
from vigilo.report.terminal.summary import print_summary
from vigilo.report.view import LostExecutions


def assert_reads_as(project, word, command):
    shown = every_format(project)
    for text in shown.values():
        assert word in text
        assert "PASSED" not in text
    for name in ("summary", "results", "markdown"):
        assert f"vigilo run {command} {project.status()['run_id'][:8]}" in shown[name]
    assert "Vigilo: " + word in shown["markdown"].splitlines()[0]
    assert word.lower() in project.vigilo("run", "list").out

    gate, executions = JUnitXml.fromstring(shown["junit"].encode())
    assert next(iter(gate)).is_error
    assert executions.tests == 4
    assert sum(each.is_passed for each in executions) == 2
    return shown


@pytest.fixture
def halfway(project, serve):
    """A process that has passed two cases, and waits for ever on the third."""

    async def agent(received):
        if received.body["input"] == "text 2":
            await asyncio.Event().wait()
        return echo(received)

    server = serve(agent)
    project.write(profile(server.url, gate={"min_pass_rate": 0.1}), cases(4))
    process = project.start("run", "test", *FILES, "--concurrency", 1)
    until(lambda: len(server.received) == 3 and project.status()["passed_execution_count"] == 2)
    return process


def test_a_running_run_and_then_an_interrupted_one(project, halfway):
    assert_reads_as(project, "RUNNING", "watch")
    halfway.kill()
    halfway.wait()
    shown = assert_reads_as(project, "INTERRUPTED", "resume")
    assert "2 of 4 cases passed, 2 not yet checked." in unwrapped(shown["summary"])


def test_a_cancelled_run(project, halfway):
    project.vigilo("run", "cancel", "latest")
    assert "CANCELLED" in ended(halfway).out
    shown = assert_reads_as(project, "CANCELLED", "retry")
    assert "Figures" not in shown["summary"]


def test_a_stopped_run_gives_the_reason(project, serve):
    def agent(received):
        if received.body["input"] < "text 2":
            return echo(received)
        return web.json_response({"error": {"type": "insufficient_quota"}}, status=429)

    project.write(profile(serve(agent).url, gate={"min_pass_rate": 0.1, "max_error_rate": 1}), cases(4))
    project.test("--concurrency", 1)
    shown = assert_reads_as(project, "STOPPED", "retry")
    assert project.status()["stop_reason"].rstrip(".") in unwrapped(shown["summary"])


@pytest.mark.parametrize(
    "change", [{"status": "running"}, {"status": "failed"}, {"exit_code": 3}, {"gate_status": "unknown"}]
)
def test_a_document_that_contradicts_itself_is_no_pass(shop, change):
    shop.test({})
    with view_of(shop.project) as view:
        doubtful = replace(view, document=replace(view.document, **change), executions=LostExecutions())
    assert "PASSED" not in printed(print_summary, doubtful)
    assert JUnitXml.fromstring(printed(junit.write, doubtful).encode()).errors == 1
