"""What one span says, in the GenAI conventions, in OpenInference, or in the older dialect of Vercel's AI SDK."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from vigilo.attempt.traces.otlp import Span
from vigilo.model.jsonvalue import Json, JsonObject, as_data, as_text
from vigilo.model.output import Retrieved
from vigilo.support.jsonpath import JsonPath
from vigilo.targets.base import CallError, TokenCounts
from vigilo.targets.replies.reader import token_count
from vigilo.targets.replies.text import listed
from vigilo.targets.replies.tool_calls import find_calls, selected_calls

Kind: TypeAlias = Literal["model", "tool", "retrieval", "other"]

_KINDS: dict[str, dict[str, Kind]] = {
    "gen_ai.operation.name": {
        **dict.fromkeys(("chat", "generate_content", "text_completion"), "model"),
        "execute_tool": "tool",
        "retrieval": "retrieval",
    },
    "openinference.span.kind": {"LLM": "model", "TOOL": "tool", "RETRIEVER": "retrieval"},
    "ai.operationId": {
        **dict.fromkeys(("ai.generateText.doGenerate", "ai.generateObject.doGenerate"), "model"),
        **dict.fromkeys(("ai.streamText.doStream", "ai.streamObject.doStream"), "model"),
        "ai.toolCall": "tool",
    },
}

# Each of these lists the names of one attribute in the several dialects and their versions.
_TOOL_ID = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_TOOL_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "input.value", "ai.toolCall.args", "ai.toolCall.input")
_RESULT = ("gen_ai.tool.call.result", "output.value", "ai.toolCall.result", "ai.toolCall.output")
_FINISH_REASON = ("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason")
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")

# OpenInference, and the first GenAI conventions, spread a list over numbered attributes.
_SPREAD_CALL = re.compile(
    r"(?:llm\.output_messages|gen_ai\.completion)\.(\d{1,9})\.(?:message\.)?tool_calls\.(\d{1,9})\.(?:\w+\.)*(\w+)"
)
_SPREAD_DOCUMENT = re.compile(r"retrieval\.documents\.(\d{1,9})\.document\.(id|content)")
_ASKS_FOR_TOOLS = re.compile(r"tool|function", re.IGNORECASE)
_WITHHELD = "__REDACTED__"


@dataclass(slots=True)
class SpanCall:
    id: Json
    name: str
    arguments: Json
    """None if the span leaves them out, or cuts them short."""
    result: Json = None
    top_id: str = ""
    """The top span that it was made under, which tells its turn."""


def kind_of(attributes: JsonObject) -> Kind:
    found = (kinds.get(str(attributes.get(key))) for key, kinds in _KINDS.items())
    return next(filter(None, found), "other")


def executed_call(span: Span) -> SpanCall | None:
    """Takes a tool's span. Gives None if it does not name the tool."""
    attributes = span.attributes
    # OpenInference names such a span for its tool, and the GenAI conventions put the operation first.
    is_named = "openinference.span.kind" in attributes or span.name.startswith("execute_tool ")
    name = _first(attributes, _TOOL_NAME) or (is_named and span.name.removeprefix("execute_tool "))
    if not (name and isinstance(name, str)):
        return None
    arguments = _keywords(_arguments(_first(attributes, _ARGUMENTS)))
    result = as_data(_first(attributes, _RESULT))
    if result is None and span.error is not None:
        result = {"error": span.error}
    return SpanCall(_first(attributes, _TOOL_ID), name, arguments, result)


def requested_calls(span: Span) -> list[SpanCall] | None:
    """Takes a model's span. Gives None if the model may have asked for calls that cannot be read."""
    attributes = span.attributes
    messages = listed(as_data(attributes.get("gen_ai.output.messages")))
    try:
        found = (
            _calls_in_messages(messages)
            or _spread_calls(attributes)
            or [_renamed(call) for call in listed(as_data(attributes.get("ai.response.toolCalls")))]
            or _calls_in_body(as_data(attributes.get("output.value")) or messages)
        )
    except (AttributeError, KeyError, CallError):  # An exporter's limit on length may have cut the attribute short.
        return None
    if not all(isinstance(_first(call, ("name",)), str) for call in found):
        return None
    reason = _first(attributes, _FINISH_REASON) or list(filter(None, (each.get("finish_reason") for each in messages)))
    is_hidden = span.lost_attributes or attributes.get("output.value") == _WITHHELD
    if not found and (_ASKS_FOR_TOOLS.search(str(reason)) if reason else is_hidden):
        return None
    return [SpanCall(call.get("id"), call["name"], _arguments(_first(call, ("arguments",)))) for call in found]


def tokens_of(attributes: JsonObject) -> TokenCounts:
    return token_count(_first(attributes, _INPUT_TOKENS)), token_count(_first(attributes, _OUTPUT_TOKENS))


def documents_of(attributes: JsonObject) -> list[Retrieved]:
    found = listed(as_data(attributes.get("gen_ai.retrieval.documents"))) or _spread(attributes, _SPREAD_DOCUMENT)
    return [
        {"id": each.get("id"), "text": None if (text := _first(each, ("content", "text"))) is None else as_text(text)}
        for each in found
        if isinstance(each, dict)
    ]


def _calls_in_messages(messages: Json) -> list[JsonObject]:
    parts = (part for message in listed(messages) for part in listed(message.get("parts")))
    return [part for part in parts if part.get("type") in ("tool_call", "server_tool_call")]


def _calls_in_body(body: Json) -> list[JsonObject]:
    """OpenInference keeps the provider's whole reply, even where it could not take that apart."""
    path = find_calls(body, only_marked=True)
    return [dict(call) for call in selected_calls(JsonPath(path), body)] if path else []


def _spread_calls(attributes: JsonObject) -> list[JsonObject]:
    """OpenInference leaves out arguments that are empty, which only the provider's reply then shows."""
    calls = _spread(attributes, _SPREAD_CALL)
    if all("arguments" in call for call in calls):
        return calls
    try:
        in_reply = _calls_in_body(as_data(attributes.get("output.value")))
    except CallError:
        return calls
    if [call["name"] for call in in_reply] != [call.get("name") for call in calls]:
        return calls
    return [{"arguments": whole["arguments"]} | call for call, whole in zip(calls, in_reply, strict=True)]


def _renamed(call: JsonObject) -> JsonObject:
    return {"id": call.get("toolCallId"), "name": call["toolName"], "arguments": _first(call, ("input", "args"))}


def _spread(attributes: JsonObject, pattern: re.Pattern[str]) -> list[JsonObject]:
    """The pattern's last group is a field's name, and those before it number the item."""
    items: dict[tuple[int, ...], JsonObject] = {}
    for key, value in attributes.items():
        if found := pattern.fullmatch(key):
            *numbers, field = found.groups()
            items.setdefault(tuple(map(int, numbers)), {})[field] = value
    return [items[numbers] for numbers in sorted(items)]


def _first(fields: JsonObject, names: tuple[str, ...]) -> Json:
    return next((fields[name] for name in names if fields.get(name) not in (None, "", _WITHHELD)), None)


def _arguments(value: Json) -> Json:
    """What opens as JSON and is none may have been cut short, so it does not show what the call was not given."""
    parsed = as_data(value)
    return None if isinstance(parsed, str) and parsed.lstrip().startswith("{") else parsed


def _keywords(arguments: Json) -> Json:
    """An instrumentation that wraps a function records `args` and `kwargs`. The names of the first are not known."""
    match arguments:
        case {"kwargs": dict(named)} if arguments.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
            return None if arguments.get("args") else named
    return arguments
