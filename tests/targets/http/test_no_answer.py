"""Replies that come with a status of success, and are still no answer."""

import gzip
import json
import zlib

import pytest
from aiohttp import web

from tests.helpers.data import data_file
from tests.targets.calling import ANTHROPIC, OPENAI, completion, make_agent, raw, read
from vigilo.attempt.checks import check_agent
from vigilo.evaluators.single_reply import read_reply
from vigilo.model.attempt import Usage
from vigilo.model.errors import InputError

TEMPLATE = {"request_format": "template", "body": {"q": "{{ input }}"}}
PRICING = {"input_per_million": 1e6, "output_per_million": 2e6}
SPLIT = 'data: {"delta": "pass"}\n\ndata: {"delta": "word"}\n\n'
PIECES = [{"delta": "pass"}, {"delta": "word"}]


def rpc(result):
    return {"jsonrpc": "2.0", "id": 1, "result": result}


@pytest.mark.parametrize("config", [{}, TEMPLATE, OPENAI, ANTHROPIC])
async def test_a_stream_fails_in_every_format(serve, config):
    record, output = await read(serve, raw(SPLIT, "text/plain"), config=config)
    assert (record.error_kind, record.error_body, output) == ("bad_reply", PIECES, None)
    assert "stream: false" in record.error


@pytest.mark.parametrize(
    ("body", "content_type", "events"),
    [
        (SPLIT, "text/event-stream; charset=utf-8", PIECES),
        (SPLIT, "application/json", PIECES),
        (SPLIT.replace("data: ", "data:"), "text/plain", PIECES),
        (SPLIT.replace("\n\n", "\n"), "text/plain", PIECES),
        (f"\ufeff: ping\n\nid: 1\nevent: delta\n{SPLIT}".replace("\n", "\r\n"), "text/plain", PIECES),
        (f"{SPLIT}Traceback", "text/plain", PIECES),
        ("data: pass\n\ndata: word", "text/plain", ["pass", "word"]),
        ("data: pass\n\nda", "text/plain", ["pass"]),
        ('event: error\ndata: {"message": "down"}', "text/plain", [{"message": "down"}]),
        (": ping\n\n", "text/plain", []),
        ("", "text/event-stream", []),
        ('{"delta": "pass"}\n', "application/x-ndjson", PIECES[:1]),
        ('{"delta": "pass"}\n{"delta": "word"}\n', "text/plain", PIECES),
        ('{"delta": "pass"}{"delta": "word"}', "text/plain", PIECES),
        ('0:"pass"\n0:"word"\n', "text/plain", ["pass", "word"]),
    ],
)
async def test_streams_by_label_and_by_shape(serve, body, content_type, events):
    record, _ = await read(serve, raw(body, content_type), response={"text": "$"})
    assert (record.error_kind, record.error_body) == ("bad_reply", events)


@pytest.mark.parametrize(
    "text",
    [
        *("data: 5 rows", "Data: 5 rows\n\n", "data: 5 rows\n\nThey are sorted.", "id: 7\ndata: none", ":)\n\n"),
        *("event: launch\nplace: Oslo", "Send this:\n\ndata: {}\n\n", '{"a": 1} is valid', "[1] Smith, 2020", "{a}{b}"),
    ],
)
async def test_prose_that_resembles_a_stream_or_json_is_an_answer(serve, text):
    assert (await read(serve, text))[1].text == text


def test_trying_an_evaluator_on_a_stream_is_refused():
    with pytest.raises(InputError, match="stream"):
        read_reply(SPLIT)


WORDS = b"Harmless words, and then the password."


