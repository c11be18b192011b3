"""The sample as a spreadsheet opens it, and labels as people save them."""

import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.project import case_id, cases, echo, profile
from tests.helpers.reviews import answers, recorded_run, sample, stored_labels
from vigilo.support.spreadsheets import escaped, may_be_retyped, unescaped

CLEAN = {"q0": [("pass", None, None)], "q1": [("fail", None, "café, “no”")]}


@pytest.fixture
def run(project):
    return recorded_run(project, answers(3))


def imported(project, name, content, *options):
    (project.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return project.vigilo("review", "import", "latest", name, *options)


def as_csv(rows, **options):
    table = csv.DictWriter(out := io.StringIO(), rows[0], **options)
    table.writeheader()
    table.writerows(rows)
    return out.getvalue()


@given(st.text(st.sampled_from("=+-@'\t\r\n a1＝"), max_size=5))
def test_an_escaped_cell_is_no_formula_and_comes_back(text):
    assert not escaped(text).lstrip(" \n").startswith(("=", "+", "-", "@", "＝"))
    assert unescaped(escaped(text)) == text or text.startswith(("'\t", "'\r"))


def test_names_that_a_spreadsheet_would_change_are_known():
    changed = [
        "007",
        "1.10",
        "1e5",
        "1-2",
        "3/4",
        "MARCH1",
        "sept-2",
        "TRUE",
        "12:30",
        "123456789012",
        "2024-01-02T10:00Z",
    ]
    kept = ["0", "42", "t1", "e5", "market-1", "v2-1", "gsm8k-0007", "true-story", "价格"]

    assert [each for each in changed + kept if may_be_retyped(each)] == changed


def test_no_cell_is_a_formula_and_every_case_comes_back(project):
    ids = ["=cmd|x", "'=cmd|x", "@sum", "+x", "007", "7", "1-2", "TRUE", " padded "]
    hostile = [{"id": each, "input": "=1+1", "expected": "-2", "reply": ' \t=HYPERLINK("x")\x1b[2J'} for each in ids]
    recorded_run(project, hostile)

    rows = sample(project, 100)

    assert not [
        cell for row in rows for cell in row.values() if cell.lstrip().startswith(tuple("=+-@")) or "\x1b" in cell
    ]
    assert not {"007", "1-2", "TRUE"} & {row["case"] for row in rows}
    assert imported(project, "back.csv", as_csv([row | {"label": "pass"} for row in rows])).code == 0
    assert len(stored_labels(project)) == len(ids)


def test_a_long_reply_fits_a_cell_and_comes_back(project):
    recorded_run(project, [{"id": "a", "input": "Hi", "expected": "x", "reply": "😀 word " * 20_000}])

    [row] = sample(project, 1)

    assert len(row["reply"].encode("utf-16-le")) // 2 <= 32_767
    assert imported(project, "back.csv", as_csv([row | {"label": "fail"}])).code == 0


def test_the_output_file_is_marked_for_excel_and_never_overwritten(project, run):
    first = project.vigilo("review", "sample", "latest", "--output", "todo.csv")
    written = (project.folder / "todo.csv").read_bytes()
    second = project.vigilo("review", "sample", "latest", "--size", 1, "--output", "todo.csv")

    assert (first.code, first.out, second.code) == (0, "", 2)
    assert written.startswith(b"\xef\xbb\xbfcase,trial,")
    assert (project.folder / "todo.csv").read_bytes() == written


TYPED = 'case,label,note\nq0,pass,\nq1,fail,"café, “no”"\nq2,,skipped\n'


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", TYPED, ()),
        ("a.CSV", ("\ufeff" + TYPED).replace("\n", "\r\n"), ()),
        ("a.csv", TYPED.encode("cp1252"), ("--encoding", "windows-1252")),
        ("a.txt", "case\tlabel\tnote\nq0\tYES\t\nq1\tNo\tcafé, “no”\n".encode("utf-16"), ()),
        ("a.csv", "My review;;\n\n Case ; Label ;Note;\nq0;TRUE\n;;\nq1 ; FALSE ;café, “no”;\n", ()),
        ("a.csv", ',case,trial,label,note\n0,q0,1.0,1.0,\n1,q1,1.0,0.0,"café, “no”"\n2,q2,1.0,,\n', ()),
        ("a.csv", 'case,label,note\nq0,Passed,\ncase,label,note\nq1,failed,"café, “no”"\nq0,pass,', ()),
        (
            "a.jsonl",
            '{"case": "q0", "label": true}\n\n{"case": "q1", "label": 0, "trial": 1, "note": "café, “no”"}',
            (),
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_labels(project, run, name, content, options):
    outcome = imported(project, name, content, *options)

    assert (outcome.code, outcome.err) == (0, "")
    assert stored_labels(project) == CLEAN


def test_a_workbook_and_parquet_give_the_same_labels(project, run):
    book = openpyxl.Workbook()
    for row in [("case", "trial", "label", "note"), ("q0", 1, True, None), ("q1", 1, "fail", "café, “no”")]:
        book.active.append(row)
    book.create_sheet("Notes").append(["Ask Ann"])
    book.save(project.folder / "a.xlsx")
    columns = {"case": ["q0", "q1", "q2"], "label": [True, False, None], "note": [None, "café, “no”", None]}
    pyarrow.parquet.write_table(pyarrow.table(columns), project.folder / "a.parquet")

    for words in (["a.xlsx", "--sheet", "Sheet"], ["a.parquet"]):
        recorded_run(project, answers(3))
        assert project.vigilo("review", "import", "latest", *words).code == 0
        assert stored_labels(project) == CLEAN


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("q1,maybe,,", 'line 3: label: "maybe" is not a label'),
        ("q1,0.5,,", "is not a label"),
        ("q9,pass,,", 'has no case "q9"'),
        (",pass,,", "names no case"),
        ("q1,pass,2,", "there is no trial 2"),
        ("q1,pass,first,", "is not a trial"),
        ("q0,fail,,", 'an earlier row gives case "q0" the other label'),
        ("q1,fail,,too long, and wrong", "has 5 cells and the header has 4"),
        ("q1,fail,," + "x" * 10_001, "longer than 10,000"),
        ('q1,fail,,"open\nq2,fail,,', "is not closed"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_row_stores_nothing(project, run, row, said):
    outcome = imported(project, "a.csv", f"case,label,trial,note\nq0,pass,,\n{row}\n")

    assert outcome.code == 2
    assert "a.csv, line 3" in outcome.err
    assert said in outcome.err
    assert stored_labels(project) == {}


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "case,verdict\nq0,pass\n", "there is no `label`"),
        ("a.csv", "case,label,label\nq0,pass,fail\n", "more than once"),
        ("a.csv", "q1,fail\ncase,label\nq0,pass\n", "above the header"),
        ("a.csv", TYPED.encode("cp1252"), "--encoding"),
        ("a.csv", "", "no header"),
        ("a.json", json.dumps([{"case": "q0", "label": "pass"}], indent=1), "an object a line"),
        ("a.jsonl", '{"case": "q0", "label": "pass"}\n{"case": "q1", "lable": "fail"}', "line 2: there is no `label`"),
        ("a.numbers", "PK", "Save another kind"),
    ],
)
def test_a_bad_file_names_its_fault(project, run, name, content, said):
    outcome = imported(project, name, content)

    assert (outcome.code, said in outcome.err) == (2, True), outcome.err
    assert stored_labels(project) == {}


