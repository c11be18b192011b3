"""JSON Schema for editors, as lenient as the readers are."""

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from vigilo.loading.datasets.cases import DatasetFile
from vigilo.model.checks import CHECK_SCHEMA, checks_schema
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.profile import Profile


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
    return _titled("Vigilo run profile", schema)


def dataset_schema() -> JsonObject:
    return _titled("Vigilo dataset", DatasetFile.model_json_schema(schema_generator=_AsRead))


def _titled(title: str, schema: JsonObject) -> JsonObject:
    return {"$schema": _AsRead.schema_dialect, **schema, "title": title}