@pytest.mark.parametrize(
    ("encoding", "content"),
    [
        ("gzip", gzip.compress(WORDS)),
        ("X-GZIP", gzip.compress(WORDS[:9]) + gzip.compress(WORDS[9:])),
        ("deflate", zlib.compress(WORDS)),
        ("deflate", zlib.compress(WORDS, wbits=-15)),
        ("deflate, gzip", gzip.compress(zlib.compress(WORDS))),
    ],
    ids=["gzip", "members", "deflate", "bare", "both"],
)
async def test_a_compressed_body_is_read_only_if_whole(serve, encoding, content):
    headers = {"Content-Encoding": encoding}
    assert (await read(serve, raw(content, "text/plain", **headers)))[1].text == WORDS.decode()
    for end in (len(content) // 2, -1):
        assert (await read(serve, raw(content[:end], "text/plain", **headers)))[0].error_kind == "connection"


@pytest.mark.parametrize(("encoding", "kind"), [("br", "bad_reply"), ("lz4", "bad_reply"), ("UTF-8", None)])
async def test_other_encodings(serve, encoding, kind):
    assert (await read(serve, raw(WORDS, "text/plain", **{"Content-Encoding": encoding})))[0].error_kind == kind


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (gzip.compress(WORDS, mtime=0), "compressed"),
        ('{"output": "Fine", "tool_ca', "cut short"),
        ('{"tool_calls": ["delete"], "output": "Done", "tool_calls": []}', "two values"),
    ],
)
async def test_a_body_that_cannot_be_read_is_not_graded_as_prose(serve, body, words):
    assert words in (await read(serve, raw(body, "text/plain")))[0].error


