import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluators.harness import FAILED, PASSED, case_problem, finding, outcome

METRICS = ["recall", "precision", "mrr", "ndcg"]


def retrieve(ids, relevant, **config):
    body = {"text": "An answer", "retrieved": [{"id": each, "text": "…"} for each in ids]}
    return finding("retrieval", body, {"doc_ids": list(relevant)}, **config)


@pytest.mark.parametrize(
    ("metric", "k", "score"),
    [
        ("recall", None, 2 / 3),
        ("recall", 2, 1 / 3),
        ("precision", None, 2 / 4),
        ("precision", 3, 1 / 3),
        ("precision", 10, 2 / 10),
        ("mrr", None, 1 / 2),
        ("mrr", 1, 0),
        ("ndcg", None, (0.630930 + 0.430677) / (1 + 0.630930 + 0.5)),
        ("ndcg", 2, 0.630930 / 1.630930),
    ],
)
def test_each_metric(metric, k, score):
    assert retrieve("xayb", "abc", metric=metric, k=k).score == pytest.approx(score, abs=1e-5)


@given(
    st.text("abcd", min_size=1), st.text("abcd", min_size=1), st.sampled_from(METRICS), st.none() | st.integers(1, 6)
)
def test_repeats_never_lift_a_score(ids, relevant, metric, k):
    score = retrieve(ids, relevant, metric=metric, k=k).score
    assert 0 <= score <= 1
    assert retrieve(ids + ids, relevant, metric=metric, k=k).score == score


def test_a_failure_says_where_each_document_was():
    found = retrieve("xya", "ab", k=2, threshold=0.5)
    assert found.reason == "recall@2 is below 0.5"
    assert found.evidence["detail"] == "recall@2 is 0: a is at rank 3; b is absent."


def test_ids_are_compared_as_text_and_may_come_from_anywhere():
    assert outcome("retrieval", {"cited": [7]}, {"doc_ids": "7"}, actual_path="$.actual.structured.cited") == PASSED


def test_documents_without_ids_are_not_one_document():
    assert retrieve(["a", None, None, ""], "a", metric="precision").score == 1 / 4
    assert retrieve(["a", None], ["null"]).score == 0


def test_a_reply_whose_documents_all_lack_ids_fails_and_names_the_mapping():
    found = retrieve([None, None], "a", threshold=0)
    assert (found.status, found.score) == FAILED
    assert "agent.response.retrieved.id" in found.reason


def test_a_reply_with_no_documents_fails_and_names_the_mapping():
    found = retrieve([], "a", metric="precision", threshold=0)
    assert (found.status, found.score) == FAILED
    assert "agent.response.retrieved" in found.reason


@pytest.mark.parametrize("expected", [{}, {"doc_ids": []}, {"doc_ids": [None]}, {"doc_ids": '["a"]'}])
def test_a_case_needs_relevant_ids(expected):
    assert case_problem("retrieval", expected).path == ("expected", "doc_ids")
