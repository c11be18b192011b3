import pytest

from tests.evaluators.harness import FAILED, PASSED, config_problem, finding, outcome


def test_prose_fails_a_schema_that_any_text_would_fit():
    assert outcome("json-schema", "It is positive.", schema={"required": ["label"]}) == FAILED


@pytest.mark.parametrize(("schema", "result"), [(False, FAILED), (True, PASSED), ({}, PASSED)])
def test_falsy_schemas_are_honoured(schema, result):
    assert outcome("json-schema", {"label": "a"}, schema=schema) == result


def test_a_failure_names_each_place():
    schema = {"required": ["id"], "properties": {"items": {"items": {"type": "integer"}}}}
    found = finding("json-schema", {"items": [1, "two"]}, schema=schema)
    assert "items[1]" in found.evidence["detail"]
    assert '"id" is a required property' in found.evidence["detail"]


def test_the_draft_is_the_schemas_own():
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", "maximum": 5, "exclusiveMaximum": True}
    assert [outcome("json-schema", text, schema=schema) for text in ("4", "5")] == [PASSED, FAILED]


def test_formats_and_local_references_are_checked():
    schema = {"properties": {"day": {"$ref": "#/$defs/day"}}, "$defs": {"day": {"format": "date"}}}
    assert outcome("json-schema", {"day": "2024-02-29"}, schema=schema) == PASSED
    assert outcome("json-schema", {"day": "2023-02-29"}, schema=schema) == FAILED


def test_remote_references_are_never_fetched(serve, tmp_path):
    server = serve(lambda _: {"type": "object"})
    (tmp_path / "schema.json").write_text("{}")
    for reference in (server.url, (tmp_path / "schema.json").as_uri()):
        assert "never fetched" in config_problem("json-schema", {"schema": {"$ref": reference}}).message
    assert server.received == []


@pytest.mark.parametrize("config", [{}, {"schema": None}, {"schema": "object"}, {"schema": {"type": "strng"}}])
def test_a_bad_schema_is_refused(config):
    assert config_problem("json-schema", config).path == ("config", "schema")


def test_a_huge_reply_with_many_errors_gives_small_evidence():
    found = finding("json-schema", list(range(200_000)), schema={"items": {"type": "string"}})
    assert found.status == "failed"
    assert len(str(found.evidence)) < 5000


@pytest.mark.parametrize(
    ("schema", "meant"),
    [
        ({"requried": ["label"]}, "required"),
        ({"properties": {"tags": {"items": {"max_length": 3}}}}, "maxLength"),
        ({"anyOf": [True, {"additional_properties": False}]}, "additionalProperties"),
    ],
)
def test_a_misspelt_keyword_cannot_disarm_the_check(schema, meant):
    assert f"`{meant}`" in config_problem("json-schema", {"schema": schema}).remedy


def test_other_keywords_and_field_names_are_left_alone():
    schema = {"properties": {"item": {"const": {"patern": 1}}}, "x-required": 1, "nullable": True, "example": {}}
    schema |= {"dependentRequired": {}, "unevaluatedItems": True, "propertyNames": True, "propertyOrdering": []}
    assert outcome("json-schema", {"item": {"patern": 1}}, schema=schema) == PASSED


@pytest.mark.parametrize("keyword", ["if", "then", "else", "propertyNames", "unevaluatedProperties"])
def test_a_misspelt_keyword_is_found_in_a_conditional_too(keyword):
    assert "`requird`" in config_problem("json-schema", {"schema": {keyword: {"requird": ["id"]}}}).message


@pytest.mark.parametrize("key", ["schema", "json_schema", "parameters", "input_schema"])
def test_a_schema_in_its_providers_wrapper_is_refused(key):
    wrapped = {"name": "ticket", key: {"type": "object", "required": ["label"]}}
    assert f"under `{key}`" in config_problem("json-schema", {"schema": wrapped}).message
