"""`.xlsx`: a sheet is a table of the text that its cells show."""

import csv
import io
from datetime import date, datetime, time, timedelta
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from tests.helpers.project import Project, echo, profile
from vigilo.model.limits import MAX_DOCUMENT_BYTES, MIB

SHEET = "xl/worksheets/sheet1.xml"


def book(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def saved(workbook, *edits):
    """Each edit is a part, a text in it and its replacement, for what only a spreadsheet program writes."""
    workbook.save(written := io.BytesIO())
    with ZipFile(written) as source, ZipFile(edited := io.BytesIO(), "w") as target:
        parts = {name: source.read(name).decode() for name in source.namelist()}
        for name, old, new in edits:
            assert old in parts[name]
            parts[name] = parts[name].replace(old, new)
        for name, text in parts.items():
            target.writestr(name, text)
    return edited.getvalue()


def expecting(value, number_format=None):
    workbook = book(["input", "expected"], ["a", value])
    if number_format:
        workbook.active["B2"].number_format = number_format
    return workbook


cells = st.text("ab 0,;\"'<&\n\té😀", max_size=6)


@given(st.lists(st.tuples(cells.filter(str.strip), cells, cells), min_size=1, max_size=4))
def test_a_sheet_of_text_gives_the_cases_that_csv_gives(read, rows):
    rows = [("Input", "expected.label", "context"), *rows]
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    assert read.dataset("d.xlsx", saved(book(*rows))).cases == read.dataset("d.csv", text.getvalue()).cases


@given(st.data())
def test_a_damaged_workbook_is_read_or_refused(read, data):
    content = bytearray(saved(expecting(1)))
    content[data.draw(st.integers(0, 10_000)) % len(content)] ^= data.draw(st.integers(1, 255))
    outcome = read.dataset("d.xlsx", bytes(content))
    assert outcome.problems.errors or outcome.case.expected == "1"


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0, None, "0"),
        (0.5, "0%", "50%"),
        (123, "00000", "00123"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (True, None, "TRUE"),
        (False, "0.00", "FALSE"),
        ("007", "0.00", "007"),
        ("text", "mm-dd-yy", "text"),
        ("one_x000D_\ntwo_x0020_", None, "one\ntwo_x0020_"),
        (date(2024, 1, 2), None, "2024-01-02"),
        (datetime(2024, 1, 2, 15, 4, 5), None, "2024-01-02 15:04:05"),
        (time(9, 30), "h:mm AM/PM", "9:30 AM"),
        (timedelta(hours=36), None, "36:00:00"),
    ],
)
def test_a_cell_is_the_text_that_it_shows(read, value, number_format, shown):
    assert read.dataset("d.xlsx", saved(expecting(value, number_format))).case.expected == shown


@pytest.mark.parametrize(("setting", "value"), [("epoch", CALENDAR_MAC_1904), ("iso_dates", True)])
def test_other_ways_to_store_a_date(read, setting, value):
    setattr(workbook := expecting(date(2024, 1, 2)), setting, value)
    assert read.dataset("d.xlsx", saved(workbook)).case.expected == "2024-01-02"


def formula(kind, stored):
    return SHEET, '<c r="B2"><f>1+1</f><v /></c>', f'<c r="B2" t="{kind}"><f>1+1</f><v>{stored}</v></c>'


@pytest.mark.parametrize(
    ("kind", "stored", "shown"), [("n", 2, "2"), ("n", 0, "0"), ("str", "x", "x"), ("str", "", None)]
)
def test_a_formula_gives_its_stored_value(read, kind, stored, shown):
    calculated = "xl/workbook.xml", 'fullCalcOnLoad="1"', ""
    assert read.dataset("d.xlsx", saved(expecting("=1+1"), formula(kind, stored), calculated)).case.expected == shown


@pytest.mark.parametrize(
    ("workbook", "edits", "said"),
    [
        (expecting("#N/A"), [], "holds the error #N/A"),
        (expecting("=1+1"), [formula("e", "#DIV/0!")], "holds the error #DIV/0!"),
        (expecting("=1+1"), [], "no stored value"),
        (expecting("=1+1"), [formula("str", ""), (SHEET, "<v></v>", "")], "no stored value"),
        (expecting("=1+1"), [formula("n", 0)], "no stored value"),
        (expecting(0.5, "# ?/?"), [], "`# ?/?`, which Vigilo cannot show"),
        (expecting(45293, "mm-dd-yy"), [], "regional settings"),
        (expecting(45293, "0%"), [("xl/styles.xml", 'numFmtId="9"', 'numFmtId="31"')], "regional settings"),
    ],
)
def test_a_cell_that_cannot_be_read_is_an_error_where_it_is_needed(read, workbook, edits, said):
    problem = read.dataset("d.xlsx", content := saved(workbook, *edits)).problem
    assert (problem.line, problem.message[:7]) == (2, "cell B2")
    assert said in problem.message
    assert read.dataset("d.xlsx", content, "input=input").case.input == "a"


