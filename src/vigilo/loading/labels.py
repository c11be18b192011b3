"""Reads people's labels from a table or from JSON Lines."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import TypeAlias

from vigilo.loading.datasets.delimited import QUOTING, DelimitedTable
from vigilo.loading.datasets.table import Header, UnreadableCell
from vigilo.loading.documents.json import parse_fragment
from vigilo.loading.documents.text import CASE_TOO_LARGE, TextFile
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Locate, Problem, Problems, missing_extra, nearest_name
from vigilo.model.jsonvalue import Json, JsonObject, as_text, shorten
from vigilo.model.review import MAX_NOTE_CHARS, MAX_REVIEWER_CHARS, SAMPLE_COLUMNS, LabelValue

_REQUIRED = ("case", "label")
_FIELDS = (*_REQUIRED, "trial", "note", "reviewer")
_KNOWN = (*SAMPLE_COLUMNS, "reviewer")
_LABELS: dict[str, LabelValue] = {
    **dict.fromkeys(("pass", "passed", "yes", "true", "1"), "pass"),
    **dict.fromkeys(("fail", "failed", "no", "false", "0"), "fail"),
}
# pandas writes a column of whole numbers in this way once a cell of it is empty.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,9})(?:[.,]0+)?")

_Rows: TypeAlias = Iterator[tuple[JsonObject, Locate]]


@dataclass(frozen=True, slots=True)
class LabelRow:
    case: str
    trial: int | None
    label: LabelValue
    note: str | None
    reviewer: str | None
    shown_reply: str | None
    """This is the reply that the reviewer saw, if the file has that column."""
    locate: Locate


def read_labels(name: str, problems: Problems, *, encoding: str | None, sheet: str | None) -> Iterator[LabelRow]:
    """Yields the rows that have a label. A bad row is added to `problems`, and a bad file raises InputError."""
    for fields, locate in _rows(TextFile(name, encoding), problems, sheet):
        try:
            if row := _label_row(fields, locate):
                yield row
        except InputError as error:
            problems.extend(error.problems, locate)


def checked_note(note: str) -> str | None:
    if len(note) > MAX_NOTE_CHARS:
        raise InputError(Problem(f"the note is longer than {MAX_NOTE_CHARS:,} characters", "Shorten it."))
    return note.strip() or None


def checked_reviewer(name: str) -> str | None:
    """A name is the same however it is spaced, and however its accents are encoded."""
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if len(name) > MAX_REVIEWER_CHARS:
        raise InputError(Problem(f"the reviewer's name is longer than {MAX_REVIEWER_CHARS} characters", "Shorten it."))
    return name or None


def _label_row(fields: JsonObject, locate: Locate) -> LabelRow | None:
    if not (label := _word(fields, "label")):
        if isinstance(note := fields.get("note"), str) and note.strip().casefold() in ("pass", "fail"):
            raise InputError(Problem(f"the label is blank, and the note is {quote(note)}", "Move it.", ("label",)))
        return None
    if (value := _LABELS.get(label.casefold())) is None:
        remedy = "Write `pass` or `fail`, or leave it blank. `yes` and `no`, `true` and `false`, and 1 and 0 do too."
        raise InputError(Problem(f"{quote(label)} is not a label", remedy, ("label",)))
    if not (case := _text(fields, "case")).strip():
        raise InputError(Problem("the row has a label, and names no case", "Give the case's id.", ("case",)))
    if (trial := _word(fields, "trial")) and not _WHOLE_NUMBER.fullmatch(trial):
        raise InputError(Problem(f"{quote(trial)} is not a trial", "Give a whole number, from 1.", ("trial",)))
    note, reviewer = checked_note(_text(fields, "note")), checked_reviewer(_text(fields, "reviewer"))
    has_reply = "reply" in fields and not isinstance(fields["reply"], UnreadableCell)
    shown_reply = _text(fields, "reply") if has_reply else None
    return LabelRow(case, int(trial) if trial else None, value, note, reviewer, shown_reply, locate)


def _word(fields: JsonObject, name: str) -> str:
    text = unicodedata.normalize("NFKC", _text(fields, name)).strip()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def _text(fields: JsonObject, name: str) -> str:
    value: Json = fields.get(name)
    if isinstance(value, UnreadableCell):
        raise InputError(value.problem)
    return "" if value is None else as_text(value) if isinstance(value, dict | list | bool) else str(value)


def _rows(file: TextFile, problems: Problems, sheet: str | None) -> _Rows:
    file.check_present()
    # openpyxl and pyarrow are slow to import, so only a file that needs one does so.
    if file.suffix == ".xlsx":
        from vigilo.loading.datasets.sheet import SheetTable

        worksheet = SheetTable(file, sheet, _REQUIRED)
        return _table_rows(file, worksheet.header, worksheet.rows(), problems)
    if sheet is not None:
        raise InputError(Problem("the file is not an .xlsx workbook", "Leave it out.", file="--sheet"))
    if file.suffix in (".csv", ".tsv", ".txt"):
        table = DelimitedTable(file, problems, _REQUIRED)
        return _table_rows(file, table.header, table.rows(), problems)
    if file.suffix in (".jsonl", ".ndjson", ".json"):
        return _json_rows(file, problems)
    if file.suffix == ".parquet":
        return _parquet_rows(file, problems)
    remedy = "End its name in .csv, .tsv, .xlsx, .parquet or .jsonl. Save another kind of spreadsheet as .xlsx."
    raise file.error("the file's type is not known from its name", remedy)


def _bare(name: str) -> str:
    return name.replace("\ufeff", "").strip().casefold()


def _columns(names: Iterable[str], problems: Problems, locate: Locate) -> dict[str, int]:
    """Gives the index of each column that is read. Raises InputError."""
    bare = [_bare(name) for name in names]
    if repeated := next((name for name in _FIELDS if bare.count(name) > 1), None):
        raise InputError(locate(Problem(f"`{repeated}` is there more than once", "Give each label a row of its own.")))
    others = [name for name in bare if name not in _KNOWN]
    for name in _FIELDS:
        if name in bare:
            continue
        if name in _REQUIRED:
            remedy = "Give each row the case's id under `case`, and `pass` or `fail` under `label`."
            raise InputError(locate(Problem(f"there is no `{name}` among: {shorten(', '.join(bare), 200)}", remedy)))
        if near := nearest_name(name, [each for each in others if len(each) < 2 * len(name)]):
            problems.warn_shared(near, Problem(f"`{near}` is not read", f"If it is the {name}, name it so."), locate)
    return {name: bare.index(name) for name in _KNOWN if name in bare}


def _table_rows(file: TextFile, header: Header, rows: Iterable[tuple[int, list[str]]], problems: Problems) -> _Rows:
    columns = _columns(header.names, problems, partial(replace, file=file.name, line=header.line))
    for line, cells in header.above:
        if len(cells) > columns["label"] and cells[columns["label"]].casefold() in _LABELS:
            raise file.error("this row has a label, yet is above the header", "Move the header to the top.", line)
    width, names = len(header.names), [_bare(name) for name in header.names]
    for line, cells in rows:
        locate = partial(replace, file=file.name, line=line)
        if "".join(cells[width:]).strip():
            message = f"the row has {len(cells)} cells and the header has {width}"
            problems.add(Problem(message, f"Give it one for each column. {QUOTING}"), locate)
        # Files that were joined end to end repeat the header.
        elif [_bare(cell) for cell in cells[:width]] != names:
            yield {name: cells[index] if index < len(cells) else "" for name, index in columns.items()}, locate


def _json_rows(file: TextFile, problems: Problems) -> _Rows:
    for number, line in enumerate(file.lines(), 1):
        if not line.strip():
            continue
        locate = partial(replace, file=file.name, line=number)
        if line.strip() == "{" or not line.lstrip("\ufeff \t").startswith("{"):
            remedy = 'Write an object a line, such as {"case": "a", "label": "pass"}, and nothing around them.'
            raise file.error("this line is not a whole JSON object", remedy, number)
        try:
            record = parse_fragment(line.lstrip("\ufeff"))
            columns = _columns(record, problems, locate)
        except InputError as error:
            problems.extend(error.problems, locate)
        else:
            values = list(record.values())
            yield {name: values[index] for name, index in columns.items()}, locate


def _parquet_rows(file: TextFile, problems: Problems) -> _Rows:
    if not find_spec("pyarrow"):
        raise missing_extra("parquet", f"Reading {file.name}")
    from vigilo.loading.datasets.parquet import ParquetTable

    table = ParquetTable(file)
    columns = _columns(table.names, problems, partial(replace, file=file.name))
    written = {name: table.names[index] for name, index in columns.items()}
    for number, row in enumerate(table.rows(list(written.values())), 1):
        locate = partial(replace, file=f"{file.name}, row {number}")
        if row is None:
            raise InputError(locate(CASE_TOO_LARGE))
        yield {name: row[column] for name, column in written.items()}, locate
