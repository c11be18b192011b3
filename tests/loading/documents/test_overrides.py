"""`--set`."""

import pytest

from tests.loading.reading import PROFILE


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("0.5", 0.5),
        ("-3", -3),
        ("false", False),
        ("null", None),
        ("no", "no"),
        ("", ""),
        ('"12"', "12"),
        ("[a, 1]", ["a", 1]),
        ("{type: json_object}", {"type": "json_object"}),
        ("Be brief: see #1", "Be brief: see #1"),
        ("- a list?", "- a list?"),
        ("*", "*"),
        ("a=b", "a=b"),
        ("{{ input.question }}", "{{ input.question }}"),
        ("${URL}/v1", "${URL}/v1"),
        ("two\nlines", "two\nlines"),
    ],
)
def test_values(read, typed, value):
    assert read.profile(PROFILE, f"agent.config.key={typed}").profile.agent.config == {"key": value}


def test_the_last_one_wins_and_a_number_keeps_its_spelling(read):
    assert read.profile(PROFILE, "agent.model=a", "agent.model=4.10").profile.agent.model == "4.10"


def test_list_items_are_reached_by_number_and_missing_blocks_are_made(read):
    profile = read.profile(
        PROFILE, "case_groups.0.id=a", "case_groups[0].evaluators[0].weight=2", "gate.rules.0.id=first"
    ).profile
    [group] = profile.case_groups
    assert (group.id, group.evaluators[0].weight, profile.gate.rules[0].id) == ("a", 2, "first")


def test_it_is_applied_before_validation(read):
    faulty = PROFILE.replace("  name: helpdesk\n", "") + "defaults: {trials: .inf}"
    assert read.profile(faulty, "agent.name=a", "defaults.trials=3").profile.defaults.trials == 3


def test_only_the_named_use_of_an_anchor_changes(read):
    text = PROFILE.replace("case_groups:", "  config: {a: &same {n: 1}, b: *same}\ncase_groups:")
    assert read.profile(text, "agent.config.a.n=2").profile.agent.config == {"a": {"n": 2}, "b": {"n": 1}}


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("agent.modle=x", "Did you mean `model`?"),
        ("defualts.trials=2", "Did you mean `defaults`?"),
        ("defaults.trials=many", "whole number"),
        ("defaults.min_execution_score=", "plain number"),
        ("agent.model", "KEY=VALUE"),
        ("agent..model=x", "KEY=VALUE"),
        ("case_groups.5.id=x", "no item `5`"),
        ("agent.name.first=x", "single value"),
        ("agent.config.a=[1", "put it in quotes"),
        ("agent.config.a=.inf", "not a finite number"),
        ("a." * 200 + "a=1", "levels deep"),
    ],
)
def test_a_bad_override_is_blamed_and_not_the_file(read, override, said):
    outcome = read.profile(PROFILE, override)
    assert (outcome.problem.file, outcome.problem.line) == ("--set", None)
    assert said in str(outcome.problem)
    assert not outcome.source.intact


@pytest.mark.parametrize("override", ["agent.http.headers.A: Bearer sk-123", 'agent.http.headers.A="sk-123'])
def test_a_bad_override_is_not_quoted(read, override):
    assert "sk-123" not in str(read.profile(PROFILE, override).problem)
