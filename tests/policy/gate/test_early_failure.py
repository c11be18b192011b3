"""The forecast never calls a failure certain that is not, and rarely calls one likely."""

from collections import Counter
from itertools import product
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.fail_fast import BETTER, WORSE, above, calls_made
from tests.policy.builders import TODAY, compared, decided, facts, rule_of, trials_of
from vigilo.model.attempt import Usage
from vigilo.model.profile import Gate
from vigilo.policy.comparison.significance import mcnemar_p, sign_flip_p
from vigilo.policy.gate.early_failure import GateForecast, largest_undetected_drop
from vigilo.policy.gate.known_failures import KnownFailures
from vigilo.policy.gate.tally import by_case

SHARES = st.sampled_from([0, 0.25, 1 / 3, 0.5, 0.75, 1])
THRESHOLDS = st.one_of(
    *(st.fixed_dictionaries({key: SHARES}) for key in ("min_pass_rate", "min_case_pass_rate", "min_mean_score")),
    st.fixed_dictionaries({"min_mean_score": SHARES, "dimension": st.just("quality")}),
    *(st.fixed_dictionaries({key: SHARES, "k": st.just(2)}) for key in ("min_pass_at_k", "min_pass_all_k")),
    st.fixed_dictionaries({"max_cost": st.integers(0, 12)}),
    st.fixed_dictionaries({"max_p95_latency_ms": st.sampled_from([5, 10, 50])}),
    st.fixed_dictionaries({"max_attempt_failure_rate": SHARES}),
)
CASES = st.builds(
    trials_of,
    st.text("PPFE", min_size=2, max_size=2),
    rule_ids=st.sampled_from([["rule"], ["rule"], []]),
    usage=st.builds(Usage, cost=st.integers(0, 2)),
)


def forecast_of(cases, gate, baseline=None):
    limits, run = Gate.model_validate(gate), list(by_case(facts(*cases)))
    forecast = GateForecast(limits, KnownFailures(limits, TODAY), len(run[0]), run, range(len(run)), baseline)
    # The first of the draw ends last, so no failure is likely before it is certain.
    for case in reversed(run):
        forecast.add(case)
    return forecast


@settings(max_examples=400)
@given(st.lists(CASES, min_size=1, max_size=6), THRESHOLDS, st.booleans())
def test_a_rule_is_certain_to_fail_only_if_it_does(cases, threshold, excuses):
    known = [{"case": "case-000000", "reason": "Old."}] * (excuses and len(cases) > 1)
    gate = {"min_pass_rate": 0, "max_error_rate": 1, "rules": [{"id": "rule", **threshold}], "known_failures": known}
    failure, passed = forecast_of(cases, gate).failure, rule_of(decided(*cases, gate=gate), "rule").passed
    if all(key.startswith(("min_", "k")) for key in threshold):
        assert bool(failure) != passed
    elif failure:
        assert not passed


@pytest.mark.parametrize(
    ("gate", "fields", "rule_id"),
    [
        ({"max_blocking_failures": 2}, {"failed_by_blocking": True}, "max_blocking_failures"),
        ({"max_error_rate": 0.5}, {"evaluator_error_count": 1}, "max_error_rate"),
        ({"rules": [{"id": "rule", "max_cost": 2}]}, {"usage": Usage(cost=1)}, "rule"),
        ({"rules": [{"id": "rule", "max_attempt_failure_rate": 0.5}]}, {"failed_attempt_count": 2}, "rule"),
    ],
)
def test_a_ceiling_is_breached_by_one_case_more(gate, fields, rule_id):
    def failure(count):
        bad = [trials_of("F", rule_ids=["rule"], **fields)] * count
        return forecast_of(
            [*bad, *[trials_of("P", rule_ids=["rule"])] * (4 - count)], {"min_pass_rate": 0} | gate
        ).failure

    assert (failure(2), failure(3)) == (None, (rule_id, True))


@given(
    st.lists(st.tuples(*[st.sampled_from(["PP", "PP", "PF", "FF"])] * 2), min_size=1, max_size=25),
    st.sampled_from([1, 2]),
    st.sampled_from(["no_detected_drop", "non_inferior", "no_newly_failing"]),
    st.sampled_from([0, 0.2]),
)
def test_a_baseline_is_certain_to_fail_only_if_it_does(pairs, trials, require, max_drop):
    before, after = ([letters[:trials] for letters in side] for side in zip(*pairs, strict=True))
    policy, passes = {"require": require, "max_drop": max_drop}, {n: each.count("P") for n, each in enumerate(before)}
    failure = forecast_of(after, {"min_pass_rate": 0, "baseline": policy}, passes).failure
    regression = compared(before, after, **policy).regression
    assert bool(failure) == regression if require == "no_newly_failing" else bool(failure) <= regression


@pytest.mark.parametrize(("passing", "failing"), [(30, 0), (30, 9), (12, 40), (4, 4)])
def test_the_largest_undetected_drop_is_that_of_a_full_search(passing, failing):
    outcomes = product(range(passing + 1), range(failing + 1))
    drops = [lost - gained for lost, gained in outcomes if mcnemar_p(gained, lost) >= 0.05]
    assert largest_undetected_drop(Counter({1: passing, 0: failing}), 1, 0.05) == max(drops)


def test_with_trials_a_drop_past_the_bound_is_detected_however_many_cases_changed():
    drop = int(largest_undetected_drop({3: 100, 0: 100}, 3, 0.05)) + 1
    assert sign_flip_p({-3: 100, 3: 100 - drop}) < 0.05


def test_at_most_one_in_a_hundred_runs_on_the_boundary_is_stopped():
    passes = [True] * 150 + [False] * 150
    stopped = sum(each is not None for each in calls_made(passes, Gate(min_pass_rate=0.5), 1000, in_flight=32))
    assert 0 < stopped <= 10


def test_a_plain_failure_is_stopped_soon():
    assert median(calls_made(BETTER, above(20), 61, in_flight=8)) <= 90
    assert median(calls_made(WORSE, Gate(min_pass_rate=0), 61, in_flight=8, baseline=BETTER)) <= 200


def test_a_burst_of_errors_that_the_gate_allows_is_no_evidence():
    gate = Gate(min_pass_rate=0.9, max_error_rate=0.1)
    run = list(by_case(facts(*"E" * 20, *"P" * 180)))
    forecast = GateForecast(gate, KnownFailures(), 1, run, range(200))
    for case in run:
        forecast.add(case)
    assert forecast.failure is None
