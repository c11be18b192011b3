"""Figures as text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vigilo.policy import wording


@pytest.mark.parametrize(
    ("show", "arguments", "text"),
    [
        (wording.format_score, (0.8496,), "0.85"),
        (wording.format_score, (0.8496, 0.85), "0.8496"),
        (wording.format_score, (0.8499999999999999, 0.85), "0.85"),
        (wording.format_score, (0.8525, 0.8525), "0.8525"),
        (wording.format_score, (0.9999,), "0.9999"),
        (wording.percent, (0.5626,), "56.3%"),
        (wording.percent, (0.999999,), "99.9999%"),
        (wording.percent, (0.000001,), "0.0001%"),
        (wording.percent, (0.89996, 0.9), "89.996%"),
        (wording.percent, (1,), "100%"),
        (wording.points, (0.021,), "+2.1"),
        (wording.points, (-0.05,), "-5"),
        (wording.points, (-1e-17,), "0"),
        (wording.format_interval, ([0.5699, 0.9341],), "57% to 93.4%"),
        (wording.format_p, (0.04996, 0.05), "p = 0.04996"),
        (wording.format_p, (1e-40, 0.05), "p < 0.001"),
        (wording.format_p, (0.0005, 0.0001), "p = 0.0005"),
        (wording.format_duration, (0.42,), "0.4 ms"),
        (wording.format_duration, (999.6,), "1.0 s"),
        (wording.format_duration, (59_999,), "1 min 0 s"),
        (wording.format_duration, (3_720_000,), "1 h 2 min"),
        (wording.format_duration, (2000.4, 2000), "2,000.4 ms"),
        (wording.format_cost, (0.0042,), "0.0042"),
        (wording.format_cost, (5.001, 5), "5.001"),
        (wording.counted, (1, "case"), "1 case"),
        (wording.counted, (1319, "case"), "1,319 cases"),
        (wording.binding_name, ("core/json-schema:1.0.0",), "json-schema"),
        (wording.binding_name, ("tone/formal",), "tone/formal"),
    ],
)
def test_examples(show, arguments, text):
    assert show(*arguments) == text


@pytest.mark.parametrize(
    "name", ["format_score", "percent", "points", "format_interval", "format_duration", "format_cost"]
)
def test_an_undefined_figure_is_not_shown_as_a_number(name):
    assert getattr(wording, name)(None) == "n/a"


@given(st.integers(1, 9999), st.floats(2e-9, 1e-4), st.sampled_from([-1, 1]))
def test_rounding_never_moves_a_figure_onto_or_across_its_threshold(ten_thousandths, gap, side):
    threshold = ten_thousandths / 10_000
    value = threshold + side * gap
    assert (float(wording.format_score(value, threshold)) - threshold) * side > 0
    assert (float(wording.percent(value, threshold)[:-1]) - ten_thousandths / 100) * side > 0
