"""Rules over slices of a run."""

import pytest

from tests.policy.builders import binding, case, decided, group, profile, rule_of, trials_of
from vigilo.model.attempt import Usage
from vigilo.model.profile import Gate
from vigilo.policy.gate.rules import METRICS, check_gate, matching_rules


def inside(letters, **fields):
    return trials_of(letters, rule_ids=["slice"], **fields)


def result_of(*cases, **thresholds):
    gate = {"min_pass_rate": 0, "max_error_rate": 1, "rules": [{"id": "slice", **thresholds}]}
    decision = decided(*cases, gate=gate)
    rule = rule_of(decision, "slice")
    assert decision.exit_code == (0 if rule.passed else 1)
    return rule


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ({}, True),
        ({"tags_any": ["x", "z"]}, True),
        ({"tags_any": ["z"]}, False),
        ({"tags_all": ["x", "y"]}, True),
        ({"tags_all": ["x", "z"]}, False),
        ({"tags_none": ["z"]}, True),
        ({"tags_none": ["z", "y"]}, False),
        ({"task_type": "qa"}, True),
        ({"task_type": "summary"}, False),
        ({"case_group": "second"}, True),
        ({"case_group": "third"}, False),
        ({"task_type": "qa", "tags_any": ["z"]}, False),
    ],
)
def test_a_rule_covers_the_cases_that_meet_all_its_selectors(selector, matches):
    gate = Gate.model_validate({"rules": [{"id": "slice", **selector}]})
    assert matching_rules(gate, case(tags=["x", "y"]), ["first", "second"]) == ["slice"] * matches


def test_a_good_average_does_not_hide_a_failing_slice():
    rule = result_of(*"P" * 98, inside("P"), inside("F"), min_pass_rate=1)
    assert (rule.passed, rule.observed, rule.required) == (False, 0.5, 1)
    assert rule.detail == "pass rate 50% (1 of 2), needs at least 100%"


@pytest.mark.parametrize("metric", METRICS)
def test_a_rule_that_matches_nothing_fails_however_little_it_asks(metric):
    rule = result_of("P", k=1, **{metric: 0 if metric.startswith("min") else 1 if metric.endswith("rate") else 1e9})
    assert (rule.passed, rule.observed, rule.detail) == (False, None, "matches no execution, so it checked nothing")


def test_every_threshold_of_a_rule_must_hold():
    rule = result_of(inside("P"), min_pass_rate=1, max_p95_latency_ms=5)
    assert (rule.passed, rule.metric, rule.observed) == (False, "max_p95_latency_ms", 10)
    assert "pass rate 100%" in rule.detail


def test_mean_score_counts_an_error_as_zero():
    cases = inside("P", aggregate_score=0.9), inside("F", aggregate_score=0.6), inside("E"), "P"
    assert result_of(*cases, min_mean_score=0.5).passed
    assert not result_of(*cases, min_mean_score=0.5001).passed


def test_a_dimension_s_mean_leaves_out_skips_and_says_so():
    cases = inside("P", dimension_scores={"quality": 1, "tone": 0.6}), inside("P", dimensions=("quality", "tone"))
    rule = result_of(*cases, min_mean_score=0.7, dimension="tone")
    assert (rule.passed, rule.detail) == (
        False,
        "mean tone score 0.60 (scored in 1 of 2 executions), needs at least 0.70",
    )


def test_a_judge_that_mostly_errored_does_not_get_a_perfect_mean():
    errored = inside("P", dimensions=("quality", "tone"), evaluator_error_count=1)
    cases = inside("P", dimension_scores={"tone": 1.0}), errored, errored, errored
    assert result_of(*cases, min_mean_score=0.9, dimension="tone").observed == 0.25


def test_a_dimension_that_was_never_scored_fails():
    rule = result_of(inside("P"), min_mean_score=0, dimension="tone")
    assert (rule.passed, rule.observed) == (False, None)


def test_pass_at_k_and_pass_all_k():
    cases = inside("PPPP"), inside("PFPE"), inside("FFFF"), "PPPP"
    assert result_of(*cases, min_pass_at_k=0.6, k=2).observed == pytest.approx((1 + 5 / 6) / 3)
    assert result_of(*cases, min_pass_all_k=0.6, k=2).observed == pytest.approx((1 + 1 / 6) / 3)
    assert not result_of(*cases, min_pass_at_k=0, k=5).passed


@pytest.mark.parametrize(("limit", "passed"), [(19, True), (18.9, False)])
def test_latency_is_the_nearest_rank_among_the_slice_s_replies(limit, passed):
    cases = [inside("P", latency_ms=float(each)) for each in range(20, 0, -1)]
    rule = result_of(*cases, inside("E"), trials_of("P", latency_ms=999.0), max_p95_latency_ms=limit)
    assert (rule.passed, rule.observed) == (passed, 19)
    assert "20 of 21 executions had a reply" in rule.detail


@pytest.mark.parametrize("metric", ["max_p95_latency_ms", "max_cost"])
def test_a_slice_with_no_reply_is_neither_fast_nor_cheap(metric):
    assert not result_of(inside("E"), "P", **{metric: 1e9}).passed


def test_cost_is_the_total_with_judges():
    priced = inside("PF", usage=Usage(1, 1, 0.1), judge_usage=Usage(1, 1, 0.05))
    assert result_of(priced, max_cost=0.3).passed
    assert not result_of(priced, max_cost=0.29).passed


@pytest.mark.parametrize("whose", ["usage", "judge_usage"])
def test_cost_is_undefined_if_any_reply_lacks_usage(whose):
    rule = result_of(inside("P"), inside("P", **{whose: Usage(None, None, None)}), max_cost=1e9)
    assert (rule.passed, rule.observed) == (False, None)
    assert "lacks `pricing` or token usage in 1 execution" in rule.detail


def problems_of(*rules):
    return list(check_gate(profile(group(binding()), defaults={"trials": 2}, gate={"rules": list(rules)})))


@pytest.mark.parametrize(
    ("rule", "place", "words"),
    [
        ({"tags_any": ["x"]}, "", "checks nothing"),
        ({"id": "baseline", "min_pass_rate": 1}, ".id", "built-in"),
        ({"id": "first", "min_pass_rate": 1}, ".id", "repeated"),
        ({"min_pass_rate": 1, "dimension": "quality"}, ".dimension", "only to `min_mean_score`"),
        ({"min_mean_score": 1, "dimension": "qualty"}, ".dimension", "Did you mean `quality`?"),
        ({"min_pass_all_k": 1}, ".min_pass_all_k", "needs `k`"),
        ({"min_pass_rate": 1, "k": 2}, ".k", "applies only to"),
        ({"min_pass_at_k": 1, "k": 3}, ".k", "--trials"),
    ],
)
def test_a_rule_that_cannot_be_decided_is_refused(rule, place, words):
    [problem] = problems_of({"id": "first", "min_pass_rate": 1}, {"id": "second"} | rule)
    assert problem.key_path == f"gate.rules[1]{place}"
    assert words in str(problem)


def test_zero_is_a_threshold():
    assert not problems_of({"id": "free", "max_cost": 0}, {"id": "any", "min_pass_at_k": 0, "k": 2})
