"""One sheet of an `.xlsx` workbook, as the text that its cells show."""

import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any, TypeAlias
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from vigilo.loading.datasets.number_formats import REGIONAL, FormatError, shown_number, shown_text
from vigilo.loading.datasets.table import UnreadableCell
from vigilo.loading.documents.text import TextFile
from vigilo.model.errors import InputError, Problem, suggest
from vigilo.model.jsonvalue import shorten
from vigilo.model.limits import MAX_DOCUMENT_BYTES, MIB

Rows: TypeAlias = dict[int, dict[int, str]]
"""The cells that are not empty, by their row and their column. Both count from 1."""

# These are Excel's "Short Date", and the same with a time. The file does not say how they looked.
_REGIONAL_FORMATS = (14, 22)
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_AWAITS_CALCULATION = re.compile(rb"""fullCalcOnLoad\s*=\s*["'](?:1|true)""")


def read_sheet(file: TextFile, sheet: str | None) -> Rows:
    """Reads the sheet of that name, or else the only one with data. Raises InputError."""
    try:
        with file.path.open("rb") as stream, warnings.catch_warnings():
            # openpyxl warns of what it would lose in saving the file.
            warnings.filterwarnings("ignore", module="openpyxl")
            _check_size(file, stream)
            workbook = _Workbook(stream)
            return workbook.rows(_chosen(file, workbook, sheet))
    except InputError:
        raise
    except (PermissionError, IsADirectoryError) as error:
        raise file.unreadable(error) from None
    except Exception as error:  # openpyxl lets through whatever a damaged file causes.
        remedy = "Save it again as an Excel Workbook, with no password. If it is CSV, end its name in .csv."
        raise file.error(f"the file is not a whole .xlsx workbook: {shorten(str(error), 200)}", remedy) from None


def _check_size(file: TextFile, stream: IO[bytes]) -> None:
    # A part is never unpacked beyond the size that it declares.
    if sum(part.file_size for part in ZipFile(stream).infolist()) > MAX_DOCUMENT_BYTES:
        message = f"the workbook is larger than {MAX_DOCUMENT_BYTES // MIB} MiB once it is unpacked"
        raise file.error(message, "Save the sheet as CSV, which is streamed.")


def _chosen(file: TextFile, workbook: "_Workbook", sheet: str | None) -> str:
    if sheet is not None:
        # No two sheets differ only in their capitals.
        if named := [name for name in workbook.sheets if name.casefold() == sheet.casefold()]:
            return named[0]
        raise file.error(f"there is no sheet `{sheet}`, which --sheet names", suggest(sheet, workbook.sheets))
    filled = [name for name in workbook.sheets if workbook.has_data(name)]
    if not filled:
        raise file.error("no sheet has any data", "Write a header in the first row, and a case in each row below.")
    if len(filled) > 1:
        names = ", ".join(
            f"`{name}`{' (hidden)' * (workbook.sheets[name].sheet_state != 'visible')}" for name in filled
        )
        raise file.error(f"{len(filled)} sheets have data: {names}", "Choose one with `--sheet NAME`.")
    return filled[0]


class _Parser(WorkSheetParser):
    """openpyxl's public readers give either a formula or its stored value, and no merged cells unless they hold all."""

    def parse_cell(self, element: Any) -> Any:
        cell = {**super().parse_cell(element), "is_formula": element.find(FORMULA_TAG) is not None}
        if cell["data_type"] == "str" and element.find(VALUE_TAG) is not None:  # A formula gave the empty text.
            cell["value"] = ""
        return cell


class _Workbook:
    def __init__(self, stream: IO[bytes]) -> None:
        reader: Any = ExcelReader(stream, read_only=True, data_only=True, keep_links=False)
        reader.read()
        self._book = reader.wb
        self._strings = reader.shared_strings
        self.sheets: dict[str, Any] = {sheet.title: sheet for sheet in self._book.worksheets}
        # Programs that cannot calculate store 0 for every formula, and ask Excel to do so when it opens the file.
        self._awaits_calculation = bool(
            _AWAITS_CALCULATION.search(reader.archive.read(reader.parser.workbook_part_name))
        )

    def has_data(self, name: str) -> bool:
        with closing(self.sheets[name]._get_source()) as source:
            return any(text.strip() for _, _, text in self._cells(_Parser(source, self._strings, data_only=True)))

    def rows(self, name: str) -> Rows:
        rows: Rows = {}
        with closing(self.sheets[name]._get_source()) as source:
            parser = _Parser(source, self._strings, data_only=True)
            for row, column, text in self._cells(parser):
                rows.setdefault(row, {})[column] = text
        numbers = sorted(rows)
        for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
            # A cell that is merged over several rows is seen beside each of them, and hides the cells that it covers.
            text = rows.get(merged.min_row, {}).get(merged.min_col, "")
            for row in numbers[bisect_left(numbers, merged.min_row) : bisect_right(numbers, merged.max_row)]:
                rows[row] = {
                    column: each for column, each in rows[row].items() if not merged.min_col <= column <= merged.max_col
                }
                rows[row][merged.min_col] = text
        return {row: rows[row] for row in numbers}

    def _cells(self, parser: _Parser) -> Iterator[tuple[int, int, str]]:
        for _, cells in parser.parse():
            for cell in cells:
                if text := self._text(cell):
                    yield cell["row"], cell["column"], text

    def _text(self, cell: Any) -> str:
        value, kind = cell["value"], cell["data_type"]
        if cell["is_formula"] and (value is None or (kind == "n" and value == 0 and self._awaits_calculation)):
            remedy = "Open the file in a spreadsheet program, recalculate it and save it, or write the value itself."
            return _unreadable(cell, "=…", "holds a formula with no stored value", remedy)
        if kind == "e":
            return _unreadable(cell, value or "#", f"holds the error {value}", "Correct the formula, or write a value.")
        if value is None or value == "":
            return ""
        if kind == "b":
            return "TRUE" if value else "FALSE"
        number = self._book._cell_styles[cell["style_id"] or 0].numFmtId
        is_built_in = number < BUILTIN_FORMATS_MAX_SIZE
        code = (
            BUILTIN_FORMATS.get(number, "")
            if is_built_in
            else self._book._number_formats[number - BUILTIN_FORMATS_MAX_SIZE]
        )
        try:
            if isinstance(value, str):
                text = _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
                return shown_text(text.replace("\r\n", "\n").replace("\r", "\n"), code)
            # The built-in formats that openpyxl lacks are those of East Asian and Thai settings.
            if number in _REGIONAL_FORMATS or (is_built_in and not code):
                code = ""
                raise FormatError(REGIONAL)
            if kind == "d":
                value = to_excel(value, self._book.epoch)  # type: ignore[no-untyped-call]
            return shown_number(value, code, self._book.epoch)
        except FormatError as error:
            named = f"the format `{shorten(code, 60)}`" if code else "a format such as Short Date"
            remedy = "Give the column a format such as `yyyy-mm-dd` or `0.00`, or make it Text and retype the cell."
            return _unreadable(cell, str(value), f"has {named}, {error}", remedy)


def _unreadable(cell: Any, text: str, fault: str, remedy: str) -> UnreadableCell:
    unreadable = UnreadableCell(text)
    unreadable.problem = Problem(f"cell {get_column_letter(cell['column'])}{cell['row']} {fault}", remedy)
    return unreadable
