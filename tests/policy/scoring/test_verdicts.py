"""One execution's verdict, and the cause that is given for it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.policy.builders import binding, group, profile, score, score_under
from vigilo.model.finding import Finding
from vigilo.policy.scoring.verdict import CUT_OFF, earlier_findings

GOOD = binding("good"), Finding.check(True)
FAILED = Finding.check(False, reason="wrong shape")
CRASHED = Finding(status="error", reason="it crashed")
UNWEIGHED = {"format": {"weight": 0}}


@pytest.mark.parametrize(
    ("value", "threshold", "verdict"),
    [
        (0.85, 0.85, "passed"),
        (0.8496, 0.85, "failed"),
        (0.85 - 2e-9, 0.85, "failed"),
        (0, 0, "passed"),
        (1, 1, "passed"),
    ],
)
def test_the_aggregate_must_reach_the_threshold(value, threshold, verdict):
    assert score((binding(), Finding.scored(value)), min_execution_score=threshold).verdict == verdict


@given(st.lists(st.floats(0.001, 100), min_size=2, max_size=8))
def test_float_noise_is_not_below_the_threshold(weights):
    for each in (weights, [0.1, 0.2]):
        pairs = [(binding(f"n{number}", weight=weight), Finding.scored(0.85)) for number, weight in enumerate(each)]
        assert score(*pairs).verdict == "passed"


def test_the_threshold_is_for_the_total_and_not_for_each_dimension():
    result = score(GOOD, (binding("b", "style"), FAILED), dimensions={"quality": {"weight": 9}})
    assert (result.verdict, result.cause, result.blocking_failures) == ("passed", None, [])


@pytest.mark.parametrize("source", ["binding", "policy", "finding"])
@pytest.mark.parametrize(("status", "verdict"), [("failed", "failed"), ("error", "error"), ("skipped", "passed")])
def test_any_of_three_sources_makes_a_finding_blocking_even_at_weight_zero(source, status, verdict):
    finding = Finding(status=status, score=0.0, blocking=source == "finding")
    dimensions = {"format": {"weight": 0, "blocking": source == "policy"}}
    result = score(GOOD, (binding("b", "format", blocking=source == "binding"), finding), dimensions=dimensions)
    assert (result.verdict, result.aggregate_score) == (verdict, 1.0)
    assert [each.blocking for each in result.results] == [False, True]
    assert [each["status"] for each in result.blocking_failures] == ([] if status == "skipped" else [status])
    assert result.failed_by_blocking == (status == "failed")


def test_a_blocking_failure_needs_no_score_of_its_own():
    assert score(GOOD, (binding(blocking=True), Finding(status="failed"))).verdict == "failed"


@pytest.mark.parametrize(("quality", "verdict"), [(0.9, "passed"), (0.8, "failed")])
def test_with_blocking_switched_off_the_score_decides_and_the_failure_is_still_recorded(quality, verdict):
    pairs = (binding("a"), Finding.scored(quality)), (binding("b", "format", blocking=True), FAILED)
    result = score(*pairs, dimensions=UNWEIGHED, fail_on_any_blocking_failure=False)
    assert (result.verdict, result.failed_by_blocking) == (verdict, False)
    assert result.blocking_failures == [
        {"binding_id": "core/b:1.0.0", "ref": "core/b:1.0.0", "dimension": "format", "status": "failed"}
        | {"reason": "wrong shape"}
    ]


def test_a_blocking_error_is_an_error_even_with_blocking_switched_off():
    result = score(GOOD, (binding(blocking=True), CRASHED), fail_on_any_blocking_failure=False)
    assert (result.verdict, result.cause) == ("error", "check: it crashed")


def test_an_error_outranks_a_blocking_failure_without_hiding_it():
    result = score((binding("safe", blocking=True), FAILED), (binding("judge", required=True), CRASHED))
    assert (result.verdict, result.cause, result.failed_by_blocking) == ("error", "judge: it crashed", True)


@pytest.mark.parametrize(
    "finding", [Finding.skipped(), Finding.info(), CRASHED, Finding(status="failed", blocking=True)]
)
def test_with_no_scoreable_finding_the_verdict_is_error(finding):
    result = score((binding(), finding), min_execution_score=0)
    assert (result.verdict, result.aggregate_score) == ("error", None)


def test_a_non_blocking_error_drops_out_of_the_mean_and_is_counted():
    result = score(GOOD, (binding("b"), CRASHED), (binding("c"), CRASHED))
    assert (result.verdict, result.aggregate_score, result.evaluator_error_count) == ("passed", 1.0, 2)


@pytest.mark.parametrize("findings", [CRASHED, Finding.skipped(), Finding.info(), [Finding.check(True), CRASHED]])
def test_a_required_binding_must_give_a_score_and_no_error(findings):
    result = score(GOOD, (binding(required=True), findings))
    assert (result.verdict, result.aggregate_score) == ("error", 1.0)
    assert result.cause.startswith("check: ")


def test_a_required_binding_may_score_zero():
    assert score((binding(required=True), FAILED), min_execution_score=0).verdict == "passed"


@pytest.mark.parametrize(("ok", "verdict"), [(True, "error"), (False, "failed")])
def test_with_no_aggregate_nothing_passes_and_a_blocking_failure_still_fails(ok, verdict):
    pairs = (binding("a", "format", blocking=True), Finding.check(ok)), (binding("b"), Finding.skipped())
    result = score(*pairs, dimensions=UNWEIGHED, min_execution_score=0)
    assert (result.verdict, result.aggregate_score, result.dimension_scores) == (verdict, None, {"format": ok})


def test_the_cause_is_the_failure_that_cost_most():
    result = score(
        (binding("unweighed", "format"), FAILED),
        (binding("light", weight=1), FAILED),
        (binding("heavy", weight=5), Finding.scored(0.5, reason="half\n  right")),
        dimensions=UNWEIGHED,
    )
    assert result.cause == "heavy: half right"


def test_the_cause_names_the_threshold_when_every_finding_passed():
    result = score((binding(id="tone"), Finding.scored(0.6, threshold=0.5)))
    assert result.cause == "tone: it passed, with too low a score for `min_execution_score`"


def test_a_failure_on_a_cut_off_reply_says_so_and_a_pass_does_not():
    made = profile(group(binding(blocking=True)))
    result = score_under(made, FAILED, truncated=True)
    assert result.cause == "check: wrong shape (the reply was cut off by the token limit)"
    assert "cut off" in result.results[0].reason
    assert "cut off" in result.blocking_failures[0]["reason"]
    assert FAILED.reason == "wrong shape"
    assert score_under(made, Finding.check(True), truncated=True).cause is None


FINDINGS = st.builds(
    Finding,
    status=st.sampled_from(["passed", "passed", "failed", "error", "skipped"]),
    score=st.sampled_from([None, 0.0, 1.0, 1.0]),
    blocking=st.booleans(),
)


@given(st.lists(st.lists(FINDINGS, min_size=1, max_size=2), min_size=1, max_size=3))
def test_a_pass_is_exactly_a_score_that_is_high_enough_with_nothing_blocking(findings):
    pairs = [(binding(f"n{number}"), each) for number, each in enumerate(findings)]
    result = score(*pairs, min_execution_score=0.5)
    blocked = any(one.blocking and one.status in ("failed", "error") for each in findings for one in each)
    assert (result.verdict == "passed") == (not blocked and (result.aggregate_score or 0) >= 0.5)
    assert (result.verdict == "passed") == (result.cause is None)
    assert score(*reversed(pairs), min_execution_score=0.5).verdict == result.verdict


@pytest.mark.parametrize(
    ("reason", "truncated"), [("wrong", True), (None, True), (f"wrong ({CUT_OFF})", False), (CUT_OFF, False)]
)
def test_earlier_findings_have_the_reasons_that_their_evaluators_gave(reason, truncated):
    scored = score_under(profile(group(binding())), Finding.check(False, reason=reason), truncated=truncated)
    [earlier] = earlier_findings(scored.results, truncated=truncated).values()
    assert earlier.findings[0].reason == reason
