import pytest
from hypothesis import given
from hypothesis import strategies as st

from vigilo.model.attempt import Attempt
from vigilo.policy.retry import backoff_secs, decide_retry
from vigilo.policy.stopping import OutageRule, RunTotals, is_outage
from vigilo.support.timings import Timings


def test_backoff_starts_at_half_a_second_and_doubles():
    assert [backoff_secs(failures, 0, Timings().first_backoff) for failures in range(1, 7)] == [0.5, 1, 2, 4, 8, 16]


@given(st.integers(1, 2**32))
def test_backoff_keeps_its_jitter_and_never_passes_thirty_seconds(failures):
    assert (
        0.5
        <= backoff_secs(failures, 0, Timings().first_backoff)
        < backoff_secs(failures, 1, Timings().first_backoff)
        <= 30
    )


@pytest.mark.parametrize(
    ("kind", "status", "hopeless"),
    [
        ("unreachable", None, True),
        ("throttled", 429, True),
        *(("http_status", status, True) for status in (401, 403, 404)),
        *(("http_status", status, False) for status in (400, 500, 503)),
        ("timeout", None, False),
        ("connection", None, False),
        ("bad_reply", 200, False),
    ],
)
def test_only_failures_that_every_case_would_meet_are_hopeless(kind, status, hopeless):
    attempt = Attempt(attempt_id="a", status="failed", latency_ms=1, error_kind=kind, http_status=status)
    assert is_outage(attempt) == hopeless


def attempt_of(kind, number=1):
    status = "failed" if kind else "completed"
    return Attempt(attempt_id="a", number=number, status=status, latency_ms=1, error_kind=kind, error=kind)


@pytest.mark.parametrize(
    ("kind", "number", "decision"),
    [
        ("timeout", 1, (True, 0.5)),
        ("timeout", 2, (True, 1)),
        ("timeout", 3, (False, 0)),
        ("quota", 1, (False, 0)),
        (None, 1, (False, 0)),
    ],
)
def test_a_failure_is_retried_until_the_attempts_run_out(kind, number, decision):
    assert decide_retry(attempt_of(kind, number), 3, 0, 0.5) == decision


@pytest.mark.parametrize(
    ("kinds", "reason"),
    [
        ([], None),
        (["quota"], "quota"),
        (["unreachable"] * 19, None),
        (["unreachable"] * 20, "20 executions in a row got no usable reply: unreachable"),
        (["unreachable"] * 19 + [None, "unreachable"], None),
        (["unreachable"] * 19 + ["timeout", "unreachable"], None),
    ],
)
def test_an_outage_stops_a_run(kinds, reason):
    totals = RunTotals()
    for kind in kinds:
        totals.add(attempt_of(kind))
    assert OutageRule().check(totals) == (reason and (reason,))
