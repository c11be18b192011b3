"""The run's gate: the default one, and the `gate` block's own limits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.policy.builders import compared, decided, rule_of, trials_of

LENIENT = {"min_pass_rate": 0, "max_error_rate": 1, "max_blocking_failures": 99}
BLOCKED = trials_of("F", failed_by_blocking=True)
PARTLY_CHECKED = trials_of("P", evaluator_error_count=2)


@given(st.text("PPPFE-", min_size=1, max_size=6))
def test_without_a_gate_block_every_execution_must_pass(verdicts):
    expected = 3 if "E" in verdicts or "-" in verdicts else 1 if "F" in verdicts else 0
    decision = decided(*verdicts)
    assert decision.exit_code == expected
    assert [decision.passed_count, decision.failed_count, decision.errored_count] == [*map(verdicts.count, "PFE")]


def test_one_failure_among_many_fails_and_is_not_rounded_away():
    decision = decided(*"P" * 9999, "F")
    assert decision.exit_code == 1
    assert rule_of(decision, "min_pass_rate").detail == "pass rate 99.99% (9,999 of 10,000), needs at least 100%"


@pytest.mark.parametrize(
    ("verdicts", "expected_count"), [("", 0), ("", 2), ("P", 2), ("P-", 2), ("PPP", 2), ("PP-", 2)]
)
def test_no_gate_passes_a_run_without_exactly_the_verdicts_it_expects(verdicts, expected_count):
    decision = decided(*verdicts, gate=LENIENT, expected_count=expected_count)
    assert (decision.exit_code, rule_of(decision, "completeness").passed) == (3, False)


def test_executions_that_never_arrived_stay_in_the_denominator():
    assert decided("PP", expected_count=8).summary.pass_rate == 0.25


@pytest.mark.parametrize(("passes", "exit_code"), [(6, 1), (7, 0), (8, 0)])
def test_the_pass_rate_is_decided_on_what_was_observed(passes, exit_code):
    decision = decided(*"P" * passes, *"F" * (10 - passes), gate={"min_pass_rate": 0.7})
    rule = rule_of(decision, "min_pass_rate")
    assert (decision.exit_code, rule.observed, rule.required) == (exit_code, passes / 10, 0.7)
    assert rule.interval[0] < 0.7 < rule.interval[1]


@pytest.mark.parametrize(("case", "exit_code"), [("P", 0), ("F", 1), ("E", 3)])
def test_an_empty_gate_block_allows_nothing(case, exit_code):
    assert decided("P", case, gate={}).exit_code == exit_code


@pytest.mark.parametrize(("verdicts", "exit_code"), [("PPPE", 0), ("PPFE", 1), ("PPEE", 3)])
def test_an_error_has_not_passed_and_too_many_outrank_a_failed_gate(verdicts, exit_code):
    assert decided(*verdicts, gate={"min_pass_rate": 0.75, "max_error_rate": 0.25}).exit_code == exit_code


def test_an_error_scores_zero_even_if_it_kept_a_score():
    summary = decided("P", trials_of("E", aggregate_score=1.0, dimension_scores={"quality": 1.0}), gate=LENIENT).summary
    assert (summary.mean_score, summary.dimension_scores) == (0.5, {"quality": 0.5})


def test_a_non_blocking_evaluator_error_counts_as_an_error_only_under_a_gate_block():
    assert decided("P", PARTLY_CHECKED).exit_code == 0
    decision = decided("P", PARTLY_CHECKED, gate={})
    assert (decision.exit_code, decision.errored_count, decision.summary.evaluator_error_count) == (3, 0, 2)
    assert rule_of(decision, "max_error_rate").detail == (
        "error rate 50% (1 of 2, counting 1 with a non-blocking evaluator error), needs at most 0%"
    )


def test_an_execution_counts_once_toward_the_error_rate():
    decision = decided("P", trials_of("E", evaluator_error_count=3), gate=LENIENT)
    assert rule_of(decision, "max_error_rate").observed == 0.5


@pytest.mark.parametrize(("limit", "exit_code"), [({}, 1), ({"max_blocking_failures": 1}, 1), (LENIENT, 0)])
def test_a_lenient_pass_rate_does_not_excuse_blocking_failures(limit, exit_code):
    decision = decided("P", "F", BLOCKED, BLOCKED, gate={"min_pass_rate": 0.1} | limit)
    assert (decision.exit_code, rule_of(decision, "max_blocking_failures").observed) == (exit_code, 2)


def test_an_allowed_error_does_not_excuse_a_blocking_failure_beside_it():
    unsafe = trials_of("E", failed_by_blocking=True)
    assert decided("P", unsafe, gate={"min_pass_rate": 0.5, "max_error_rate": 0.5}).exit_code == 1


@pytest.mark.parametrize(
    ("before", "after", "policy", "exit_code", "detail"),
    [
        ("P" * 10, "F" * 6 + "P" * 4, {}, 1, "pass rate -60 points (p = 0.031), needs no drop with p < 0.05"),
        ("P" * 10, "F" + "P" * 9, {}, 0, "pass rate -10 points (p = 1.000), needs no drop with p < 0.05"),
        ("PP", "FP", {"require": "no_newly_failing"}, 1, "1 case newly failing, needs none"),
        (
            "P" * 100,
            "P" * 100,
            {"require": "non_inferior", "max_drop": 0.05},
            0,
            "pass rate 0 points (at worst -3.7), needs at worst -5",
        ),
        ("P" * 10, "P" * 8, {}, 3, "8 of the baseline's 10 cases could be paired"),
    ],
)
def test_the_comparison_is_a_rule_of_the_gate(before, after, policy, exit_code, detail):
    decision = decided(*after, gate=LENIENT | {"baseline": policy}, comparison=compared(before, after, **policy))
    assert decision.exit_code == exit_code
    assert rule_of(decision, "baseline").detail.startswith(detail)


def test_matching_a_bad_baseline_does_not_excuse_the_rest_of_the_gate():
    decision = decided(*"F" * 10, comparison=compared("F" * 10, "F" * 10))
    assert (rule_of(decision, "baseline").passed, decision.exit_code) == (True, 1)


def test_an_error_with_no_attempt_behind_it_is_incomplete_whatever_its_cause_says():
    lenient = {"min_pass_rate": 0, "max_error_rate": 1}
    assert rule_of(decided("P", "E", gate=lenient), "completeness").passed
    assert not rule_of(decided("P", trials_of("E", failed_attempt_count=0), gate=lenient), "completeness").passed