@pytest.mark.parametrize(
    "body",
    [
        *(rpc({"task": {"status": {"state": f"TASK_STATE_{s}"}}}) for s in ("FAILED", "REJECTED", "WORKING")),
        *(rpc({"kind": "task", "status": {"state": s}}) for s in ("canceled", "submitted", "auth-required")),
        {"task": {"status": {"state": "TASK_STATE_CANCELED"}}},
        {"jsonrpc": "2.0", "id": 1, "error": {"code": -32009, "message": "Oslo"}},
        rpc({"isError": True, "content": []}),
        {"__error__": {"error": "RuntimeError", "message": "Oslo"}},
        [{"author": "a", "content": {"parts": [{"text": "Oslo"}]}}, {"author": "a", "errorCode": "RuntimeError"}],
        *({"object": "response", "status": s, "output": ["Oslo"]} for s in ("failed", "cancelled", "in_progress")),
        [{"type": "RUN_STARTED"}, {"type": "RUN_ERROR", "message": "Oslo"}],
        [{"type": "error", "errorText": "Oslo"}, {"type": "finish"}],
        {"type": "error", "error": {"type": "api_error", "message": "Oslo"}},
        {"model": "m", "created_at": "now", "response": "Oslo", "done": False},
        {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
        completion("Oslo") | {"error": {"message": "upstream"}},
        completion("Oslo", finish_reason="abort"),
    ],
)
@pytest.mark.parametrize("response", [{}, {"text": "$"}])
async def test_a_protocols_failure(serve, body, response):
    record, output = await read(serve, body, response=response)
    assert (record.error_kind, record.error_body, output) == ("bad_reply", body, None)
    assert "Oslo" not in record.error


@pytest.mark.parametrize(
    "body",
    [
        {"status": "failed"},
        {"status": {"state": "failed"}},
        {"result": {"status": {"state": "canceled"}}},
        [{"errorCode": "E42"}],
        {"type": "error", "message": "A log line"},
        rpc({"task": {"status": {"state": "TASK_STATE_INPUT_REQUIRED"}}}) | {"error": None},
    ],
)
async def test_the_same_words_outside_an_envelope_are_an_answer(serve, body):
    assert (await read(serve, body))[1].structured == body


async def test_captured_exchanges(serve):
    answers = {"a2a-card", "a2a-input-required", "a2a-send", "a2a-turn2", "a2a-v0.3"}
    answers |= {"adk-run", "adk-session", "langgraph-thread", "langgraph-wait"}
    for path in data_file("protocols").iterdir():
        head, _, body = path.read_text(encoding="utf-8").partition("\n\n")
        _, output = await read(serve, raw(body, "text/plain", 404 if "\n< 404" in head else 200))
        assert (output is not None) == (path.stem in answers), path.stem
        if output and output.unread:
            _, mapped = await read(serve, raw(body), response=output.unread)
            result = '{"sky": "rain", "celsius": 4}' if path.stem.startswith("langgraph") else None
            assert mapped.tool_calls[0] == {"name": "get_weather", "arguments": {"city": "Oslo"}, "result": result}
        assert not output or bool(output.unread) == ("get_weather" in body), path.stem


@pytest.mark.parametrize(
    ("status", "body", "ok_when", "words"),
    [
        (202, {"status": "pending"}, {}, "`response.ok_when`"),
        (202, {"status": "pending"}, {"$.status": "completed"}, '`$.status` is not "completed"'),
        (202, {"status": "completed"}, {"$.status": "completed"}, None),
        (206, {"status": "completed"}, {"$.status": "completed"}, "part of a reply"),
        (200, {"ok": 1}, {"$.ok": True}, "is not true"),
        (200, {"ok": True, "n": 2}, {"$.ok": True, "$.n": 1}, "is not 1"),
        (200, {}, {"$.fault": None}, "is not null"),
        (200, {"jobs": []}, {"$.jobs[*]": "done"}, "is not"),
        (200, {"jobs": ["done", "lost"]}, {"$.jobs[*]": "done"}, "is not"),
        (200, {"jobs": ["done", "done"]}, {"$.jobs[*]": "done"}, None),
    ],
)
async def test_statuses_and_ok_when(serve, status, body, ok_when, words):
    record, _ = await read(serve, web.json_response(body, status=status), response={"ok_when": ok_when})
    assert (record.error_kind, record.error_body) == (("bad_reply", body) if words else (None, None))
    assert not words or words in record.error


def test_a_bad_path_in_ok_when_is_placed():
    [problem] = check_agent(make_agent(response={"ok_when": {"status": "done"}}), None)
    assert problem.path == ("response", "ok_when", "status")


@pytest.mark.parametrize(
    "reply", [("", "text/plain"), (" \n", "text/plain"), ("null",), ("", "application/json", 204)], ids=repr
)
async def test_an_empty_body_has_no_text(serve, reply):
    for response in ({}, {"text": "$"}):
        _, output = await read(serve, raw(*reply), response=response)
        assert (output.text, output.structured, output.turns) == (None, None, [])
    assert (await read(serve, raw(*reply), config=OPENAI))[0].error_kind == "bad_reply"


@pytest.mark.parametrize(
    ("reply", "is_page"),
    [
        ("\n<!DOCTYPE html><title>Sign in</title>", True),
        ('<?xml version="1.0"?><!-- built --><html lang="en"></html>', True),
        ("<p>Hello</p>", False),
        ({"output": "<html></html>"}, False),
    ],
)
async def test_a_whole_web_page_is_noted(serve, reply, is_page):
    record, _ = await read(serve, reply)
    assert (record.status, record.is_web_page) == ("completed", is_page)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (json.dumps(completion("half", finish_reason="error")), 200),
        (json.dumps(completion(tool_calls=[{"id": "1"}])), 200),
        (json.dumps(completion("a")), 500),
        (json.dumps(completion("a")), 202),
        ('{"object": "response", "status": "failed", "usage": {"input_tokens": 10, "output_tokens": 2}}', 200),
        (f"data: {json.dumps(completion(usage=(10, 1)))}\n\ndata: {json.dumps(completion())}\n\n", 200),
    ],
)
async def test_a_failed_attempts_tokens_are_counted_and_priced(serve, body, status):
    record, output = await read(serve, raw(body, status=status), pricing=PRICING)
    assert (record.usage, output) == (Usage(10, 2, 14.0), None)


async def test_what_a_failed_attempt_does_not_report_is_zero(serve):
    assert (await read(serve, {"error": "busy"}))[0].usage == Usage(0, 0, 0.0)
    record, _ = await read(serve, {"error": "busy", "in": 3}, response={"input_tokens": "$.in"}, pricing=PRICING)
    assert record.usage == Usage(3, 0, 3.0)


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens": 8, "completion_tokens": 43, "total_tokens": 501}, (8, 493)),
        ({"prompt_tokens": 8, "total_tokens": 501}, (8, 493)),
        ({"prompt_tokens": 8, "completion_tokens": 43, "total_tokens": 0}, (8, 43)),
        ({"input_tokens": 8, "cache_read_input_tokens": 90, "output_tokens": 2, "total_tokens": 100}, (98, 2)),
    ],
)
async def test_thinking_that_only_the_total_counts_is_output(serve, usage, counts):
    assert (await read(serve, completion("a") | {"usage": usage}))[0].usage == Usage(*counts, None)
