"""JSON Lines, and the ids and task types that tables share with it."""

import json
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.loading.reading import case_id
from tests.loading.values import json_values


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


@given(
    st.lists(json_values.filter(lambda value: value is not None), max_size=4), st.sampled_from(["\n", "\r\n", "\n\n"])
)
def test_any_values_are_read_back(read, values, line_end):
    text = lines(*({"input": value, "expected": value} for value in values)).replace("\n", line_end)
    cases = read.dataset("d.jsonl", text).cases
    assert [case.input for case in cases] == [case.expected for case in cases] == values
    assert len({case.id for case in cases}) == len(values)


def test_only_a_line_end_ends_a_record(read):
    assert read.dataset("d.ndjson", '{"input": "a\u2028b\x85c"}').case.input == "a\u2028b\x85c"


def test_a_nul_is_kept_and_a_lone_surrogate_replaced(read):
    assert read.dataset("d.jsonl", r'{"input": "\u0000\ud835"}').case.input == "\0\ufffd"


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ('{"input": "cut', "ends too early"),
        ('{"input": 1},', "Remove the comma"),
        ('{"input": NaN}', "not a finite number"),
        ('{"input": 1, "input": 2}', "repeated"),
        ('{"input": 1, "tag": []}', "Did you mean `tags`?"),
        ('{"expected": 1}', "`input` is required"),
        ('{"question": 1}', "--map input=question"),
        ('"text"', "not a case"),
    ],
)
def test_a_bad_record_on_line_7_costs_only_itself(read, bad, said):
    outcome = read.dataset("d.jsonl", '{"input": "a\u2028b"}\n' * 5 + f'\n{bad}\n{{"input": 8}}\n')
    assert outcome.problem.line == 7
    assert said in str(outcome.problem)
    assert len(outcome.found) == 6


@pytest.mark.parametrize("text", ['[{"input": 1}]', '{\n  "input": 1\n}'])
def test_a_whole_document_is_one_problem(read, text):
    assert "not JSON Lines" in read.dataset("d.jsonl", text).problem.message


def test_an_id_may_be_any_text(read):
    text = lines({"id": "q-1", "input": 1}, {"id": 7, "input": 1}, {"id": case_id(3).upper(), "input": 1})
    cases = read.dataset("d.jsonl", text + '{"id": 1.10, "input": 1}').cases
    assert [case.name for case in cases] == ["q-1", "7", None, "1.10"]
    assert cases[2].id == case_id(3)
    assert UUID(cases[0].id).version == 8


def test_derived_ids_never_change(read):
    """Baselines that were exported long ago pair by them."""
    outcome = read.dataset("ds.jsonl", lines({"id": "q2", "input": 1}, {"input": "a"}, {"input": "a"}))
    assert outcome.source.dataset_id == "922202af-40ff-80f4-80df-eaa3c0e7fbb8"
    assert [case.id for case in outcome.cases] == [
        "2595a303-2324-88ea-8ff1-a6ad127572a7",
        "60761dd7-07af-8385-84bf-6df6b9c60de6",
        "98b1521a-2586-836b-8be5-37dc6b1dd8d5",
    ]


def test_derived_ids_depend_on_neither_order_nor_file_type(read):
    from_lines = read.dataset("same.jsonl", lines({"input": "a"}, {"input": "b"}, {"input": "a"}, {"input": "a"}))
    from_table = read.dataset("same.csv", "input\nb\na\na\na\n")
    assert len({case.id for case in from_lines.cases}) == 4
    assert {case.id for case in from_lines.cases} == {case.id for case in from_table.cases}
    assert from_lines.source.dataset_id == from_table.source.dataset_id
    assert from_lines.source.dataset_id != read.dataset("other.csv", "input\na").source.dataset_id


def test_a_repeated_id_names_both_lines(read):
    problem = read.dataset("d.jsonl", lines(*({"id": name, "input": 1} for name in "aba"))).problem
    assert (problem.line, problem.message) == (3, 'the case on line 1 has the id "a" too')


def test_the_task_type_is_the_profiles_only_if_it_has_one(read):
    text = lines({"input": 1, "task_type": "b"}, {"input": 2})
    assert [case.task_type for case in read.dataset("d.jsonl", text, task_types=["a", "a"]).cases] == ["b", "a"]
    assert read.dataset("d.jsonl", text, task_types=["a", "b"]).places == [(2, "task_type")]


def test_a_mapped_list_is_indexed_in_brackets_or_from_its_end(read):
    line = '{"turns": [{"text": "a"}, {"text": "b"}, {"text": "c"}]}'
    case = read.dataset("d.jsonl", line, "input=turns[0].text", "expected=turns.-1.text").case
    assert (case.input, case.expected) == ("a", "c")
    assert "no `turns[-4]`" in read.dataset("d.jsonl", line, "input=turns[-4]").problem.message
