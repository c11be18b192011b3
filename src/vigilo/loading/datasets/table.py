"""A dataset that is a table of text: its header, its columns and its rows."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from vigilo.loading.datasets.cases import CASE_FIELDS, FREE_FORM_FIELDS
from vigilo.loading.datasets.fields import CaseField, FieldMap, close_lists, list_paths, overlaps, unmapped_fields
from vigilo.loading.datasets.records import Record, StreamedDataset
from vigilo.loading.documents.text import TextFile, check_case_size
from vigilo.model.config import is_ignored_key, quote
from vigilo.model.errors import InputError, KeyPath, Problem, Problems, suggest
from vigilo.model.jsonvalue import JsonObject, dump, shorten

_MAY_BE_LEFT_OFF = ("tags", "case_group", "context", "metadata")
LINES_SEARCHED = 50
_LONGEST_NAME = 500
_SENTENCE_OR_NUMBER = re.compile(r".*[.?!。？！]|(\S++\s++){4}.+|-?[\d.,]+", re.DOTALL)


@dataclass(slots=True)
class Header:
    names: list[str]
    line: int
    above: list[tuple[int, list[str]]]
    """These are the rows before it that are not blank, each with its line."""
    is_written: bool
    """If not, the names are the columns' numbers, and `line` is that of the first row."""


class UnreadableCell(str):
    """A cell that is an error only if a case needs it."""

    problem: Problem


class TableDataset(StreamedDataset):
    def __init__(
        self, file: TextFile, header: Header, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]
    ):
        super().__init__(file.name, problems, task_types, maps)
        self._file = file
        self._header = header
        try:
            self._columns = _mapped_columns(header, maps) if maps else own_columns(header.names, may_be_a_case=True)
            if len(self._task_types) > 1 and all(target.path != ("task_type",) for _, target in self._columns):
                raise InputError(self._task_type_needed())
        except InputError as error:
            raise InputError(*map(self._at(header.line), error.problems)) from None
        self._width = max(index for index, name in enumerate(header.names) if name) + 1
        self._least_width = max(index for index, target in self._columns if target.path[0] not in _MAY_BE_LEFT_OFF) + 1
        self._input_column = next(index for index, target in self._columns if target.path[0] == "input")
        self._unnamed = [] if maps else [index for index, name in enumerate(header.names) if not name]
        self._names = [_bare(name) for name in header.names[: self._width]]
        self._lists = list_paths(target for _, target in self._columns)
        self._check_rows_above()
        for warning in unmapped_fields(header.names, maps) if maps else ():
            problems.warn(warning, self._at(header.line))

    @abstractmethod
    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yields each row below the header, with the line that it starts on."""

    def _check_shape(self, cells: list[str], line: int) -> None:
        """Raises InputError, or warns, if the cells may not be in the columns that were meant."""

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
                self._check_shape(cells, line)
                record = self._record(cells)
            except InputError as error:
                self._problems.extend(error.problems, self._at(line))
            else:
                if line == self._header.line and self._looks_like_header(cells):
                    warning = Problem("this row looks like a header, but is read as a case", "Leave out --no-header.")
                    self._problems.warn(warning, self._at(line))
                yield Record(line, record, _spelling, {})

    def _looks_like_header(self, cells: list[str]) -> bool:
        return any(len(cell) < _LONGEST_NAME and CaseField.named(cell).path[0] == "input" for cell in cells)

    def _repeats_header(self, cells: list[str], line: int) -> bool:
        """Files that were joined end to end repeat the header. Raises InputError if the columns change places."""
        if self._width == 1 or not self._header.is_written:
            return False
        if _bare(cells[0]) not in self._names or "".join(cells[self._width :]).strip():
            return False
        names = [_bare(cell) for cell in cells[: self._width]]
        if names != self._names and sorted(names) == sorted(self._names):
            remedy = "Keep each table in a file of its own, and give --dataset-file for each."
            raise self._file.error("this row is a second header, with the columns in another order", remedy, line)
        return names == self._names

    def _record(self, cells: list[str]) -> JsonObject:
        count = len(cells)
        for index in self._unnamed:
            # pandas and R number the rows in a first column that has no name.
            if index < count and cells[index].strip() and not (index == 0 and cells[0].isdigit()):
                message = f"column {index + 1} holds {quote(cells[index])} but has no name"
                raise InputError(Problem(message, "Name it in the header; a name that starts with `x-` is ignored."))
        record: JsonObject = {}
        for index, target in self._columns:
            if index < count and (cell := cells[index]):
                if isinstance(cell, UnreadableCell):
                    raise InputError(cell.problem)
                target.put(record, cell)
        close_lists(record, self._lists)
        if "input" not in record:
            raise InputError(Problem("the row's input is empty", "Fill it in, or delete the row.", ("input",)))
        return record


def _bare(name: str) -> str:
    return name.removeprefix("\ufeff").strip().casefold()


def _spelling(path: KeyPath, number: float) -> str | None:
    """Only a `:json` cell holds numbers. A fraction's spelling is gone by now, so it is asked for in quotes."""
    return dump(number) if isinstance(number, int) else None


