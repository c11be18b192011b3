import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluators.harness import bind, case, findings
from vigilo.model.output import AgentOutput

PARTIAL = {"match_mode": "partial"}
VALUES = st.recursive(
    st.integers(0, 3) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
)


def finding(expected, state, **config):
    [found] = findings("state-match", AgentOutput(text="Done.", state=state), {"state": expected}, **config)
    return found


@pytest.mark.parametrize(
    ("expected", "state", "config", "status"),
    [
        ({"a": 1}, {"a": 1.0}, {}, "passed"),
        ({"a": 1}, {"a": True}, {}, "failed"),
        ({"a": None}, {"b": 1}, PARTIAL, "failed"),
        ({"a": 1}, {"a": 1, "b": 2}, {}, "failed"),
        ({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}], "d": 3}, PARTIAL, "passed"),
        ({"a": []}, {"a": [1]}, PARTIAL, "failed"),
        ({}, {"a": 1}, {}, "failed"),
        ({"a": 1, "at": 1}, {"a": 1, "at": 2, "b": {"at": 3}}, {"ignore": ["$..at", "b"]}, "passed"),
        ({"a": [1]}, {"a": [{"log": 1}, 1]}, {"ignore": ["$.a[?@.log]"]}, "passed"),
        ({"a": [1, 2]}, {"a": [2, 1]}, {}, "failed"),
        ({"a": [1, 2]}, {"a": [2, 1]}, {"unordered": ["$.actual.state.a"]}, "passed"),
        ({"a": [1, 1, 2]}, {"a": [2, 2, 1]}, {"unordered": ["a"]}, "failed"),
        ({"a": [1]}, {"a": [1, 1]}, {"unordered": ["a"]}, "failed"),
        ({"a": [[1, 2], [3]]}, {"a": [[3], [2, 1]]}, {"unordered": ["a"]}, "failed"),
        ({"a": [[1, 2], [3]]}, {"a": [[3], [2, 1]]}, {"unordered": ["a", "a[*]"]}, "passed"),
        (
            [{"a": 1}, {"a": 1, "b": 2}],
            [{"a": 1, "b": 2, "c": 3}, {"a": 1, "c": 3}],
            PARTIAL | {"unordered": ["$"]},
            "passed",
        ),
    ],
)
def test_what_matches(expected, state, config, status):
    assert finding(expected, state, **config).status == status


def test_each_differing_path_is_shown():
    found = finding(
        {"orders": {"A 1": "refunded"}, "refunds": [2, 1]},
        {"orders": {"A 1": "paid"}, "refunds": [1], "x": 0},
        unordered=["refunds"],
    )
    assert found.evidence["differences"] == [
        {"path": 'orders["A 1"]', "expected": "refunded", "actual": "paid"},
        {"path": "refunds[0]", "expected": 2},
        {"path": "x", "actual": 0},
    ]


@pytest.mark.parametrize(
    ("expected", "config"),
    [
        ({}, PARTIAL),
        ({"a": {}}, PARTIAL),
        ({"a": 1}, {"ignore": ["a"]}),
        ([1], {"ignore": ["$"]}),
        ([1], {"ignore": ["$[*]"]}),
    ],
)
def test_a_state_that_nothing_could_fail_is_refused(expected, config):
    [problem] = bind("state-match", config).check_case(case({"state": expected}))
    assert "no state could fail" in problem.message


def test_an_empty_object_in_a_partial_state_draws_a_warning():
    [warning] = bind("state-match", PARTIAL).case_warnings(case({"state": {"a": 1, "refunds": {}}}))
    assert "`refunds` is `{}`" in warning.message


@given(VALUES, VALUES)
def test_an_exact_match_is_equality(expected, state):
    assert (finding([expected], [state]).status == "passed") == (expected == state)


@given(st.lists(VALUES, max_size=5), VALUES, st.data())
def test_any_order_matches_and_no_other_items_do(items, other, data):
    shuffled = data.draw(st.permutations(items))
    assert finding(items, shuffled, unordered=["$"]).status == "passed"
    assert finding(items, [other, *shuffled], unordered=["$"]).status == "failed"
    if items:
        assert (finding(items, [other, *shuffled[1:]], unordered=["$"]).status == "passed") == (other == shuffled[0])
