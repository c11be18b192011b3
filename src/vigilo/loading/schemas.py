"""JSON Schema for editors, as lenient as the readers are."""

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from vigilo.loading.datasets.cases import DatasetFile, StreamedCase
from vigilo.loading.documents.document import FILE_KEY
from vigilo.model.checks import CHECK_SCHEMA, checks_schema
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.profile import Profile

_FILE = {
    "type": "object",
    "properties": {
        FILE_KEY: {
            "type": "string",
            "minLength": 1,
            "description": "A path from this file. It stands for that file's text, or its JSON or YAML data.",
        }
    },
    "required": [FILE_KEY],
    "additionalProperties": False,
}
_NOTES = ("description", "default")
_IN_A_LIST = "List"


class _AsRead(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {"anyOf": [super().str_schema(schema), {"type": "number"}]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        is_block = "default_factory" in schema
        return {"anyOf": [described, {"type": "null"}]} if is_block else described

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return super().model_schema(schema) | {"patternProperties": {r"^(x-|\$schema$)": {}}}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def profile_schema() -> JsonObject:
    schema = Profile.model_json_schema(schema_generator=_AsRead)
    # In `checks`, a binding needs no dimension.
    binding = schema["$defs"]["Binding"] | {"required": ["ref"]}
    described = schema["properties"]["checks"]["anyOf"][0]
    schema["properties"]["checks"] = described | checks_schema({"anyOf": [CHECK_SCHEMA, binding]})
    schema = _with_files(schema)
    schema["$defs"]["File"] = _FILE
    return _titled("Vigilo run profile", schema)


def dataset_schema() -> JsonObject:
    """One schema serves both forms, since `properties` says nothing of a list, nor `items` of a mapping."""
    schema = DatasetFile.model_json_schema(schema_generator=_AsRead)
    # Only a list may name files, so it has definitions of its own.
    case = _with_files(
        StreamedCase.model_json_schema(ref_template=f"#/$defs/{_IN_A_LIST}{{model}}", schema_generator=_AsRead)
    )
    schema["$defs"] |= {_IN_A_LIST + name: each for name, each in case.pop("$defs", {}).items()} | {"File": _FILE}
    case |= {"title": "Case", "description": "A test case."}
    return _titled("Vigilo dataset", schema | {"type": ["object", "array"], "items": _or_file(case)})


def _with_files(schema: Json) -> Json:
    """Lets `{$file: path}` stand for any value within the one that `schema` describes."""
    if not isinstance(schema, dict):
        return schema
    changed = dict(schema)
    for keyword, inner in schema.items():
        if keyword == "properties":
            changed[keyword] = {name: _or_file(_with_files(each)) for name, each in inner.items()}
        elif keyword in ("items", "additionalProperties") and inner is not False:
            changed[keyword] = _or_file(_with_files(inner))
        elif keyword == "$defs":
            changed[keyword] = {name: _with_files(each) for name, each in inner.items()}
        elif keyword in ("anyOf", "oneOf", "allOf"):
            changed[keyword] = list(map(_with_files, inner))
    return changed


def _or_file(schema: Json) -> JsonObject:
    """The notes stay outermost, where editors look for them."""
    schema = {} if schema is True else schema
    rest = {key: value for key, value in schema.items() if key not in _NOTES}
    choices = rest["anyOf"] if list(rest) == ["anyOf"] else [rest]
    return {**{key: schema[key] for key in _NOTES if key in schema}, "anyOf": [*choices, {"$ref": "#/$defs/File"}]}


def _titled(title: str, schema: JsonObject) -> JsonObject:
    return {"$schema": _AsRead.schema_dialect, **schema, "title": title}
