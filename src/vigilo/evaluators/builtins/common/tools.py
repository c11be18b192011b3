"""Tools and calls to them, in the shapes that people copy from their provider's requests and logs."""

from typing import NamedTuple

from vigilo.evaluators.builtins.common.base import UnusableError
from vigilo.evaluators.unknown import UnknownArguments
from vigilo.model.jsonvalue import Json, JsonObject, as_text, dump
from vigilo.targets.replies.tool_calls import call_fields, call_name, given_arguments

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_DECLARATION_KEYS = {*_SCHEMA_KEYS, "name", "description", "strict", "type", "title", "cache_control"}
_HOW_TO_DECLARE = "List the tools as OpenAI or Anthropic takes them, or as `{name, parameters}`."

_KEYS_BESIDE_ARGUMENTS = {
    *("name", "function", "type", "id", "call_id", "tool_call_id", "index", "status", "timestamp"),
    *("duration_ms", "latency_ms", "result", "output", "error", "is_error"),
}
_NO_ARGUMENTS: tuple[Json, ...] = (None, "", {})


class Call(NamedTuple):
    name: str | None
    """None for an item that cannot be read as a call, which is then whole in `arguments`."""
    arguments: Json
    """Text if they could not be read."""

    @property
    def shown_arguments(self) -> Json:
        """Showing them is no check on them."""
        return "unknown" if type(self.arguments) is UnknownArguments else self.arguments

    def __str__(self) -> str:
        return dump(self.arguments) if self.name is None else f"{self.name}({as_text(self.shown_arguments)})"


def unwrapped(item: Json) -> Json:
    """OpenAI puts a tool, and a call to it, under `function`."""
    return item.get("function", item) if isinstance(item, dict) else item


def read_calls(found: Json) -> list[Call]:
    """Lists may be nested, as they are where a path selects the calls of each step."""
    return [call for item in found for call in read_calls(item)] if isinstance(found, list) else [read_call(found)]


def read_call(item: Json) -> Call:
    """Reads any shape that a reply's call may have, or a name alone, and guesses at nothing that is unclear."""
    if isinstance(item, dict) and type(item.get("arguments")) is UnknownArguments:
        return Call(item["name"], item["arguments"])
    name = call_name(item)
    # With a bracket, a text is a whole call in some notation, and not a name.
    if not name or (isinstance(item, str) and not set(item).isdisjoint("([{")):
        return Call(None, item)
    fields = call_fields(item)
    filled = {key: value for key, value in fields.items() if value not in _NO_ARGUMENTS}
    spellings: list[Json] = [
        {} if each is None else each for each in given_arguments(filled) or given_arguments(fields)
    ]
    if spellings and all(each == spellings[0] for each in spellings):
        return Call(name, spellings[0])
    # A call has no arguments only if no key of it could be holding them.
    unclear = {key: value for key, value in filled.items() if key not in _KEYS_BESIDE_ARGUMENTS}
    return Call(name, dump(unclear) if unclear else {})


def parameter_schemas(tools: Json) -> JsonObject:
    """Each tool's schema, by name. Raises UnusableError."""
    if not isinstance(tools, list):
        raise UnusableError("is not a list of tools", _HOW_TO_DECLARE)
    schemas = {}
    for tool in map(unwrapped, tools):
        is_providers_own = isinstance(tool, dict) and tool.get("type") not in (None, "function", "custom")
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            if is_providers_own:
                continue
            raise UnusableError("has a tool without a `name`", _HOW_TO_DECLARE)
        schema = next((tool[key] for key in _SCHEMA_KEYS if tool.get(key) is not None), None)
        # A misspelt `parameters` would let any arguments through.
        if schema is None and not is_providers_own and (unknown := sorted(tool.keys() - _DECLARATION_KEYS)):
            raise UnusableError(f"gives `{tool['name']}` a key `{unknown[0]}` and no `parameters`", _HOW_TO_DECLARE)
        schemas[tool["name"]] = True if schema is None else schema
    return schemas
