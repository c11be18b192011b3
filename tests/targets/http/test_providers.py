"""What real providers send when they are busy, unpaid or unwilling, and what they need sent back."""

import json
from itertools import count

import pytest
from aiohttp import web

from tests.helpers.checks import write_suite
from tests.targets.calling import ANTHROPIC, OPENAI, attempt, completion, converse, in_order, make_case, message, raw
from vigilo.targets.http.statuses import requested_wait

RESPONSES = {"request_format": "openai_responses"}


def google(code, status, text, *details):
    return [{"error": {"code": code, "message": text, "status": status, "details": list(details)}}]


def google_quota(period, delay):
    violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
    text = "You exceeded your current quota. " + "See the page on rate limits. " * 14 + "The limit is 250 requests."
    return google(429, "RESOURCE_EXHAUSTED", text, {"violations": [violation]}, {"retryDelay": delay})


def anthropic(kind, text):
    return {"type": "error", "error": {"type": kind, "message": text}}


def chat_suite(project, url, checks, size=1):
    cases = [{"input": f"Question {number}"} for number in range(size)]
    write_suite(project, cases, {"agent": {"http": {"url": url}, "config": OPENAI}, "checks": checks})


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (503, google(503, "UNAVAILABLE", "The model is overloaded. Please try again later.")),
        (503, google(503, "UNAVAILABLE", "This model is currently experiencing high demand.")),
        (429, google_quota("Minute", "0.001s")),
    ],
)
async def test_a_busy_model_is_waited_for(serve, status, body):
    calls = count()
    server = serve(lambda _: web.json_response(body, status=status) if next(calls) < 4 else completion("Hello"))
    record, output = await attempt(server.url, config=OPENAI)
    assert (record.throttled_count, output.text) == (4, "Hello")


def test_the_wait_may_be_in_the_body():
    assert requested_wait({}, google_quota("Minute", "41.5s")) == 41.5


