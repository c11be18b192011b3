import asyncio

import pytest
from aiohttp import web

from tests.targets.calling import (
    ANTHROPIC,
    IDS,
    OPENAI,
    assistant,
    attempt,
    client_for,
    completion,
    in_order,
    make_case,
    message,
    tool_use,
    user,
)
from vigilo.model.attempt import Usage

TALK = {"conversation": {"max_steps": 4}}
TWO_TURNS = make_case({"turns": ["One", "Two"]})
RESULTS = [
    {"name": "weather", "arguments": {"city": "Oslo"}, "result": {"sky": "rain"}},
    {"name": "weather", "arguments": {"hourly": True, "at": {"day": 1}}, "result": "by the hour"},
    {"name": "clock", "result": None},
]
WITH_TOOLS = make_case({"turns": ["Oslo?", "Thanks"]}, context={"tool_results": RESULTS})


async def test_a_chat_carries_its_history_and_answers_tool_calls(serve):
    call = ("weather", {"city": "Oslo", "unit": "C"})
    server = serve(
        in_order(completion("Checking.", calls=[call]), completion("<think>x</think>Rain."), completion("[1]"))
    )
    pricing = {"input_per_million": 1e6, "output_per_million": 0}
    record, output = await attempt(
        server.url, WITH_TOOLS, config=OPENAI | TALK | {"system_prompt": "S"}, pricing=pricing
    )
    function = {"name": "weather", "arguments": '{"city":"Oslo","unit":"C"}'}
    history = [
        {"role": "system", "content": "S"},
        user("Oslo?"),
        assistant("Checking.") | {"tool_calls": [{"id": "id-weather", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "id-weather", "content": '{"sky":"rain"}'},
        assistant("Rain."),
        user("Thanks"),
    ]
    assert [received.body["messages"] for received in server.received] == [history[:2], history[:4], history]
    assert "conversation" not in server.received[0].body
    assert (output.text, output.structured) == ("[1]", [1])
    assert output.tool_calls == [{"name": "weather", "arguments": call[1], "result": {"sky": "rain"}}]
    assert [(event["kind"], event["name"], event["payload"]) for event in output.trace] == [
        ("user", None, "Oslo?"),
        ("assistant", None, "Checking."),
        ("tool_call", "weather", call[1]),
        ("tool_result", "weather", {"sky": "rain"}),
        ("assistant", None, "Rain."),
        ("user", None, "Thanks"),
        ("assistant", None, "[1]"),
    ]
    assert record.usage == Usage(30, 6, 30.0)
    assert output.metadata["usage"] == {"input_tokens": 30, "output_tokens": 6}


async def test_anthropic_gets_its_blocks_back_and_all_results_in_one_message(serve):
    blocks = [{"type": "thinking", "thinking": "x", "signature": "s"}, tool_use("clock", {}), tool_use("other", {})]
    server = serve(in_order(message("", *blocks), message(), message("Bye")))
    _, output = await attempt(server.url, WITH_TOOLS, config=ANTHROPIC | TALK)
    error = '{"error":"other has no result for these arguments"}'
    results = [
        {"type": "tool_result", "tool_use_id": "id-clock", "content": "null"},
        {"type": "tool_result", "tool_use_id": "id-other", "content": error, "is_error": True},
    ]
    assert server.received[2].body["messages"] == [user("Oslo?"), assistant(blocks), user(results), user("Thanks")]
    assert output.text == "Bye"


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ({"city": "Oslo", "hourly": True, "at": {"day": 1}}, {"sky": "rain"}),
        ({"hourly": True, "at": {"day": 1.0, "hour": 9}}, "by the hour"),
        ({"hourly": 1, "at": {"day": 1}}, {"error": "weather has no result for these arguments"}),
        ({}, {"error": "weather has no result for these arguments"}),
        (["Oslo"], {"error": "weather takes a JSON object as its arguments"}),
    ],
)
async def test_the_first_result_whose_arguments_are_a_subset_answers(serve, arguments, result):
    server = serve(in_order(completion(calls=[("weather", arguments)]), completion("Done")))
    _, output = await attempt(server.url, make_case(context={"tool_results": RESULTS}), config=OPENAI | TALK)
    assert (output.tool_calls[0]["result"], output.text) == (result, "Done")


async def test_a_call_gets_an_id_if_it_lacks_one_and_keeps_what_the_provider_added(serve):
    call = {"function": {"name": "clock", "arguments": {}}, "extra_content": {"google": {"thought_signature": "s"}}}
    server = serve(in_order(completion(tool_calls=[call]), completion("Done")))
    await attempt(server.url, config=OPENAI | TALK)
    _, asked, answered = server.received[1].body["messages"]
    assert asked["tool_calls"][0]["id"] == answered["tool_call_id"] == "call_1"
    assert asked["tool_calls"][0]["extra_content"] == call["extra_content"]


