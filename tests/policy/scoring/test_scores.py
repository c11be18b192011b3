"""Dimension scores and the aggregate. Expected values are worked out by hand, or in exact fractions."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.policy.builders import binding, score
from vigilo.model.finding import Finding

scored = Finding.scored


def test_weighted_mean_uses_the_binding_weights():
    result = score((binding("a", weight=3), scored(1.0)), (binding("b", weight=1), scored(0.2)))
    assert result.dimension_scores == {"quality": pytest.approx(0.8)}


def test_min_score_is_the_lowest_whatever_its_weight():
    pairs = (binding("a", weight=9), [scored(0.9), scored(0.7)]), (binding("b", weight=0), scored(0.3))
    assert score(*pairs, dimensions={"quality": {"method": "min_score"}}).dimension_scores == {"quality": 0.3}


def test_the_aggregate_uses_the_dimension_weights_and_not_the_binding_weights():
    pairs = (binding("a", "facts", weight=50), scored(0.5)), (binding("b", "style"), scored(1.0))
    assert score(*pairs, dimensions={"style": {"weight": 4}}).aggregate_score == pytest.approx(0.9)


def test_a_dimension_of_weight_zero_is_scored_and_left_out_of_the_aggregate():
    pairs = (binding("a", "format"), scored(0.0)), (binding("b"), scored(0.9))
    result = score(*pairs, dimensions={"format": {"weight": 0}})
    assert (result.dimension_scores, result.aggregate_score) == ({"format": 0.0, "quality": 0.9}, 0.9)
    assert result.verdict == "passed"


def test_a_binding_s_weight_is_divided_among_its_scoreable_findings():
    many = [scored(1.0), scored(1.0), scored(1.0), scored(0.0), Finding.skipped(), Finding.info()]
    result = score((binding("a", weight=2), many), (binding("b", weight=2), scored(0.25)))
    assert [each.weight for each in result.results] == [0.5, 0.5, 0.5, 0.5, 0, 0, 2]
    assert result.aggregate_score == 0.5


@pytest.mark.parametrize(
    "finding",
    [
        Finding.skipped(),
        Finding.info(),
        Finding(status="failed"),
        Finding(status="error"),
        Finding(status="skipped", score=0.0),
        Finding(status="error", score=1.0),
    ],
)
def test_only_passed_and_failed_findings_with_a_score_count(finding):
    result = score((binding("a"), scored(0.5)), (binding("b"), finding), (binding("c", "style"), finding))
    assert (result.dimension_scores, result.aggregate_score) == ({"quality": 0.5}, 0.5)
    assert result.results[1].score is None


def test_the_binding_picks_the_dimension_and_the_evaluator_s_own_is_kept_as_its_source():
    result = score((binding(), scored(0.9, dimension="safety")), dimensions={"safety": {"blocking": True}})
    [stored] = result.results
    assert (stored.dimension, stored.source_dimension) == ("quality", "safety")
    assert stored.raw_evaluator_output["dimension"] == "safety"
    assert (result.dimension_scores, result.verdict) == ({"quality": 0.9}, "passed")


def test_a_mean_whose_weights_are_all_zero_has_no_score():
    result = score((binding("a", "style", weight=0), scored(0.0)), (binding("b"), scored(1.0)))
    assert result.dimension_scores == {"quality": 1.0}


@pytest.mark.parametrize("weight", [5e-324, 1.7e308])
def test_any_finite_weights_give_a_finite_score(weight):
    pairs = (binding("a", weight=weight), scored(1.0)), (binding("b", weight=weight), scored(0.5))
    assert score(*pairs).aggregate_score == 0.75


WEIGHTS = st.sampled_from([0, 0.1, 0.2, 1, 3, 1000])
BINDINGS = st.lists(
    st.tuples(st.sampled_from("xyz"), WEIGHTS, st.lists(st.none() | st.floats(0, 1), min_size=1, max_size=4)),
    min_size=1,
    max_size=6,
)
POLICY = st.fixed_dictionaries({"method": st.sampled_from(["min_score", "weighted_mean"]), "weight": WEIGHTS})
POLICIES = st.fixed_dictionaries(dict.fromkeys("xyz", POLICY))


def exact_mean(terms):
    total_weight = sum(Fraction(weight) for _, weight in terms)
    return sum(Fraction(value) * Fraction(weight) for value, weight in terms) / total_weight if total_weight else None


def exact_dimension(bindings, name, method):
    """A mean of each binding's own mean, which is another way to the same number."""
    own = [
        ([each for each in scores if each is not None], weight) for where, weight, scores in bindings if where == name
    ]
    own = [(scores, weight) for scores, weight in own if scores]
    if method == "min_score":
        return min((min(scores) for scores, _ in own), default=None)
    return exact_mean([(sum(map(Fraction, scores)) / len(scores), weight) for scores, weight in own])


@given(BINDINGS, POLICIES)
def test_scores_agree_with_exact_arithmetic(bindings, policies):
    pairs = [
        (binding(f"n{number}", name, weight=weight), [Finding(status="passed", score=each) for each in scores])
        for number, (name, weight, scores) in enumerate(bindings)
    ]
    result = score(*pairs, dimensions=policies)

    exact = {name: exact_dimension(bindings, name, policy["method"]) for name, policy in policies.items()}
    exact = {name: value for name, value in exact.items() if value is not None}
    aggregate = exact_mean([(value, policies[name]["weight"]) for name, value in exact.items()])
    assert result.dimension_scores == pytest.approx({name: float(value) for name, value in exact.items()})
    if aggregate is None:
        assert (result.aggregate_score, result.verdict) == (None, "error")
    else:
        assert result.aggregate_score == pytest.approx(float(aggregate))
        assert 0 <= result.aggregate_score <= 1
        assert result.verdict == ("passed" if aggregate > 0.85 - 1e-9 else "failed")
