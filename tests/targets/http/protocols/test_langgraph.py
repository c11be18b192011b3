import json

import pytest

from tests.targets.calling import attempt, converse, in_order, make_case, problems_of, raw, read
from tests.targets.http.streaming import CALL, FORECAST, LANGGRAPH

USAGE = {"input_tokens": 20, "output_tokens": 5}


def human(text):
    return {"type": "human", "id": text, "content": text}


def ai(text, **fields):
    return {"type": "ai", "id": text, "content": text, "usage_metadata": USAGE, **fields}


def turn(city):
    call = {"id": city, "name": "get_weather", "args": CALL["arguments"]}
    result = {"type": "tool", "id": f"result {city}", "tool_call_id": city, "content": json.dumps(FORECAST)}
    return [human(city), ai(f"Looking at {city}.", tool_calls=[call]), result, ai(f"Rain in {city}.")]


@pytest.mark.parametrize("kept", [turn("Oslo"), turn("Oslo")[-1:], []], ids=["whole", "trimmed", "cleared"])
async def test_each_turn_takes_only_its_own_messages_from_the_thread(serve, kept):
    replies = in_order({"messages": turn("Oslo")}, {"messages": [*kept, *turn("Bergen")]})
    record, output, received = await converse(serve, replies, ["Oslo", "Bergen"], LANGGRAPH)
    assert output.turns == ["Looking at Oslo.", "Rain in Oslo.", "Looking at Bergen.", "Rain in Bergen."]
    assert output.tool_calls == [CALL | {"result": FORECAST}] * 2
    assert (record.usage.input_tokens, record.usage.output_tokens) == (80, 20)
    assert received[0].request.path == received[1].request.path
    assert received[1].body["input"] == {"messages": [{"role": "user", "content": "Bergen"}]}


async def test_each_attempt_has_a_thread_of_its_own(serve):
    server = serve(lambda received: {"messages": turn("Oslo")})
    for _ in range(2):
        await attempt(f"{server.url}api/?key=1", config=LANGGRAPH)
    first, second = (each.request.path_qs.split("/") for each in server.received)
    assert first.pop(3) != second.pop(3)
    assert first == second == ["", "api", "threads", "runs", "wait?key=1"]


async def test_a_turn_in_which_the_graph_says_nothing_does_not_repeat_the_last_answer(serve):
    replies = in_order({"messages": turn("Oslo")}, {"messages": [*turn("Oslo"), human("Bergen")]})
    assert (await converse(serve, replies, ["Oslo", "Bergen"], LANGGRAPH))[1] is None


async def test_history_that_the_case_supplied_is_not_the_answer(serve):
    case = make_case({"messages": [{"role": "assistant", "content": "Rain."}, {"role": "user", "content": "Sure?"}]})
    assert (await read(serve, {"messages": [ai("Rain."), human("Sure?")]}, case=case, config=LANGGRAPH)).output is None


async def test_another_key_of_the_state_can_be_the_answer(serve):
    reply, mapped = {"messages": [human("Hello")], "summary": "Rain."}, {"text": "$.summary"}
    assert "set `response.text`" in (await read(serve, reply, config=LANGGRAPH)).attempt.error
    assert (await read(serve, reply, config=LANGGRAPH, response=mapped)).output.text == "Rain."


@pytest.mark.parametrize("key", ["__error__", "__interrupt__"])
async def test_a_run_that_did_not_reach_its_end_is_no_answer(serve, key):
    record, _ = await read(serve, {"messages": turn("Oslo"), key: {"message": "boom"}}, config=LANGGRAPH)
    assert (record.error_kind, "boom" in str(record.error_body)) == ("bad_reply", True)


async def test_a_call_that_the_model_garbled_is_still_a_call(serve):
    reply = {"messages": [ai("Done.", invalid_tool_calls=[{"name": "delete", "args": "{oops"}])]}
    [call] = (await read(serve, reply, config=LANGGRAPH)).output.tool_calls
    assert (call["name"], call["arguments"]) == ("delete", "{oops")


async def test_usage_is_unknown_if_a_model_call_lacks_it(serve):
    reply = {"messages": [ai("Looking.", usage_metadata=None), ai("Rain.")]}
    assert (await read(serve, reply, config=LANGGRAPH)).attempt.usage.input_tokens is None


def test_the_graph_must_be_named():
    assert "needs `assistant_id`" in problems_of(config={"request_format": "langgraph"})


async def test_blank_lines_that_keep_the_connection_open_are_skipped(serve):
    body = "\n\n" + json.dumps({"messages": turn("Oslo")})
    assert (await read(serve, raw(body), config=LANGGRAPH)).output.text == "Rain in Oslo."


async def test_the_last_message_is_still_a_turn_if_another_key_is_the_answer(serve):
    reply = {"messages": [ai("Looking."), ai("Sun.")], "summary": "Rain."}
    _, output = await read(serve, reply, config=LANGGRAPH, response={"text": "$.summary"})
    assert (output.text, output.turns) == ("Rain.", ["Looking.", "Sun.", "Rain."])


async def test_a_chat_message_is_read_by_its_role(serve):
    reply = {"messages": [{"type": "chat", "role": "assistant", "content": "Sun."}, ai("Rain.")]}
    assert (await read(serve, reply, config=LANGGRAPH)).output.turns == ["Sun.", "Rain."]


async def test_a_run_that_stopped_at_an_interrupt_is_paid_for(serve):
    record, output = await read(serve, {"messages": turn("Oslo"), "__interrupt__": [{}]}, config=LANGGRAPH)
    assert (output, record.usage.input_tokens) == (None, 40)


def checkpoint(*waiting, wrote=None, source="loop"):
    return {"next": waiting, "tasks": [{"name": "model", "result": wrote}], "metadata": {"source": source}}


@pytest.mark.parametrize("count", [2, 3], ids=["before the tools", "after them"])
async def test_a_static_interrupt_is_no_answer_but_a_graph_may_end_at_a_call(serve, count):
    state = {"messages": turn("Oslo")[:count]}
    server = serve(in_order(state, [checkpoint("tools")], state, [checkpoint()], state, raw("{}", status=403)))
    paused, ended, unknown = [await attempt(server.url, config=LANGGRAPH) for _ in range(3)]
    assert "`interrupt_before`" in paused.attempt.error
    assert (paused.output, len(ended.output.tool_calls), unknown.output) == (None, 1, None)
    assert [each.attempt.usage.input_tokens for each in (paused, ended, unknown)] == [20] * 3
    assert server.received[1].request.path == server.received[0].request.path.replace("runs/wait", "history")


@pytest.mark.parametrize("is_set_again", [True, False])
async def test_a_structured_response_counts_only_in_a_turn_that_set_it(serve, is_set_again):
    answer = {"structured_response": FORECAST}
    history = [
        checkpoint(),
        checkpoint("model", wrote=answer if is_set_again else {"messages": []}),
        checkpoint("__start__", source="input"),
        checkpoint("model", wrote=answer),
    ]
    replies = in_order({"messages": turn("Oslo")} | answer, {"messages": turn("Bergen")} | answer, history)
    _, output, _ = await converse(serve, replies, ["Oslo", "Bergen"], LANGGRAPH)
    assert (output.text, output.structured) == ("Rain in Bergen.", FORECAST if is_set_again else None)
