"""Profiles that are valid, and unlikely to do what was meant."""

import pytest

from tests.policy.builders import binding, group, profile
from vigilo.policy.scoring.plan import plan_warnings, profile_warnings, resolve_plan


def warnings_of(*groups, **blocks):
    made = profile(*groups or [group(binding())], **blocks)
    return [*profile_warnings(made), *plan_warnings(made, (0,), resolve_plan(made, (0,)))]


def test_a_hard_format_gate_beside_a_scored_dimension_draws_none():
    dimensions = {"format": {"method": "min_score", "blocking": True, "weight": 0}}
    assert not warnings_of(group(binding("a", "format", weight=0), binding("b"), dimensions=dimensions))


def test_a_policy_for_a_misspelt_dimension():
    [warning] = warnings_of(group(binding(), dimensions={"qualty": {"blocking": True}}))
    assert warning.key_path == "case_groups[0].aggregation.dimensions.qualty"
    assert warning.remedy == "Did you mean `quality`?"


def test_dimensions_that_all_weigh_nothing():
    [warning] = warnings_of(group(binding(), dimensions={"quality": {"weight": 0}}))
    assert "no case can pass" in warning.message


def test_a_mean_whose_bindings_all_weigh_nothing():
    [warning] = warnings_of(group(binding("a"), binding("b", "style", weight=0)))
    assert warning.key_path == "case_groups[0].evaluators[1]"
    assert "`style`" in warning.message


def test_min_score_needs_no_binding_weight():
    assert not warnings_of(group(binding(weight=0), dimensions={"quality": {"method": "min_score"}}))


def test_summary_mode_that_keeps_evidence():
    [warning] = warnings_of(persistence={"mode": "summary"})
    assert "persist_evaluator_evidence: false" in warning.remedy
    assert not warnings_of(persistence={"mode": "summary", "persist_evaluator_evidence": False})


def test_a_baseline_key_with_nothing_under_it():
    [warning] = warnings_of(gate={"baseline": None})
    assert (warning.key_path, "baseline: {}" in warning.remedy) == ("gate.baseline", True)


def test_non_inferiority_with_no_margin():
    [warning] = warnings_of(gate={"baseline": {"require": "non_inferior"}})
    assert "max_drop" in warning.remedy


@pytest.mark.parametrize("gate", [{}, {"baseline": {}}, {"baseline": {"require": "non_inferior", "max_drop": 0.02}}])
def test_sound_gates_draw_none(gate):
    assert not warnings_of(gate=gate)
