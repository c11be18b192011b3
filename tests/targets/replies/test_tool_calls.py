"""A reply's tool calls are read, or known to be unknown."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.targets.calling import ANTHROPIC, OPENAI, attempt, completion, in_order, make_case, message, read, tool_use
from vigilo.model.profile import ResponseMapping
from vigilo.targets.base import CallError
from vigilo.targets.http.bodies import parse_body
from vigilo.targets.http.compression import decompressed
from vigilo.targets.http.json_protocol import body_reader

ALL = {"all": True}
DELETE = {"name": "delete", "arguments": ALL}
SCHEMA = {"type": "object", "properties": {"tool_calls": {"type": "array"}}}
TALK = {"conversation": {"max_steps": 4}}


def output_of(body, **response):
    return body_reader(ResponseMapping(**response)).read(*parse_body(json.dumps(body))).output


def calls_of(output):
    return [(call["name"], call["arguments"]) for call in output.tool_calls]


@pytest.mark.parametrize(
    ("body", "response"),
    [
        ({"output": "Done", "tool_calls": [DELETE]}, {}),
        ({"actual": {"text": "Done", "tool_calls": []}, "tool_calls": [DELETE]}, {}),
        ({"actual": {"text": "Done", "tool_calls": [DELETE]}, "tool_calls": [DELETE]}, {}),
        ({"answer": "Done", "tool_calls": [DELETE]}, {"text": "$.answer"}),
        ({"answer": {}, "tool_calls": json.dumps([DELETE])}, {"structured": "$.answer"}),
        (message("Done", tool_use("delete", ALL) | {"type": "mcp_tool_use", "server_name": "s"}), {}),
        (message(tool_use("delete", ALL) | {"type": "server_tool_use"}), {}),
        (completion(calls=[("delete", ALL)], function_call=DELETE), {}),
        (completion(calls=[("delete", ALL)], function_call={"name": "", "arguments": ""}), {}),
    ],
)
def test_calls_that_are_read(body, response):
    output = output_of(body, **response)
    assert (calls_of(output), output.unread) == ([("delete", ALL)], {})


def test_both_of_openais_fields_are_read():
    assert calls_of(output_of(completion(calls=[("find", {})], function_call=DELETE))) == [
        ("find", {}),
        ("delete", ALL),
    ]


@pytest.mark.parametrize(
    ("fields", "arguments"),
    [
        *(({key: ALL}, ALL) for key in ("arguments", "args", "parameters", "input", "params", "payload")),
        *(({"arguments": empty, "parameters": ALL}, ALL) for empty in (None, "", {}, "{}", [])),
        ({"with": ALL}, {"with": ALL}),
        ({"all": False}, {"all": False}),
        ({"id": "1", "type": "function", "status": "ok", "duration_ms": 3, "started_at": 1, "output": "gone"}, {}),
    ],
)
def test_where_arguments_may_be(fields, arguments):
    assert calls_of(output_of({"tool_calls": [{"name": "delete", **fields}]})) == [("delete", arguments)]


SAID = {"type": "text", "text": "Done"}
UNREAD = [
    {"object": "response", "output": [{"type": "message"}, {"type": "function_call", **DELETE}]},
    {"candidates": [{"content": {"parts": [{"text": "a"}, {"functionCall": {"name": "delete", "args": ALL}}]}}]},
    [{"content": {"parts": [{"function_call": None}, {"function_call": {"name": "delete", "args": ALL}}]}}],
    {"output": {"message": {"content": [{"toolUse": {"toolUseId": "1", "name": "delete", "input": ALL}}]}}},
    {"messages": [{"tool_calls": []}, {"tool_calls": [{"name": "delete", "args": ALL, "type": "tool_call"}]}]},
    {"text": "Done", "steps": [{"content": [SAID, {"type": "tool-call", "toolName": "delete", "input": ALL}]}]},
    {"parts": [SAID, {"type": "tool-delete", "toolCallId": "1", "state": "output-available", "input": ALL}]},
    {"parts": [SAID, {"type": "tool-invocation", "toolInvocation": {"toolName": "delete", "args": ALL}}]},
    {"output": "Done", "intermediate_steps": [[{"tool": "delete", "tool_input": ALL}, "gone"]]},
    {"output": "Done", "it's odd": {"é": [{"note": 1}, {"name": "delete", "parameters": ALL}]}},
    {"output": "Done", "tools": [{"name": "delete", "parameters": ALL}]},
    *({"output": "Done", key: [DELETE]} for key in ("toolCalls", "tools_used", "tool_invocations")),
    {"text": "a", "trace": [{"kind": "llm_call"}, {"kind": "tool_call", "name": "delete", "payload": ALL}]},
    {"actual": "Done", "output": {"tool_calls": [DELETE]}},
    {"choices": completion("Done")["choices"] + completion(calls=[("delete", ALL)])["choices"]},
    completion([SAID, tool_use("delete", ALL)]),
    completion(json.dumps(DELETE)),
    completion(f"One moment.<tool_call>\n{json.dumps(DELETE)}\n</tool_call>"),
    {"statusCode": 200, "body": json.dumps({"tool_calls": [DELETE]})},
    DELETE,
]


@pytest.mark.parametrize("body", UNREAD)
def test_calls_elsewhere_are_unread_until_the_named_path_is_mapped(body):
    output = output_of(body)
    assert (output.tool_calls, list(output.unread)) == ([], ["tool_calls"])
    mapped = output_of(body, **output.unread)
    assert (calls_of(mapped), mapped.unread) == ([("delete", ALL)], {})


def test_a_path_to_hosted_calls_finds_every_kind_of_call():
    hosted = {"type": "web_search_call", "id": "1", "status": "completed", "action": {"query": "a"}}
    path = output_of({"output": [hosted]}).unread["tool_calls"]
    output = output_of({"output": [{"type": "function_call", **DELETE}, hosted]}, tool_calls=path)
    assert calls_of(output) == [("delete", ALL), ("web_search", {"action": {"query": "a"}})]


def test_a_path_to_calls_in_the_text_takes_no_prose_for_a_call():
    assert output_of(completion("Done"), **output_of(completion(json.dumps(DELETE))).unread).tool_calls == []


@pytest.mark.parametrize(
    ("body", "response", "path"),
    [
        ({"output": "Done", "tool_calls": [DELETE]}, {"tool_calls": "$.tool_cals"}, "$.tool_calls"),
        (completion(calls=[("delete", ALL)]), {"tool_calls": "$.calls"}, "$.choices[*].message.tool_calls"),
        (completion("Done", finish_reason="tool_calls"), {}, "$.choices[*].message.tool_calls"),
        ({"output": "Done", "tool_calls": 2}, {}, "$.tool_calls"),
    ],
)
def test_calls_that_were_missed_or_only_announced(body, response, path):
    assert output_of(body, **response).unread == {"tool_calls": path}


@pytest.mark.parametrize(
    "fields",
    [
        {},
        *({key: none} for key in ("tool_calls", "toolCalls") for none in ([], None, 0, "[]")),
        {"tools": [{"name": "delete", "description": "d", "parameters": SCHEMA}, {"name": "f", "parameters": {}}]},
        {"tools": [{"type": "function", "function": {"name": "delete", "parameters": {}}}]},
        {"tools": [{"name": "delete", "input_schema": SCHEMA}], "tool_choice": {"type": "tool", "name": "delete"}},
        {"parallel_tool_calls": True, "max_tool_calls": 5, "function_call": "auto"},
        {"usage": {"server_tool_use": {"web_search_requests": 0}}},
        {"rows": [{"name": "Ada", "age": 3}, {"name": "Llama", "parameters": "7B"}, {"name": "TV", "input": "HDMI"}]},
        {"log": [{"type": "phone_call", "id": 1}, {"tool": "hammer"}, {"name": "For", "arguments": ["It is cheap"]}]},
    ],
)
def test_an_agent_that_made_no_calls_has_none_unread(fields):
    output = output_of({"output": "Done", **fields})
    assert (output.tool_calls, output.unread) == ([], {})


async def test_one_turns_unread_calls_make_the_conversations_unknown(serve):
    server = serve(in_order({"output": "Done", "toolCalls": [DELETE]}, {"output": "Bye", "tool_calls": ["find"]}))
    _, output = await attempt(server.url, make_case({"turns": ["One", "Two"]}), config=TALK)
    assert output.unread == {"tool_calls": "$.toolCalls", "trace": "$.toolCalls"}


async def test_only_the_calls_that_wait_for_us_are_answered(serve):
    search = [tool_use("search", {}) | {"type": "server_tool_use"}, {"tool_use_id": "id-search", "content": ["hit"]}]
    server = serve(in_order(message(*search, tool_use("clock", {})), message(*search, "Noon")))
    case = make_case(context={"tool_results": [{"name": "clock", "result": 12}]})
    _, output = await attempt(server.url, case, config=ANTHROPIC | TALK)
    assert [block["tool_use_id"] for block in server.received[1].body["messages"][-1]["content"]] == ["id-clock"]
    assert (output.text, [call["result"] for call in output.tool_calls]) == ("Noon", [["hit"], 12, ["hit"]])


async def test_calls_listed_beside_an_answer_were_run_by_the_agent(serve):
    _, output = await read(serve, {"output": "Done", "tool_calls": [DELETE]}, config=OPENAI | TALK)
    assert (output.text, calls_of(output)) == ("Done", [("delete", ALL)])


@given(st.sampled_from(UNREAD), st.sampled_from(["", "gzip"]), st.sampled_from(["", "application/json"]), st.data())
def test_a_reply_that_is_cut_short_is_never_read(body, encoding, content_type, data):
    content = json.dumps(body, ensure_ascii=False, indent=data.draw(st.sampled_from([None, 1]))).encode()
    content = gzip.compress(content) if encoding else content
    content = content[: data.draw(st.integers(1, len(content) - 1))]
    with pytest.raises(CallError):
        parse_body(decompressed(content, encoding).decode(errors="replace"), content_type)


CALLS = st.sampled_from(
    [
        *({"name": "delete", key: ALL} for key in ("arguments", "args", "parameters", "input")),
        {"tool": "delete", "args": ALL},
        {"id": "1", "type": "function", "function": {"name": "delete", "arguments": json.dumps(ALL)}},
        tool_use("delete", ALL),
    ]
)
KEYS = st.sampled_from(["output", "actual", "metadata", "trace", "tools", "steps", "structured"]) | st.text("aé '\\.$")


@given(st.lists(CALLS, min_size=1, max_size=2), st.lists(KEYS, min_size=1, max_size=3))
def test_calls_that_move_to_another_key_are_never_lost(calls, keys):
    moved = calls
    for key in keys:
        moved = {key: moved}
    body = {"output": "Done"} | moved
    output = output_of(body)
    assert output.tool_calls or ("delete", ALL) in calls_of(output_of(body, **output.unread))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"output": "x", "score": float("nan"), "tool_calls": [DELETE]}),
        json.dumps({"output": "x", "tool_calls": ["delete"]}) + "\nDone",
        str({"output": "x", "tool_calls": [DELETE]}),
        f"<think>Hm.</think>{json.dumps(DELETE)}",
        f"```json\n{json.dumps(DELETE)}\n```",
        f"I will call {json.dumps(DELETE)} now.",
        "<tool_call>\n<function=delete>\n</function>\n</tool_call>",
        f"[TOOL_CALLS][{json.dumps(DELETE)}]",
        "[TOOL_CALLS]delete[ARGS]",
    ],
)
def test_calls_in_a_text_are_unknown(text):
    assert body_reader(ResponseMapping()).read(*parse_body(text)).output.unread == {"tool_calls": "$"}
    assert output_of(completion(text)).unread == {"tool_calls": "$.choices[*].message.content"}


@pytest.mark.parametrize(
    "text", ["Use {braces} and <b>tags</b>.", 'Send {"tool_calls": []} or {"name": "Ann", "age": 3}.', "a < b"]
)
def test_prose_with_brackets_holds_no_calls(text):
    assert output_of(completion(text)).unread == {}


@pytest.mark.parametrize(
    "step",
    [
        {"role": "tool", "name": "delete", "tool_call_id": "1", "content": "ok"},
        {"functionResponse": {"name": "delete", "response": {"ok": True}}},
        {"action": "delete", "action_input": "everything"},
        {"type": "tool", "name": "delete", "input": "user 5"},
        {"calls": [{"name": "delete", "id": "1"}]},
    ],
)
def test_results_and_other_traces_of_a_call_are_unknown_until_mapped(step):
    body = {"output": "Done", "steps": [step]}
    path = output_of(body).unread["tool_calls"]
    assert [name for name, _ in calls_of(output_of(body, tool_calls=path))] == ["delete"]


def test_an_empty_list_at_the_mapped_path_settles_a_doubt_but_hides_no_marked_call():
    body = {"output": "Hi", "made": [], "model": {"name": "gpt-4o", "parameters": {"temperature": 0}}}
    assert output_of(body).unread == {"tool_calls": "$.model"}
    assert output_of(body, tool_calls="$.maid").unread == {"tool_calls": "$.model"}
    assert output_of(body, tool_calls="$.made").unread == output_of(body, tool_calls="$.made[*]").unread == {}
    assert output_of(body | {"steps": [tool_use("delete", ALL)]}, tool_calls="$.made").unread != {}
