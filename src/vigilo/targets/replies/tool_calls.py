"""Tool calls, in all the shapes that agents give them: reading them, and finding those that were not read."""

import re
from collections import deque
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from vigilo.model.jsonvalue import Json, JsonObject, dump, parse
from vigilo.model.output import ToolCall
from vigilo.support.jsonpath import JsonPath
from vigilo.targets.base import CallError
from vigilo.targets.replies.text import split_thinking, unfenced

TOOL_KEYS = ("tool", "tool_name", "toolName", "toolCallName", "function", "function_name", "functionName")
ARGUMENT_KEYS = (
    *("arguments", "input", "args", "parameters", "params"),
    *("tool_input", "toolInput", "tool_args", "tool_arguments", "kwargs", "action_input"),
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

_CALLS_KEY = re.compile(
    r"(?!max|min|allow|parallel).*(tool|function)s?(calls?|uses?|used|called|invocations?|invoked|executions?)(made)?"
    r"|(used|called|invoked|executed)(tools|functions)|functionresponse|toolresult"
)
_TYPE_KEYS = ("type", "kind", "event", "part_kind")
_CALL_TYPE = re.compile(
    r"(\w+[_-])?(tool|function)[_-]?(call|use|invocation)(_start)?|dynamic-tool"
    r"|(web_search|file_search|computer|code_interpreter|image_generation|(local_)?shell|apply_patch|mcp)_call",
    re.IGNORECASE,
)
_DEFINITION_KEYS = ("tools", "functions", "available_tools", "functionDeclarations", "function_declarations")
_TOOL_CHOICES = ("auto", "none", "required", "any")
_STOP_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason")
_STOPPED_TO_CALL = ("tool_calls", "tool-calls", "function_call", "tool_use")
_JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"')
_CALL_TAG = re.compile(r"<tool_call>(?=\s*+\{)")
# Calls in a text that is no JSON document: the markup of models' chat templates, and JSON or Python among other text.
_CALL_IN_TEXT = re.compile(
    r"""<tool_call>\s*+[{<]|<function=|<invoke\ name=|\[TOOL_CALLS\]|<\|python_tag\|>
    |["'](?i:(?:tool|function)_?(?:calls?|use))["']\s*+:\s*+(?:\[\s*+["'{]|\{\s*+["'])
    |["'](?:name|tool|action)["']\s*+:\s*+["'][\w.-]++["']\s*+,\s*+["'](?:arguments|args|parameters|\w*input)["']\s*+:""",
    re.VERBOSE,
)
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def read_tool_call(call: Json) -> ToolCall:
    """A call that cannot be read fails the attempt: dropping it could pass a check that no tool was used."""
    fields = call_fields(call)
    if (name := call_name(call)) is None:
        raise CallError("bad_reply", "a tool call in the reply has no `name`: check `response.tool_calls`")
    return {"name": name, "arguments": _arguments(fields), "result": fields.get("result")}


def call_name(call: Json) -> str | None:
    fields = call_fields(call)
    # Without arguments beside it, `tool` could as well be the kind of tool as its name.
    keys = TOOL_KEYS[1:] if fields.keys().isdisjoint(ARGUMENT_KEYS) else TOOL_KEYS
    for key in ("name", *keys, *(["action"] if "action_input" in fields else [])):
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


def call_fields(call: Json) -> JsonObject:
    """Gives a call's fields on one level, whatever key its provider nests them under."""
    if not isinstance(call, dict):
        return {"name": call}
    for wrapper in _WRAPPERS:
        if isinstance(inner := call.get(wrapper), dict) and inner:
            return {key: value for key, value in call.items() if key != wrapper} | inner
    return call


def given_arguments(fields: JsonObject) -> list[Json]:
    """Gives the value under each key that may hold arguments, parsed where it is JSON text."""
    return [_parsed(fields[key]) for key in ARGUMENT_KEYS if fields.get(key) is not None]


def _arguments(fields: JsonObject) -> Json:
    given = given_arguments(fields)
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


class _Place(NamedTuple):
    value: Json
    parent: "_Place | None" = None
    key: str | None = None
    """None for the body, and for an item of a list."""

    @property
    def label(self) -> str | None:
        """The key that the value is under, or that its list is under."""
        return self.parent.key if self.key is None and self.parent else self.key

    @property
    def path(self) -> str:
        """The path takes in every item of each list on the way, since the next reply may have its calls in another."""
        if self.parent is None:
            return "$"
        if self.key is None:
            return f"{self.parent.path}[*]"
        return self.parent.path + (f".{self.key}" if _PLAIN_KEY.fullmatch(self.key) else f"[{dump(self.key)}]")


def find_calls(body: Json, *, only_marked: bool = False) -> str | None:
    """Gives a path for `agent.response.tool_calls`, to the calls nearest the top of the body.

    With `only_marked`, it passes over what could as well be ordinary data, such as a name beside parameters.
    """
    places, announced, counted = deque([_Place(body)]), None, None
    while places:
        value = (place := places.popleft()).value
        if isinstance(value, str):
            if _holds_calls(value, only_marked):
                return place.path
        elif isinstance(value, list):
            places += (_Place(item, place) for item in value if _may_hold_calls(item))
        elif isinstance(value, dict) and not _is_schema(value):
            if path := _path_if_call(place, only_marked):
                return path
            for key, item in value.items():
                if item and (_is_calls_key(key) or (key == "calls" and not only_marked)) and _lists_calls(key, item):
                    if not isinstance(item, int):
                        return _Place(item, place, key).path
                    # A count proves that there were calls, but the calls themselves may lie deeper.
                    counted = counted or _Place(item, place, key).path
                if _may_hold_calls(item):
                    places.append(_Place(item, place, key))
                elif key in _STOP_KEYS and item in _STOPPED_TO_CALL:
                    announced = announced or place
    return counted or (announced and f"{announced.path}{'.message' if 'message' in announced.value else ''}.tool_calls")


def selected_calls(path: JsonPath, body: Json, answer: str | None = None) -> list[ToolCall]:
    """Raises CallError. `answer` is the reply's text, which may spell out calls but is never the name of one."""
    return [call for match in path.matches(body) for call in read_calls(match, answer)]


def read_calls(value: Json, answer: str | None = None) -> list[ToolCall]:
    """A call, a list of calls, or a text that spells them out. Raises CallError."""
    if isinstance(value, list):
        return [read_tool_call(call) for call in value]
    if not isinstance(value, str):
        return [read_tool_call(value)]
    if (data := _spelt_out(value)) is not None and (path := find_calls(data)):
        return selected_calls(JsonPath(path), data)
    if value in (answer, "", "[]") or isinstance(data, dict):
        return []
    return read_calls(data or [value])


def _may_hold_calls(value: Json) -> bool:
    if isinstance(value, str):
        return "{" in value or "<" in value or "[TOOL" in value
    return isinstance(value, dict | list) and bool(value)


@lru_cache(maxsize=1024)
def _is_short_calls_key(key: str) -> bool:
    return bool(_CALLS_KEY.fullmatch(re.sub(r"[\W_]", "", key).lower()))


def _is_calls_key(key: str) -> bool:
    return len(key) < 64 and _is_short_calls_key(key)


def _lists_calls(key: str, value: Json) -> bool:
    """A setting, such as `function_call: auto`, lists none, nor do counts that are all zero."""
    if key == "calls":
        return isinstance(value, list) and isinstance(value[0], dict) and call_name(value[0]) is not None
    if isinstance(value, dict):
        return not _is_schema(value) and any(item and item is not True for item in value.values())
    return value is not True and value not in (*_TOOL_CHOICES, "[]")


def _path_if_call(place: _Place, only_marked: bool) -> str | None:
    fields = place.value
    test = _type_test(fields, place.label)
    name_key = None if test else _name_key(place)
    if not (test or name_key) or (only_marked and name_key == "name"):
        return None
    if place.parent is None or place.key is not None:
        return place.path
    if not test and all(isinstance(item, dict) and call_name(item) for item in place.parent.value):
        return place.path
    return f"{place.parent.path}[?{test or f'@.{name_key}'}]"


def _type_test(fields: JsonObject, label: str | None) -> str | None:
    """If the item's type marks it as a call, a filter that selects it and its like."""
    # A tool's result proves a call, even where the call itself was left out.
    if fields.get("role") == "tool" and "content" in fields:
        return "@.role == 'tool'"
    for key in _TYPE_KEYS:
        if not isinstance(kind := fields.get(key), str):
            continue
        if label == "output" and kind.endswith("_call") and ("id" in fields or _CALL_TYPE.fullmatch(kind)):
            return f"match(@.{key}, '.*_call')"
        if kind.endswith("tool_use"):
            return f"match(@.{key}, '.*tool_use')"
        is_part = kind.startswith("tool-") and not fields.keys().isdisjoint(("toolCallId", "state", "input"))
        if kind == "dynamic-tool" or (is_part and "toolName" not in fields):
            return f"match(@.{key}, 'tool-.*|dynamic-tool')"
        if _CALL_TYPE.fullmatch(kind) or (kind == "tool" and "name" in fields and "input" in fields):
            return f"@.{key} == '{kind}'"
    return None


def _name_key(place: _Place) -> str | None:
    """The key that names the tool, if the item has a name and arguments."""
    fields = place.value
    if fields.keys().isdisjoint(ARGUMENT_KEYS):
        return "toolName" if isinstance(fields.get("toolName"), str) else None
    given = [key for key in ARGUMENT_KEYS if key in fields]
    if given == ["parameters"] and _is_definition(place):
        return None
    if tool_key := next((key for key in TOOL_KEYS if isinstance(fields.get(key), str)), None):
        return tool_key
    if "action_input" in fields and fields.get("action") not in (None, "Final Answer"):
        return "action"
    # Much ordinary data has a `name`, so what is beside it must look like arguments.
    has_arguments = any(
        isinstance(fields[key], dict)
        or (isinstance(fields[key], str) and fields[key].startswith("{"))
        or key == "args"
        or (key == "arguments" and not (isinstance(fields[key], list) and fields[key]))
        for key in given
    )
    return "name" if has_arguments and isinstance(fields.get("name"), str) else None


def _is_definition(place: _Place) -> bool:
    fields = place.value
    parameters = fields["parameters"]
    if isinstance(parameters, dict) and _is_schema(parameters):
        return True
    holder = place.parent if place.key == "function" and place.parent else place
    is_offered = holder.label in _DEFINITION_KEYS
    return (is_offered or not parameters) if "description" in fields else (is_offered and not parameters)


def _is_schema(value: JsonObject) -> bool:
    """A JSON Schema names properties, such as `tool_calls`, that no reply need have."""
    kind = value.get("type")
    if kind in ("object", "OBJECT"):
        return "properties" in value or value.keys() <= {"type", "required", "additionalProperties", "title"}
    return kind is None and "properties" in value and value.keys() <= {"properties", "required", "title", "$schema"}


def _holds_calls(text: str, only_marked: bool) -> bool:
    if (data := _spelt_out(text)) is not None:
        return find_calls(data, only_marked=only_marked) is not None
    return not only_marked and _CALL_IN_TEXT.search(text) is not None


def _spelt_out(text: str) -> Json:
    """The JSON that a text is, or the calls that a model wrote in tags which its server left unparsed."""
    if _JSON_START.match(answer := unfenced(split_thinking(text).answer or "")):
        with suppress(ValueError):
            return parse(answer)
    calls = []
    for tagged in _CALL_TAG.split(text)[1:]:
        try:
            calls.append(parse(tagged.partition("</tool_call>")[0]))
        except ValueError:
            calls.append(None)
    return {"tool_calls": calls} if calls else None
