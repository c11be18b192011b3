"""A CSV or TSV dataset: its separator, its header and its rows."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from vigilo.loading.datasets.cases import CASE_FIELDS, FREE_FORM_FIELDS
from vigilo.loading.datasets.fields import CaseField, FieldMap, overlaps, unmapped_fields
from vigilo.loading.datasets.records import Record, StreamedDataset
from vigilo.loading.documents.text import CASE_TOO_LARGE, NAME_THE_ENCODING, TextFile, check_case_size
from vigilo.model.config import is_ignored_key, quote
from vigilo.model.errors import InputError, KeyPath, Problem, Problems, suggest
from vigilo.model.jsonvalue import JsonObject, dump, shorten
from vigilo.model.limits import MAX_CASE_BYTES

_QUOTING = 'Put a cell that holds a separator, a line break or a quote in double quotes, and write a quote as "".'
_MAY_BE_LEFT_OFF = ("tags", "case_group", "context", "metadata")
_LINES_SEARCHED = 50
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_LONGEST_NAME = 500
_ARGUMENTS = re.compile(r"(?<=\w)\([^()]*\)")


@dataclass(slots=True)
class _Header:
    names: list[str]
    separator: str
    line: int
    last_line: int
    above: list[tuple[int, list[str]]]
    """The rows before it that are not blank, each with its line."""
    spaced: bool
    """Whether each separator is followed by a space, which is then no part of the cell."""


class TableDataset(StreamedDataset):
    def __init__(self, file: TextFile, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]):
        super().__init__(file.name, problems, task_types, maps)
        self._file = file
        # The limit is one for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CASE_BYTES))
        self._header = header = _find_header(file, maps)
        try:
            self._columns = _mapped_columns(header, maps) if maps else _own_columns(header)
            if len(self._task_types) > 1 and all(target.path != ("task_type",) for _, target in self._columns):
                raise InputError(self._task_type_needed())
        except InputError as error:
            raise InputError(*map(self._at(header.line), error.problems)) from None
        self._width = max(index for index, name in enumerate(header.names) if name) + 1
        self._least_width = max(index for index, target in self._columns if target.path[0] not in _MAY_BE_LEFT_OFF) + 1
        self._input_column = next(index for index, target in self._columns if target.path[0] == "input")
        self._unnamed = [] if maps else [index for index in range(self._width) if not header.names[index]]
        self._names = [_bare(name) for name in header.names[: self._width]]
        self._check_rows_above()
        for warning in unmapped_fields(header.names, maps) if maps else ():
            problems.warn(warning, self._at(header.line))

    def _check_rows_above(self) -> None:
        place = f"above the header on line {self._header.line}"
        for line, cells in self._header.above:
            # Two cells are as likely a note, such as "Exported,Monday".
            if sum(map(bool, cells)) >= max(3, sum(map(bool, self._header.names))):
                remedy = "Move it below the header if it is a case, or else delete it."
                raise self._file.error(f"this row is {place}, yet fills every column", remedy, line)
        if self._header.above:
            warning = Problem(f"the text {place} is read as a title, not as cases", "Delete it, or move the header up.")
            self._problems.warn(warning, self._at(self._header.above[0][0]))

    def _records(self) -> Iterator[Record]:
        for line, cells in self._rows():
            text = "".join(cells)
            if not text or text.isspace() or self._repeats_header(cells, line):
                continue
            try:
                check_case_size(text)
                record = self._record(cells)
            except InputError as error:
                self._problems.extend(error.problems, self._at(line))
            else:
                self._check_shape(cells, line)
                yield Record(line, record, _spelling, {})

    def _check_shape(self, cells: list[str], line: int) -> None:
        if count := _merged_row_count(cells, self._header, self._least_width, self._input_column):
            message = f"a quoted cell joins {count} lines that look like rows, so they are read as one case"
            warning = Problem(
                message, f"If they are rows, look for a stray quote in the first and the last. {_QUOTING}"
            )
            self._problems.warn_shared(("merged", self.name), warning, self._at(line))
        # A separator too many pushes an empty last cell off the end, and the others into the wrong columns.
        if len(cells) > len(self._header.names) and cells[self._width - 1]:
            message = f"the row has {len(cells)} cells and the header has {len(self._header.names)}"
            warning = Problem(message, f"Check that each cell is in its column. {_QUOTING}")
            self._problems.warn_shared(("shifted", self.name), warning, self._at(line))

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row below the header, with the line that it starts on."""
        header, latest = self._header, ""

        def lines() -> Iterator[str]:
            nonlocal latest
            for latest in islice(self._file.lines(), header.last_line, None):
                yield f"{latest}\n"

        rows = csv.reader(lines(), delimiter=header.separator, skipinitialspace=header.spaced, strict=True)
        while True:
            line = header.last_line + rows.line_num + 1
            try:
                yield line, next(rows)
            except StopIteration:
                return
            except csv.Error as error:
                if "field limit" in str(error):
                    raise self._file.error(CASE_TOO_LARGE.message, f"Shorten it. {_QUOTING}", line) from None
                if header.last_line + rows.line_num > line or "end of data" in str(error):
                    raise self._file.error("a quote that opens in this row is not closed", _QUOTING, line) from None
                if header.separator == "\t":
                    # Google Sheets quotes nothing in a TSV, so `"Hi" she said` is the cell itself.
                    yield line, latest.split("\t")
                else:
                    self._problems.add(Problem("a cell goes on after its closing quote", _QUOTING), self._at(line))

    def _repeats_header(self, cells: list[str], line: int) -> bool:
        """As in files that were joined end to end. Raises InputError if the columns change places."""
        if self._width == 1 or _bare(cells[0]) not in self._names or "".join(cells[self._width :]).strip():
            return False
        names = [_bare(cell) for cell in cells[: self._width]]
        if names != self._names and sorted(names) == sorted(self._names):
            remedy = "Keep each table in a file of its own, and give --dataset-file for each."
            raise self._file.error("this row is a second header, with the columns in another order", remedy, line)
        return names == self._names

    def _record(self, cells: list[str]) -> JsonObject:
        count = len(cells)
        if count < self._least_width or (count > self._width and "".join(cells[self._width :]).strip()):
            message = f"the row has {count} {'cell' if count == 1 else 'cells'} and the header has {self._width}"
            raise InputError(Problem(message, f"Give it one for each column. {_QUOTING}"))
        for index in self._unnamed:
            # pandas and R number the rows in a first column that has no name.
            if index < count and cells[index].strip() and not (index == 0 and cells[0].isdigit()):
                message = f"column {index + 1} holds {quote(cells[index])} but has no name"
                raise InputError(Problem(message, "Name it in the header; a name that starts with `x-` is ignored."))
        record: JsonObject = {}
        for index, target in self._columns:
            if index < count and cells[index]:
                target.put(record, cells[index])
        if "input" not in record:
            raise InputError(Problem("the row's input is empty", "Fill it in, or delete the row.", ("input",)))
        return record


