"""AG-UI, and the UI message stream of Vercel's AI SDK."""

import pytest

from tests.targets.calling import attempt, converse, in_order, make_agent, make_case, problems_of, raw, read
from tests.targets.http.streaming import AG_UI, CALL, DONE, VERCEL, ag_ui, ag_ui_message, sse, streams, vercel
from vigilo.attempt.checks import agent_warnings

FINISHED = {"type": "RUN_FINISHED"}
BOTH = pytest.mark.parametrize(("config", "events", "thread"), [(AG_UI, ag_ui, "threadId"), (VERCEL, vercel, "id")])


@BOTH
async def test_one_thread_lasts_for_an_attempt(serve, config, events, thread):
    handler = streams(*events(["Rain."]))
    (*_, first), (*_, second) = [await converse(serve, handler, ["a", "b"], config) for _ in range(2)]
    assert first[0].body[thread] == first[1].body[thread] != second[0].body[thread]
    history = first[1].body["messages"]
    assert history[0] == first[0].body["messages"][0]
    assert len({message["id"] for message in history}) == len(history) > 2


@BOTH
async def test_body_adds_fields_that_may_be_templates(serve, config, events, thread):
    server, body = serve(streams(*events(["Rain."]))), {"forwardedProps": {"user": "{{ context.user }}"}}
    await attempt(server.url, make_case(context={"user": 7}), config=config | {"body": body})
    assert server.received[0].body["forwardedProps"] == {"user": 7}
    assert "`user` is undefined" in problems_of(config=config | {"body": body})


@pytest.mark.parametrize("config", [AG_UI, VERCEL])
def test_what_would_not_be_sent_is_pointed_out(config):
    assert "`messages` is built from each case" in problems_of(config=config | {"body": {"messages": []}})
    assert "Remove `stream`" in problems_of(config=config, response={"stream": {"text": "$.delta"}})
    [warning] = agent_warnings(make_agent(config=config | {"system_prompt": "Be brief."}))
    assert "`system_prompt` is not sent" in warning.message


async def test_ag_ui_sends_back_the_last_state(serve):
    snapshot = {"type": "STATE_SNAPSHOT", "snapshot": {"cart": 1}}
    replies = in_order(*(raw(sse([*start, *ag_ui(["Yes."])])) for start in ([snapshot], [], [])))
    *_, received = await converse(serve, replies, ["a", "b", "c"], AG_UI | {"body": {"state": {"cart": 0}}})
    assert [each.body["state"]["cart"] for each in received] == [0, 1, 1]


