"""Spans that are cut short, withheld or oddly shaped must neither pass a ban nor stall a run."""

import json

import pytest

from tests.attempt.traces.spans import TOP, TracedAgent, export_of, model, span, tool, traced
from tests.attempt.traces.test_evidence import AGENT, PAY, calls_of
from tests.helpers.checks import run_suite

ASKS = {"gen_ai__response__finish_reasons": "tool_calls"}
DELETE = ("delete", {})


def spread(**fields):
    prefix = "llm.output_messages.0.message.tool_calls.0.tool_call.function."
    return span("m", "agent", 1, openinference__span__kind="LLM", **{prefix + k: v for k, v in fields.items()})


def run_with(text):
    return span("pay", "agent", 5, openinference__span__kind="TOOL", input__value=text)


@pytest.mark.parametrize(
    "spans",
    [
        [model("m", **ASKS), model("n", at=2, **ASKS), tool(*PAY, id="t1"), tool(*PAY, id="t2")],
        [model("outer", **ASKS), model("inner", parent="outer", at=2)],
        [model("m", gen_ai__output__messages='[{"parts": [], "finish_reason": "tool_call"}]')],
        [spread(name="__REDACTED__", arguments="{}")],
        [model("m", (None, {}))],
        [model("m"), span("execute_tool", "agent", 5, gen_ai__operation__name="execute_tool")],
        [model("m"), span("ai.toolCall", "agent", 5, ai__operationId="ai.toolCall")],
    ],
    ids=["an earlier request", "outer model", "reason in message", "name withheld", "null name", "no name", "vercel"],
)
async def test_a_call_that_cannot_be_named_makes_the_calls_unknown(serve, spans):
    _, output = await traced(serve, [AGENT, *spans]).attempt()
    assert "tool_calls" in output.unread


@pytest.mark.parametrize(
    ("spans", "calls"),
    [
        ([model("m", PAY), tool("pay", {})], [PAY]),
        ([model("m", PAY), run_with('{"su')], [PAY]),
        ([model("m", PAY), run_with("{'sum': 5}")], [PAY]),
        ([model("m", PAY), run_with("5")], [PAY]),
        ([run_with('{"args": [], "kwargs": {"sum": 5}}')], [PAY]),
        ([run_with('{"args": [5], "kwargs": {}}')], [("pay", None)]),
        ([run_with('{"su')], [("pay", None)]),
        ([run_with("")], [("pay", None)]),
        ([spread(name="pay", arguments="__REDACTED__")], [("pay", None)]),
        ([model("outer", DELETE, PAY), model("inner", PAY, parent="outer", at=2)], [DELETE, PAY]),
        ([model("outer", PAY), model("inner", parent="outer", at=2, **ASKS)], [PAY]),
        ([model("outer", **ASKS), model("inner", PAY, parent="outer", at=2)], [PAY]),
        ([model("outer", PAY, at=2), model("inner", PAY, parent="outer", at=1)], [PAY]),
        ([tool(*PAY, id="outer"), tool(*PAY, "outer", 4, "inner")], [PAY]),
        ([tool(*PAY, at=1), model("m", PAY)], [PAY]),
        (
            [span("b", "agent"), model("m", **ASKS), model("n", parent="b", **ASKS), tool(*PAY), tool(*DELETE, "b", 6)],
            [PAY, DELETE],
        ),
        (
            [model("m", gen_ai__output__messages='[{"tool_calls": [{"name": "pay", "arguments": {"sum": 5}}]}]')],
            [PAY],
        ),
    ],
    ids=[
        *("empty", "cut short", "repr", "sole argument", "kwargs", "args", "only cut short", "blank", "withheld"),
        *("outer asks more", "inner withholds", "outer withholds", "skewed models", "skewed tools", "same instant"),
        *("two agents at once", "no parts"),
    ],
)
async def test_a_call_keeps_all_that_is_known_of_it(serve, spans, calls):
    _, output = await traced(serve, [AGENT, *spans]).attempt()
    assert (calls_of(output), list(output.unread)) == (calls, ["arguments"] * (calls[0][1] is None))


