"""CSV and TSV, as spreadsheets and people save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.loading.values import texts

CLEAN = 'id,input,expected\nq1,"Café, please",0123\nq2,"Say ""hi""\nnow",1.50\n'
SEMICOLONS = 'id;input;expected\nq1;Café, please;0123\nq2;"Say ""hi""\nnow";1.50\n'


def test_cells_stay_text(read):
    assert [(case.name, case.input, case.expected) for case in read.dataset("d.csv", CLEAN).cases] == [
        ("q1", "Café, please", "0123"),
        ("q2", 'Say "hi"\nnow', "1.50"),
    ]


SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "Excel's separator hint": "sep=;\n" + SEMICOLONS,
    "Excel's Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "title": "Release cases, March;;\n;;\n" + SEMICOLONS,
    "blank rows": "\n" + CLEAN.replace("q2", "\n,,\n  \nq2") + ",,\n\n",
    "capitals and spaces": CLEAN.replace("id,input,expected", "ID,Input , EXPECTED"),
    "spaces after commas": 'id, input, expected\nq1, "Café, please", 0123\nq2, "Say ""hi""\nnow", 1.50\n',
    "empty last columns": 'id,input,expected,,\nq1,"Café, please",0123,,\nq2,"Say ""hi""\nnow",1.50,,\n',
    "row numbers": "," + CLEAN.replace("q1", "0,q1").replace("q2", "1,q2"),
    "joined files": CLEAN.replace("q2", "\ufeffid,input,expected\nq2"),
    "ignored column": "x-note," + CLEAN.replace("q1", "a,q1").replace("q2", ",q2"),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_cases(read, way):
    assert read.dataset("d.csv", SAVED[way]).cases == read.dataset("d.csv", CLEAN).cases


def test_a_skipped_title_is_mentioned(read):
    [warning] = read.dataset("d.csv", SAVED["title"]).problems.warnings
    assert warning.line == 1
    assert "title" in warning.message


@given(
    st.lists(st.tuples(texts.filter(str.strip), texts), max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_cells_are_read_back(read, rows, separator, quoting):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, quoting=quoting).writerows([("input", "expected"), *rows])
    assert [(case.input, case.expected or "") for case in read.dataset("d.csv", out.getvalue()).cases] == rows


def test_a_200_kb_cell(read):
    assert read.dataset("d.csv", f"input,expected\n{'x' * 200_000},y\n").case.input == "x" * 200_000


def test_dotted_and_json_columns(read):
    header = "Task Type,case_group,Input.User Message,input.userId,expected:json,context.a.b:json,metadata.source"
    case = read.dataset("d.csv", f'{header}\n chat ,g, Hi ,7,"{{""n"": 4}}",false,\n').case
    assert (case.task_type, case.case_group, case.input) == ("chat", "g", {"user_message": " Hi ", "userId": "7"})
    assert (case.expected, case.context, case.metadata) == ({"n": 4}, {"a": {"b": False}}, {})


@pytest.mark.parametrize("cell", ["a,b c", "a; b c", "a|b c", "a\nb c", "['a', 'b c']", '[""a"", ""b c""]', "a, b c,"])
def test_tags(read, cell):
    assert read.dataset("d.csv", f'input,tags\nx,"{cell}"\n').case.tags == ["a", "b c"]


def test_a_tsv_that_quotes_nothing(read):
    assert read.dataset("d.tsv", 'input\texpected\n"Hi" she said\t5" nail\n').case.input == '"Hi" she said'


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("", None, "no header row"),
        ("question,answer\na,b", 1, '--map "input=question"'),
        ("input,expcted\na,b", 1, "Did you mean `expected`?"),
        ("input,Remarks\na,b", 1, "`metadata.Remarks` to keep it"),
        ("input,Input\na,b", 1, "given twice"),
        ("input,input.a\na,b", 1, "overlap"),
        ("input,metadata\na,b", 1, "`metadata:json`"),
        ("```csv\ninput\na\n```", 1, "Markdown fence"),
        ("q0,a,b\nid,input,expected\nq1,a,b", 1, "above the header"),
        ('input,expected\n"a\nb",c\nHello, you,d', 4, "3 cells and the header has 2"),
        ("input\nHello, you", 2, "2 cells and the header has 1"),
        ("input,expected\na", 2, "1 cell and the header has 2"),
        ('input,expected\n"a,b\nc,d\n', 2, "not closed"),
        ('input,expected\n"a,b\nc,"d"\n', 2, "not closed"),
        ('input,expected\n"a" b,c', 2, "after its closing quote"),
        ("input,expected\n,b", 2, "input is empty"),
        ("input,,expected\na,b,c", 2, "has no name"),
        ("input,expected:json\na,1\nb,{'n': 1}", 3, "double quotes"),
    ],
)
def test_what_is_ambiguous_or_broken_names_the_row_and_the_cause(read, text, line, said):
    problem = read.dataset("d.csv", text).problem
    assert problem.line == line
    assert said in str(problem)


def test_a_missing_task_type_column_is_one_problem(read):
    assert read.dataset("d.csv", CLEAN, task_types=["a", "b"]).places == [(1, "task_type")]


def test_booleans_survive_a_spreadsheet(read):
    cases = read.dataset("d.csv", "input,expected:json\na,TRUE\nb,False\n").cases
    assert [case.expected for case in cases] == [True, False]


def test_a_longer_name_for_expected_is_pointed_to_it(read):
    assert "`expected`" in read.dataset("d.csv", "Input,Expected Output\na,b\n").problem.remedy
