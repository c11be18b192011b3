"""The calls, documents and tokens that a whole trace supplies."""

import pytest

from tests.attempt.traces.spans import TOP, TracedAgent, model, span, tool, traced
from tests.helpers.checks import run_suite
from tests.helpers.data import data_file
from tests.helpers.project import python_evaluator
from tests.targets.calling import make_case
from tests.targets.http.streaming import A2A

AGENT = span("agent")
PAY = ("pay", {"sum": 5})
CAPTURED = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331")
RAIN = {"sky": "rain", "celsius": 4}


def calls_of(output):
    return [(call["name"], call["arguments"]) for call in output.tool_calls]


def captured(path, traceparent):
    """Gives a captured export as if it had continued this trace."""
    content, ids = path.read_bytes(), zip(CAPTURED, traceparent.split("-")[1:3], strict=True)
    spell, content_type = (bytes.fromhex, "x-protobuf") if path.suffix == ".pb" else (str.encode, "json")
    for old, new in ids:
        content = content.replace(spell(old), spell(new))
    return {"data": content, "headers": {"Content-Type": f"application/{content_type}"}}


@pytest.mark.parametrize(
    ("files", "calls", "tokens"),
    [
        ("pydantic-ai-1.pb", [({"city": "a"}, RAIN)], (111, 17)),
        ("openinference-1.pb openinference-2.pb", [({"city": "Oslo"}, RAIN)], (40, 10)),
        ("openllmetry-1.pb", [({"city": "Oslo"}, None)], (40, 10)),
        ("vercel-ai7-1.json", [({"city": "Oslo"}, RAIN)], (40, 10)),
        ("vercel-ai7-legacy-1.json", [({"city": "Oslo"}, RAIN)], (40, 10)),
        ("adk-1.pb adk-2.pb", [(None, None)], (40, 10)),
    ],
)
async def test_the_captured_spans_of_each_dialect(serve, files, calls, tokens):
    paths = [data_file(f"otel/{name}") for name in files.split()]
    agent = TracedAgent(serve, lambda received: [captured(path, received.headers["traceparent"]) for path in paths])
    record, output = await agent.attempt()
    assert output.tool_calls == [
        {"name": "get_weather", "arguments": given, "result": result} for given, result in calls
    ]
    assert (record.usage.input_tokens, record.usage.output_tokens) == tokens
    assert list(output.unread) == ["arguments"] * ("adk" in files)
    assert output.retrieved == [{"id": "d1", "text": "Oslo is wet."}] * ("openinference" in files)


@pytest.mark.parametrize(
    ("spans", "calls", "input_tokens"),
    [
        ([model("m", PAY, PAY), tool(*PAY, id="t1"), tool(*PAY, id="t2")], [PAY, PAY], 20),
        ([model("m", PAY), tool(*PAY, id="t1"), tool(*PAY, id="t2")], [PAY, PAY], 20),
        ([model("m", PAY), tool("pay")], [PAY], 20),
        ([model("m", PAY), tool("pay", {"sum": 5, "fee": 0})], [("pay", {"sum": 5, "fee": 0})], 20),
        ([model("m", PAY), tool("pay", {"sum": 9})], [PAY, ("pay", {"sum": 9})], 20),
        ([model("outer", PAY), span("http", "outer"), model("inner", PAY, parent="http", at=2)], [PAY], 20),
        ([model("outer", PAY), model("inner", parent="outer", tokens=None)], [PAY], 20),
        ([tool(*PAY, id="outer"), tool(*PAY, "outer", 6, "inner")], [PAY], None),
        ([model("m", PAY), tool(*PAY), model("sub", parent="pay", at=6)], [PAY], 40),
        ([model("m"), model("n", tokens=None)], [], None),
    ],
    ids=[
        "twice",
        "once more",
        "no arguments",
        "defaults",
        "other",
        "nested models",
        "outer tells",
        "nested tools",
        "sub-agent",
        "uncounted",
    ],
)
async def test_each_call_and_token_counts_once(serve, spans, calls, input_tokens):
    record, output = await traced(serve, [AGENT, *spans]).attempt()
    assert (calls_of(output), record.usage.input_tokens, output.unread) == (calls, input_tokens, {})


@pytest.mark.parametrize(
    ("reported", "calls"),
    [
        ([], [PAY, ("delete", {})]),
        ([PAY], [PAY, ("delete", {})]),
        ([("pay", {}), ("log", {})], [PAY, ("delete", {}), ("log", {})]),
    ],
)
async def test_a_reply_hides_no_call_and_keeps_its_own_usage(serve, reported, calls):
    listed = [{"name": name, "arguments": arguments} for name, arguments in reported]
    reply = {"text": "Done.", "tool_calls": listed, "usage": {"input_tokens": 7, "output_tokens": 1}}
    record, output = await traced(
        serve, [AGENT, model("m"), tool(*PAY), tool("delete", {}, at=6)], reply=reply
    ).attempt()
    assert (calls_of(output), record.usage.input_tokens) == (calls, 7)


