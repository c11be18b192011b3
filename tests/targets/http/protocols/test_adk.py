from itertools import count

import pytest

from tests.targets.calling import attempt, converse, problems_of
from tests.targets.http.streaming import ADK, CALL, FORECAST


def event(*parts, role="model", **fields):
    usage = {"promptTokenCount": 20, "candidatesTokenCount": 5, "thoughtsTokenCount": 2}
    return {"author": "forecaster", "content": {"role": role, "parts": parts}, **fields} | (
        {"usageMetadata": usage} if role == "model" else {}
    )


EVENTS = [
    event({"text": "Hmm.", "thought": True}, {"functionCall": {"name": "get_weather", "args": CALL["arguments"]}}),
    event({"functionResponse": {"name": "get_weather", "response": FORECAST}}, role="user"),
    event({"text": "Ra"}, partial=True),
    event({"text": "Rain."}),
]


def answers(events):
    sessions = count(1)
    return lambda received: events if received.request.path == "/run" else {"id": f"s{next(sessions)}"}


async def test_one_session_holds_the_conversation(serve):
    record, output, (created, *runs) = await converse(serve, answers(EVENTS), ["Oslo", "Bergen"], ADK)
    assert (output.turns, output.metadata["reasoning"]) == (["Rain.", "Rain."], "Hmm.")
    assert output.tool_calls == [CALL | {"result": FORECAST}] * 2
    assert (record.usage.input_tokens, record.usage.output_tokens) == (80, 28)
    assert created.request.path == f"/apps/forecaster/users/{runs[0].body['userId']}/sessions"
    sent = [(each.body["sessionId"], each.body["newMessage"]["parts"]) for each in runs]
    assert sent == [("s1", [{"text": "Oslo"}]), ("s1", [{"text": "Bergen"}])]


async def test_each_attempt_is_a_new_user_with_a_new_session(serve):
    server = serve(answers(EVENTS))
    for _ in range(2):
        await attempt(server.url, config=ADK)
    first, second = (each.body for each in server.received[1::2])
    assert all(first[key] != second[key] for key in ("userId", "sessionId"))


@pytest.mark.parametrize(
    "events", [[*EVENTS, {"errorCode": "SAFETY"}], [{"error": "boom"}, *EVENTS], [], {"text": "Rain."}, "Rain."]
)
async def test_an_error_or_another_shape_is_no_answer(serve, events):
    assert (await attempt(serve(answers(events)).url, config=ADK)).attempt.error_kind == "bad_reply"


async def test_code_that_the_model_ran_is_a_call(serve):
    events = [event({"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "1"}}, {"text": "1"})]
    assert (await attempt(serve(answers(events)).url, config=ADK)).output.tool_calls == [
        {"name": "code_execution", "arguments": {"code": "1"}, "result": {"output": "1"}}
    ]


def test_the_app_must_be_named():
    assert "needs `app_name`" in problems_of(config={"request_format": "adk"})


async def test_a_run_that_failed_is_paid_for(serve):
    record, output = await attempt(serve(answers([*EVENTS, event(errorCode="SAFETY")])).url, config=ADK)
    assert (output, record.usage.input_tokens) == (None, 60)


@pytest.mark.parametrize(
    ("grounding", "calls", "unread"),
    [
        (
            {"webSearchQueries": ["Oslo"], "groundingChunks": [{"web": {}}]},
            [("google_search", {"queries": ["Oslo"]})],
            [],
        ),
        ({"retrievalQueries": ["Oslo"]}, [], ["tool_calls"]),
        ({"groundingChunks": [{"maps": {}}]}, [], ["tool_calls"]),
        ({}, [], []),
    ],
)
async def test_grounding_is_a_search_or_else_an_unknown_call(serve, grounding, calls, unread):
    _, output = await attempt(serve(answers([event({"text": "Rain."}, groundingMetadata=grounding)])).url, config=ADK)
    assert ([(call["name"], call["arguments"]) for call in output.tool_calls], list(output.unread)) == (calls, unread)