def test_titles_gaps_hidden_rows_and_a_wrong_dimension_lose_no_case(read):
    workbook = book(["Refund cases"], [], [None, "Input", "Expected"], [None, "a", "b"], [], [None, "c"])
    workbook.active.merge_cells("A1:C1")
    workbook.active.row_dimensions[4].hidden = True
    outcome = read.dataset("d.xlsx", saved(workbook, (SHEET, 'ref="A1:C6"', 'ref="A1"')))
    assert [(case.input, case.expected) for case in outcome.cases] == [("a", "b"), ("c", None)]
    assert "title" in outcome.problems.warnings[0].message


def test_a_cell_merged_over_rows_belongs_to_each(read):
    workbook = book(["input", "tags"], ["a", "safety"], ["b"], ["c"])
    workbook.active.merge_cells("B2:B3")
    assert [case.tags for case in read.dataset("d.xlsx", saved(workbook)).cases] == [["safety"], ["safety"], []]


def test_a_value_under_no_name_is_refused(read):
    assert "column 3" in read.dataset("d.xlsx", saved(book(["input"], ["a", None, "note"]))).problem.message


def test_no_header(read):
    outcome = read.dataset("d.xlsx", saved(book([], [1, 2], ["a"])), "input=1", "expected=2", no_header=True)
    assert [(case.input, case.expected) for case in outcome.cases] == [("1", "2"), ("a", None)]


def test_the_sheet_is_the_only_one_with_data_or_is_named(read):
    workbook = book(["input"], ["first"])
    workbook.create_sheet("Blank", 0)["A1"].number_format = "0%"
    assert read.dataset("d.xlsx", saved(workbook)).case.input == "first"

    second = workbook.create_sheet("Safety")
    second["A1"], second["A2"], second.sheet_state = "input", "second", "hidden"
    content = saved(workbook)
    assert read.dataset("d.xlsx", content).problem.message == "2 sheets have data: `Sheet`, `Safety` (hidden)"
    assert read.dataset("d.xlsx", content, sheet="safety").case.input == "second"
    assert read.dataset("d.xlsx", content, sheet="Safty").problem.remedy == "Did you mean `Safety`?"
    assert "is empty" in read.dataset("d.xlsx", content, sheet="Blank").problem.message
    assert "no sheet has" in read.dataset("d.xlsx", saved(book())).problem.message
    assert read.dataset("d.csv", "input\na", sheet="Safety").problem.file == "--sheet"


@pytest.mark.parametrize("content", [b"", b"input\na", b"PK\5\6" + bytes(18)])
def test_another_kind_of_file(read, content):
    assert "not a whole .xlsx workbook" in read.dataset("d.xlsx", content).problem.message


def test_the_limit_holds_once_it_is_unpacked(read):
    content = io.BytesIO(saved(expecting(1)))
    with ZipFile(content, "a", ZIP_DEFLATED, compresslevel=1) as archive, archive.open("xl/more.xml", "w") as part:
        for _ in range(MAX_DOCUMENT_BYTES // MIB):
            part.write(bytes(MIB))
    assert "256 MiB" in read.dataset("d.xlsx", content.getvalue()).problem.message


def test_entities_cannot_multiply_it(read):
    edits = (SHEET, "<worksheet", '<!DOCTYPE w [<!ENTITY e "text">]><worksheet'), (SHEET, "<t>a<", "<t>&e;<")
    assert "not a whole .xlsx" in read.dataset("d.xlsx", saved(expecting(1), *edits)).problem.message


def test_a_run(tmp_path, serve):
    project = Project(tmp_path)
    project.write(profile(serve(echo).url))
    workbook = book(["50%", 0.5], ["0.5", 0.5])
    workbook.active["B1"].number_format = workbook.active["B2"].number_format = "0%"
    workbook.create_sheet("Notes")["A1"] = "To do"
    workbook.save(tmp_path / "d.xlsx")
    options = ["--profile-file", "profile.json", "--dataset-file", "d.xlsx", "--no-header"]
    options += ["--map", "input=1", "--map", "expected=2"]

    assert project.vigilo("run", "test", *options).code == 2
    assert project.vigilo("run", "test", *options, "--sheet", "Sheet").code == 1
    assert project.verdicts() == ["passed", "failed"]
