"""Where two JSON values differ."""

import pytest

from vigilo.support.json_diff import differences, matches


@pytest.mark.parametrize(
    ("expected", "actual", "whole", "partial"),
    [
        ({"a": [1]}, {"a": [1.0]}, True, True),
        ({"a": [1]}, {"a": [True]}, False, False),
        (False, 0, False, False),
        (1, "1", False, False),
        ({}, [], False, False),
        ({"a": None}, {}, False, False),
        ([{"a": 1}], [{"a": 1, "b": 2}], False, True),
        ([1], [1, 2], False, False),
        ("\u00e9", "e\u0301", False, False),
    ],
)
def test_what_matches(expected, actual, whole, partial):
    assert (matches(expected, actual), matches(expected, actual, partial=True)) == (whole, partial)


def test_each_difference_has_its_path_and_expected_keys_come_first():
    found = list(differences({"a": [1, 2], "b c": 3}, {"d": 4, "a": [5], "b c": 3}))
    assert [each.path for each in found] == [("a", 0), ("a", 1), ("d",)]
    assert list(map(str, found)) == ["a[0] is 5, not 1", "a[1] is missing (expected 2)", "d was not expected (it is 4)"]


def test_texts_are_compared_as_normalized_and_reported_as_written():
    [found] = differences(["A", "B"], ["a", "C"], normalize=str.lower)
    assert (found.expected, found.actual) == ("B", "C")