@pytest.mark.parametrize(
    "spans",
    [
        [span("query", "agent", db__system="sqlite")],
        [model("m", gen_ai__response__finish_reasons="tool_calls")],
        [model("m", gen_ai__output__messages='[{"parts": [{"type": "tool_c')],
        [model("m", output__value="__REDACTED__")],
    ],
    ids=["no dialect", "content left out", "cut short", "withheld"],
)
async def test_calls_are_unknown_where_the_trace_may_lack_them(serve, spans):
    _, output = await traced(serve, [AGENT, *spans], reply={"text": "Done.", "tool_calls": []}).attempt()
    assert "tool_calls" in output.unread


@pytest.mark.parametrize(("name", "is_known"), [("pay", True), ("delete", False)])
async def test_calls_in_an_unmapped_place_are_known_only_if_the_trace_has_them(serve, name, is_known):
    reply = {"text": "Done.", "steps": [{"tool": name, "arguments": {}}]}
    _, output = await traced(serve, [AGENT, tool(*PAY)], reply=reply).attempt()
    assert (not output.unread) == is_known


async def test_a_conversations_calls_stand_in_their_turns_unless_a_turn_left_no_span(serve):
    turns = {
        "a": [span("first"), model("m", parent="first"), tool(*PAY, "first")],
        "b": [span("second", at=10), model("n", parent="second", at=11)],
    }
    agent = TracedAgent(serve, lambda received: [turns.get(received.body["turn"], [])])
    config = {"conversation": {"max_steps": 3}}
    _, output = await agent.attempt(make_case({"turns": ["a", "b"]}), config=config)
    kinds = ["user", "tool_call", "tool_result", "assistant", "user", "assistant"]
    assert ([event["kind"] for event in output.trace], output.unread) == (kinds, {})
    _, output = await agent.attempt(make_case({"turns": ["b", "lost"]}), config=config)
    assert output.unread.keys() == {"tool_calls", "trace"}


def test_arguments_that_a_span_leaves_out_are_unknown_and_not_empty(project, serve):
    reading = python_evaluator(project, "return Finding.check(actual.tool_calls[0]['arguments'] != {'sum': 5})")
    path = {"actual_path": "$.actual.tool_calls[*].arguments", "values": ["5"], "mode": "none"}
    outcomes = [
        ("passed", {"calls": "pay"}),
        ("passed", {"calls": {"name": "pay"}}),
        ("passed", {"not_calls": {"name": "delete", "arguments": {"id": 1}}}),
        ("failed", {"not_calls": "pay"}),
        ("failed", {"calls": "delete"}),
        ("error", {"calls": {"name": "pay", "arguments": {"sum": 5}}}),
        ("error", {"not_calls": {"name": "pay", "arguments": {"sum": 5}}}),
        ("error", {"ref": "core/tool-call-match:1.0.0", "config": {"expected": "pay"}}),
        ("error", {"ref": "core/contains:1.0.0", "config": path}),
        ("error", {"ref": reading["ref"]}),
        ("error", {"ref": "core/tool-call-schema:1.0.0", "config": {"tools": [{"name": "pay"}]}}),
    ]
    checks = [check | {"id": str(number)} if "ref" in check else check for number, (_, check) in enumerate(outcomes)]
    profile = {"agent": traced(serve, [AGENT, tool("pay")]).block, "checks": checks, "evaluator_paths": ["checks.py"]}
    run_suite(project, [{"input": "Hi"}], profile)
    results = project.executions()[0]["evaluator_results"]
    assert [each["status"] for each in results] == [status for status, _ in outcomes]
    assert all("its span leaves them out" in each["reason"] for each in results if each["status"] == "error")


def test_a_trace_gives_a2a_its_calls_and_their_price(project, serve):
    reply = {"jsonrpc": "2.0", "result": {"message": {"parts": [{"text": "Done."}]}}}
    agent = traced(serve, [model("m", PAY, parent=TOP)], reply=reply)
    block = agent.block | {"config": A2A, "pricing": {"input_per_million": 1e6, "output_per_million": 0}}
    assert run_suite(project, [{"input": "Hi", "checks": [{"calls": "pay"}]}], {"agent": block}).code == 0
    assert project.status()["summary"]["cost"] == 20
