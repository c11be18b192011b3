"""What the catalogue says about an evaluator: its documentation, and the settings that its config takes."""

import inspect
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel

from vigilo.model.jsonvalue import Json, JsonObject, dump


@dataclass(frozen=True, slots=True)
class Description:
    """An entry in the catalogue."""

    ref: str
    origin: str
    """`built-in`, a file, a distribution or a component."""
    doc: str
    config_schema: JsonObject
    example: str | None = None
    """A built-in has one, in YAML."""

    @property
    def summary(self) -> str:
        return " ".join(self.doc.split("\n\n")[0].split())


def describe(evaluator: type[BaseModel], ref: str, origin: str, example: str | None = None) -> Description:
    schema = evaluator.model_json_schema()
    schema.pop("description", None)
    return Description(
        ref, origin, inspect.cleandoc(evaluator.__doc__ or ""), schema, example and inspect.cleandoc(example)
    )


_TYPES = {"string": "text", "boolean": "true or false", "array": "list", "object": "mapping"}


class Setting(NamedTuple):
    key: str
    kind: str
    required: bool
    default: str | None
    description: str


def settings(schema: JsonObject) -> list[Setting]:
    """Lists the required settings first, then the evaluator's own, and then the paths that most evaluators share."""
    required = schema.get("required", ())
    found = [
        Setting(key, _kind(field), key in required, _default(field.get("default")), field.get("description", ""))
        for key, field in schema.get("properties", {}).items()
    ]
    return sorted(found, key=lambda setting: (not setting.required, setting.key.endswith("_path")))


def _kind(field: JsonObject) -> str:
    if "anyOf" in field:
        return " or ".join(_kind(option) for option in field["anyOf"] if option.get("type") != "null")
    if "enum" in field:
        return ", ".join(each if str(each).isidentifier() else dump(each) for each in field["enum"])
    if "$ref" in field:
        return "mapping"
    if (field.get("minimum"), field.get("maximum")) == (0, 1):
        return "0 to 1"
    kind = str(field.get("type", "any JSON"))
    return _TYPES.get(kind, kind)


def _default(value: Json) -> str | None:
    return None if value is None else value if value and isinstance(value, str) else dump(value)
