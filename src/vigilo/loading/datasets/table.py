"""The rows of a CSV or TSV dataset."""

import csv
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from vigilo.loading.datasets.fields import FieldMap, unmapped_fields
from vigilo.loading.datasets.merged_rows import merged_row_count
from vigilo.loading.datasets.streamed import Record, StreamedDataset
from vigilo.loading.datasets.table_header import find_header, mapped_columns, own_columns
from vigilo.loading.documents.text import CASE_TOO_LARGE, TextFile, is_too_large
from vigilo.model.config import quote
from vigilo.model.errors import InputError, KeyPath, Problem, Problems
from vigilo.model.jsonvalue import JsonObject, dump
from vigilo.model.limits import MAX_CASE_BYTES

_QUOTING = 'Put a cell that holds a separator, a line break or a quote in double quotes, and write a quote as "".'
_MAY_BE_LEFT_OFF = ("tags", "case_group", "context", "metadata")


class TableDataset(StreamedDataset):
    def __init__(self, file: TextFile, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]):
        super().__init__(file, problems, task_types, maps)
        # The limit is one for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CASE_BYTES))
        self._header = header = find_header(file, maps)
        try:
            self._columns = mapped_columns(header, maps) if maps else own_columns(header)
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
                if is_too_large(text):
                    raise InputError(CASE_TOO_LARGE)
                record = self._record(cells)
            except InputError as error:
                self._problems.extend(error.problems, self._at(line))
            else:
                self._check_shape(cells, line)
                yield line, record, _spelling

    def _check_shape(self, cells: list[str], line: int) -> None:
        if count := merged_row_count(cells, self._header, self._least_width, self._input_column):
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
