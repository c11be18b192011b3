"""When a trace is whole, and what happens when it is not."""

import gzip
import json
import socket

import pytest

from tests.attempt.traces.spans import TracedAgent, export_of, model, span, tool, traced
from tests.helpers.checks import run_suite, write_suite
from vigilo.model.limits import MAX_TRACE_BYTES

AGENT, MODEL, DELETE = span("agent"), model("chat"), tool("delete", {"id": 1})
OTHER = f"00-{'1' * 32}-{'2' * 16}-01"
NO_DELETE = {"input": "Hello", "checks": [{"not_calls": "delete"}]}
KEY = "sk-live-0123456789abcdef"


def names(output):
    return [call["name"] for call in output.tool_calls]


@pytest.mark.parametrize(
    "batches",
    [
        [[AGENT, MODEL, DELETE]],
        [[DELETE, MODEL, AGENT], [DELETE, MODEL, AGENT]],
        [[AGENT], [DELETE], [MODEL]],
        [0.2, [DELETE, MODEL, AGENT]],
        [[MODEL], 0.2, [DELETE], 0.2, [AGENT]],
        [{"json": export_of([AGENT, tool("other", {})], OTHER)}, [AGENT, MODEL, DELETE]],
    ],
    ids=["at once", "twice", "out of order", "late", "parent last", "beside another trace"],
)
async def test_spans_are_put_together_however_they_come(serve, batches):
    record, output = await traced(serve, *batches).attempt()
    assert (names(output), len(output.spans), record.usage.input_tokens) == (["delete"], 3, 20)


async def test_a_batch_within_the_quiet_period_is_waited_for(serve):
    _, output = await traced(serve, [AGENT, MODEL], 0.05, [DELETE], quiet_secs=1).attempt()
    assert names(output) == ["delete"]


@pytest.mark.parametrize(
    ("batches", "said"),
    [
        ([], "no span of the attempt's trace came"),
        ([{"json": export_of([AGENT, MODEL], OTHER)}], "no span of the attempt's trace came"),
        ([[MODEL]], "never came"),
        ([[AGENT, MODEL, span("leaf", "lost")]], "never came"),
        ([[AGENT, span("a", "b"), span("b", "a")]], "never came"),
        ([[AGENT, MODEL], {"data": b"\xff\xff"}], "could not be read"),
        ([[AGENT, MODEL], {"json": {"resourceSpans": [1]}}], "could not be read"),
        ([[AGENT, MODEL], {"data": b"x", "headers": {"Content-Encoding": "gzip"}}], "could not be read"),
        (
            [
                [AGENT, MODEL],
                {"data": gzip.compress(bytes(MAX_TRACE_BYTES + 1)), "headers": {"Content-Encoding": "gzip"}},
            ],
            "at most 16 MiB",
        ),
        ([[AGENT], *([span(str(n), "agent", text="x" * (MAX_TRACE_BYTES // 2))] for n in range(2))], "or 16 MiB"),
        ([[AGENT, *(span(f"{n}.", "agent") for n in range(10_000))]], "more than 10,000 spans"),
    ],
    ids=[
        "never",
        "another trace",
        "no top",
        "orphan",
        "cycle",
        "junk",
        "bad json",
        "bad gzip",
        "bomb",
        "large",
        "many",
    ],
)
async def test_a_trace_that_is_not_whole_fails_the_attempt(serve, batches, said):
    record, output = await traced(serve, *batches, timeout_secs=0.1).attempt()
    assert (output, record.error_kind) == (None, "trace")
    assert said in record.error


async def test_a_trace_that_never_goes_quiet_fails_the_attempt(serve):
    trickle = (each for number in range(2000) for each in (0.01, [span(f"{number}.", "agent")]))
    record, _ = await traced(serve, [AGENT], *trickle, quiet_secs=5, timeout_secs=0.1).attempt()
    assert "still coming" in record.error


def test_no_attempt_gets_anothers_spans_and_waiting_holds_no_slot(project, serve):
    """No trace comes whole until all 32 calls have been made, through two slots."""

    async def answer(received):
        parents[received.body["input"]] = received.headers["traceparent"]
        if len(parents) == 32:
            exports = [export_of([AGENT, tool(name, {})], parent) for name, parent in parents.items()]
            await agent.post(json={"resourceSpans": [each["resourceSpans"][0] for each in exports]})
        return "Done."

    parents, agent = {}, traced(serve)
    agent.server.handler = answer
    write_suite(
        project, [{"input": f"t{n}", "checks": [{"calls": f"t{n}"}]} for n in range(32)], {"agent": agent.block}
    )
    assert project.vigilo("run", "test", "--concurrency", 2).code == 0
    assert [len(each["actual"]["tool_calls"]) for each in project.executions()] == [1] * 32
    assert len({parent.split("-")[1] for parent in parents.values()}) == 32


def test_a_ban_does_not_pass_on_missing_spans_and_a_retry_has_a_fresh_trace(project, serve):
    exports = iter([[], [], [[AGENT, MODEL]]])
    agent = TracedAgent(serve, lambda _: next(exports), timeout_secs=0.1)
    assert run_suite(project, [NO_DELETE], {"agent": agent.block}).code == 3
    assert project.status()["summary"]["failed_attempts"] == {"trace": 2}
    assert project.vigilo("run", "retry", "latest").code == 0
    assert len({each.headers["traceparent"] for each in agent.server.received}) == 3


def test_spans_are_stored_without_secrets_and_rescored_with_no_receiver(project, serve, monkeypatch, database_url):
    monkeypatch.setenv("KEY", KEY)
    agent = traced(serve, [span("agent", header=f"Bearer {KEY}"), tool("delete", {"key": KEY})])
    agent.block["http"]["headers"] = {"Authorization": "Bearer ${KEY}"}
    assert run_suite(project, [NO_DELETE], {"agent": agent.block}).code == 1
    with socket.create_server(("127.0.0.1", agent.traces["port"])):
        assert project.vigilo("run", "rescore", "latest", "--profile-file", "profile.yaml").code == 1
    assert project.executions()[0]["actual"]["spans"][0]["attributes"] == {"header": "Bearer ${KEY}"}
    assert KEY not in json.dumps(project.executions())


def test_summary_mode_stores_no_span(project, serve):
    agent = traced(serve, [span("agent", note="private-note"), MODEL])
    assert run_suite(project, [NO_DELETE], {"agent": agent.block, "persistence": {"mode": "summary"}}).code == 0
    assert b"private-note" not in project.stored_bytes()


def test_a_port_that_is_taken_is_exit_2(project, serve):
    agent = traced(serve)
    with socket.create_server(("127.0.0.1", agent.traces["port"])):
        outcome = run_suite(project, [NO_DELETE], {"agent": agent.block})
    assert (outcome.code, agent.server.received) == (2, [])
    assert "already in use" in " ".join(outcome.err.split())


def test_a_check_on_spans_needs_traces(project):
    binding = {
        "ref": "core/contains:1.0.0",
        "config": {"actual_path": "$.actual.spans[*].name", "values": ["x"], "mode": "none"},
    }
    outcome = run_suite(
        project, [{"input": "Hi"}], {"agent": {"http": {"url": "http://127.0.0.1:1/"}}, "checks": [binding]}
    )
    assert "only `agent.traces` gives" in " ".join(outcome.err.split())
