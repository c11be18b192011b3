"""Input that is too deep or too large is refused, and a streamed file is never held whole."""

import tracemalloc

import pytest

from tests.loading.reading import DATASET_ID, listed, read_dataset
from vigilo.loading.datasets.dataset import open_dataset
from vigilo.model.errors import Problems
from vigilo.model.limits import MAX_CASE_BYTES, MAX_DOCUMENT_BYTES, MIB

WITH_INPUT = {
    "d.yaml": lambda value: listed(f"input: {value}"),
    "d.jsonl": lambda value: f'{{"input": {value}}}',
    "d.csv": lambda value: 'input:json\n"{}"'.format(value.replace('"', '""')),
}


@pytest.mark.parametrize("name", WITH_INPUT)
def test_nesting(read, name):
    assert read.dataset(name, WITH_INPUT[name]("[" * 95 + "]" * 95)).case.input
    for depth in 101, 100_000:
        assert "100 levels" in read.dataset(name, WITH_INPUT[name]("[" * depth + "]" * depth)).problem.message


@pytest.mark.parametrize(
    "text", ["- " * 100_000 + "a", "".join(f"{' ' * depth}a:\n" for depth in range(3000))], ids=["lists", "mappings"]
)
def test_nesting_by_indentation(read, text):
    assert "100 levels" in read.dataset("d.yaml", text).problem.message


def test_a_python_value_that_holds_itself():
    cycle = []
    cycle.append(cycle)
    assert "holds itself" in read_dataset({"dataset_id": DATASET_ID, "cases": cycle}).problem.message


@pytest.mark.parametrize("name", WITH_INPUT)
def test_a_case_is_measured_in_bytes(read, name):
    text = WITH_INPUT[name](f'"{"😀" * (MAX_CASE_BYTES // 4 + 1)}"')
    assert "larger than 16 MiB" in read.dataset(name, text).problem.message


@pytest.mark.parametrize("name", WITH_INPUT)
def test_a_number_of_endless_digits(read, name):
    assert "too many digits" in read.dataset(name, WITH_INPUT[name]("9" * 5000)).problem.message


def test_an_endless_line(read):
    assert read.dataset("d.jsonl", '{"input": 1}\n' + "x" * (MAX_CASE_BYTES + MIB)).problem.line == 2


@pytest.mark.parametrize("name", ["huge.yaml", "huge.json"])
def test_a_huge_document_is_pointed_to_json_lines(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(MAX_DOCUMENT_BYTES + 1)
    assert "JSON Lines" in read_dataset(tmp_path / name).problem.remedy


@pytest.mark.parametrize(("seed", "levels"), [("x", 12), ("x", 7), ("x" * 100_000, 4)], ids=["vast", "many", "long"])
def test_runaway_aliases(read, seed, levels):
    text = f"a0: &a0 {seed}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(levels))
    assert "aliases multiply" in read.dataset("d.yaml", text).problem.message


def test_an_anchor_may_serve_every_case(read):
    text = "x-tools: &tools [{name: a}, {name: b}]\n" + listed(*["input: {tools: *tools}"] * 2000)
    assert [case.input for case in read.dataset("d.yaml", text).cases] == [
        {"tools": [{"name": "a"}, {"name": "b"}]}
    ] * 2000


@pytest.mark.parametrize(("name", "head", "row"), [("d.csv", "input\n", "%s\n"), ("d.jsonl", "", '{"input": "%s"}\n')])
def test_streamed_files_are_not_held(read, name, head, row):
    path = read.write(name, head + "".join(row % f"{number:010000}" for number in range(2000)))
    tracemalloc.start()
    try:
        count = sum(1 for _ in open_dataset(path, Problems(), task_types=["qa"]).cases())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 2000
    assert peak < path.stat().st_size / 4