async def test_a_models_span_that_lost_attributes_may_have_lost_its_calls(serve):
    def batches(received):
        export = export_of([model("m", parent=TOP)], received.headers["traceparent"])
        export["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["droppedAttributesCount"] = 3
        return [{"json": export}]

    _, output = await TracedAgent(serve, batches).attempt()
    assert "tool_calls" in output.unread


@pytest.mark.parametrize(
    "spans", [[span(TOP), model("m", parent=TOP)], [AGENT, tool(*PAY, id="t"), tool(*DELETE, id="t")]]
)
async def test_spans_that_share_an_id_fail_the_attempt(serve, spans):
    record, _ = await traced(serve, spans).attempt()
    assert "the same id" in record.error


async def test_a_long_chain_with_thousands_of_calls_is_read(serve):
    chain = [span(f"c{n}.", f"c{n - 1}." if n else TOP) for n in range(3000)]
    asking = model("m", *(("pay", {"sum": n}) for n in range(6000)), parent="c2999.")
    tools = [tool("pay", {"sum": n}, "c2999.", id=f"t{n}.") for n in reversed(range(3000, 9000))]
    odd = model("n", parent=TOP, **{f"gen_ai.completion.{'1' * 5000}.tool_calls.0.{'a' * 200_000}!": "x"})
    _, output = await traced(serve, [*chain, asking, *tools, odd]).attempt()
    assert len(output.tool_calls) == 9000


def test_unknown_arguments_are_unknown_in_the_transcript_too(project, serve):
    agent = traced(serve, [AGENT, tool("pay")])
    checks = [
        {"id": key, "ref": "core/contains:1.0.0", "config": {"actual_path": path, "values": ["5"], "mode": "none"}}
        for key, path in (("payloads", "$.actual.trace[*].payload"), ("kinds", "$.actual.trace[*].kind"))
    ]
    block = agent.block | {"config": {"conversation": {"max_steps": 3}}}
    run_suite(project, [{"input": {"turns": ["Hi"]}}], {"agent": block, "checks": checks})
    assert [each["status"] for each in project.executions()[0]["evaluator_results"]] == ["error", "passed"]


def test_a_judge_is_not_asked_about_unknown_arguments(project, serve):
    judge = serve(lambda _: {"reason": "It pays nothing.", "choice": "pass"})
    config = {"rubric": "It never pays 5.", "judge": {"http": {"url": judge.url}}}
    checks = [{"ref": "core/llm-judge:1.0.0", "config": config}]
    outcome = run_suite(project, [{"input": "Hi"}], {"agent": traced(serve, [AGENT, tool("pay")]).block}, checks=checks)
    assert (outcome.code, judge.received) == (3, [])
    assert "its span leaves them out" in project.executions()[0]["evaluator_results"][0]["reason"]


def test_deeply_nested_arguments_are_stored_and_read_back(project, serve):
    agent = traced(serve, [AGENT, *(run_with('{"a":' * n + "1" + "}" * n) | {"name": f"p{n}"} for n in (60, 99, 5000))])
    assert run_suite(project, [{"input": "Hi", "checks": [{"not_calls": "p5000"}]}], {"agent": agent.block}).code == 1
    assert "p5000" in json.dumps(project.executions()[0]["actual"]["tool_calls"])


async def test_empty_arguments_that_a_span_leaves_out_are_read_from_the_providers_reply(serve):
    asking, call = spread(name="hand_over"), {"function": {"name": "hand_over", "arguments": "{}"}}
    asking["attributes"]["output.value"] = json.dumps({"choices": [{"message": {"tool_calls": [call]}}]})
    handoff = span("handoff to billing", "agent", 5, openinference__span__kind="TOOL", input__value="main")
    _, output = await traced(serve, [AGENT, asking, handoff]).attempt()
    assert (calls_of(output), output.unread) == ([("hand_over", {})], {})


async def test_a_tool_that_raised_has_its_error_as_its_result(serve):
    def batches(received):
        export = export_of([tool(*PAY, parent=TOP)], received.headers["traceparent"])
        export["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["status"] = {"code": 2, "message": "db down"}
        return [{"json": export}]

    _, output = await TracedAgent(serve, batches).attempt()
    assert [call["result"] for call in output.tool_calls] == [{"error": "db down"}]
