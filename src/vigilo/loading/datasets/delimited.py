"""A CSV or TSV file as a table, with its separator and its quoting, and as a dataset."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from vigilo.loading.datasets.fields import FieldMap
from vigilo.loading.datasets.table import (
    LINES_SEARCHED,
    Header,
    TableDataset,
    header_candidates,
    header_rank,
    numbered_header,
)
from vigilo.loading.documents.text import CASE_TOO_LARGE, NAME_THE_ENCODING, TextFile
from vigilo.model.errors import InputError, Problem, Problems
from vigilo.model.limits import MAX_CASE_BYTES

QUOTING = 'Put a cell that holds a separator, a line break or a quote in double quotes, and write a quote as "".'
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_COLUMN_NUMBER = re.compile("[0-9]{1,9}")
_ARGUMENTS = re.compile(r"(?<=\w)\([^()]*\)")


@dataclass(slots=True)
class _Layout:
    header: Header
    separator: str
    last_line: int
    """The cases start after this line."""
    spaced: bool
    """If so, a space follows each separator, and is no part of the cell."""


class DelimitedTable:
    def __init__(
        self, file: TextFile, problems: Problems, columns: Collection[str], *, no_header: bool = False
    ) -> None:
        """`columns` are the names by which the header and the separator are found."""
        # The limit is one for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CASE_BYTES))
        self._file, self._problems = file, problems
        self.layout = (_numbered_layout if no_header else _named_layout)(file, columns)
        self.header = self.layout.header

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yields each row below the header, with the line that it starts on."""
        layout, latest = self.layout, ""

        def lines() -> Iterator[str]:
            nonlocal latest
            for latest in islice(self._file.lines(), layout.last_line, None):
                yield f"{latest}\n"

        rows = csv.reader(lines(), delimiter=layout.separator, skipinitialspace=layout.spaced, strict=True)
        while True:
            line = layout.last_line + rows.line_num + 1
            try:
                yield line, next(rows)
            except StopIteration:
                return
            except csv.Error as error:
                if "field limit" in str(error):
                    raise self._file.error(CASE_TOO_LARGE.message, f"Shorten it. {QUOTING}", line) from None
                if layout.last_line + rows.line_num > line or "end of data" in str(error):
                    raise self._file.error("a quote that opens in this row is not closed", QUOTING, line) from None
                if layout.separator == "\t":
                    # Google Sheets quotes nothing in a TSV, so `"Hi" she said` is the cell itself.
                    yield line, latest.split("\t")
                else:
                    self._problems.add(
                        Problem("a cell goes on after its closing quote", QUOTING, (), self._file.name, line)
                    )


class DelimitedDataset(TableDataset):
    def __init__(
        self,
        file: TextFile,
        problems: Problems,
        task_types: Collection[str],
        maps: Sequence[FieldMap],
        *,
        no_header: bool,
    ):
        self._table = DelimitedTable(file, problems, [each.source for each in maps], no_header=no_header)
        super().__init__(file, self._table.header, problems, task_types, maps)

    def _check_shape(self, cells: list[str], line: int) -> None:
        count, width = len(cells), self._width
        # With no header, a row of another width is the only sign of a separator in a cell without quotes.
        other, least = ("the header", self._least_width) if self._header.is_written else ("the first row", width)
        if count < least or (count > width and "".join(cells[width:]).strip()):
            message = f"the row has {count} {'cell' if count == 1 else 'cells'} and {other} has {width}"
            raise InputError(Problem(message, f"Give it one for each column. {QUOTING}"))
        if joined := _merged_row_count(cells, self._table.layout, self._least_width, self._input_column):
            message = f"a quoted cell joins {joined} lines that look like rows, so they are read as one case"
            warning = Problem(message, f"If they are rows, look for a stray quote in the first and the last. {QUOTING}")
            self._problems.warn_shared(("merged", self.name), warning, self._at(line))
        # A separator too many pushes an empty last cell off the end, and the others into the wrong columns.
        if count > len(self._header.names) and cells[width - 1]:
            message = f"the row has {count} cells and {other} has {len(self._header.names)}"
            warning = Problem(message, f"Check that each cell is in its column. {QUOTING}")
            self._problems.warn_shared(("shifted", self.name), warning, self._at(line))

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        return self._table.rows()


