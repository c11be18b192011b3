"""Datasets in YAML, in JSON, and given from Python."""

import datetime
import json
from uuid import UUID

import pytest
import yaml_rs

from tests.loading.reading import DATASET_ID, PROFILE, case_id, listed, read_dataset
from vigilo.model.case import Case
from vigilo.model.errors import Problem
from vigilo.policy.identity import case_hash

FULL = listed(
    "case_group: triage\ninput: {text: Hi}\nexpected: {label: a}\ncontext: [1]\ntags: [b, a]\nmetadata: {x-from: logs}"
)


def test_every_field_from_yaml_json_and_a_mapping(read):
    wanted = Case(
        id=case_id(0),
        task_type="qa",
        case_group="triage",
        input={"text": "Hi"},
        expected={"label": "a"},
        context=[1],
        tags=["b", "a"],
        metadata={"x-from": "logs"},
    )
    values = yaml_rs.loads(FULL)
    for outcome in read.dataset("d.YML", FULL), read.dataset("d.json", json.dumps(values)), read_dataset(values):
        assert outcome.case == wanted
        assert (outcome.source.dataset_id, outcome.source.dataset_version) == (DATASET_ID, None)


@pytest.mark.parametrize("rest", ["", "\nexpected:\ntags:\nmetadata:\ncase_group:", "\nx-note: ignored"])
def test_optional_fields(read, rest):
    assert read.dataset("d.yaml", listed(f"input: Hi{rest}")).case == Case(id=case_id(0), task_type="qa", input="Hi")


@pytest.mark.parametrize("cases", ["", "cases:", "cases: []"])
def test_no_cases_is_a_valid_file(read, cases):
    assert read.dataset("d.yaml", f"dataset_id: {DATASET_ID}\n{cases}").cases == []


@pytest.mark.parametrize("value", ["0", '""', "false", "[]", "{}"])
def test_falsy_values_are_values(read, value):
    case = read.dataset("d.yaml", listed(f"input: {value}\nexpected: {value}")).case
    assert json.dumps(case.input) == json.dumps(case.expected) == value


def test_numbers_keep_their_spelling_only_where_text_is_due(read):
    outcome = read.dataset("d.yaml", listed("input: 1.10\ntags: [3.10, 007]") + "dataset_version: 1.10")
    assert (outcome.source.dataset_version, outcome.case.tags, outcome.case.input) == ("1.10", ["3.10", "007"], 1.1)


def test_the_group_is_part_of_a_cases_content_and_the_id_is_not(read):
    one, copy, routed = read.dataset("d.yaml", listed("input: a", "input: a", "input: a\ncase_group: g")).cases
    assert case_hash(one) == case_hash(copy) != case_hash(routed)


@pytest.mark.parametrize("spelling", [case_id(0).upper(), case_id(0).replace("-", ""), f"'{{{case_id(0)}}}'"])
def test_a_uuid_has_one_form(read, spelling):
    assert read.dataset("d.yaml", listed("input: a").replace(case_id(0), spelling)).case.id == case_id(0)


@pytest.mark.parametrize(
    ("old", "new", "place", "said"),
    [
        (f"dataset_id: {DATASET_ID}", "# none", (2, "dataset_id"), "required"),
        (f"dataset_id: {DATASET_ID}", "# none", (2, "dataset_id"), "a bare list"),
        (DATASET_ID, "mine", (1, "dataset_id"), '"mine" is not a UUID'),
        ("cases:", "case:", (2, "case"), "Did you mean `cases`?"),
        (case_id(0), "17", (3, "cases[0].id"), '"17" is not a UUID'),
        (f"id: {case_id(0)}", "x-id: 1", (3, "cases[0].id"), "required"),
        ("task_type: qa", "# none", (3, "cases[0].task_type"), "required"),
        ("input: a", "# none", (3, "cases[0].input"), "required"),
        ("input: a", "input:", (5, "cases[0].input"), "required"),
        ("input: a", "input: a\n    expcted: b", (6, "cases[0].expcted"), "Did you mean `expected`?"),
        ("input: a", "input: a\n    tags: smoke", (6, "cases[0].tags"), "Write a list"),
        ("input: a", "input: a\n    metadata: [a]", (6, "cases[0].metadata"), "mapping"),
        ("input: a", "input: a\n    input: b", (6, "cases[0].input"), "repeated"),
    ],
)
def test_problems(read, old, new, place, said):
    outcome = read.dataset("d.yaml", listed("input: a").replace(old, new))
    assert outcome.places == [place]
    assert said in str(outcome.problem)


def test_a_repeated_id_names_both_places(read):
    problem = read.dataset("d.yaml", listed("input: a", "input: b").replace(case_id(1), case_id(0).upper())).problem
    assert problem.line == 6
    assert "cases[0], on line 3" in problem.message


def test_sound_cases_go_on_to_later_checks_which_can_locate_them(read):
    outcome = read.dataset("d.yaml", listed("inptu: a", "input: b\nexpected: {a: 1}", "input: .nan"))
    assert [case.input for case in outcome.found] == ["b"]
    assert [line for line, _ in outcome.places] == [3, 5, 12]
    [(_, locate)] = outcome.source.cases()
    later = locate(Problem("missing", path=("expected", "label")))
    assert (later.line, later.key_path) == (9, "cases[1].expected.label")


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ('{\n"cases": [],\n"cases": []}', 3, "repeated"),
        ('{\n"x-a": NaN}', 2, "not a finite number"),
        ('{\n"cases": [1,]}', 2, "Remove the comma"),
        ("{\n// note\n}", 2, "no comments"),
        ("{\n'cases': []}", 2, "double quotes"),
        ('{"cases": []}\n{"cases": []}', 2, ".jsonl"),
        ('{"cases": [', 1, "ends too early"),
        ("```json\n{}\n```", 1, "Markdown fence"),
    ],
)
def test_broken_json(read, text, line, said):
    problem = read.dataset("d.json", text).problems.errors[0]
    assert problem.line == line
    assert said in str(problem)


def test_swapped_files(read):
    assert "this is a profile" in read.dataset("d.yaml", PROFILE).problem.message


def test_python_values_are_converted_or_refused():
    def with_input(value):
        case = {"id": UUID(case_id(0)), "task_type": "qa", "input": value}
        return read_dataset({"dataset_id": DATASET_ID, "cases": (case,)})

    assert with_input({"a": (1, "\ud835")}).case.input == {"a": [1, "\ufffd"]}
    assert "type date" in with_input([datetime.date(2024, 1, 2)]).problem.message
    assert "not text" in with_input({1: "a"}).problem.message
    assert "path or a mapping" in read_dataset(7).problem.remedy
