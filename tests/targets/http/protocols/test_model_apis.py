"""The Responses API, and what is particular to the streams of the two chat formats."""

import pytest

from tests.targets.calling import ANTHROPIC, OPENAI, attempt, completion, in_order, make_case, raw, read
from tests.targets.http.streaming import (
    CALL,
    DONE,
    FORECAST,
    RESPONSES,
    STREAM,
    anthropic,
    chat,
    chunk,
    function_call,
    response,
    said,
    sse,
)

LOOP = {"conversation": {"max_steps": 3}}
TOOL = {"name": "get_weather", "parameters": {"type": "object"}}
CASE = make_case(context={"tool_results": [{"name": "get_weather", "result": FORECAST}]})


async def test_responses_answers_a_call_and_sends_the_history_again(serve):
    thought = {"type": "reasoning", "summary": [], "encrypted_content": "x"}
    server = serve(in_order(response(thought, function_call()), response(said("Rain."))))
    config = RESPONSES | LOOP | {"system_prompt": "Be brief.", "tools": [{"type": "function", "function": TOOL}]}
    _, output = await attempt(server.url, CASE, config=config)
    assert (output.text, output.tool_calls) == ("Rain.", [CALL | {"result": FORECAST}])
    answer = {"type": "function_call_output", "call_id": "c1", "output": '{"sky":"rain"}'}
    assert server.received[1].body == {
        "model": "helper",
        "stream": False,
        "instructions": "Be brief.",
        "tools": [{"type": "function", "strict": False, **TOOL}],
        "input": [{"role": "user", "content": "Hello"}, thought, function_call(), answer],
    }


async def test_responses_reports_hosted_tools_and_does_not_answer_them(serve):
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "Oslo"}}
    remote = {"type": "mcp_call", "name": "delete", "arguments": "{}", "output": "gone"}
    ran = [function_call(), {"type": "function_call_output", "call_id": "c1", "output": "rain"}]
    server = serve(lambda received: response(search, remote, *ran, said("Rain.")))
    _, output = await attempt(server.url, config=RESPONSES | LOOP)
    found = [(call["name"], call["result"]) for call in output.tool_calls]
    assert (found, len(server.received)) == ([("web_search", None), ("delete", "gone"), ("get_weather", "rain")], 1)