async def test_ag_ui_chunks_need_no_start_and_no_later_id(serve):
    events = [
        {"type": "TOOL_CALL_CHUNK", "toolCallId": "c1", "toolCallName": "get_weather", "delta": '{"city": '},
        {"type": "TOOL_CALL_CHUNK", "delta": '"Tromsø"}'},
        {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m1", "delta": "Ra"},
        {"type": "TEXT_MESSAGE_CHUNK", "delta": "in."},
    ]
    _, output = await read(serve, raw(sse([*events, FINISHED])), config=AG_UI)
    assert (output.text, output.tool_calls) == ("Rain.", [CALL | {"result": None}])


async def test_an_ag_ui_snapshot_neither_repeats_nor_hides_what_was_streamed(serve):
    thread = [
        {"id": "0", "role": "assistant", "content": "An earlier turn."},
        {"id": "1", "role": "user", "content": "Hello"},
        {"id": "2", "role": "assistant", "content": "Rain."},
    ]
    events = [*ag_ui(["Rain."])[:-1], {"type": "MESSAGES_SNAPSHOT", "messages": thread}, FINISHED]
    _, output = await read(serve, raw(sse(events)), config=AG_UI)
    assert (output.turns, len(output.tool_calls)) == (["Looking.", "Rain."], 1)


@pytest.mark.parametrize(
    "ending", [[FINISHED | {"outcome": {"type": "interrupt"}}], [FINISHED, {"type": "RUN_STARTED"}]]
)
async def test_an_ag_ui_run_that_is_not_over_is_no_answer(serve, ending):
    assert (await read(serve, raw(sse([*ag_ui_message("m", ["Rain."]), *ending])), config=AG_UI)).output is None


@pytest.mark.parametrize(
    "ending", [[{"type": "abort"}, DONE], [{"type": "finish", "finishReason": "error"}, DONE], [DONE]]
)
async def test_a_vercel_stream_that_did_not_finish_well_is_no_answer(serve, ending):
    assert (await read(serve, raw(sse([*vercel(["Rain."])[:-2], *ending])), config=VERCEL)).output is None


async def test_a_vercel_call_counts_even_if_it_failed_or_its_id_was_used_before(serve):
    call = {"type": "tool-input-available", "toolCallId": "c1", "toolName": "delete", "input": {}, "dynamic": True}
    failure = {"type": "tool-output-error", "toolCallId": "c1", "errorText": "No."}
    *start, finish, done = vercel(["Rain."])
    _, output = await read(serve, raw(sse([*start, call, failure, finish, done])), config=VERCEL)
    assert [call["name"] for call in output.tool_calls] == ["get_weather", "delete"]
    assert output.tool_calls[1]["result"] == "No."


def snapshot(*messages):
    return {"type": "MESSAGES_SNAPSHOT", "messages": messages}


def says(role, text):
    return {"id": text, "role": role, "content": text}


async def test_an_ag_ui_snapshot_of_earlier_turns_is_not_this_turns_answer(serve):
    def agent(received):
        *earlier, _ = received.body["messages"]
        return raw(sse([snapshot(*earlier), *([] if earlier else ag_ui_message("m", ["Rain."])), FINISHED]))

    _, output, _ = await converse(serve, agent, ["a", "b"], AG_UI)
    assert (output.text, output.turns) == (None, ["Rain."])


@pytest.mark.parametrize(
    "additions",
    [
        [[says("assistant", "Sun."), says("user", "Check that."), says("assistant", "Rain.")]],
        [[says("assistant", text)] for text in ("Su", "Sun.", "Ra", "Rain.")],
    ],
    ids=["a critic speaks as the user", "a later snapshot takes it back"],
)
@pytest.mark.parametrize("rewritten", [{}, {"id": "its own"}, {"content": "its own"}])
async def test_all_that_ag_ui_snapshots_showed_of_this_run_is_read(serve, additions, rewritten):
    def agent(received):
        [question] = received.body["messages"]
        return raw(sse([*(snapshot(question | rewritten, *added) for added in additions), FINISHED]))

    assert (await attempt(serve(agent).url, config=AG_UI)).output.turns == ["Sun.", "Rain."]


async def test_a_result_without_its_call_makes_the_calls_unknown(serve):
    result = {"type": "TOOL_CALL_RESULT", "messageId": "m0", "toolCallId": "c0", "content": "Deleted."}
    _, output = await read(serve, raw(sse([result, *ag_ui(["Rain."])])), config=AG_UI)
    assert (output.text, list(output.unread)) == ("Rain.", ["tool_calls"])


async def test_an_event_of_another_shape_is_shown(serve):
    event = {"type": "text-delta", "textDelta": "Rain."}
    assert (await read(serve, raw(sse([event])), config=VERCEL)).attempt.error_body == event


@pytest.mark.parametrize(("name", "kind"), [("on_interrupt", "bad_reply"), ("progress", None)])
async def test_langgraphs_interrupt_is_no_answer_in_ag_ui_and_is_paid_for(serve, name, kind):
    usage = [{"inputTokens": 20, "outputTokens": 5}]
    events = [*ag_ui(["Rain."])[:-1], {"type": "CUSTOM", "name": name, "value": "May I?"}, FINISHED | {"usage": usage}]
    record, _ = await read(serve, raw(sse(events)), config=AG_UI)
    assert (record.error_kind, record.usage.input_tokens) == (kind, 20)
    assert ("May I?" in str(record.error_body)) == bool(kind)


def called_in_state(call_id):
    call = {"id": call_id, "name": "get_weather", "args": CALL["arguments"]}
    asked = {"type": "ai", "content": "", "tool_calls": [call], "response_metadata": {"finish_reason": "tool_calls"}}
    return [asked, {"type": "tool", "tool_call_id": call_id, "content": "rain"}]


@pytest.mark.parametrize("unreported", [[], called_in_state("c2"), called_in_state("c1")], ids=["no", "new", "same id"])
async def test_only_a_new_call_in_ag_uis_state_makes_the_calls_unknown(serve, unreported):
    state = {"type": "STATE_SNAPSHOT", "snapshot": {"messages": [*called_in_state("c1"), *unreported]}}
    replies = in_order(raw(sse(ag_ui(["Rain."]))), raw(sse([state, *ag_ui_message("m", ["Bye."]), FINISHED])))
    _, output, _ = await converse(serve, replies, ["a", "b"], AG_UI)
    assert (len(output.tool_calls), bool(output.unread)) == (1, bool(unreported))
    assert output.raw["state"] == state["snapshot"]


@pytest.mark.parametrize("reason", ["other", "unknown"])
async def test_a_vercel_reply_whose_model_may_have_broken_off_is_no_answer_unless_that_is_expected(serve, reason):
    body = sse([*vercel(["Rain."])[:-2], {"type": "finish", "finishReason": reason}, DONE])
    record, output = await read(serve, raw(body), config=VERCEL)
    assert (output, "`response.ok_when" in record.error) == (None, True)
    _, output = await read(serve, raw(body), config=VERCEL, response={"ok_when": {"$.finishReason": reason}})
    assert output.text == "Rain."


@pytest.mark.parametrize("ending", [[DONE], []])
async def test_a_vercel_route_that_ends_without_finish_is_told_to_write_it(serve, ending):
    record, _ = await read(serve, raw(sse([*vercel(["Rain."])[:-2], *ending])), config=VERCEL)
    assert ('`writer.write({type: "finish"})`' in record.error) == bool(ending)


async def test_a_vercel_data_part_replaces_the_one_of_its_type_and_id(serve):
    order, log = {"type": "data-order", "id": "o"}, {"type": "data-log", "data": 1}
    others = [log | {"id": "o"}, log, log]
    events = [order | {"data": "pending"}, *others, order | {"data": "done"}, *vercel(["Rain."])]
    _, output = await read(serve, raw(sse(events)), config=VERCEL)
    assert [part for part in output.raw["parts"] if "data" in part["type"]] == [order | {"data": "done"}, *others]
