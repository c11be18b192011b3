"""A faulty profile: every problem at once, each with its place and its remedy."""

import json
from typing import get_args, get_origin

import pytest
import yaml_rs
from hypothesis import given
from hypothesis import strategies as st

from tests.loading.reading import PROFILE, listed, read_profile
from tests.loading.values import json_values
from vigilo.model.config import ConfigModel
from vigilo.model.errors import InputError, Problem
from vigilo.model.profile import Profile

BINDING = "case_groups[0].evaluators[0]"


def test_a_problem_has_its_file_line_key_path_value_and_remedy(read):
    assert str(read.profile(PROFILE + "        blockng: true\n").problem) == (
        f"{read.folder / 'profile.yaml'}, line 15: {BINDING}.blockng: unknown key `blockng`\n  Did you mean `blocking`?"
    )


def test_all_problems_come_together_in_the_order_of_the_file(read):
    text = PROFILE.replace("  name: helpdesk", "  name: a\n  name: b\n  modle: c")
    outcome = read.profile(text + "        weight: -1\ndefaults:\n  trials: 0\n")
    assert outcome.places == [(6, "agent.name"), (7, "agent.modle"), (17, f"{BINDING}.weight"), (19, "defaults.trials")]
    assert not outcome.source.intact


def test_after_twenty_problems_the_rest_are_counted(read):
    problems = read.profile(PROFILE + "".join(f"key{number}: 1\n" for number in range(25))).problems
    with pytest.raises(InputError, match="and 5 more") as raised:
        problems.raise_if_any()
    assert len(raised.value.problems) == 20


@pytest.mark.parametrize(
    "path",
    [
        "agent",
        "agent http",
        "agent http url",
        "case_groups 0 id",
        "case_groups 0 applies_to task_type",
        "case_groups 0 evaluators 0 ref",
        "case_groups 0 evaluators 0 dimension",
    ],
)
def test_required_keys(path):
    *parents, last = keys = [int(key) if key.isdigit() else key for key in path.split()]
    block = values = yaml_rs.loads(PROFILE)
    for key in parents:
        block = block[key]
    del block[last]
    outcome = read_profile(values)
    assert (outcome.problem.path, outcome.problem.message) == (tuple(keys), f"`{last}` is required")
    assert outcome.source


@pytest.mark.parametrize(
    ("addition", "said"),
    [
        ("defaults: {max_attempts: 0}", "larger"),
        ("defaults: {max_attempts: 4294967296}", "smaller"),
        ("defaults: {max_attempts: 1.5}", "whole number"),
        ("defaults: {max_attempts: true}", "true is not a number"),
        ("defaults: {max_attempts: }", "Give it a value"),
        ("defaults: {request_timeout_secs: -1}", "larger"),
        ("defaults: {request_timeout_secs: 60s}", "no unit"),
        ("defaults: {min_execution_score: 85}", "85% is `0.85`"),
        ("defaults: {min_execution_score: '0,85'}", "a point for decimals"),
        ("defaults: {min_execution_score: -0.1}", "larger"),
        ("defaults: {min_execution_score: .nan}", "not a finite number"),
        ("defaults: {min_execution_score: nan}", "finite number"),
        ("defaults: {fail_on_any_blocking_failure: maybe}", "`true` or `false`"),
        ("persistence: {mode: brief}", "'full' or 'summary'"),
        ("persistence: {persist_raw_outputs: some}", "'all', 'failures_only' or 'none'"),
        ("        weight: -0.5", "-0.5 is not valid"),
        ("        weight: .inf", "not a finite number"),
        ("        config: [a]", "mapping"),
        ("        schema: {}", "go under `config`"),
        ("    aggregation: {dimensions: {a: {method: max}}}", "'weighted_mean' or 'min_score'"),
        ("    aggregation: {dimensions: {a: {weight: -1}}}", "larger"),
        ("    aggregation: {dimensions: {a: {weight: .inf}}}", "not a finite number"),
        ("min_pass_rate: 0.9", "belongs under `gate`"),
    ],
)
def test_a_bad_value_is_explained(read, addition, said):
    problem = read.profile(PROFILE + addition).problem
    assert problem.line == 15
    assert said in str(problem)


def test_evaluators_indented_one_level_too_deep(read):
    head, tail = PROFILE.split("    evaluators:\n")
    problem = read.profile(f"{head}      evaluators:\n{tail}").problem
    assert (problem.line, problem.key_path) == (12, "case_groups[0].applies_to.evaluators")
    assert "indent it less" in problem.remedy


def test_a_repeated_group_id(read):
    assert read.profile(PROFILE + "  - id: qa\n    applies_to: {task_type: b}").places == [(15, "case_groups[1].id")]


def test_lines_in_json(read):
    text = json.dumps(yaml_rs.loads(PROFILE + "        blockng: true"), indent=2)
    assert '"blockng"' in text.split("\n")[read.profile(text, name="profile.json").problem.line - 1]


@pytest.mark.parametrize(
    "addition",
    [
        "    headers: [Bearer sk-123]",
        "    headers: {A: [sk-123]}",
        "    headers: {A: sk-123: x: y",
        "  config: [headers: sk-123]",
    ],
)
def test_a_problem_near_a_header_does_not_quote_it(read, addition):
    assert "sk-123" not in str(read.profile(PROFILE.replace("case_groups:", f"{addition}\ncase_groups:")).problem)


def test_what_is_sound_is_kept_for_later_checks_and_keeps_its_place(read):
    loaded = read.profile(PROFILE.replace("      - ref", "      - just text\n      - dimension: a\n      - ref")).source
    [(path, binding)] = loaded.profile.bindings()
    assert binding.ref == "core/exact-match:1.0.0"
    later = loaded.locate(Problem("unknown evaluator", path=(*path, "ref")))
    assert (later.line, later.key_path) == (15, "case_groups[0].evaluators[2].ref")


def _blocks(model, path=()):
    yield path
    # A simulated user is an agent, which could have one too.
    for name, field in model.model_fields.items() if path.count("simulated_user") < 2 else ():
        for inner in (field.annotation, *get_args(field.annotation)):
            if get_origin(inner) is None and isinstance(inner, type) and issubclass(inner, ConfigModel):
                step = {list: (name, 0), dict: (name, "a")}.get(get_origin(field.annotation), (name,))
                yield from _blocks(inner, (*path, *step))


@pytest.mark.parametrize("path", list(_blocks(Profile)), ids=str)
def test_later_checks_go_on_when_any_block_lacks_all_its_keys(path):
    value = {}
    for key in reversed(path):
        value = [value] if key == 0 else {key: value}
    assert read_profile(value).source


@pytest.mark.parametrize(
    ("text", "said"),
    [("", "empty"), ("# later\n", "holds no profile"), ("- a", "holds no profile"), (listed(), "this is a dataset")],
)
def test_a_file_that_is_no_profile(read, text, said):
    outcome = read.profile(text)
    assert outcome.source is None
    assert said in outcome.problem.message


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


@given(st.data())
def test_any_damage_gives_a_profile_or_located_problems(read, data):
    values = yaml_rs.loads(PROFILE + "gate: {rules: [{id: a, k: 1}], baseline: {alpha: 0.1}}")
    for _ in range(3):
        parent, key = data.draw(st.sampled_from(list(_slots(values))))
        parent[key] = data.draw(json_values)
    outcome = read.profile(json.dumps(values, indent=1), name=data.draw(st.sampled_from(["p.json", "p.yaml"])))
    assert outcome.problems.errors or outcome.source.intact
    assert all(problem.line and problem.remedy for problem in outcome.problems.errors)