def test_a_misspelt_column_and_a_file_with_no_label_are_pointed_out(project, run):
    assert "`notes` is not read" in imported(project, "a.csv", "case,label,notes\nq0,fail,Why\n").err
    assert "no label was stored" in imported(project, "a.csv", as_csv(sample(project, 3))).err


def test_with_trials_a_row_must_say_which(project, serve):
    project.write(profile(serve(echo).url), cases(1))
    project.test("--trials", 2)

    assert "which trial" in imported(project, "a.csv", f"case,label\n{case_id(0)},pass\n").err


def test_a_sample_of_one_run_is_not_taken_for_labels_on_other_replies(project):
    recorded_run(project, answers(3), "--label", "good")
    approved = as_csv([row | {"label": "pass"} for row in sample(project, 3)])
    recorded_run(project, answers(3, failing=[1]))

    outcome = imported(project, "a.csv", approved)

    assert (outcome.code, stored_labels(project)) == (2, {})
    assert 'not the reply that case "q1" got' in outcome.err
    assert project.vigilo("review", "import", "good", "a.csv").code == 0


def test_a_reply_that_a_spreadsheet_respelt_is_still_the_reply(project):
    saved = {"007": "7", "1/2": "02-Jan", "Zoë’s\nbike": "ZoÃ«â€™s\r\nbike", "- a list": "- a list"}
    recorded_run(
        project, [{"id": f"q{n}", "input": "Hi", "expected": "x", "reply": text} for n, text in enumerate(saved)]
    )
    rows = [row | {"reply": saved[unescaped(row["reply"])], "label": "fail"} for row in sample(project, 4)]

    assert imported(project, "a.csv", as_csv(rows, delimiter=";")).code == 0
    assert len(stored_labels(project)) == 4


def import_sample_of_other_replies(project, first, second, columns=None, **fields):
    recorded_run(project, [{"id": "a", "input": "Hi", "expected": "x", "reply": first}])
    [row] = sample(project, 1)
    recorded_run(project, [{"id": "a", "input": "Hi", "expected": "x", "reply": second}], **fields)
    kept = {name: value for name, value in (row | {"label": "pass"}).items() if name in (columns or row)}
    return project.vigilo("review", "import", "latest", project.save("labels.jsonl", json.dumps(kept)))


def test_another_reply_is_told_in_any_script_and_with_columns_deleted(project):
    assert import_sample_of_other_replies(project, "Да, вернём", "Нет").code == 2
    assert import_sample_of_other_replies(project, "Yes", "No", ("case", "trial", "reply", "label")).code == 2


@pytest.mark.parametrize("doubt", [{"columns": ("case", "reply", "label")}, {"persistence": {"mode": "summary"}}])
def test_a_reply_that_may_be_another_draws_a_warning(project, doubt):
    outcome = import_sample_of_other_replies(project, "Yes", "No", **doubt)
    assert (outcome.code, "may not be the reply" in outcome.err) == (0, True)


def test_a_label_in_the_column_beside_is_not_skipped(project, run):
    outcome = project.vigilo("review", "import", "latest", project.save("a.csv", "case,note,label\nq1,fail\n"))
    assert (outcome.code, "a.csv, line 2" in outcome.err) == (2, True)


def test_no_formula_follows_a_semicolon(project):
    recorded_run(project, [{"id": "a;=1", "input": "Hi", "expected": "x", "reply": "x;=1+1;y"}])
    assert ";=" not in project.vigilo("review", "sample", "latest").out
