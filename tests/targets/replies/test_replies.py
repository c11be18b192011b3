import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.targets.calling import OPENAI, raw, read
from vigilo.model.profile import ResponseMapping
from vigilo.targets.base import CallError
from vigilo.targets.http.json_protocol import body_reader

LABEL = {"label": "positive"}


@pytest.mark.parametrize(
    ("reply", "text", "structured"),
    [
        (("Plain words", "text/plain"), "Plain words", None),
        (("", "text/plain"), None, None),
        (("{not json", "text/plain"), "{not json", None),
        (('{"label": "positive"}', "text/html"), None, LABEL),
        (('\ufeff{"label": "positive"}',), None, LABEL),
        (('"quoted"',), "quoted", None),
        (("1.10\n",), "1.10", 1.1),
        (("false",), "false", False),
        (("[1, 2]",), None, [1, 2]),
        (('{"actual": "a", "output": "b"}',), "a", None),
        (('{"actual": null, "output": "b"}',), "b", None),
        (('{"actual": null}',), None, None),
        (('{"output": 0}',), "0", 0),
        (('{"output": {"label": "positive"}}',), None, LABEL),
        (('{"text": "a", "structured": false}',), "a", False),
        ((json.dumps({"text": json.dumps(LABEL)}),), json.dumps(LABEL), LABEL),
        (('{"text": "[NaN]"}',), "[NaN]", None),
        (('{"choices": ["a", "b"], "content": []}',), None, {"choices": ["a", "b"], "content": []}),
        (('{"label": "positive", "error": null}',), None, LABEL | {"error": None}),
        (('{"estimate": 5, "error": 0.1}',), None, {"estimate": 5, "error": 0.1}),
        (('{"actual": {"text": "a", "error": "a tool was slow"}}',), "a", None),
        (('{"question": "a", "choices": []}',), None, {"question": "a", "choices": []}),
        (('{"output": "a", "error": "a tool was slow"}',), "a", None),
        (('<think>{"a":0}</think>{"a":1}', "text/plain"), '{"a":1}', {"a": 1}),
        (("<think>never closed", "text/plain"), None, None),
        (("Use <think>x</think> tags", "text/plain"), "Use <think>x</think> tags", None),
        (('{"text": "a\\u0000\\ud835b"}',), "a\x00\ufffdb", None),
        (("café".encode("latin-1"), "text/plain; charset=ISO-8859-1"), "café", None),
        ((b"caf\xc3\xa9\xff", "text/plain; charset=nonsense"), "café\ufffd", None),
    ],
)
async def test_text_and_structured(serve, reply, text, structured):
    record, output = await read(serve, raw(*reply))
    assert (record.status, record.http_status) == ("completed", 200)
    assert (output.text, output.structured) == (text, structured)


async def test_an_answer_is_read_field_by_field(serve):
    actual = {
        "text": "Fine.",
        "structured": LABEL,
        "tool_calls": [{"name": "find", "arguments": '{"q": 1}', "result": [1]}, {"name": "stop"}],
        "trace": [{"kind": "step"}],
        "retrieved": [{"id": 4, "text": "four"}, "d5"],
        "metadata": {"latency_ms": 123456, "region": "eu", "usage": {"input_tokens": 7, "output_tokens": 3}},
    }
    record, output = await read(serve, {"actual": actual}, pricing={"input_per_million": 1, "output_per_million": 10})
    assert (output.text, output.structured, output.trace) == ("Fine.", LABEL, [{"kind": "step"}])
    assert output.tool_calls == [
        {"name": "find", "arguments": {"q": 1}, "result": [1]},
        {"name": "stop", "arguments": {}, "result": None},
    ]
    assert output.retrieved == [{"id": 4, "text": "four"}, {"id": "d5", "text": None}]
    assert output.metadata == actual["metadata"] | {"finish_reason": None}
    assert output.raw == {"actual": actual}
    assert record.latency_ms != 123456
    assert record.usage.cost == pytest.approx(37e-6)


@pytest.mark.parametrize("own", [None, "fast", -1, True])
async def test_latency_is_measured_unless_the_agent_gives_a_real_one(serve, own):
    record, output = await read(serve, {"text": "a", "metadata": {"latency_ms": own}})
    assert output.metadata["latency_ms"] == record.latency_ms > 0


@pytest.mark.parametrize("count", [-1, 1.5, True, "12", None, 2**63, 1e300, [1]])
async def test_a_nonsensical_token_count_is_unknown_and_so_is_the_cost(serve, count):
    reply = {"text": "a", "usage": {"input_tokens": count, "output_tokens": 2.0}}
    record, _ = await read(serve, reply, pricing={"input_per_million": 1, "output_per_million": 1})
    assert (record.usage.input_tokens, repr(record.usage.output_tokens), record.usage.cost) == (None, "2", None)


@pytest.mark.parametrize("fenced", ['```json\n{"a": 1}\n```', '\n```\n{"a": 1}```\n', '~~~JSON {"a": 1} ~~~'])
async def test_a_fence_is_removed_only_on_request(serve, fenced):
    _, kept = await read(serve, fenced)
    _, unwrapped = await read(serve, fenced, response={"unwrap_fences": True})
    assert (kept.structured, unwrapped.structured, unwrapped.text) == (None, {"a": 1}, fenced)


async def test_a_model_stuck_on_backticks_does_not_stall_the_run(serve):
    _, output = await read(serve, "`" * 200_000 + "x", response={"unwrap_fences": True})
    assert output.structured is None


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ('{"error": {"message": "busy"}}', "an `error` and no answer"),
        ('[{"error": {"message": "busy"}}]', "an `error` and no answer"),
        ('{"error": "busy", "request_id": 7}', "an `error` and no answer"),
        ('{"error": true, "output": ""}', "an `error` and no answer"),
        ('{"error": 503}', "an `error` and no answer"),
        ('{"error": 1, "message": "busy"}', "an `error` and no answer"),
        ('{"actual": {"text": null, "tool_calls": [], "error": "busy"}}', "an `error` and no answer"),
        ('{"valid": false, "error": "no date"}', "set `response.structured: $`"),
        ('{"choices": [], "usage": {"prompt_tokens": 9}}', "no choice"),
        ('{"label": "posi', "not valid JSON"),
        ('{"score": NaN}', "not valid JSON"),
        ("", "not valid JSON"),
        ("[" * 101 + "]" * 101, "nested more than 100"),
        pytest.param("[" * 100_000, "nested more than 100", id="bottomless"),
        ('{"tool_calls": [{"tool": "delete_all"}]}', "has no `name`"),
    ],
)
async def test_replies_that_are_failed_attempts(serve, reply, words):
    record, output = await read(serve, raw(reply))
    assert (record.status, record.error_kind, output) == ("failed", "bad_reply", None)
    assert words in record.error


async def test_a_chat_format_takes_plain_text_and_envelopes_too(serve):
    for reply in ("Hi", {"output": "Hi"}, {"text": "Hi"}):
        assert (await read(serve, reply, config=OPENAI))[1].text == "Hi"


KEYS = "actual output text structured tool_calls trace metadata choices message content type role error usage name"
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "message", "assistant", "text", "tool_use", "<think>", "{}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=12,
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES), st.booleans())
def test_any_body_is_read_or_refused_and_left_as_it_was(body, expects_chat):
    before = json.dumps(body)
    try:
        output = body_reader(ResponseMapping(), expects_chat=expects_chat).read(body, None).output
    except CallError:
        return
    assert isinstance(output.text, str | None)
    assert all(isinstance(call["name"], str) for call in output.tool_calls)
    assert json.dumps(output.raw) == before
