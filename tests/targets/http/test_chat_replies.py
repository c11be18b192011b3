import json

import pytest
from aiohttp import web

from tests.helpers.data import data_file
from tests.targets.calling import ANTHROPIC, OPENAI, attempt, completion, in_order, message, raw, read, tool_use
from vigilo.model.attempt import Usage


def captured(name):
    capture = json.loads(data_file(f"llama-cpp/{name}.json").read_text(encoding="utf-8"))
    return web.json_response(capture["body"], status=capture["status"])


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (completion("Hi"), "Hi"),
        (completion(None), None),
        (completion([{"type": "text", "text": "a"}, {"type": "reasoning", "text": "x"}, {"text": "b"}]), "ab"),
        (completion(None, refusal="I cannot."), "I cannot."),
        (completion([{"type": "refusal", "refusal": "I cannot."}]), "I cannot."),
        (message("a", tool_use("f", {}), "b"), "ab"),
        (message(stop_reason="refusal"), None),
    ],
)
@pytest.mark.parametrize("config", [OPENAI, ANTHROPIC, {}])
async def test_the_text_of_a_chat_reply_in_any_format(serve, reply, text, config):
    record, output = await read(serve, reply, config=config)
    assert (output.text, output.structured, output.raw) == (text, None, reply)
    assert record.usage == Usage(10, 2, None)
    assert output.metadata["usage"] == {"input_tokens": 10, "output_tokens": 2}


@pytest.mark.parametrize(
    "reply",
    [
        completion("[1]", reasoning_content="Hmm."),
        completion("[1]", reasoning="Hmm."),
        completion("\n<think>\nHmm.\n</think>\n\n[1]"),
        message({"type": "thinking", "thinking": "Hmm.", "signature": "s"}, {"type": "redacted_thinking"}, "[1]"),
    ],
)
async def test_reasoning_moves_to_the_metadata(serve, reply):
    _, output = await read(serve, reply, config=OPENAI)
    assert (output.text, output.structured, output.metadata["reasoning"]) == ("[1]", [1], "Hmm.")


@pytest.mark.parametrize(
    ("reply", "reason", "truncated"),
    [
        (completion(None, finish_reason="length"), "length", True),
        (completion("a"), "stop", False),
        (message("a", stop_reason="max_tokens"), "max_tokens", True),
        (message("a", stop_reason="model_context_window_exceeded"), "model_context_window_exceeded", True),
        (message("a"), "end_turn", False),
    ],
)
async def test_a_reply_that_was_cut_off_is_evaluated_and_marked(serve, reply, reason, truncated):
    _, output = await read(serve, reply, config=OPENAI)
    assert (output.metadata["finish_reason"], output.metadata.get("truncated", False)) == (reason, truncated)


@pytest.mark.parametrize(("given", "parsed"), [('{"a": 1}', {"a": 1}), ({"a": 1}, {"a": 1}), ("", {}), ('{"a', '{"a')])
async def test_tool_arguments(serve, given, parsed):
    reply = completion(tool_calls=[{"id": "1", "function": {"name": "f", "arguments": given}}])
    _, output = await read(serve, reply, config=OPENAI)
    assert output.tool_calls == [{"name": "f", "arguments": parsed, "result": None}]


async def test_anthropics_tool_use_and_cached_tokens(serve):
    reply = message(tool_use("f", {"a": 1}), cache_read_input_tokens=100, cache_creation_input_tokens=None)
    record, output = await read(serve, reply, config=ANTHROPIC)
    assert output.tool_calls == [{"name": "f", "arguments": {"a": 1}, "result": None}]
    assert record.usage.input_tokens == 110


@pytest.mark.parametrize(
    "reply",
    [
        '{"choices": []}',
        '{"object": "chat.completion", "choices": null}',
        '{"choices": [{"finish_reason": "stop"}]}',
        '{"detail": "Not found"}',
        '{"type": "error", "error": {"type": "api_error"}}',
        json.dumps(completion("half an ans", finish_reason="error")),
        "",
        "<!DOCTYPE html><title>Sign in</title>",
        'data: {"choices": []}\n\ndata: [DONE]',
    ],
)
async def test_a_chat_reply_with_no_answer_is_a_failed_attempt(serve, reply):
    record, output = await read(serve, raw(reply, "text/plain"), config=OPENAI)
    assert (record.error_kind, output) == ("bad_reply", None)


async def test_llama_cpp_answers(serve):
    record, schema = await read(serve, captured("sentiment-json-schema"), config=OPENAI)
    assert (schema.structured, record.usage) == ({"label": "positive"}, Usage(35, 19, None))
    _, prose = await read(serve, captured("sentiment"), config=OPENAI, response={"unwrap_fences": True})
    assert (prose.text[:13], prose.structured, prose.metadata["truncated"]) == ("Here's a JSON", None, True)
    _, cut = await read(serve, captured("truncated"), config=OPENAI)
    assert (cut.text, cut.metadata["truncated"]) == ("Here's a", True)
    _, tool = await read(serve, captured("tool-template-required"), config=OPENAI)
    assert [(call["name"], call["arguments"]["time"]) for call in tool.tool_calls] == [
        ("create_calendar_event", "10:00 AM")
    ]


@pytest.mark.parametrize(("name", "status"), [("error-bad-json", 500), ("error-context-too-long", 400)])
async def test_llama_cpp_errors(serve, name, status):
    record, _ = await read(serve, captured(name), config=OPENAI)
    assert (record.error_kind, record.http_status, record.error_body["error"]["code"]) == (
        "http_status",
        status,
        status,
    )


async def test_llama_cpp_is_waited_for_while_it_loads(serve):
    server = serve(in_order(captured("chat-503-loading"), captured("truncated")))
    record, _ = await attempt(server.url, config=OPENAI)
    assert (record.status, record.throttled_count) == ("completed", 1)