async def test_running_out_of_steps_leaves_no_answer(serve):
    server = serve(lambda received: completion('{"done": true}', calls=[("clock", {})]))
    record, output = await attempt(server.url, WITH_TOOLS, config=OPENAI | TALK)
    assert (record.status, len(server.received), len(output.tool_calls)) == ("completed", 4, 4)
    assert (output.text, output.structured, output.metadata["finish_reason"]) == (None, None, "max_steps")


async def test_a_turn_left_unsent_is_running_out_too_and_an_exact_fit_is_not(serve):
    for steps, text in ((2, None), (3, "Bye")):
        server = serve(in_order(completion(calls=[("clock", {})]), completion("Noon"), completion("Bye")))
        _, output = await attempt(server.url, WITH_TOOLS, config=OPENAI | {"conversation": {"max_steps": steps}})
        assert output.text == text


async def test_without_a_conversation_a_tool_call_is_the_answer(serve):
    server = serve(lambda received: completion(calls=[("clock", {})]))
    _, output = await attempt(server.url, make_case(context={"tool_results": RESULTS}), config=OPENAI)
    assert (len(server.received), len(output.tool_calls), output.trace) == (1, 1, [])


@pytest.mark.parametrize(
    "config", [{}, {"request_format": "template", "body": {"turn": "{{ turn }}", "messages": "{{ messages }}"}}]
)
async def test_other_formats_get_the_turn_and_the_messages_and_run_their_own_tools(serve, config):
    call = {"name": "clock", "arguments": {}, "result": "noon"}
    server = serve(in_order({"text": "First", "tool_calls": [call]}, {"state": "done"}))
    _, output = await attempt(server.url, TWO_TURNS, config=config | TALK)
    assert [(received.body["turn"], received.body["messages"]) for received in server.received] == [
        ("One", [user("One")]),
        ("Two", [user("One"), assistant("First"), user("Two")]),
    ]
    assert (output.structured, output.tool_calls) == ({"state": "done"}, [call])
    assert [event["payload"] for event in output.trace] == ["One", {}, "noon", "First", "Two", {"state": "done"}]


async def test_a_user_template_wraps_each_turn_after_the_cases_own_history(serve):
    server = serve(lambda received: completion("ok"))
    config = OPENAI | TALK | {"user_template": "<{{ turn }}>"}
    case = make_case({"messages": [user("Hi"), assistant("Hello")], "turns": ["One"]})
    await attempt(server.url, case, config=config)
    await attempt(server.url, make_case({"prompt": "Alone"}), config=config)
    assert [received.body["messages"] for received in server.received] == [
        [user("Hi"), assistant("Hello"), user("<One>")],
        [user("<Alone>")],
    ]
    assert len(case.input["messages"]) == 2


async def test_a_failed_call_fails_the_attempt_keeps_its_usage_and_a_retry_starts_over(serve):
    busy = web.Response(status=429, headers={"Retry-After": "0"})
    server = serve(in_order(completion("a"), web.Response(status=500), completion("a"), busy, completion("b")))
    async with client_for(server.url, config=OPENAI | TALK) as client:
        failed, nothing = await client.attempt(TWO_TURNS, IDS)
        retried, output = await client.attempt(TWO_TURNS, IDS)
    assert (failed.http_status, failed.usage.input_tokens, nothing) == (500, 10, None)
    assert [len(received.body["messages"]) for received in server.received] == [1, 3, 1, 3, 3]
    assert (retried.throttled_count, retried.usage.input_tokens, output.text) == (1, 20, "b")


async def test_one_reply_without_usage_makes_the_total_unknown(serve):
    server = serve(in_order(completion("a", usage=(None, 1)), completion("b")))
    assert (await attempt(server.url, TWO_TURNS, config=OPENAI | TALK))[0].usage == Usage(None, 3, None)


async def test_cases_and_trials_share_neither_messages_nor_cookies(serve):
    def echo(received):
        reply = web.json_response(completion("+".join(sent["content"] for sent in received.body["messages"])))
        reply.set_cookie("visit", "1")
        return reply

    server = serve(echo)
    cases = [make_case({"turns": [f"a{number}", f"b{number}"]}) for number in range(10)] * 2
    # By name, since aiohttp keeps no cookie from a bare address in any case.
    async with client_for(f"http://localhost:{server.port}/", config=OPENAI | TALK) as client:
        results = await asyncio.gather(*(client.attempt(case, IDS) for case in cases))
    assert [output.text for _, output in results] == [f"a{n}+a{n}+b{n}" for n in range(10)] * 2
    assert not any("Cookie" in received.headers for received in server.received)
