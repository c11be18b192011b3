"""Compressed files, JSON Lines named `.json`, tables with no header, and columns that make lists."""

import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vigilo
from tests.helpers.project import echo, profile
from tests.loading.reading import listed
from vigilo.model.limits import MAX_CASE_BYTES, MAX_DOCUMENT_BYTES, MIB

BY_NUMBER = "input=1", "expected=2"


def pairs(outcome):
    return [(case.input, case.expected) for case in outcome.cases]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.jsonl", '{"input": "é"}'),
        ("d.json", '{"input": 1}\n{"input": 2}'),
        ("d.json", '[{"input": 1}]'),
        ("d.tsv", "input\texpected\r\na,b\tc"),
        ("d.yaml", listed("input: a")),
    ],
)
def test_a_compressed_file_is_the_same_dataset(read, name, text):
    plain, packed = read.dataset(name, text), read.dataset(f"{name}.GZ", gzip.compress(text.encode()))
    assert (packed.cases, packed.source.dataset_id) == (plain.cases, plain.source.dataset_id)


@given(st.data())
def test_a_cut_or_damaged_file_never_gives_fewer_cases(read, data):
    content = bytearray(gzip.compress(b"input\n" + b"".join(b"%d\n" % number for number in range(200)), mtime=0))
    place = data.draw(st.integers(1, len(content) - 1))
    content[place:] = data.draw(st.sampled_from([b"", bytes([content[place] ^ 1]) + content[place + 1 :]]))
    outcome = read.dataset("d.csv.gz", bytes(content))
    assert outcome.problems.errors or len(outcome.cases) == 200


@pytest.mark.parametrize(
    ("name", "said"), [("d.csv.gz", "not whole gzip"), ("d.gz", "not known"), ("d.xlsx.gz", "compression of its own")]
)
def test_a_misnamed_file(read, name, said):
    assert said in read.dataset(name, "input\na").problem.message


@pytest.mark.parametrize("name", ["d.jsonl", "d.csv.gz", "d.xlsx", "d.parquet", "p.md"])
def test_a_git_lfs_pointer(read, name):
    outcome = read.dataset(name, "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n")
    if name == "p.md":
        outcome = read.dataset("d.yaml", "- input: {$file: p.md}")
    assert "git lfs pull" in outcome.problem.remedy


def test_a_formatted_number_in_a_json_column(read):
    assert "thousands" in read.dataset("d.csv", 'input:json\n"1,225"').problem.remedy


