"""A profile's `variants`."""

import pytest

from tests.loading.reading import PROFILE, Outcome
from vigilo.loading.profile import load_profile
from vigilo.model.errors import Problems
from vigilo.policy.identity import hashed_form

BLOCK_LINE = PROFILE.count("\n") + 1


@pytest.fixture
def load(read):
    def load_variant(block, variant, *overrides):
        """The lines of `block` follow `variants:`."""
        text = PROFILE + "variants:\n" + "".join(f"  {line}\n" for line in block.split("\n"))
        problems = Problems()
        loaded = load_profile(read.write("profile.yaml", text), problems, variant=variant, overrides=overrides)
        return Outcome(problems, loaded, [])

    return load_variant


def test_the_variant_comes_first_and_then_set(load):
    block = "a: {agent.model: small, agent.version: v2, 'case_groups[0].id': x, gate.rules.0.id: r}"
    profile = load(block, "a", "agent.version=v3").profile
    assert (profile.agent.model, profile.agent.version) == ("small", "v3")
    assert (profile.case_groups[0].id, profile.gate.rules[0].id) == ("x", "r")


def test_values_are_not_read_a_second_time(load):
    profile = load("a: {agent.config.text: '[1, 2]', agent.config.list: [1, 2]}", "a").profile
    assert profile.agent.config == {"text": "[1, 2]", "list": [1, 2]}


@pytest.mark.parametrize("variant", ["empty", "blank", None])
def test_an_empty_variant_is_the_profile_as_it_is_without_the_others(read, load, variant):
    outcome = load("empty: {}\nblank:\nother: {agent.config.a: 1.10, agent.config.b: .inf, nonsense: 1}", variant)
    assert outcome.profile.variants == {}
    assert hashed_form(outcome.profile) == hashed_form(read.profile(PROFILE).profile)
    assert outcome.problems.warnings == []


def test_a_file_is_relative_to_the_profile(read, load):
    read.write("prompts/terse.md", "Be brief.")
    profile = load("a: {agent.config.system_prompt: {$file: prompts/terse.md}}", "a").profile
    assert profile.agent.config == {"system_prompt": "Be brief."}


@pytest.mark.parametrize("written", ["4.10", "12e4567"])
def test_a_number_keeps_its_spelling(load, written):
    assert load(f"a: {{agent.model: {written}}}", "a").profile.agent.model == written


@pytest.mark.parametrize(
    ("keys", "line", "path", "words"),
    [
        ("defaults.trials: many", 0, "defaults.trials", "not valid"),
        ("agent.modle: x", 0, "agent.modle", "Did you mean `model`?"),
        ("gate:\n    max_error_rate: 0\n    min_pass_rate: 85", 2, "gate.min_pass_rate", "fraction"),
        ("agent.pricing.input_per_million: 1", 0, "agent.pricing.output_per_million", "required"),
        ("agent.config.a: .inf", 0, "agent.config.a", "finite"),
        ("agent.model: a\n  agent.model: b", 1, "agent.model", "repeated"),
        ("checks:\n    - contains: 1.10", 1, "checks[0].contains", "is read as the number"),
        ("case_groups.7.id: x", 0, "case_groups", "no item `7`"),
        ("agent.name.first: x", 0, "agent.name", "single value"),
        ("agent..model: x", 0, "agent..model", "not a key"),
        ("agent.model=x:", 0, "agent.model=x", "KEY: VALUE"),
        ("variants.b: {}", 0, "variants.b", "cannot be changed"),
        ("agent.config.a.$file: x", 0, "agent.config.a.$file", "cannot be part of a key"),
    ],
)
def test_a_fault_is_located_in_the_variant(load, keys, line, path, words):
    problem = load(f"a:\n  description: sound\n  {keys}", "a").problem
    assert problem.file.endswith("profile.yaml")
    assert (problem.line, problem.key_path) == (BLOCK_LINE + 3 + line, f"variants.a.{path}")
    assert words in str(problem)


def test_a_fault_in_a_named_file_is_located_there(read, load):
    read.write("gate.yaml", "max_error_rate: 0\nmin_pass_rate: 85\n")
    problem = load("a: {gate: {$file: gate.yaml}}", "a").problem
    assert (problem.file.endswith("gate.yaml"), problem.line) == (True, 2)


def test_a_fault_belongs_to_whichever_wrote_the_value_last(load):
    assert load("a: {defaults.trials: 2}", "a", "defaults.trials=many").problem.file == "--set"
    assert load("a: {defaults.trials: .inf}", "a", "defaults.trials=2").profile.defaults.trials == 2


def test_a_set_inside_a_value_does_not_reach_what_shares_its_anchor(load):
    block = "a: {agent.config.x: &shared {n: 1}, agent.config.y: *shared}"
    assert load(block, "a", "agent.config.x.n=2").profile.agent.config == {"x": {"n": 2}, "y": {"n": 1}}


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ("latest: {}", "meaning of its own"),
        ("none: {}", "meaning of its own"),
        ("' ': {}", "not a usable label"),
        ("a: {}\na: {}", "repeated"),
        ("a: small", "mapping of keys"),
        ("- a", "not a mapping of names"),
    ],
)
def test_a_fault_in_the_block_is_found_whichever_variant_is_chosen(load, block, words):
    problem = load(block, None).problem
    assert words in problem.message
    assert problem.line >= BLOCK_LINE


def test_an_unknown_variant_draws_a_suggestion(load):
    problem = load("small: {}", "smal").problem
    assert (problem.file, problem.remedy) == ("--variant", "Did you mean `small`?")


@pytest.mark.parametrize("override", ["variants.a.description=x", "variants={}"])
def test_set_cannot_change_the_variants(load, override):
    problem = load("a: {}", "a", override).problem
    assert (problem.file, "cannot be changed" in problem.message) == ("--set", True)


def test_replacing_a_block_warns(load):
    [warning] = load("a:\n  agent: {http: {url: 'http://127.0.0.1:1/'}}", "a").problems.warnings
    assert (warning.line, warning.key_path) == (BLOCK_LINE + 2, "variants.a.agent")
    assert "drops `provider`, `name`" in warning.message
    assert "`agent.KEY: VALUE`" in warning.remedy
