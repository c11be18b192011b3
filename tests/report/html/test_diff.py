import pytest
from hypothesis import given
from hypothesis import strategies as st

from vigilo.report.first_difference import MISSING, UNEXPECTED, narrowed
from vigilo.report.html.diff import folded, side_by_side, spell_pair
from vigilo.report.html.values import DisplayLimits

TEXT = st.text("ab 1.\n", max_size=40)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["name", "arguments", "role", "content", ""]), inner)
    ),
)


def text_of(sides):
    return "\n".join("".join(span.text for span in side) for side in sides if side is not None)


def marks(expected, actual):
    lines = side_by_side(*spell_pair(expected, actual))
    return [span.text for line in lines for side in line[:2] for span in side or () if span.differs]


@given(TEXT, TEXT)
def test_a_diff_loses_nothing_and_marks_a_change_only_if_there_is_one(expected, actual):
    lines = side_by_side(expected, actual)
    assert text_of(line.expected for line in lines) == expected
    assert text_of(line.actual for line in lines) == actual
    assert any(line.changed for line in lines) == (expected != actual)


@given(JSON, JSON)
def test_values_that_differ_never_look_the_same(expected, actual):
    for left, right in (spell_pair(expected, actual), narrowed(expected, actual)):
        assert left != right or expected == actual


def test_only_what_differs_is_marked():
    assert marks("It costs 1,250.5 in all", "It costs 1,250.7 in all") == ["1,250.5", "1,250.7"]
    assert marks({"a": 1, "b": "long " * 20}, {"b": "long " * 20, "a": 2}) == ["1", "2"]
    assert marks("Paris is the one", "I would rather not say") == []
    assert spell_pair("4", 4) == ('"4"', "4")


def test_a_change_beyond_what_is_matched_is_still_shown():
    same = "line\n" * 5000
    assert [line.changed for line in side_by_side(f"{same}a", f"{same}b")][-1]


def test_long_stretches_of_the_same_are_folded():
    same = "".join(f"{number}\n" for number in range(50))
    shown = folded(side_by_side(f"{same}a", f"{same}b"))
    assert (len(shown), shown[3], shown[-1].changed) == (8, 44, True)


def test_what_is_cut_is_counted():
    limits = DisplayLimits(chars=30, items=2)
    assert limits.clip("a" * 60 + "b" * 40) == "a" * 20 + "\n[70 characters left out]\n" + "b" * 10
    assert limits.transcript(list(range(5))).parts[-1].value.text == "3 more left out"
    assert limits.diff("a\n" * 12, "b\n" * 12)[-1].actual[0].text == "[3 lines left out]"


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


@pytest.mark.parametrize(
    ("expected", "actual", "cells"),
    [
        ([call("a"), call("pay", sum=250, to="x")], [call("pay", sum=250.0, to="y"), call("a")], ("to: x", "to: y")),
        ([call("f"), call("f")], [call("f")], ("f({})", MISSING)),
        ([call("f", n=1)], [call("g"), call("f", n=2)], ("n: 1", "n: 2")),
        ({"calls": []}, {"calls": [""]}, (UNEXPECTED, 'calls: ""')),
        ([call("f")], [call("g")], ("f({})", "g({})")),
        ({"a": 1}, {"a": 1, "b": None}, (UNEXPECTED, "b: null")),
        ({"a": True}, {"a": 1}, ("a: true", "a: 1")),
        (["d1", "d2", "d3"], ["d2", "d8"], ("d1, d3", "d8")),
        ([1, 2], [2, 1], ("[1,2]", "[2,1]")),
        ("x" * 60 + "a", "x" * 60 + "b", (f"…{'x' * 14}a", f"…{'x' * 14}b")),
    ],
)
def test_a_cell_shows_the_first_difference(expected, actual, cells):
    assert narrowed(expected, actual) == cells