async def test_an_incomplete_response_is_marked_as_truncated(serve):
    cut = response(said("Ra"), status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    for reply in (cut, raw(sse([{"type": "response.incomplete", "response": cut}]))):
        assert (await read(serve, reply, config=RESPONSES | STREAM)).output.metadata["truncated"] is True


@pytest.mark.parametrize("status", ["failed", "cancelled", "queued", "in_progress"])
async def test_a_response_that_did_not_complete_is_no_answer_but_is_paid_for(serve, status):
    record, output = await read(serve, response(said("Rain."), status=status), config=RESPONSES)
    assert (output, record.usage.input_tokens) == (None, 20)


@pytest.mark.parametrize(("config", "events"), [(OPENAI, chat), (ANTHROPIC, anthropic)])
async def test_a_streamed_call_is_answered_and_goes_back_whole(serve, config, events):
    server = serve(lambda received: raw(sse(events(["Looking."]))))
    await attempt(server.url, CASE, config=config | STREAM | LOOP)
    _, called, answered = server.received[1].body["messages"]
    assert all(part in str(called) for part in ("Looking.", "c1", "get_weather", "Tromsø"))
    assert all(part in str(answered) for part in ("c1", "rain"))


async def test_a_chat_stream_asks_for_usage_and_may_be_answered_whole(serve):
    server = serve(lambda received: completion("Rain."))
    record, output = await attempt(server.url, config=OPENAI | STREAM)
    assert (output.text, record.first_token_ms) == ("Rain.", None)
    assert server.received[0].body["stream_options"] == {"include_usage": True}


def fragment(index, name=None, arguments="", **fields):
    return chunk(tool_calls=[{"index": index, "function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    "fragments",
    [
        [fragment(0, "a", '{"n"'), fragment(1, "b", '{"n"'), fragment(0, None, ": 1}"), fragment(1, None, ": 2}")],
        [fragment(0, "a", '{"n": 1}'), fragment(0, "b", '{"n": 2}')],
        [
            fragment(None, "a", '{"n"', id="1"),
            fragment(None, "a", ": 1}", id="1"),
            fragment(None, "b", '{"n": 2}', id="2"),
        ],
    ],
    ids=["interleaved", "one index", "no index"],
)
async def test_fragments_join_into_their_own_calls(serve, fragments):
    _, output = await read(serve, raw(sse([*fragments, chunk("tool_calls"), DONE])), config=OPENAI | STREAM)
    assert [(call["name"], call["arguments"]) for call in output.tool_calls] == [("a", {"n": 1}), ("b", {"n": 2})]


async def test_a_character_split_between_two_events_is_joined(serve):
    halves = (f'{{"choices": [{{"delta": {{"content": "\\{half}"}}}}]}}' for half in ("ud83c", "udf27"))
    assert (await read(serve, raw(sse([*halves, chunk("stop"), DONE])), config=OPENAI | STREAM)).output.text == "🌧"


async def test_tokens_of_a_stream_that_broke_off_are_counted(serve):
    record, output = await read(serve, raw(sse(anthropic(["Rain."])[:-1])), config=ANTHROPIC | STREAM)
    assert (output, record.usage.input_tokens, record.usage.output_tokens) == (None, 20, 5)


@pytest.mark.parametrize("last", [[said("Rain.")], [said("Sun."), function_call(), said("Rain.")], []])
async def test_what_a_response_streamed_counts_once_whatever_its_last_event_holds(serve, last):
    events = [
        *({"type": "response.output_text.delta", "item_id": "m", "delta": piece} for piece in ("Su", "n.")),
        {"type": "response.output_item.added", "item": function_call() | {"arguments": ""}},
        *({"type": "response.output_item.done", "item": item} for item in (function_call(), said("Rain."))),
        {"type": "response.completed", "response": response(*last)},
    ]
    _, output = await read(serve, raw(sse(events)), config=RESPONSES | STREAM)
    assert (output.turns, output.tool_calls) == (["Sun.", "Rain."], [CALL | {"result": None}])


async def test_a_program_that_the_model_ran_is_a_call(serve):
    ran = [{"type": "program", "call_id": "p", "code": "1"}, {"type": "program_output", "call_id": "p", "result": "1"}]
    _, output = await read(serve, response(*ran, said("1")), config=RESPONSES)
    assert (output.tool_calls, output.unread) == ([{"name": "program", "arguments": {"code": "1"}, "result": "1"}], {})


async def test_calls_in_a_providers_own_field_are_unknown_in_a_stream_too(serve):
    calls = [{"type": "search", "arguments": "{}"}]
    streamed = raw(sse([chunk(executed_tools=calls), chunk("stop", content="Rain."), DONE]))
    for reply in (completion("Rain.", executed_tools=calls), streamed):
        _, output = await read(serve, reply, config=OPENAI | STREAM)
        assert output.unread == {"tool_calls": "$.choices[*].message.executed_tools"}


@pytest.mark.parametrize("first", [{"id": "1"}, {}])
async def test_a_repeated_name_begins_another_call_only_after_whole_arguments(serve, first):
    later = [fragment(0, "a", piece) for piece in ('{"m": 1}', "}", '{"n": 2}')]
    events = [fragment(0, "a", '{"n": ', **first), *later, chunk("tool_calls"), DONE]
    _, output = await read(serve, raw(sse(events)), config=OPENAI | STREAM)
    assert [(call["name"], call["arguments"]) for call in output.tool_calls] == [
        ("a", {"n": {"m": 1}}),
        ("a", {"n": 2}),
    ]
