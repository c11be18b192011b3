"""Reading one tool call, in any of the shapes that agents and their frameworks give it."""

import re

from vigilo.model.jsonvalue import Json, JsonObject, parse
from vigilo.model.output import ToolCall
from vigilo.targets.failures import CallError

TOOL_KEYS = ("tool", "tool_name", "toolName", "toolCallName", "function", "function_name", "functionName")
ARGUMENT_KEYS = (
    *("arguments", "input", "args", "parameters", "params"),
    *("tool_input", "toolInput", "tool_args", "tool_arguments", "kwargs"),
)

_WRAPPERS = ("function", "custom", "functionCall", "function_call", "toolUse", "toolCall", "toolInvocation")
# What describes a call or its outcome, and so is none of its arguments.
_BOOKKEEPING = re.compile(
    r"(call_?|tool_?call_?|tool_?use_?|span_?|trace_?|parent_?(message_?)?)?id|(part_)?kind|type|event|index|step"
    r"|status|state|ok|success|(is_?)?error(text)?|results?|outputs?|response|observation|metadata|extra_content"
    r"|(\w+_)?tokens|usage|cost|time(stamp)?|(duration|latency|elapsed)\w*|(start|end|creat|finish|complet)\w*(at|time)"
    r"|server_(label|name)|provider\w+|thought_?signature",
    re.IGNORECASE,
)


def read_tool_call(call: Json) -> ToolCall:
    """A call that cannot be read fails the attempt: dropping it could pass a check that no tool was used."""
    fields = _unwrapped(call)
    if (name := call_name(call)) is None:
        raise CallError("bad_reply", "a tool call in the reply has no `name`: check `response.tool_calls`")
    return {"name": name, "arguments": _arguments(fields), "result": fields.get("result")}


def call_name(call: Json) -> str | None:
    fields = _unwrapped(call)
    # Without arguments beside it, `tool` could as well be the kind of tool as its name.
    keys = TOOL_KEYS[1:] if fields.keys().isdisjoint(ARGUMENT_KEYS) else TOOL_KEYS
    for key in ("name", *keys):
        if isinstance(name := fields.get(key), str):
            return name
    # Vercel's parts, and OpenAI's hosted tools, have the name in their type.
    match fields.get("type"):
        case "function_call" | "tool_call" | "custom_tool_call" | "mcp_call" | "tool-call" | "tool-invocation":
            return None
        case str(kind) if kind.startswith("tool-"):
            return kind.removeprefix("tool-")
        case str(kind) if kind.endswith("_call"):
            return kind.removesuffix("_call")
    return None


def _unwrapped(call: Json) -> JsonObject:
    if not isinstance(call, dict):
        return {"name": call}
    for wrapper in _WRAPPERS:
        if isinstance(inner := call.get(wrapper), dict) and inner:
            return {key: value for key, value in call.items() if key != wrapper} | inner
    return call


def _arguments(fields: JsonObject) -> Json:
    given = [_parsed(fields[key]) for key in ARGUMENT_KEYS if fields.get(key) is not None]
    if given:
        return next((each for each in given if each not in ({}, [], None)), given[0])
    # Arguments under a key that we do not know must not look like none.
    rest = {
        key: value
        for key, value in fields.items()
        if value not in (None, "", {}, []) and key not in ("name", *TOOL_KEYS) and not _BOOKKEEPING.fullmatch(key)
    }
    return _parsed(rest["payload"]) if rest.keys() == {"payload"} else rest


def _parsed(arguments: Json) -> Json:
    if arguments == "":
        return {}
    try:
        return parse(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments
