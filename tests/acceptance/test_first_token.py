"""The time to the first token, from a target's measure to the gate and the reports."""

from contextlib import nullcontext
from urllib.request import urlopen

import pytest

from tests.helpers.browser import start_viewer
from tests.helpers.project import case, profile
from vigilo.model.output import AgentOutput
from vigilo.targets.base import CallError, MessageFormat, Reply
from vigilo.targets.http.target import HttpSpec

GATE = {
    "min_pass_rate": 0,
    "max_error_rate": 1,
    "rules": [{"id": "quick", "tags_any": ["chat"], "max_p95_first_token_ms": 200}],
}


class Streamer:
    """Begins each reply after the time in its case's `context`, and itself claims to have been far quicker."""

    message_format = MessageFormat()

    async def call(self, turn):
        if turn.case.context == "fails":
            raise CallError("connection", "the stream broke")
        output = AgentOutput(text=turn.case.input, metadata={"first_token_ms": 1})
        return Reply(output, first_token_ms=turn.case.context)


@pytest.fixture(autouse=True)
def streaming(monkeypatch):
    monkeypatch.setattr(HttpSpec, "open", lambda *_: nullcontext(Streamer()))


def write(project, *times, outside=None, **fields):
    listed = [case(number, context=time, tags=["chat"]) for number, time in enumerate(times)]
    written = profile("http://127.0.0.1:1/", gate=GATE, defaults={"max_attempts": 1}, **fields)
    project.write(written, [*listed, case(99, context=outside)])


@pytest.mark.parametrize(
    ("times", "code", "observed", "detail"),
    [
        ((100, 200), 0, 200, "p95 time to first token 200 ms (2 executions)"),
        ((100, 201), 1, 201, "needs at most 200 ms"),
        ((0, "fails"), 0, 0, "1 of 2 executions had a reply"),
        ((100, None), 1, None, "undefined (the reply was not streamed in 1 of 2 executions)"),
        (("fails",), 1, None, "undefined"),
    ],
)
def test_the_rule_reads_vigilo_s_own_measure_of_its_slice(project, times, code, observed, detail):
    write(project, *times, outside=9000)
    run = project.test("--json").json
    assert (run["exit_code"], run["gate"][-1]["observed"]) == (code, observed)
    assert detail in run["gate"][-1]["detail"]


@pytest.mark.parametrize("mode", ["full", "summary"])
def test_the_measure_survives_redaction_retry_rescore_and_export(project, database_url, mode):
    write(project, 120, 150, "fails", persistence={"mode": mode})
    runs = [project.test("--json").json, project.vigilo("run", "retry", "latest", "--json").json]
    for source in ("latest", project.export("run.jsonl")) if mode == "full" else ():
        runs.append(project.vigilo("run", "rescore", source, "--profile-file", "profile.json", "--json").json)
    assert {(run["gate"][-1]["observed"], run["summary"]["first_token_ms"]["p50"]) for run in runs} == {(150, 120)}
    assert [each["attempts"][0]["first_token_ms"] for each in project.executions()] == [120, 150, None, None]


@pytest.mark.parametrize("time", [123, None])
def test_reports_show_it_only_where_something_was_streamed(project, time):
    write(project, time)
    printed = project.test("--set", "gate.rules=[]", "--markdown", "a.md", "--html", "a.html").out
    with urlopen(f"{start_viewer(project)[1]}/runs/latest") as page:
        texts = [printed, page.read().decode(), *((project.folder / name).read_text() for name in ("a.md", "a.html"))]
    assert {("first token" in text.lower(), "123 ms" in text) for text in texts} == {(bool(time), bool(time))}
    assert (project.status()["summary"]["first_token_ms"] is None) == (time is None)
