"""A run in figures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.policy.builders import decided, trials_of
from vigilo.model.attempt import Usage
from vigilo.model.run import TagScore, Tokens
from vigilo.policy.gate import tally as limits
from vigilo.policy.gate.tally import MAX_TAGS


def summary_of(*cases):
    return decided(*cases).summary


def test_with_trials_the_interval_counts_cases_and_not_executions():
    with_trials = summary_of(*["PPPP"] * 12, *["PFFF"] * 4)
    assert with_trials.pass_rate == 13 / 16
    assert with_trials.pass_rate_interval == pytest.approx([0.5699, 0.9341], abs=5e-5)


def test_a_case_is_flaky_if_it_passed_some_trials_and_not_others():
    summary = summary_of("PPPPP", "PFPFP", "FFFFF", "PPPPE")
    assert summary.flaky_case_count == 2
    assert [(each.case_id, each.passes) for each in summary.flaky_cases] == [("case-000001", 3), ("case-000003", 4)]
    assert list(summary.pass_at_k) == list(summary.pass_all_k) == ["1", "2", "3", "4", "5"]
    assert (summary.pass_at_k["5"], summary.pass_all_k["5"]) == (0.75, 0.25)


def test_one_trial_has_no_trial_figures():
    summary = summary_of("P", "F")
    assert (summary.pass_at_k, summary.pass_all_k, summary.flaky_case_count) == (None, None, None)


def test_tags_are_scored_over_their_own_cases_once_each():
    summary = summary_of(trials_of("PP", tags=["b", "a", "a"]), trials_of("PF", tags=["b"]), "FF")
    assert list(summary.tag_scores.items()) == [
        ("a", TagScore(execution_count=2, pass_rate=1, mean_score=1)),
        ("b", TagScore(execution_count=4, pass_rate=0.75, mean_score=0.75)),
    ]


def test_causes_come_commonest_first_with_one_example_a_case():
    causes = summary_of("EP", "PF", "FF").causes
    assert [(each.cause, each.verdict, each.count, each.positions) for each in causes] == [
        ("check: wrong", "failed", 3, [3, 4]),
        ("HTTP 500", "error", 1, [0]),
    ]


def test_lists_are_capped_and_their_counts_stay_whole():
    count = limits.MAX_CAUSES_TRACKED + 10
    summary = summary_of(*(trials_of("PF", cause=f"cause {each}", tags=[f"tag {each}"]) for each in range(count)))
    assert (len(summary.causes), sum(each.count for each in summary.causes)) == (limits.MAX_CAUSES + 1, count)
    assert (len(summary.flaky_cases), summary.flaky_case_count) == (limits.MAX_FLAKY_CASES, count)
    assert len(summary.tag_scores) == MAX_TAGS


def test_tokens_are_totalled_over_the_replies_that_reported_them():
    judged = trials_of("P", usage=Usage(10, 2, 0.5), judge_usage=Usage(7, 1, 0.25))
    silent = trials_of("P", usage=Usage(None, None, None))
    summary = summary_of(judged, judged, "E")
    assert summary.tokens == Tokens(input_tokens=20, output_tokens=4, judge_input_tokens=14, judge_output_tokens=2)
    assert summary.cost == 1.5
    assert (summary_of(judged, silent).tokens.input_tokens, summary_of(judged, silent).cost) == (10, None)
    assert summary_of(silent, "E").tokens == Tokens()


def test_a_run_with_no_reply_has_no_latency():
    assert summary_of("E").latency_ms is None


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=120))
def test_latency_percentiles_are_nearest_rank_and_the_histogram_holds_every_reply(latencies):
    latency = summary_of(*(trials_of("P", latency_ms=each) for each in latencies)).latency_ms
    expected = np.percentile(latencies, [50, 95, 99, 100], method="inverted_cdf")
    assert [latency.p50, latency.p95, latency.p99, latency.max] == list(expected)
    assert sum(count for _, _, count in latency.histogram) == len(latencies)
    assert (latency.histogram[0][0], latency.histogram[-1][1]) == (min(latencies), max(latencies))
