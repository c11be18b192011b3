"""`expected_path` and `actual_path`, which every comparing built-in shares."""

import pytest

from tests.evaluators.harness import (
    FAILED,
    PASSED,
    bind,
    calls,
    case,
    case_problem,
    config_problem,
    evaluate_all,
    finding,
    outcome,
)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("$.input.answer", {"input": {"answer": "yes"}}),
        ("$.context[-1]", {"context": ["no", "yes"]}),
        ("$['metadata']['the answer']", {"metadata": {"the answer": "yes"}}),
        ("$.tags[0]", {"tags": ["yes"]}),
    ],
)
def test_a_path_reaches_every_part_of_the_case(path, fields):
    pairs = [(case(**fields), "yes"), (case(**fields), "no")]
    evaluations = evaluate_all(bind("exact-match", {"expected_path": path}), pairs)
    assert [each.findings[0].status for each in evaluations] == ["passed", "failed"]


def test_a_path_that_is_not_singular_gives_a_list_even_of_one():
    path = "$.actual.tool_calls[*].name"
    assert outcome("exact-match", calls("search"), ["search"], actual_path=path) == PASSED
    assert outcome("exact-match", calls("search"), "search", actual_path=path) == FAILED
    assert outcome("exact-match", "No tool needed.", [], actual_path=path) == PASSED


def test_a_filter_may_consult_the_case():
    body = {"rows": [{"id": 1, "name": "Ada"}, {"id": 2, "name": "Bo"}]}
    path = "$.actual.structured.rows[?@.id == $.expected.id].name"
    config = {"actual_path": path, "expected_path": "$.expected.names"}
    assert outcome("exact-match", body, {"id": 2, "names": ["Bo"]}, **config) == PASSED


def test_selecting_from_something_absent_is_missing_and_not_an_empty_list():
    config = {"values": ["secret"], "mode": "none", "actual_path": "$.actual.structured.items[*]"}
    assert outcome("contains", {"items": []}, **config) == PASSED
    assert outcome("contains", {"things": ["secret"]}, **config) == FAILED
    assert outcome("contains", "secret", **config) == FAILED
    assert case_problem("exact-match", {"ids": [1]}, expected_path="$.expected.idz[*]").path == ("expected", "idz")


@pytest.mark.parametrize("items", [None, "secret", 7])
def test_selecting_from_what_holds_no_items_is_missing(items):
    config = {"values": ["secret"], "mode": "none", "actual_path": "$.actual.structured.items[*]"}
    assert outcome("contains", {"items": items}, **config) == FAILED


@pytest.mark.parametrize(
    ("key", "step"), [("line items", "['line items']"), ("a-b", '["a-b"]'), ("नाम", ".नाम"), ("a", " .a ")]
)
def test_a_parent_is_missed_however_it_is_spelt(key, step):
    config = {"values": ["secret"], "mode": "none", "actual_path": f"$.actual.structured{step}[*]"}
    assert outcome("contains", {key: ["fine"]}, **config) == PASSED
    assert outcome("contains", {"other": ["secret"]}, **config) == FAILED


def test_a_key_that_only_some_calls_have_may_be_in_none():
    path = "$.actual.tool_calls[?@.name != '@.x $.y'].arguments.to"
    assert outcome("contains", calls("search"), values=["rival"], mode="none", actual_path=path) == PASSED


@pytest.mark.parametrize(
    ("name", "config"), [("json-match", {}), ("exact-label-match", {}), ("json-schema", {"schema": True})]
)
@pytest.mark.parametrize(
    ("body", "path"),
    [
        ({"text": "Great bike", "label": "positive"}, "$"),
        ({"text": "positive", "label": "positive"}, "$"),
        ({"text": None, "label": "positive"}, "$"),
        ({"output": "Great bike", "label": "positive"}, "$"),
        ({"output": {"text": "Great bike", "label": "positive"}}, "$.output"),
    ],
)
def test_fields_that_were_lost_beside_the_text_name_the_mapping_that_reads_them(name, config, body, path):
    found = finding(name, body, {"label": "positive"}, **config)
    assert (found.status, found.score) == FAILED
    assert found.reason.endswith(f"`agent.response.structured: {path}`")
    assert found.evidence["detail"] == "Not read: label."


@pytest.mark.parametrize(
    "body",
    [
        {"text": "Positive.", "metadata": {"model": "m"}, "usage": {}},
        {"output": "Positive."},
        {"id": "1", "choices": [{"message": {"role": "assistant", "content": "Positive."}}]},
    ],
)
def test_prose_with_nothing_lost_is_only_not_json(body):
    assert finding("json-match", body, {"label": "positive"}).reason == "the reply is not JSON"


def test_an_absent_text_is_left_out_and_is_not_null():
    config = {"expected_path": "$.expected.value"}
    assert outcome("exact-match", calls("f"), {"value": None}, **config) == FAILED
    assert outcome("exact-match", {"a": None}, {"value": None}, actual_path="$.actual.structured.a", **config) == PASSED


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("It is positive.", "the reply is not JSON"),
        ({"sentiment": "positive"}, "the reply has no value at $.actual.structured.label"),
        ('```json\n{"label": "positive"}\n```', "`agent.response.unwrap_fences: true`"),
    ],
)
def test_a_value_missing_from_the_reply_fails_and_shows_what_came(body, reason):
    found = finding("exact-label-match", body, {"label": "positive"})
    assert (found.status, found.score) == FAILED
    assert reason in found.reason
    assert found.evidence == {"expected": "positive", "actual": body}


def test_a_json_reply_to_a_text_check_points_to_structured():
    assert "$.actual.structured" in finding("exact-match", {"answer": "4"}, "4").evidence["detail"]


def test_a_value_missing_from_the_case_is_found_before_the_run():
    problem = case_problem("exact-label-match", {"lable": "positive"})
    assert problem.path == ("expected", "label")
    assert "core/exact-label-match:1.0.0" in problem.message


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"expected_path": "expected.label"}, "must start with `$`"),
        ({"expected_path": "$.expected["}, "is not a JSONPath"),
        ({"expected_path": "$.label"}, "does not lead into the case or the reply"),
        ({"actual_path": "$..label"}, "does not lead into the case or the reply"),
        ({"actual_path": "$.actual.label"}, "a reply has no `label`"),
        ({"actual_path": "$.actual.unread"}, "a reply has no `unread`"),
        ({"actual_path": "$.actual.raw[?@.id == $.actual.id]"}, "a reply has no `id`"),
        ({"actual_path": "$.actual.raw[?@.id == $.expectd.id]"}, "does not lead into the case or the reply"),
        ({"actual_path": "$.actual.tool_calls[*].args"}, "have no `args`"),
        ({"actual_path": "$.actual.tool_calls[?@.tool == 'delete']"}, "have no `tool`"),
        ({"actual_path": "$.actual.retrieved.*['content']"}, "have no `content`"),
        ({"actual_path": "$.expected"}, "no reply could fail"),
        ({"expected_path": "$.actual.text"}, "no reply could fail"),
        ({"ignore_cas": True}, "unknown key"),
    ],
)
def test_a_bad_path_or_key_is_refused(config, words):
    problem = config_problem("exact-match", config)
    assert words in problem.message
    assert problem.path[0] == "config"
