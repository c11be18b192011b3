"""Finds a table's separator and header row, and what each column holds."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from vigilo.loading.datasets.cases import CASE_FIELDS
from vigilo.loading.datasets.fields import FieldMap, Target, overlaps
from vigilo.loading.documents.text import NAME_THE_ENCODING, TextFile
from vigilo.model.config import is_ignored_key
from vigilo.model.errors import InputError, Problem, suggest
from vigilo.model.jsonvalue import shorten

_LINES_SEARCHED = 50
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_LONGEST_NAME = 500


@dataclass(slots=True)
class Header:
    names: list[str]
    separator: str
    line: int
    last_line: int
    above: list[tuple[int, list[str]]]
    """The rows before it that are not blank, each with its line."""
    spaced: bool
    """Whether each separator is followed by a space, which is then no part of the cell."""


def find_header(file: TextFile, maps: Sequence[FieldMap]) -> Header:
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

    def rank(header: Header) -> tuple[int, int]:
        names = {name for name in header.names if len(name) < _LONGEST_NAME}
        wanted = sum(_folded(name) in sources if maps else Target.named(name).is_known for name in names)
        return (wanted, -header.line) if wanted else (0, min(len(header.names), 2) * _LINES_SEARCHED - header.line)

    return max(candidates, key=rank)


def _candidates(lines: list[str], separator: str) -> Iterator[Header]:
    rows = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    above: list[tuple[int, list[str]]] = []
    line = 1
    with suppress(csv.Error):
        for cells in rows:
            if any(names := [cell.strip() for cell in cells]):
                gaps = lines[line - 1].rstrip(f" {separator}").split(separator)[1:]
                spaced = bool(gaps) and all(gap.startswith(" ") for gap in gaps)
                yield Header(names, separator, line, rows.line_num, list(above), spaced)
                above.append((line, names))
            line = rows.line_num + 1


def _folded(name: str) -> str:
    return str(Target.named(name)).casefold()


def own_columns(header: Header) -> list[tuple[int, Target]]:
    """Each column's index and field, in a table written for Vigilo. Raises InputError."""
    named = {index: name for index, name in enumerate(header.names) if name and not is_ignored_key(name.lower())}
    targets = {index: Target.named(name) for index, name in named.items()}
    known = {index: target for index, target in targets.items() if target.is_known}
    problems = [_unknown_column(named[index], target) for index, target in targets.items() if index not in known]
    fields = [(target.nearest_known or str(target)).partition(".")[0] for target in targets.values()]
    if "input" not in fields:
        unknown = next((name for index, name in named.items() if index not in known), "COLUMN")
        message = f"there is no `input` column among: {shorten(', '.join(named.values()), 200)}"
        remedy = f'Name one `input` in the header row, or say which it is: `--map "input={shorten(unknown, 40)}"`.'
        raise InputError(Problem(message, remedy))
    if Target(("metadata",)) in known.values():
        problems.append(
            Problem("`metadata` cannot be plain text", "Name the column `metadata.KEY` or `metadata:json`.")
        )
    if problems := problems + list(overlaps(list(known.values()))):
        raise InputError(*problems)
    return list(known.items())


def _unknown_column(name: str, target: Target) -> Problem:
    name = shorten(name, 80)
    if nearest := target.nearest_known:
        remedy = f"Did you mean `{nearest}`?"
    elif target.path[0] in CASE_FIELDS:
        remedy = f"Name it `{target.path[0]}`, or for part of an input, expected, context or metadata, `FIELD.KEY`."
    else:
        remedy = f"Name it `metadata.{name}` to keep it or `x-{name}` to ignore it, or choose columns with --map."
    return Problem(f"unknown column `{name}`", remedy)


def mapped_columns(header: Header, maps: Sequence[FieldMap]) -> list[tuple[int, Target]]:
    """The same for a foreign table. An exact name is preferred to one that differs in capitals or spaces."""
    columns, problems = [], []
    for each in maps:
        found = [index for index, name in enumerate(header.names) if name == each.source] or [
            index for index, name in enumerate(header.names) if _folded(name) == _folded(each.source)
        ]
        if len(found) == 1:
            is_json = each.target.is_json or Target.named(header.names[found[0]]).is_json
            columns.append((found[0], replace(each.target, is_json=is_json)))
        elif found:
            problems.append(Problem(f"{len(found)} columns are named `{each.source}`", "Rename all but one."))
        else:
            remedy = suggest(each.source, [shorten(name, 40) for name in header.names if name])
            problems.append(Problem(f"there is no column `{each.source}`, which --map names", remedy))
    if problems:
        raise InputError(*problems)
    return columns
