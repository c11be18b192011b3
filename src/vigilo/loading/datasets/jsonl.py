"""The records of a JSON Lines dataset."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from vigilo.loading.datasets.cases import CASE_FIELDS
from vigilo.loading.datasets.fields import FieldMap, Target, unmapped_fields
from vigilo.loading.datasets.streamed import Record, StreamedDataset
from vigilo.loading.documents.document import value_at
from vigilo.loading.documents.json_document import parse_fragment, with_numbers_as_text
from vigilo.loading.documents.text import CASE_TOO_LARGE, is_too_large
from vigilo.model.config import is_ignored_key, quote
from vigilo.model.errors import InputError, KeyPath, Problem, suggest
from vigilo.model.jsonvalue import Json, JsonObject, shorten

_SPREAD_OVER_LINES = re.compile(r"\s*(?:\[\s*(?:\{|$)|\{\s*$)")
_INDEX = re.compile(r"\[(-?[0-9]+)\]")
_ABSENT = object()


class _NoInputError(InputError):
    """The record is in a shape other than the one expected."""


class JsonLinesDataset(StreamedDataset):
    def _records(self) -> Iterator[Record]:
        unseen = {each.source for each in self._maps}
        first: JsonObject | None = None
        keys: set[str] = set()
        for number, line in enumerate(self._file.lines(), 1):
            if not line or line.isspace():
                continue
            if first is None and _SPREAD_OVER_LINES.match(line):
                remedy = "Write one whole case a line, with no list around them. `jq -c '.[]'` converts a list."
                raise self._file.error("this is one JSON document, not JSON Lines", remedy, number)
            try:
                record = _parse(line)
                if first is None:
                    first = record
                if self._maps:
                    self._warn_of_unmapped(record, keys, number)
                    record, absent = _mapped(record, self._maps)
                    unseen.intersection_update(each.source for each in absent)
                    self._warn_of_absent(absent, number)
                elif "input" not in record:
                    _refuse_foreign(record)
            except InputError as error:
                self._problems.extend(error.problems, self._at(number))
                if isinstance(error, _NoInputError) and record is first:
                    return  # Every line would say the same.
                continue
            yield number, record, partial(_spelling, line, self._maps)
        for each in self._maps if first is not None else ():
            if each.source in unseen:
                self._problems.add(replace(_no_source(first, each.source, "no record has"), file=self.name))

    def _warn_of_unmapped(self, record: JsonObject, seen: set[str], number: int) -> None:
        if not seen.issuperset(record):
            for warning in unmapped_fields([key for key in record if key not in seen], self._maps):
                self._problems.warn(warning, self._at(number))
            seen.update(record)

    def _warn_of_absent(self, absent: Sequence[FieldMap], number: int) -> None:
        for each in absent:
            if each.target.path[0] != "metadata":
                message = f"the record has no `{each.source}`, so the case has no `{each.target}`"
                warning = Problem(message, "Check the key's spelling. If it is meant to be absent, write it as null.")
                self._problems.warn_shared((each, self.name), warning, self._at(number))


def _parse(line: str) -> JsonObject:
    if is_too_large(line):
        raise InputError(CASE_TOO_LARGE)
    # Files that were joined end to end each bring their byte-order mark.
    record = parse_fragment(line.removeprefix("\ufeff"))
    if not isinstance(record, dict):
        raise InputError(Problem(f"{quote(record)} is not a case", 'Write an object a line, such as {"input": "…"}.'))
    return record


def _refuse_foreign(record: JsonObject) -> None:
    """One problem for a record in another shape, in place of one for each key."""
    foreign = [key for key in record if key not in CASE_FIELDS and not is_ignored_key(key)]
    if foreign and all(Target.named(key).nearest_known != "input" and key.lower() != "input" for key in foreign):
        message = f"the record has no `input`; its keys are {shorten(', '.join(record), 200)}"
        raise _NoInputError(Problem(message, f"Say which key is which, as in `--map input={foreign[0]}`."))


def _mapped(record: JsonObject, maps: Sequence[FieldMap]) -> tuple[JsonObject, list[FieldMap]]:
    """The case's fields, and the maps that found nothing."""
    mapped: JsonObject = {}
    absent = []
    for each in maps:
        if (value := _find(record, each.source)) is not _ABSENT:
            each.target.put(mapped, [value] if each.target.path == ("tags",) and type(value) in (int, float) else value)
        else:
            absent.append(each)
    if "input" not in mapped and (lacking := [each.source for each in absent if each.target.path[0] == "input"]):
        raise _NoInputError(_no_source(record, lacking[-1], "the record has no"))
    return mapped, absent


def _find(value: Json, source: str) -> Json:
    """The value at a dotted path. A key that itself holds dots is found too."""
    while not (isinstance(value, dict) and source in value):
        key, dot, source = _INDEX.sub(r".\1", source).partition(".")
        if isinstance(value, list) and re.fullmatch("-?[0-9]{1,9}", key) and -len(value) <= int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict) and key in value:
            value = value[key]
        else:
            return _ABSENT
        if not dot:
            return value
    return value[source]


def _no_source(record: Json, source: str, opening: str) -> Problem:
    nested = (f"{key}.{inner}" for key, value in record.items() if isinstance(value, dict) for inner in value)
    return Problem(f"{opening} `{source}`, which --map names", suggest(source, [*record, *nested]))


def _spelling(line: str, maps: Sequence[FieldMap], path: KeyPath, number: float) -> str:
    if isinstance(number, int):
        return str(number)
    record = with_numbers_as_text(line.removeprefix("\ufeff"))
    return str(value_at(_mapped(record, maps)[0] if maps else record, path))
