"""`.parquet`: a table's names, and JSON's values."""

import io
import json
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vigilo.model.limits import MAX_CASE_BYTES, MIB


def parquet(columns, **options):
    pyarrow.parquet.write_table(pyarrow.table(columns), written := io.BytesIO(), **options)
    return written.getvalue()


turns = st.lists(st.fixed_dictionaries({"text": st.text(max_size=4), "n": st.integers(0, 9)}), max_size=3)
records = st.fixed_dictionaries(
    {"input": turns, "expected": st.none() | st.floats(-9, 9), "tags": st.lists(st.sampled_from("ab"), max_size=3)}
)


@given(st.lists(records, min_size=1, max_size=5), st.integers(1, 5), st.booleans())
def test_it_gives_the_cases_that_json_lines_gives(read, rows, group_size, use_dictionary):
    content = parquet(pyarrow.Table.from_pylist(rows), row_group_size=group_size, use_dictionary=use_dictionary)
    assert read.dataset("d.parquet", content).cases == read.dataset("d.jsonl", "\n".join(map(json.dumps, rows))).cases


@given(st.data())
def test_a_damaged_file_is_read_or_refused(read, data):
    content = bytearray(parquet({"input": ["a", "b"], "tags": [["c"], []]}))
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    outcome = read.dataset("d.parquet", bytes(content))
    assert outcome.problems.errors or len(outcome.cases) == 2


def test_columns_are_named_as_a_tables_are(read):
    columns = {"ID": [7], "input.turns[0]": ["a"], "input.more": [None], "expected:json": ["[1]"], "tags": ["a, b"]}
    case = read.dataset("d.parquet", parquet(columns | {"x-image": [b"\xff"], "__index_level_0__": [3]})).case
    assert (case.name, case.input, case.expected, case.tags) == ("7", {"turns": ["a"]}, [1], ["a", "b"])
    assert "Did you mean `tags`?" in str(read.dataset("d.parquet", parquet({"input": [1], "tag": ["a"]})).problem)


def test_it_can_be_mapped(read):
    content = parquet({"q": [{"turns": ["a", "b"]}], "label": [2], "image": [b"\xff"], "tags": [["x"]]})
    outcome = read.dataset("d.parquet", content, "input=q.turns[-1]", "expected=label")
    assert (outcome.case.input, outcome.case.expected) == ("b", 2)
    assert "`tags` is ignored" in outcome.problems.warnings[0].message
    assert read.dataset("d.parquet", content, "input=lable").problem.remedy == "Did you mean `label`?"


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ([date(2024, 1, 2)], "2024-01-02"),
        ([datetime(2024, 1, 2, 3, tzinfo=UTC)], "2024-01-02T03:00:00+00:00"),
        ([Decimal("19.90")], "19.90"),
        (pyarrow.array([[("a", 1)]], pyarrow.map_(pyarrow.string(), pyarrow.int8())), {"a": 1}),
        (pyarrow.array(["a"]).dictionary_encode(), "a"),
    ],
)
def test_types_that_json_lacks(read, column, value):
    assert read.dataset("d.parquet", parquet({"input": column})).case.input == value


@pytest.mark.parametrize("column", [[1.0, float("nan")], [None, b"\xff"]])
def test_a_value_that_json_cannot_hold_names_its_row(read, column):
    assert read.dataset("d.parquet", parquet({"input": [1, 2], "expected": column})).places == [(None, "[1].expected")]


def test_a_case_is_measured_before_it_is_unpacked(read):
    texts = pyarrow.DictionaryArray.from_arrays([0] * 100_000 + [1], ["x" * MIB, "short"])
    content = parquet({"input": pyarrow.ListArray.from_arrays([0, 100_000, 100_001], texts)}, store_schema=False)
    outcome = read.dataset("d.parquet", content)
    assert (outcome.problem.key_path, outcome.problem.message) == ("[0]", "the case is larger than 16 MiB")
    assert [case.input for case in outcome.found] == [["short"]]


def test_so_is_a_row_group(read):
    column = pyarrow.chunked_array([pyarrow.array(["x" * MAX_CASE_BYTES])] * 17)
    content = parquet({"input": column}, use_dictionary=False, compression="zstd", write_statistics=False)
    assert "row_group_size" in read.dataset("d.parquet", content).problem.remedy


def test_without_the_extra_it_says_how_to_install_it(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert 'pip install ".[parquet]"' in read.dataset("d.parquet", b"").problem.remedy


def test_other_files_import_neither_library(read):
    script = (
        "import sys, vigilo.api, tests.loading.reading as reading; reading.read_dataset(sys.argv[1]).case;"
        "print(*{'openpyxl', 'pyarrow'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, read.write("d.csv", "input\na")]
    assert subprocess.run(command, capture_output=True, check=True, text=True).stdout == "\n"