@pytest.mark.parametrize(("name", "limit"), [("d.jsonl.gz", MAX_CASE_BYTES), ("d.yaml.gz", MAX_DOCUMENT_BYTES)])
def test_limits_hold_after_decompression(read, name, limit):
    content = gzip.compress(b"x" * MIB) * (limit // MIB + 1)
    assert f"larger than {limit // MIB} MiB" in read.dataset(name, content).problem.message


@pytest.mark.parametrize(
    ("text", "mappings"),
    [('\n{"input": "a"}\n\n{"input": "b"}', []), ('{"input": "a"}\n', []), ('{"q": "a"}', ["input=q"])],
)
def test_json_lines_named_json(read, text, mappings):
    assert read.dataset("d.json", text, *mappings).cases == read.dataset("d.jsonl", text, *mappings).cases != []


def test_its_problems_are_those_of_json_lines(read):
    assert read.dataset("d.json", '{"input": 1}\n{"input": 2}\n{"input":').places == [(3, "")]
    assert "--map input=q" in read.dataset("d.json", '{"q": 1}\n{"q": 2}').problem.remedy


words = st.text('ab1 "\n', min_size=1, max_size=5).map(str.strip).filter(bool)


@given(st.lists(st.tuples(words, words), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_with_no_header_every_row_is_a_case(read, rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    assert pairs(read.dataset("d.csv", text.getvalue(), *BY_NUMBER, no_header=True)) == rows


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("d.csv", "1,2\n2,1\n1,2", [("1", "2"), ("2", "1"), ("1", "2")]),
        ("d.csv", "a, b\nc, d", [("a", "b"), ("c", "d")]),
        ("d.csv", 'a,"b, c"\nd, e', [("a", "b, c"), ("d", "e")]),
        ("d.tsv", "Hi, you\tb", [("Hi, you", "b")]),
        ("d.csv", "sep=;\nHalf of 3?;1,5", [("Half of 3?", "1,5")]),
    ],
)
def test_tables_with_no_header(read, name, text, wanted):
    assert pairs(read.dataset(name, text, *BY_NUMBER, no_header=True)) == wanted


@pytest.mark.parametrize(
    ("name", "text", "mappings", "said"),
    [
        ("d.csv", "Half of 3?;1,5", BY_NUMBER, "sep="),
        ("d.csv", "a,b\nc,d,e", BY_NUMBER, "3 cells and the first row has 2"),
        ("d.csv", "Hello, you\nBye", ["input=1"], "1 cell and the first row has 2"),
        ("d.csv", "a,b", ["input=0"], "no column `0`"),
        ("d.csv", "a,b", [], "--map input=1"),
        ("d.csv", "\n", BY_NUMBER, "no rows"),
        ("d.jsonl", '{"input": 1}', [], "no dataset file is a CSV"),
    ],
)
def test_their_problems(read, name, text, mappings, said):
    assert said in str(read.dataset(name, text, *mappings, no_header=True).problem)


def test_a_wrong_guess_about_the_header_is_pointed_out(read):
    for mappings in [], ["input=1"]:
        assert "--no-header" in read.dataset("d.csv", "What is 2+2?,4", *mappings).problem.remedy
    [warning] = read.dataset("d.csv", "input,expected\na,b", *BY_NUMBER, no_header=True).problems.warnings
    assert "looks like a header" in warning.message


def test_the_options_from_python(read, serve):
    path, url = read.write("d.csv", "a,a\nb,c"), f"sqlite:///{read.folder}/store.db"
    run = vigilo.run_test(profile(serve(echo).url), path, map=BY_NUMBER, no_header=True, database_url=url)
    assert [each.verdict for each in run.executions()] == ["passed", "failed"]
    with pytest.raises(vigilo.InputError, match="--sheet"):
        vigilo.run_test(profile("http://127.0.0.1:1/"), path, sheet="One", database_url=url)


@given(st.permutations(range(12)), st.integers(1, 12))
def test_list_columns_may_come_in_any_order_and_stop_early(read, order, count):
    header = ",".join(f"input.turns[{index}]" for index in order)
    row = ",".join(f"t{index}" * (index < count) for index in order)
    assert read.dataset("d.csv", f"{header}\n{row}").case.input == {"turns": [f"t{index}" for index in range(count)]}


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("input.turns.0,input.turns.1", {"turns": {"0": "1", "1": "2"}}),
        ("Input[0],Input[1]:json", ["1", 2]),
        ("input.m[0].role,input.m[0].content", {"m": [{"role": "1", "content": "2"}]}),
        ("input[0][0],input[1][0]", [["1"], ["2"]]),
        ("input.a[b],input.c[0]d", {"a[b]": "1", "c[0]d": "2"}),
    ],
)
def test_what_columns_make(read, header, value):
    assert read.dataset("d.csv", f"{header}\n1,2").case.input == value


def test_a_tag_in_a_column_of_its_own_is_not_split(read):
    assert read.dataset("d.csv", 'input,tags[0],tags[1]\nx,"a, b",c').case.tags == ["a, b", "c"]


def test_a_list_can_be_mapped_to(read):
    mappings = "input.turns[0]=q", "input.turns[1]=then"
    for name, text in ("d.csv", "q,then\na,b"), ("d.json", json.dumps([{"q": "a", "then": "b"}])):
        assert read.dataset(name, text, *mappings).case.input == {"turns": ["a", "b"]}


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("input[0],input[1]\n,b", 2, "empty, but `input[1]` is not"),
        ("input.t[1],input.t[2]\na,b", 1, "no `input.t[0]`"),
        ("input.t[0],input.t.a\na,b", 1, "both a list and a mapping"),
        ("input.t,input.t[0]\na,b", 1, "overlap"),
    ],
)
def test_list_problems(read, text, line, said):
    problem = read.dataset("d.csv", text).problem
    assert problem.line == line
    assert said in problem.message
