"""A dataset with a JSON object on each line."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from vigilo.loading.datasets.fields import FieldMap
from vigilo.loading.datasets.objects import ObjectDataset
from vigilo.loading.datasets.records import Record
from vigilo.loading.documents.document import value_at
from vigilo.loading.documents.json import parse_fragment, with_numbers_as_text
from vigilo.loading.documents.text import TextFile, check_case_size
from vigilo.model.config import quote
from vigilo.model.errors import InputError, KeyPath, Problem, Problems
from vigilo.model.jsonvalue import JsonObject

_SPREAD_OVER_LINES = re.compile(r"\s*(?:\[\s*(?:\{|$)|\{\s*$)")


class JsonLinesDataset(ObjectDataset):
    def __init__(self, file: TextFile, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]):
        super().__init__(file.name, problems, task_types, maps)
        self._file = file

    def _objects(self) -> Iterator[Record]:
        is_first = True
        for number, line in enumerate(self._file.lines(), 1):
            if not line or line.isspace():
                continue
            if is_first and _SPREAD_OVER_LINES.match(line):
                remedy = "End the file's name in .json, or write one whole case a line, with no list around them."
                raise self._file.error("this is one JSON document, not JSON Lines", remedy, number)
            try:
                record = _parse(line)
            except InputError as error:
                self._problems.extend(error.problems, self._at(number))
            else:
                is_first = False
                yield Record(number, record, partial(_spelling, line), {})


def holds_json_lines(file: TextFile, *, is_mapped: bool) -> bool:
    """Tells whether a `.json` file starts with a whole record on a line of its own, as exports often do."""
    if not file.path.is_file():  # A pipe can be read only once.
        return False
    lines = (line for line in file.lines() if line.strip())
    try:
        first = next(lines, "")
        # A list on one line is long, and need not be parsed twice.
        record = json.loads(first) if first.lstrip().startswith("{") else None
    except (InputError, ValueError, RecursionError):
        return False
    return record is not None and "cases" not in record and (is_mapped or "input" in record or any(lines))


def _parse(line: str) -> JsonObject:
    check_case_size(line)
    # Files that were joined end to end each bring their byte-order mark.
    record = parse_fragment(line.removeprefix("\ufeff"))
    if not isinstance(record, dict):
        raise InputError(Problem(f"{quote(record)} is not a case", 'Write an object a line, such as {"input": "…"}.'))
    return record


def _spelling(line: str, path: KeyPath, number: float) -> str:
    if isinstance(number, int):
        return str(number)
    return str(value_at(with_numbers_as_text(line.removeprefix("\ufeff")), path))
