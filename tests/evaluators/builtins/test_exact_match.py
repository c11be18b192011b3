import pytest
from hypothesis import given

from tests.evaluators.harness import FAILED, PASSED, finding, outcome
from tests.evaluators.strategies import json_values


@pytest.mark.parametrize(
    ("expected", "text"),
    [("Paris", " Paris\n"), ("caf\u00e9", "cafe\u0301"), (4, "4"), (4, "4.0"), (0, "0"), (False, "false"), ("", "")],
)
def test_these_match(expected, text):
    assert outcome("exact-match", {"text": text}, expected) == PASSED


@pytest.mark.parametrize(
    ("expected", "text"),
    [
        ("Paris", "paris"),
        (True, "1"),
        (1, "true"),
        (0, "false"),
        (5, "25"),
        (5, "-5"),
        ("22", "2²"),
        ("", "a"),
        (0, ""),
    ],
)
def test_these_do_not(expected, text):
    assert outcome("exact-match", {"text": text}, expected) == FAILED


def test_text_is_compared_as_text():
    assert outcome("exact-match", "123", "0123") == FAILED
    assert outcome("exact-match", "1.10", "1.1") == FAILED


def test_case_is_ignored_on_request_and_the_option_is_named_otherwise():
    assert outcome("exact-match", "STRASSE", "Straße", ignore_case=True) == PASSED
    assert "ignore_case" in finding("exact-match", "PARIS", "Paris").evidence["detail"]


def test_a_difference_deep_in_a_long_text_or_an_object_is_located():
    assert "character 101" in finding("exact-match", "a" * 100 + "X", "a" * 100 + "Y").evidence["detail"]
    found = finding("exact-match", '{"a": [1, {"b": 2}]}', {"a": [1, {"b": 3}]})
    assert found.evidence["detail"] == "a[1].b is 2, not 3."


@pytest.mark.parametrize(
    ("expected", "label", "result"),
    [("positive", "positive ", PASSED), ("positive", "negative", FAILED), ("1", 1, PASSED), (True, 1, FAILED)],
)
def test_labels(expected, label, result):
    assert outcome("exact-label-match", {"label": label}, {"label": expected}) == result


@given(json_values)
def test_a_value_matches_itself_and_not_a_list_of_itself(value):
    assert outcome("exact-label-match", {"label": value}, {"label": value}) == PASSED
    assert outcome("exact-label-match", {"label": [value]}, {"label": value}) == FAILED


def test_a_huge_reply_gives_small_evidence():
    assert len(finding("exact-match", "x" * 1_000_000, "y").evidence["actual"]) <= 4000


def test_ignoring_case_folds_the_keys_of_both_sides():
    for text in ('{"orderId": "A1"}', '{"ORDERID": "a1"}'):
        assert outcome("exact-match", {"text": text}, {"orderId": "A1"}, ignore_case=True) == PASSED
    assert outcome("exact-match", {"text": '{"orderid": "A1"}'}, {"orderId": "A1"}) == FAILED