def _bare(name: str) -> str:
    return name.removeprefix("\ufeff").strip().casefold()


def _spelling(path: KeyPath, number: float) -> str | None:
    """Only a `:json` cell holds numbers. A fraction's spelling is gone by now, so it is asked for in quotes."""
    return dump(number) if isinstance(number, int) else None


def _find_header(file: TextFile, maps: Sequence[FieldMap]) -> _Header:
    """Of the first rows, under each likely separator, the one that names the most columns that we want."""
    lines = list(islice(file.lines(), _LINES_SEARCHED))
    if lines and "\0" in lines[0]:
        raise file.error("a column's name or a title cannot hold a NUL", NAME_THE_ENCODING, 1)
    if lines and lines[0].startswith("```"):
        raise file.error("the file starts with a Markdown fence", "Remove the ``` lines at its start and end.", 1)
    separators = "\t,;|" if file.suffix == ".tsv" else ",;\t|"
    if lines and (hint := _SEPARATOR_HINT.fullmatch(lines[0])) and hint[1] in separators:
        separators, lines[0] = hint[1], ""
    candidates = [header for separator in separators for header in _candidates(lines, separator)]
    if not candidates:
        raise file.error("the file has no header row", "Start it with the columns' names, such as `input,expected`.")
    sources = {_folded(each.source) for each in maps}

    def rank(header: _Header) -> tuple[int, int]:
        names = {name for name in header.names if len(name) < _LONGEST_NAME}
        wanted = sum(_folded(name) in sources if maps else CaseField.named(name).is_known for name in names)
        return (wanted, -header.line) if wanted else (0, min(len(header.names), 2) * _LINES_SEARCHED - header.line)

    return max(candidates, key=rank)


