import pytest

from tests.evaluators.harness import FAILED, case_problem, config_problem, finding, findings, outcome

ORDER = {"id": 1, "customer": {"name": "Ada"}, "items": [{"id": 1, "count": 2}]}


def statuses(body, expected=ORDER, **config):
    return [found.status for found in findings("json-match", body, expected, **config)]


def test_each_field_gives_a_finding_and_extra_fields_are_allowed():
    body = {"id": 1.0, "customer": {"name": "Ada", "age": 36}, "items": [], "note": "hi"}
    assert statuses(body) == ["passed", "passed", "failed"]


@pytest.mark.parametrize(
    ("items", "detail"),
    [
        ([{"id": 1, "count": 3}], "items[0].count is 3, not 2."),
        ([{"id": 1, "count": "2"}], 'items[0].count is "2", not 2.'),
        ([{"id": True, "count": 2}], "items[0].id is true, not 1."),
        ([{"id": 1}], "items[0].count is missing (expected 2)."),
        ([{"id": 1, "count": 2}, 7], "items[1] was not expected (it is 7)."),
    ],
)
def test_a_failure_says_where(items, detail):
    *_, found = findings("json-match", {**ORDER, "items": items}, ORDER)
    assert (found.status, found.evidence["detail"]) == ("failed", detail)


def test_null_is_not_absent():
    assert finding("json-match", {"other": 1}, {"note": None}).reason == "an expected field is missing"
    assert statuses({"note": None}, {"note": None}) == ["passed"]


@pytest.mark.parametrize(
    "ignore",
    [
        ["$..id"],
        ["$.id", "$.items[*].id"],
        ["id", "items[-1].id"],
        ["$.expected.id", "$.actual.structured.items[0].id"],
    ],
)
def test_ignored_paths_are_left_out(ignore):
    body = {**ORDER, "id": 9, "items": [{"id": 9, "count": 2}]}
    assert statuses(body, ignore=ignore) == ["passed", "passed"]
    assert statuses({**body, "items": [{"id": 9, "count": 3}]}, ignore=ignore) == ["passed", "failed"]


def test_a_reply_cannot_have_a_field_ignored_by_matching_a_filter():
    assert statuses({"a": 0, "b": 0}, {"a": 1, "b": 2}, ignore=["$[?@ == 0]"]) == ["failed", "failed"]


@pytest.mark.parametrize("body", ["prose", [ORDER]])
def test_a_reply_that_is_no_object_fails(body):
    assert outcome("json-match", body, ORDER) == FAILED


@pytest.mark.parametrize(
    ("expected", "words"),
    [({}, "no reply could fail"), ({"id": 1}, "no reply could fail"), ([1], "not an object"), ('{"a": 1}', "inside")],
)
def test_a_case_with_nothing_to_compare_is_refused(expected, words):
    assert words in case_problem("json-match", expected, ignore=["$.id"]).message


def test_a_bad_ignore_path_is_refused():
    assert config_problem("json-match", {"ignore": ["$.a["]}).path == ("config", "ignore", 0)
