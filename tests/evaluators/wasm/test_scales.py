import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluators.wasm.guests import guest
from tests.evaluators.wasm.harness import the_error
from vigilo.evaluators.wasm.outputs import normalize

SCORES = {
    ("binary", True): 1,
    ("binary", False): 0,
    ("range", 4, 1, 5): 0.75,
    ("range", -5, -10, 10): 0.25,
    ("range", 6, 1, 5): 1,
    ("range", 0, 1, 5): 0,
    ("range", 0, -1.7e308, 1.7e308): 0.5,
    ("range", 3, 3, 3): None,
    ("range", 3, 5, 1): None,
    ("normalized", 0.3): 0.3,
    ("normalized", 1.5): 1,
    ("normalized", -0.5): 0,
    ("severity-mapped", "none"): 1,
    ("severity-mapped", "low"): 0.75,
    ("severity-mapped", "medium"): 0.5,
    ("severity-mapped", "high"): 0.25,
    ("severity-mapped", "critical"): 0,
    ("preference", "preferred"): 1,
    ("preference", "tie"): 0.5,
    ("preference", "not-preferred"): 0,
    ("informational",): None,
}
FINITE = st.floats(allow_nan=False, allow_infinity=False)


def test_every_scale_becomes_a_score_from_0_to_1(bench):
    findings = bench.evaluate(guest([{"score": score} for score in SCORES])).findings
    assert dict(zip(SCORES, (finding.score for finding in findings), strict=True)) == SCORES
    assert {finding.status for finding in findings} == {"passed"}


@pytest.mark.parametrize(
    "score",
    [("normalized", math.nan), ("normalized", math.inf), ("range", math.nan, 0, 1), ("range", 1, 0, math.nan)],
    ids=str,
)
def test_a_score_that_is_not_finite_makes_one_error_of_all_the_findings(bench, score):
    finding = the_error(bench.evaluate(guest([{}, {"score": score}])))
    assert finding.reason == "the evaluator gave a score that is not a finite number"


def test_a_finding_that_errored_or_was_skipped_has_no_score(bench):
    findings = bench.evaluate(guest([{"status": "error"}, {"status": "skipped"}])).findings
    assert [(finding.status, finding.score) for finding in findings] == [("error", None), ("skipped", None)]


@given(st.lists(FINITE, min_size=2, max_size=2, unique=True).map(sorted), FINITE, FINITE)
def test_a_range_rises_from_0_at_its_minimum_to_1_at_its_maximum(bounds, one, other):
    lower, higher = (normalize("range", (value, *bounds)) for value in sorted([one, other]))
    assert 0 <= lower <= higher <= 1
    assert [normalize("range", (bound, *bounds)) for bound in bounds] == [0, 1]