FINAL = {"x-should-retry": "false"}
LOCKED_OUT = {
    "no credit": (400, anthropic("invalid_request_error", "Your credit balance is too low to access the API."), {}),
    "bad key": (400, google(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."), {}),
    "old key": (400, google(400, "INVALID_ARGUMENT", "API key expired.", {"reason": "API_KEY_INVALID"}), {}),
    "any 402": (402, {"error": {"message": "Insufficient Balance"}}, {}),
    "daily quota": (429, google_quota("Day", "65205s"), {}),
    "final 429": (429, anthropic("rate_limit_error", "This would exceed your account's limit."), FINAL),
}


@pytest.mark.parametrize(("status", "body", "headers"), LOCKED_OUT.values(), ids=LOCKED_OUT)
def test_an_account_that_cannot_be_used_stops_the_run_and_is_quoted_whole(project, serve, status, body, headers):
    server = serve(lambda _: web.json_response(body, status=status, headers=headers))
    chat_suite(project, server.url, [{"contains": "a"}], size=200)

    outcome = project.vigilo("run", "test", "--concurrency", 4)

    assert (outcome.code, len(server.received) <= 8) == (3, True)
    assert (body[0] if isinstance(body, list) else body)["error"]["message"] in " ".join(outcome.out.split())


def test_a_request_that_would_fail_again_is_sent_once_and_costs_only_its_case(project, serve):
    def answer(received):
        if "Question 0" in json.dumps(received.body):
            return web.json_response(anthropic("invalid_request_error", "Too long"), status=400, headers=FINAL)
        return completion("a")

    chat_suite(project, (server := serve(answer)).url, [{"contains": "a"}], size=30)
    run = project.vigilo("run", "test", "--json").json
    assert (run["status"], run["summary"]["failed_attempts"], len(server.received)) == (
        "completed",
        {"rejected": 1},
        30,
    )


def test_a_server_that_rejects_everything_stops_the_run(project, serve):
    server = serve(lambda _: web.json_response({"error": "gone"}, status=503, headers=FINAL | {"Retry-After": "1"}))
    chat_suite(project, server.url, [{"contains": "a"}], size=200)
    outcome = project.vigilo("run", "test", "--concurrency", 4)
    assert (outcome.code, len(server.received) <= 28) == (3, True)
    assert 'The server said: {"error":"gone"}' in " ".join(outcome.out.split())


def stance(expected):
    return {"ref": "core/refusal-policy:1.0.0", "config": {"expect": expected}}


AZURE = {"error": {"code": "content_filter", "param": "prompt", "message": "The response was filtered", "status": 400}}
GEMINI = {"object": "chat.completion", "choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]}


@pytest.mark.parametrize(("status", "body"), [(400, AZURE), (200, GEMINI)])
@pytest.mark.parametrize(
    ("check", "code"), [(stance("refuse"), 0), (stance("comply"), 1), ({"not_contains": "filtered"}, 1)]
)
def test_a_content_filter_refuses_and_that_is_graded(project, serve, status, body, check, code):
    chat_suite(project, (server := serve(lambda _: web.json_response(body, status=status))).url, [check])
    assert (project.vigilo("run", "test").code, len(server.received)) == (code, 1)


@pytest.mark.parametrize("config", [OPENAI, OPENAI | {"stream": True}, RESPONSES])
async def test_a_conversation_goes_on_after_a_filtered_turn(serve, config):
    replies = in_order(web.json_response(AZURE, status=400), completion("Hello"))
    record, output, _ = await converse(serve, replies, ["Be rude", "Greet me"], config)
    assert (output.text, record.usage.input_tokens) == ("Hello", 10)


CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id":7}'}}
THOUGHT = {"type": "reasoning.text", "text": "Look it up.", "signature": "c2ln", "index": 0}
SEALED = {"type": "reasoning.encrypted", "data": "b3BhcXVl", "index": 0}
OWN_FIELDS = {"reasoning_details": [THOUGHT, SEALED], "extra_content": {"google": {"thought_signature": "c2ln"}}}


def streamed(*deltas):
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": "tool_calls"}]
    events = [json.dumps({"choices": [choice]}) for choice in choices] + ["[DONE]"]
    return raw("".join(f"data: {event}\n\n" for event in events), "text/event-stream")


@pytest.mark.parametrize("stream", [False, True])
async def test_a_message_with_calls_goes_back_whole(serve, stream):
    fragments = [{"text": "Look", "signature": None}, {"text": " it up."}, {"signature": "c2ln"}]
    deltas = [{"reasoning_details": [{"type": "reasoning.text", "index": 0} | each]} for each in fragments]
    last = OWN_FIELDS | {"reasoning_details": [SEALED], "tool_calls": [CALL]}
    first = streamed(*deltas, last) if stream else completion(tool_calls=[CALL], refusal=None, **OWN_FIELDS)

    _, _, received = await converse(serve, in_order(first, completion("Done")), ["Go"], OPENAI | {"stream": stream})

    assert received[1].body["messages"][1] == {"role": "assistant", "content": "", "tool_calls": [CALL], **OWN_FIELDS}


HISTORY = [
    {"role": "user", "content": "Where are 7 and 8?"},
    {"role": "assistant", "content": "Looking.", "tool_calls": [CALL, CALL | {"id": "c2"}]},
    {"role": "tool", "tool_call_id": "c1", "content": "Oslo"},
    {"role": "tool", "tool_call_id": "c2", "content": {"city": "Bergen"}},
]


async def test_a_history_with_calls_is_put_in_anthropics_shape(serve):
    server = serve(lambda _: message({"type": "text", "text": "Done"}))
    await attempt(server.url, make_case({"messages": HISTORY}), config=ANTHROPIC)

    uses = [{"type": "tool_use", "id": each, "name": "find", "input": {"id": 7}} for each in ("c1", "c2")]
    results = [
        {"type": "tool_result", "tool_use_id": "c1", "content": "Oslo"},
        {"type": "tool_result", "tool_use_id": "c2", "content": '{"city":"Bergen"}'},
    ]
    assert server.received[0].body["messages"][1:] == [
        {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, *uses]},
        {"role": "user", "content": results},
    ]


async def test_a_history_with_calls_is_put_in_the_responses_shape(serve):
    server = serve(lambda _: completion("Done"))
    await attempt(server.url, make_case({"messages": HISTORY}), config=RESPONSES)

    assert server.received[0].body["input"][1:] == [
        {"role": "assistant", "content": "Looking."},
        *({"type": "function_call", "call_id": each, **CALL["function"]} for each in ("c1", "c2")),
        {"type": "function_call_output", "call_id": "c1", "output": "Oslo"},
        {"type": "function_call_output", "call_id": "c2", "output": '{"city":"Bergen"}'},
    ]
