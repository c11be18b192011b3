"""Every text of an attempt is kept, also for replies that the first release stored."""

from dataclasses import asdict

import pytest

from tests.targets.calling import OPENAI, assistant, attempt, completion, in_order, make_case, message, read, user
from vigilo.model.output import UNOPENED_THINKING, AgentOutput
from vigilo.targets.replies.stored import restored

TALK = {"conversation": {"max_steps": 4}}
CLOCK = [("clock", {})]


@pytest.mark.parametrize(
    ("reply", "turns"),
    [
        ("Hi", ["Hi"]),
        ({"label": "positive"}, ['{"label":"positive"}']),
        (completion("Checking.", calls=CLOCK), ["Checking."]),
        (completion(calls=CLOCK), []),
        (completion([{"type": "text", "text": "It is 7. "}, {"type": "refusal", "refusal": "No."}]), ["It is 7. No."]),
        (message("a", {"type": "markdown", "text": "b"}, {"type": "text", "text": {"value": "c"}}), ["abc"]),
    ],
)
async def test_the_turns_of_one_call(serve, reply, turns):
    assert (await read(serve, reply))[1].turns == turns


async def test_a_conversations_turns_leave_out_the_history_and_outlast_its_steps(serve):
    replies = (
        completion("Checking.", calls=CLOCK),
        completion(calls=CLOCK),
        completion("x</think>Noon"),
        {"output": [1]},
    )
    case = make_case({"messages": [user("Hi"), assistant("Hello")], "turns": ["One", "Two", "Three"]})
    _, output = await attempt(serve(in_order(*replies)).url, case, config=OPENAI | TALK)
    assert (output.text, output.turns) == (None, ["Checking.", "Noon", "[1]"])
    assert output.metadata[UNOPENED_THINKING] == ["", "x", ""]


@pytest.mark.parametrize(
    ("reply", "text", "thinking"),
    [
        ("Maybe Oslo. No.\n</think>\nBergen", "Bergen", "Maybe Oslo. No."),
        ("a</think>b</think>c", "c", "a</think>b"),
        ('a</think>{"tag": "</think>"}', '{"tag": "</think>"}', "a"),
        ("Oslo</think>", None, "Oslo"),
    ],
)
async def test_a_closing_tag_that_nothing_opened(serve, reply, text, thinking):
    _, output = await read(serve, completion(reply))
    assert (output.text, output.turns) == (text, [text or ""])
    assert (output.metadata["reasoning"], output.metadata[UNOPENED_THINKING]) == (thinking, [thinking])


@pytest.mark.parametrize("text", ['{"tag": "</think>"}', '```json\n["</think>"]\n```', "Use <think>x</think> tags"])
async def test_a_mention_of_the_tag_is_left_alone_and_the_agent_cannot_claim_any(serve, text):
    _, output = await read(serve, {"text": text, "metadata": {UNOPENED_THINKING: ["x"]}})
    assert (output.text, UNOPENED_THINKING in output.metadata) == (text, False)


def old(**fields):
    return {key: value for key, value in asdict(AgentOutput(**fields)).items() if key not in ("turns", "unread")}


def event(kind, payload):
    return {"kind": kind, "name": None, "payload": payload}


def test_a_reply_that_has_its_turns_is_restored_as_it_is():
    output = AgentOutput(text="a</think>b", raw={"toolCalls": ["f"]})
    assert restored(asdict(output)) == output


def test_an_old_conversation_gets_its_turns_and_its_unread_calls():
    trace = [
        event("user", "Hi"),
        event("assistant", "Hello"),
        event("assistant", "x</think>a"),
        event("assistant", "b"),
    ]
    stored = old(text="b", trace=trace, raw={"output": "b", "tool_calls": ["delete"]})
    output = restored(stored, make_case({"messages": [user("Hi"), assistant("Hello")]}))
    assert (output.turns, output.metadata[UNOPENED_THINKING]) == (["a", "b"], ["x", ""])
    assert output.unread == {"tool_calls": "$.tool_calls", "trace": "$.tool_calls"}


@pytest.mark.parametrize(("key", "unread"), [("parameters", {"tool_calls": "$.tool_calls"}), ("result", {})])
def test_an_old_call_that_lost_its_arguments_is_unread(key, unread):
    calls = [{"name": "delete", "arguments": {}, "result": None}]
    assert restored(old(tool_calls=calls, raw={"tool_calls": [{"name": "delete", key: {"all": 1}}]})).unread == unread


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("Hi", "Hi"),
        ("Oslo</think>Bergen", "Bergen"),
        ("", None),
        ("data: a\n\ndata: b", None),
        ({"__error__": 1}, None),
    ],
)
def test_an_old_text_is_read_as_it_would_be_today(body, text):
    output = restored(old(text=str(body), raw=body))
    assert (output.text, output.turns) == (text, [text] if text else [])