def numbered_header(width: int, line: int) -> Header:
    return Header([str(number) for number in range(1, width + 1)], line, [], is_written=False)


def header_candidates(rows: Iterable[tuple[int, list[str]]]) -> Iterator[Header]:
    """Takes each row that is not blank for the header."""
    above: list[tuple[int, list[str]]] = []
    for line, cells in rows:
        if any(names := [cell.strip() for cell in cells]):
            yield Header(names, line, list(above), is_written=True)
            above.append((line, names))


def header_rank(header: Header, columns: Collection[str]) -> tuple[int, int]:
    """The best header is the one that names the most of `columns`, or if none is given, of a case's fields."""
    sources = set(map(_folded, columns))
    names = {name for name in header.names if len(name) < _LONGEST_NAME}
    wanted = sum(_folded(name) in sources if sources else CaseField.named(name).is_known for name in names)
    return (wanted, -header.line) if wanted else (0, min(len(header.names), 2) * LINES_SEARCHED - header.line)


def _folded(name: str) -> str:
    return str(CaseField.named(name)).casefold()


def own_columns(names: Sequence[str], *, may_be_a_case: bool) -> list[tuple[int, CaseField]]:
    """Gives each column's index and field, in a table written for Vigilo. Raises InputError."""
    named = {index: name for index, name in enumerate(names) if name and not is_ignored_key(name.lower())}
    targets = {index: CaseField.named(name) for index, name in named.items()}
    known = {index: target for index, target in targets.items() if target.is_known}
    problems = [_unknown_column(named[index], target) for index, target in targets.items() if index not in known]
    fields = [CaseField.named(target.nearest_known or str(target)).path[0] for target in targets.values()]
    if "input" not in fields:
        unknown = next((name for index, name in named.items() if index not in known), "COLUMN")
        message = f"there is no `input` column among: {shorten(', '.join(named.values()), 200)}"
        remedy = f'Name one `input`, or say which it is: `--map "input={shorten(unknown, 40)}"`.'
        if may_be_a_case:
            remedy += " If this row is a case and no header, use `--no-header --map input=1` instead."
        # Mapping a column by the text of its first case would leave that case out.
        if may_be_a_case and any(map(_SENTENCE_OR_NUMBER.fullmatch, named.values())):
            remedy = "This row looks like a case: use `--no-header --map input=1`. In a header, name a column `input`."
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


def _mapped_columns(header: Header, maps: Sequence[FieldMap]) -> list[tuple[int, CaseField]]:
    """Gives the index and field of each mapped column. An exact name wins over one in other capitals or spacing."""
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
            if not header.is_written:
                remedy = f"Columns are numbered from 1, and the first row, which is a case, has {len(header.names)}."
            elif each.source.isdigit():
                remedy = f"If the table has no header, add --no-header. {remedy}"
            problems.append(Problem(f"there is no column `{each.source}`, which --map names", remedy))
    if problems:
        raise InputError(*problems)
    return columns
