"""Which groups apply to a case, and the plan that they add up to."""

import pytest

from tests.policy.builders import binding, case, group, profile
from vigilo.model.errors import InputError
from vigilo.model.profile import DimensionPolicy
from vigilo.policy.scoring.plan import check_groups, manifest, plan_hash, resolve_plan, select_groups

ROUTED = profile(
    group(binding("a"), id="every"),
    group(binding("b"), id="any", tags_any=["x", "y"]),
    group(binding("c"), id="all", tags_all=["x", "y"]),
    group(binding("d"), id="both", tags_any=["x", "y"], tags_all=["z"]),
    group(binding("e"), id="other", task_type="summary", tags_all=["long"]),
)


def plan_for(made, **fields):
    return resolve_plan(made, select_groups(made, case(**fields)))


def refusal(made, **fields):
    with pytest.raises(InputError) as raised:
        plan_for(made, **fields)
    [problem] = raised.value.problems
    return problem


@pytest.mark.parametrize(
    ("tags", "group_ids"),
    [
        ([], ("every",)),
        (["z"], ("every",)),
        (["X"], ("every",)),
        (["y"], ("every", "any")),
        (["y", "x"], ("every", "any", "all")),
        (["z", "y"], ("every", "any", "both")),
        (["z", "y", "x", "long"], ("every", "any", "all", "both")),
    ],
)
def test_every_group_that_matches_applies_in_profile_order(tags, group_ids):
    plan = plan_for(ROUTED, tags=tags)
    assert plan.group_ids == group_ids
    assert len(plan.bindings) == len(group_ids)


def test_a_named_group_applies_alone_whatever_the_task_type_and_tags():
    assert plan_for(ROUTED, case_group="other", tags=["x", "y"]).group_ids == ("other",)


@pytest.mark.parametrize("name", ["evry", "Every", "every ", ""])
def test_an_unknown_named_group_does_not_fall_back_to_matching(name):
    problem = refusal(ROUTED, case_group=name)
    assert problem.path == ("case_group",)
    assert problem.message == f'the profile has no case group "{name}"'
    assert "every" in problem.remedy


def test_the_task_type_must_be_equal():
    problem = refusal(ROUTED, task_type="QA")
    assert (problem.path, problem.remedy) == (("task_type",), "Did you mean `qa`?")


def test_a_case_that_misses_by_its_tags_is_told_which_it_needs():
    problem = refusal(ROUTED, task_type="summary", tags=["short"])
    assert problem.path == ("tags",)
    assert '`other` needs all of ["long"]' in problem.remedy


def test_a_profile_with_no_groups_matches_nothing():
    assert "case_groups" in refusal(profile()).remedy


def test_a_case_with_no_evaluator_is_refused():
    assert refusal(profile(group())).path == ("case_groups", 0, "evaluators")


def test_a_group_may_contribute_only_a_policy():
    made = profile(group(binding()), group(id="strict", dimensions={"quality": {"blocking": True}}))
    assert plan_for(made).policies["quality"].blocking


def test_a_missing_policy_is_a_non_blocking_weighted_mean_of_weight_one():
    policies = plan_for(profile(group(binding()))).policies
    assert policies == {"quality": DimensionPolicy(method="weighted_mean", blocking=False, weight=1.0)}


def test_identical_duplicates_count_once_however_they_are_spelt():
    made = profile(
        group(binding(config={"a": 1, "b": 2}), dimensions={"quality": {}}),
        group(binding(weight=1, config={"b": 2, "a": 1}), id="more", dimensions={"quality": {"weight": 1}}),
    )
    assert len(plan_for(made).bindings) == 1


@pytest.mark.parametrize(
    "change", [{"weight": 2}, {"blocking": True}, {"dimension": "format"}, {"required": True}, {"config": {"n": True}}]
)
def test_duplicate_bindings_that_differ_are_rejected(change):
    first = binding(config={"n": 1})
    problem = refusal(profile(group(first), group(first | change, id="more")))
    assert problem.path == ("case_groups", 1, "evaluators", 0)
    assert problem.message.endswith(f"groups `main` and `more`, with different `{next(iter(change))}`")


@pytest.mark.parametrize("change", [{"weight": 2}, {"blocking": True}, {"method": "min_score"}])
def test_duplicate_policies_that_differ_are_rejected(change):
    made = profile(group(binding(), dimensions={"quality": {}}), group(id="more", dimensions={"quality": change}))
    assert refusal(made).path == ("case_groups", 1, "aggregation", "dimensions", "quality")


def test_groups_that_share_no_case_may_disagree():
    made = profile(group(binding(weight=1)), group(binding(weight=2), id="more", task_type="summary"))
    assert not list(check_groups(made))
    assert plan_for(made, task_type="summary").bindings[0].weight == 2


def test_a_conflict_within_a_group_is_found_without_any_case():
    [problem] = check_groups(profile(group(binding(weight=1), binding(weight=2))))
    assert problem.path == ("case_groups", 0, "evaluators", 1)


def test_ids_let_one_ref_be_bound_twice_but_not_two_refs_share_an_id():
    assert len(plan_for(profile(group(binding(id="one"), binding(id="two", weight=2)))).bindings) == 2
    assert "`ref`" in refusal(profile(group(binding("a", id="one"), binding("b", id="one")))).message


def hash_of(*groups, required=False, fingerprint=None, **blocks):
    plan = plan_for(profile(*groups, **blocks))
    return plan_hash(plan, manifest(plan.bindings, [required] * len(plan.bindings), [fingerprint] * len(plan.bindings)))


def test_whatever_could_change_a_verdict_changes_the_plan_hash():
    usual = group(binding())
    bindings = [{"name": "b"}, {"dimension": "b"}, {"weight": 2}, {"blocking": True}, {"config": {"rubric": "Be kind"}}]
    policies = [{"method": "min_score"}, {"blocking": True}, {"weight": 2}]
    hashes = [
        hash_of(usual),
        hash_of(group(binding(), binding("b"))),
        hash_of(usual, required=True),
        hash_of(usual, fingerprint="edited"),
        hash_of(usual, defaults={"min_execution_score": 0.5}),
        hash_of(usual, defaults={"fail_on_any_blocking_failure": False}),
        *(hash_of(group(binding(**change))) for change in bindings),
        *(hash_of(group(binding(), dimensions={"quality": change})) for change in policies),
    ]
    assert len(set(hashes)) == len(hashes)


def test_nothing_else_changes_the_plan_hash():
    elsewhere = {"defaults": {"max_attempts": 9}, "persistence": {"mode": "summary"}, "gate": {"min_pass_rate": 0.5}}
    rearranged = group(binding("b"), id="first"), group(binding("a"), id="second", dimensions={"quality": {}})
    assert hash_of(group(binding("a"), binding("b"))) == hash_of(*rearranged, **elsewhere)