def _candidates(lines: list[str], separator: str) -> Iterator[_Header]:
    rows = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    above: list[tuple[int, list[str]]] = []
    line = 1
    with suppress(csv.Error):
        for cells in rows:
            if any(names := [cell.strip() for cell in cells]):
                gaps = lines[line - 1].rstrip(f" {separator}").split(separator)[1:]
                spaced = bool(gaps) and all(gap.startswith(" ") for gap in gaps)
                yield _Header(names, separator, line, rows.line_num, list(above), spaced)
                above.append((line, names))
            line = rows.line_num + 1


def _folded(name: str) -> str:
    return str(CaseField.named(name)).casefold()


def _own_columns(header: _Header) -> list[tuple[int, CaseField]]:
    """Each column's index and field, in a table written for Vigilo. Raises InputError."""
    named = {index: name for index, name in enumerate(header.names) if name and not is_ignored_key(name.lower())}
    targets = {index: CaseField.named(name) for index, name in named.items()}
    known = {index: target for index, target in targets.items() if target.is_known}
    problems = [_unknown_column(named[index], target) for index, target in targets.items() if index not in known]
    fields = [(target.nearest_known or str(target)).partition(".")[0] for target in targets.values()]
    if "input" not in fields:
        unknown = next((name for index, name in named.items() if index not in known), "COLUMN")
        message = f"there is no `input` column among: {shorten(', '.join(named.values()), 200)}"
        remedy = f'Name one `input` in the header row, or say which it is: `--map "input={shorten(unknown, 40)}"`.'
        raise InputError(Problem(message, remedy))
    if CaseField(("metadata",)) in known.values():
        problems.append(
            Problem("`metadata` cannot be plain text", "Name the column `metadata.KEY` or `metadata:json`.")
        )
    if problems := problems + list(overlaps(list(known.values()))):
        raise InputError(*problems)
    return list(known.items())


def _unknown_column(name: str, target: CaseField) -> Problem:
    name = shorten(name, 80)
    if nearest := target.nearest_known:
        remedy = f"Did you mean `{nearest}`?"
    elif target.path[0] in CASE_FIELDS:
        remedy = f"Name it `{target.path[0]}`, or `FIELD.KEY` for part of one of: {', '.join(FREE_FORM_FIELDS)}."
    else:
        remedy = f"Name it `metadata.{name}` to keep it or `x-{name}` to ignore it, or choose columns with --map."
    return Problem(f"unknown column `{name}`", remedy)


def _mapped_columns(header: _Header, maps: Sequence[FieldMap]) -> list[tuple[int, CaseField]]:
    """The same for a foreign table. An exact name is preferred to one that differs in capitals or spaces."""
    columns, problems = [], []
    for each in maps:
        found = [index for index, name in enumerate(header.names) if name == each.source] or [
            index for index, name in enumerate(header.names) if _folded(name) == _folded(each.source)
        ]
        if len(found) == 1:
            is_json = each.target.is_json or CaseField.named(header.names[found[0]]).is_json
            columns.append((found[0], replace(each.target, is_json=is_json)))
        elif found:
            problems.append(Problem(f"{len(found)} columns are named `{each.source}`", "Rename all but one."))
        else:
            remedy = suggest(each.source, [shorten(name, 40) for name in header.names if name])
            problems.append(Problem(f"there is no column `{each.source}`, which --map names", remedy))
    if problems:
        raise InputError(*problems)
    return columns


def _merged_row_count(cells: Sequence[str], header: _Header, least_width: int, input_column: int) -> int:
    """Finds rows that stray quotes merged: how many rows these cells would be without them, or else 0."""
    for index, cell in enumerate(cells):
        if "\n" in cell and header.separator in cell:
            # The other cells may hold separators of their own.
            text = header.separator.join(cell if place == index else "x" for place in range(len(cells)))
            rows = [_cells(line, header) for line in text.split("\n") if line.strip(f" {header.separator}")]
            if len(rows) > 1 and all(least_width <= len(row) <= len(header.names) for row in rows):
                # Lines of JSON and code start or end with a separator, which leaves cells empty.
                whole = sum(len(row) >= len(cells) and sum(map(bool, row)) > 1 for row in rows if row[input_column])
                if whole * 2 > len(rows):
                    return len(rows)
    return 0


def _cells(line: str, header: _Header) -> list[str]:
    """In prose a space follows a comma, and in most tables none does. The comma in `f(a,b)` is code's."""
    return re.split(re.escape(header.separator) + ("" if header.spaced else "(?! )"), _ARGUMENTS.sub("", line))
