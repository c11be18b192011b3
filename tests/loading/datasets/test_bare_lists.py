"""A bare list of cases, in YAML, in JSON or from Python, is read as JSON Lines is."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.loading.reading import case_id, read_dataset
from tests.loading.values import json_values
from vigilo.model.errors import Problem

records = st.fixed_dictionaries(
    {"input": json_values.filter(lambda value: value is not None)},
    optional={"expected": json_values, "tags": st.lists(st.sampled_from(["a", 7, 1.5]), max_size=2)},
)


@given(st.lists(records, min_size=1, max_size=4), st.sampled_from([None, "q-1", 7, case_id(1)]))
def test_it_gives_the_cases_that_json_lines_gives(read, cases, first_id):
    cases[0]["id"] = first_id
    lines = read.dataset("d.jsonl", "\n".join(map(json.dumps, cases)))
    for outcome in read.dataset("d.json", json.dumps(cases, indent=1)), read.dataset("d.yaml", json.dumps(cases)):
        assert (outcome.cases, outcome.source.dataset_id) == (lines.cases, lines.source.dataset_id)
    assert read_dataset(cases).cases == read_dataset(tuple(cases)).cases == lines.cases


def test_the_callers_cases_are_left_as_they_are():
    cases = [{"id": 7, "input": "a", "tags": [1]}]
    assert read_dataset(cases).case.name == "7"
    assert cases == [{"id": 7, "input": "a", "tags": [1]}]


@pytest.mark.parametrize("spelling", ["007", "1.10", "0x1F", "12e4567"])
def test_an_id_keeps_its_spelling(read, spelling):
    outcome = read.dataset("d.yaml", f"- id: {spelling}\n  input: a")
    assert (outcome.case.name, outcome.problems.warnings) == (spelling, [])


def test_it_can_be_mapped(read):
    text = "- {ticket: 007, turns: [{text: a}, {text: b}], level: 1.10}"
    case = read.dataset("d.yaml", text, "id=ticket", "input=turns[-1].text", "tags=level").case
    assert (case.name, case.input, case.tags) == ("007", "b", ["1.10"])
    assert read_dataset([{"q": "a"}], "input=q").case.input == "a"
    assert "--map input=ticket" in read.dataset("d.yaml", f"{text}\n{text}").problem.remedy
    assert "repeated" in read.dataset("d.yaml", "- {q: a, q: b}", "input=q").problem.message


@pytest.mark.parametrize(
    ("bad", "place", "said"),
    [
        ("- input: b\n  expcted: c", (4, "[1].expcted"), "Did you mean `expected`?"),
        ("- input: b\n  input: c", (4, "[1].input"), "repeated"),
        ("- input: .nan", (3, "[1].input"), "not a finite number"),
        ("- expected: b", (3, "[1].input"), "required"),
        ("- Hello", (3, "[1]"), '"Hello" is not a case'),
        ("- input: b\n  id: one", (4, "[1].id"), 'case [0], on line 1, has the id "one" too'),
    ],
)
def test_a_bad_case_is_located_and_costs_only_itself(read, bad, place, said):
    outcome = read.dataset("d.yaml", f"- id: one\n  input: a\n{bad}\n- input: z")
    assert outcome.places == [place]
    assert said in str(outcome.problem)
    assert [case.input for case in outcome.found] == ["a", "z"]


def test_later_checks_can_locate_a_value(read):
    [(_, locate)] = read.dataset("d.json", '[\n{"input": 1,\n"expected": 2}]').source.cases()
    assert locate(Problem("wrong", path=("expected",))).line == 3


def test_likely_slips_draw_a_warning(read):
    outcome = read.dataset("d.yaml", "- input: Refund order #12\n  expected: 01234")
    assert [warning.line for warning in outcome.problems.warnings] == [1, 2]


def test_a_python_list_holds_cases_or_paths():
    assert read_dataset([{"input": "a"}, "more.csv"]).places == [(None, "[1]")]