def _opening(file: TextFile) -> tuple[list[str], str]:
    """Gives the first lines, and the separators that they may have, the likeliest first."""
    lines = list(islice(file.lines(), LINES_SEARCHED))
    if lines and "\0" in lines[0]:
        raise file.error("a column's name or a title cannot hold a NUL", NAME_THE_ENCODING, 1)
    if lines and lines[0].startswith("```"):
        raise file.error("the file starts with a Markdown fence", "Remove the ``` lines at its start and end.", 1)
    separators = "\t,;|" if file.suffix == ".tsv" else ",;\t|"
    if lines and (hint := _SEPARATOR_HINT.fullmatch(lines[0])) and hint[1] in separators:
        separators, lines[0] = hint[1], ""
    return lines, separators


def _named_layout(file: TextFile, columns: Collection[str]) -> _Layout:
    lines, separators = _opening(file)
    layouts = []
    for separator in separators:
        rows = list(_first_rows(lines, separator))
        last_lines = {line: last_line for line, last_line, _ in rows}
        layouts += [
            _Layout(header, separator, last_lines[header.line], _is_spaced(lines[header.line - 1], separator))
            for header in header_candidates((line, cells) for line, _, cells in rows)
        ]
    if not layouts:
        example = ",".join(columns) or "input,expected"
        raise file.error("the file has no header row", f"Start it with the columns' names, such as `{example}`.")
    return max(layouts, key=lambda layout: header_rank(layout.header, columns))


def _numbered_layout(file: TextFile, columns: Collection[str]) -> _Layout:
    """With no names to go by, the separator is the one that every row has, and that gives the columns to be mapped."""
    lines, separators = _opening(file)
    wanted = max([2, *(int(each) for each in columns if _COLUMN_NUMBER.fullmatch(each))])
    layouts, fitting = [], []
    for separator in separators:
        if not (rows := [row for row in _first_rows(lines, separator) if "".join(row[2]).strip()]):
            raise file.error("the file has no rows", "Write a case on each line.")
        first, _, cells = rows[0]
        starts = [lines[line - 1] for line, _, _ in rows]
        is_spaced = all(_is_spaced(each, separator) for each in [each for each in starts if '"' not in each] or starts)
        layouts.append(_Layout(numbered_header(len(cells), first), separator, first - 1, is_spaced))
        # The last of these rows may have been cut short.
        if len(cells) >= wanted and all(len(others) > 1 for _, last, others in rows if last < LINES_SEARCHED):
            fitting.append(layouts[-1])
    # Text seldom holds a tab, so where one fits, the others are part of the text.
    if tabbed := [each for each in fitting or layouts[:1] if each.separator == "\t"]:
        return tabbed[0]
    if len(fitting) > 1:
        one, other = (each.separator for each in fitting[:2])
        message = f"with no header, the cells may be separated by `{one}` or by `{other}`"
        raise file.error(message, f"Say which in a first line, as in `sep={one}`.", fitting[0].header.line)
    return (fitting or layouts)[0]


def _first_rows(lines: list[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yields each row's first line, its last line and its cells."""
    rows = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    line = 1
    with suppress(csv.Error):
        for cells in rows:
            yield line, rows.line_num, cells
            line = rows.line_num + 1


def _is_spaced(line: str, separator: str) -> bool:
    gaps = line.rstrip(f" {separator}").split(separator)[1:]
    return bool(gaps) and all(gap.startswith(" ") for gap in gaps)


def _merged_row_count(cells: Sequence[str], layout: _Layout, least_width: int, input_column: int) -> int:
    """Finds rows that stray quotes merged: how many rows these cells would be without them, or else 0."""
    for index, cell in enumerate(cells):
        if "\n" in cell and layout.separator in cell:
            # The other cells may hold separators of their own.
            text = layout.separator.join(cell if place == index else "x" for place in range(len(cells)))
            rows = [_cells(line, layout) for line in text.split("\n") if line.strip(f" {layout.separator}")]
            if len(rows) > 1 and all(least_width <= len(row) <= len(layout.header.names) for row in rows):
                # Lines of JSON and code start or end with a separator, which leaves cells empty.
                whole = sum(len(row) >= len(cells) and sum(map(bool, row)) > 1 for row in rows if row[input_column])
                if whole * 2 > len(rows):
                    return len(rows)
    return 0


def _cells(line: str, layout: _Layout) -> list[str]:
    """In prose a space follows a comma, and in most tables none does. The comma in `f(a,b)` is code's."""
    return re.split(re.escape(layout.separator) + ("" if layout.spaced else "(?! )"), _ARGUMENTS.sub("", line))
