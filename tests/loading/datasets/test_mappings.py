"""`--map`."""

import pytest

from tests.helpers.data import data_file, data_records
from tests.loading.reading import listed, read_dataset

LOG = '{"n": 1.10, "q": "Hi", "a.b": 2, "turns": [{"text": "first"}], "kind": "x, y", "raw": "[1]", "other": 0}\n'


def test_sources_may_be_nested_and_other_keys_are_ignored(read):
    maps = "id=n", "input.prompt=q", "input.first=turns.0.text", "expected=a.b", "tags=kind", "context:json=raw"
    case = read.dataset("d.jsonl", LOG, *maps).case
    assert (case.name, case.input, case.expected) == ("1.10", {"prompt": "Hi", "first": "first"}, 2)
    assert (case.tags, case.context, case.metadata) == (["x", "y"], [1], {})


def test_a_foreign_table(read):
    text = "Quiz\nQuestion Text;Answer;Author\n2 + 2?;4;Kim\n"
    case = read.dataset("d.csv", text, "input.prompt=question text", "expected:json=Answer").case
    assert (case.input, case.expected, case.metadata) == ({"prompt": "2 + 2?"}, 4, {})


@pytest.mark.parametrize(("name", "text"), [("d.csv", "q,tags\na,safety"), ("d.jsonl", '{"q": 1, "tags": ["safety"]}')])
def test_tags_are_not_dropped_in_silence(read, name, text):
    outcome = read.dataset(name, text, "input=q")
    [warning] = outcome.problems.warnings
    assert outcome.case.tags == []
    assert "--map tags=tags" in warning.remedy


@pytest.mark.parametrize(
    ("name", "text"),
    [("d.csv", "question,answer\n" + "a,b\n" * 30), ("d.jsonl", '{"question": 1, "answer": 2}\n' * 30)],
)
@pytest.mark.parametrize(
    ("maps", "said"),
    [
        ([], "input=question"),
        (["input=qestion"], "Did you mean `question`?"),
        (["input=question", "expected=anser"], "Did you mean `answer`?"),
        (["question=input"], "field comes first"),
        (["inptu=question"], "Did you mean `input`?"),
        (["input"], "FIELD=COLUMN"),
        (["expected=answer"], "nothing is mapped to `input`"),
        (["input=question", "input.a=answer"], "overlap"),
    ],
)
def test_a_wrong_mapping_is_one_problem(read, name, text, maps, said):
    assert said in str(read.dataset(name, text, *maps).problem)


def test_a_later_record_without_the_input(read):
    assert read.dataset("d.jsonl", '{"q": 1}\n{"p": 2}\n{"q": 3}', "input=q").problem.line == 2


def test_a_listed_dataset_cannot_be_mapped(read):
    assert read.dataset("d.yaml", listed("input: a"), "input=q").problem.file == "--map"


def test_gsm8k_is_read_as_it_is():
    name = "gsm8k/solutions.jsonl"
    maps = "input.prompt=question", "expected=answer", "metadata.right=175b_verification.is_correct"
    cases = read_dataset(data_file(name), *maps).cases
    wanted = [(record["question"], record["answer"]) for record in data_records(name)]
    assert [(case.input["prompt"], case.expected) for case in cases] == wanted
    assert (len({case.id for case in cases}), sum(case.metadata["right"] for case in cases)) == (1319, 742)
