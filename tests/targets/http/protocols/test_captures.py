"""Replies that real servers sent. Each file has its request and headers, a blank line, and the body."""

import pytest

from tests.helpers.data import data_file
from tests.targets.calling import ANTHROPIC, OPENAI, attempt, make_case, raw
from tests.targets.http.streaming import A2A, ADK, AG_UI, LANGGRAPH, RESPONSES, STREAM, VERCEL

RAIN, OSLO, CUT = "Rain in Oslo.", "The capital of Norway is Oslo.", "The capital of"
CALLED, UNCOUNTED = ["get_weather"], (None, None)


def body_of(name):
    return data_file(f"protocols/{name}.txt").read_bytes().partition(b"\n\n")[2]


async def replay(serve, name, config):
    # They are read here, since a missing file cannot skip the test from the server's thread.
    session, reply = body_of("adk-session"), body_of(name)
    server = serve(lambda received: raw(session if "sessions" in received.request.path else reply))
    return await attempt(server.url, make_case("Weather in Oslo?"), config=config)


@pytest.mark.parametrize(
    ("name", "config", "text", "calls", "tokens"),
    [
        ("a2a-send", A2A, RAIN, [], UNCOUNTED),
        ("a2a-stream", A2A | STREAM, RAIN, [], UNCOUNTED),
        ("a2a-input-required", A2A, "Which city?", [], UNCOUNTED),
        ("a2a-v0.3", A2A | {"protocol_version": "0.3"}, RAIN, [], UNCOUNTED),
        ("adk-run", ADK, RAIN, CALLED, (40, 10)),
        ("ag-ui", AG_UI, RAIN, CALLED, UNCOUNTED),
        ("langgraph-thread", LANGGRAPH, RAIN, CALLED, (40, 10)),
        ("llama-anthropic", ANTHROPIC | STREAM, OSLO, [], (37, 8)),
        ("llama-anthropic-truncated", ANTHROPIC | STREAM, CUT, [], (37, 3)),
        ("llama-chat", OPENAI | STREAM, OSLO, [], (37, 8)),
        ("llama-chat-truncated", OPENAI | STREAM, CUT, [], (37, 3)),
        ("llama-responses", RESPONSES | STREAM, OSLO, [], (37, 8)),
        ("vercel-ai7", VERCEL, RAIN, CALLED, UNCOUNTED),
        ("vercel-pydantic", VERCEL, RAIN, CALLED, UNCOUNTED),
    ],
)
async def test_an_answer_is_read(serve, name, config, text, calls, tokens):
    record, output = await replay(serve, name, config)
    assert (output.text, [call["name"] for call in output.tool_calls]) == (text, calls)
    assert all(call["result"] for call in output.tool_calls)
    assert (record.usage.input_tokens, record.usage.output_tokens) == tokens
    assert bool(output.metadata.get("truncated")) == (text == CUT)


@pytest.mark.parametrize(
    ("name", "config", "cause"),
    [
        ("a2a-failed", A2A, "database is down"),
        ("a2a-no-version-header", A2A, "is not supported"),
        ("a2a-card", A2A, "forecaster"),
        ("adk-no-session", ADK, "Session not found"),
        ("adk-sse", ADK, "forecaster"),
        ("ag-ui-error", AG_UI, "database is down"),
        ("langgraph-wait-error", LANGGRAPH, "database is down"),
        ("langgraph-stream", LANGGRAPH, "metadata"),
        ("vercel-pydantic-error", VERCEL, "database is down"),
    ],
)
async def test_a_failure_or_another_routes_reply_is_no_answer_and_is_kept(serve, name, config, cause):
    record, output = await replay(serve, name, config)
    assert output is None
    assert cause in str(record.error_body)
