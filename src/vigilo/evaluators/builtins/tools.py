"""Tools and calls to them, in the shapes that people copy from their provider's requests and logs."""

from typing import NamedTuple

from vigilo.evaluators.builtins.builtin import UnusableError
from vigilo.model.jsonvalue import Json, JsonObject, as_text, parse

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_DECLARATION_KEYS = {*_SCHEMA_KEYS, "name", "description", "strict", "type", "title", "cache_control"}
_HOW_TO_DECLARE = "List the tools as OpenAI or Anthropic takes them, or as `{name, parameters}`."


class Call(NamedTuple):
    name: str
    arguments: Json
    """Text if they were not valid JSON."""

    def __str__(self) -> str:
        return f"{self.name}({as_text(self.arguments)})"


def unwrapped(item: Json) -> Json:
    """OpenAI puts a tool, and a call to it, under `function`."""
    return item.get("function", item) if isinstance(item, dict) else item


def read_call(item: Json) -> Call:
    """From `{name, arguments}`, OpenAI's shape, or a name alone."""
    item = unwrapped(item)
    if not isinstance(item, dict):
        return Call(as_text(item), {})
    arguments = item.get("arguments")
    if isinstance(arguments, str):
        try:
            arguments = parse(arguments)
        except ValueError:
            return Call(as_text(item.get("name")), arguments)
    return Call(as_text(item.get("name")), {} if arguments is None else arguments)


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
