"""Bodies and replies, held against the types in the providers' own packages."""

import copy
from collections.abc import Iterator

import pytest
from anthropic.types import Message
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter, ValidationError

from tests.targets.calling import ANTHROPIC, OPENAI, attempt, completion, in_order, make_case, message, tool_use

TOOL = {"type": "function", "function": {"name": "clock", "description": "Now", "parameters": {"type": "object"}}}
CONFIG = {"system_prompt": "Be brief.", "tools": [TOOL], "conversation": {"max_steps": 3}}
CASE = make_case(
    {"messages": [{"role": "system", "content": "In English."}], "turns": ["Time?", "Thanks"]},
    context={"tool_results": [{"name": "clock", "result": {"hour": 12}}]},
)


def consumed(value):
    """The packages type lists as iterables, which are validated only as they are read."""
    if isinstance(value, dict):
        return {key: consumed(item) for key, item in value.items()}
    return [consumed(item) for item in value] if isinstance(value, list | Iterator) else value


def official_completion(*args, **kwargs):
    body = completion(*args, **kwargs) | {"id": "c", "created": 0, "model": "m"}
    body["choices"][0]["index"], body["usage"]["total_tokens"] = 0, 12
    return ChatCompletion.model_validate(body).model_dump(mode="json")


def official_message(*blocks):
    return Message.model_validate(message(*blocks) | {"id": "m", "model": "m"}).model_dump(
        mode="json", exclude_none=True
    )


THINKING = {"type": "thinking", "thinking": "Hmm.", "signature": "s"}
OPENAI_REPLIES = [official_completion(calls=[("clock", {}), ("other", {})]), *[official_completion("Noon.")] * 2]
ANTHROPIC_REPLIES = [
    official_message(THINKING, tool_use("clock", {}), tool_use("other", {})),
    *[official_message("Noon.")] * 2,
]


@pytest.mark.parametrize(
    ("config", "replies", "request_type"),
    [
        (OPENAI, OPENAI_REPLIES, CompletionCreateParamsNonStreaming),
        (ANTHROPIC, ANTHROPIC_REPLIES, MessageCreateParamsNonStreaming),
    ],
)
async def test_every_request_of_a_tool_loop_fits(serve, config, replies, request_type):
    server = serve(in_order(*replies))
    _, output = await attempt(server.url, CASE, config=config | CONFIG)
    assert (output.text, len(output.tool_calls), len(server.received)) == ("Noon.", 2, 3)
    adapter = TypeAdapter(request_type)
    for received in server.received:
        # A key that the type lacks is dropped, so equality shows that there is none.
        assert consumed(adapter.validate_python(received.body)) == received.body
    broken = copy.deepcopy(server.received[-1].body)
    broken["messages"][-1]["role"] = "nobody"
    with pytest.raises(ValidationError):
        consumed(adapter.validate_python(broken))
