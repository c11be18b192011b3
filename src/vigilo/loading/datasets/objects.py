"""Datasets whose records are objects, from which `--map` may pick a case's fields."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from vigilo.loading.datasets.cases import CASE_FIELDS
from vigilo.loading.datasets.fields import CaseField, FieldMap, close_lists, list_paths, unmapped_fields
from vigilo.loading.datasets.records import Record, StreamedDataset
from vigilo.loading.documents.document import is_within, value_at
from vigilo.model.config import is_ignored_key
from vigilo.model.errors import InputError, KeyPath, Problem, suggest
from vigilo.model.jsonvalue import Json, JsonObject, shorten

_INDEX = re.compile(r"\[(-?[0-9]+)\]")


class _NoInputError(InputError):
    """The record is in a shape other than the one expected."""


class ObjectDataset(StreamedDataset):
    @abstractmethod
    def _objects(self) -> Iterator[Record]:
        """Yields each object as the file has it, and reports whatever is no object."""

    def _records(self) -> Iterator[Record]:
        unseen = {each.source for each in self._maps}
        first: JsonObject | None = None
        keys: set[str] = set()
        lists = list_paths(each.target for each in self._maps)
        for record in self._objects():
            position, written, _, flaws = record
            if flaws and self._maps:  # Their places are in the record as it is written, so they cannot wait.
                self._problems.extend(flaws.values(), self._at(position))
                continue
            if first is None:
                first = written
            try:
                if self._maps:
                    self._warn_of_unmapped(written, keys, position)
                    fields, absent = _mapped(written, self._maps)
                    unseen.intersection_update(each.source for each in absent)
                    close_lists(fields, lists)
                    self._warn_of_absent(absent, position)
                    record = Record(position, fields, partial(_mapped_spelling, record, self._maps), {})
                elif "input" not in written:
                    _refuse_foreign(written)
            except InputError as error:
                self._problems.extend(error.problems, self._at(position))
                if isinstance(error, _NoInputError) and written is first:
                    return  # Every record would say the same.
                continue
            yield record
        for each in self._maps if first is not None else ():
            if each.source in unseen:
                self._problems.add(replace(_no_source(first, each.source, "no record has"), file=self.name))

    def _warn_of_unmapped(self, record: JsonObject, seen: set[str], position: int) -> None:
        if not seen.issuperset(record):
            for warning in unmapped_fields([key for key in record if key not in seen], self._maps):
                self._problems.warn(warning, self._at(position))
            seen.update(record)

    def _warn_of_absent(self, absent: Sequence[FieldMap], position: int) -> None:
        for each in absent:
            if each.target.path[0] != "metadata":
                message = f"the record has no `{each.source}`, so the case has no `{each.target}`"
                warning = Problem(message, "Check the key's spelling. If it is meant to be absent, write it as null.")
                self._problems.warn_shared((each, self.name), warning, self._at(position))


def _refuse_foreign(record: JsonObject) -> None:
    """One problem for a record in another shape, in place of one for each key."""
    foreign = [key for key in record if key not in CASE_FIELDS and not is_ignored_key(key)]
    if foreign and all(CaseField.named(key).nearest_known != "input" and key.lower() != "input" for key in foreign):
        message = f"the record has no `input`; its keys are {shorten(', '.join(record), 200)}"
        raise _NoInputError(Problem(message, f"Say which key is which, as in `--map input={foreign[0]}`."))


def _mapped(record: JsonObject, maps: Sequence[FieldMap]) -> tuple[JsonObject, list[FieldMap]]:
    """The case's fields, and the maps that found nothing."""
    mapped: JsonObject = {}
    absent = []
    for each in maps:
        if path := _find(record, each.source):
            value = value_at(record, path)
            each.target.put(mapped, [value] if each.target.path == ("tags",) and type(value) in (int, float) else value)
        else:
            absent.append(each)
    if "input" not in mapped and (lacking := [each.source for each in absent if each.target.path[0] == "input"]):
        raise _NoInputError(_no_source(record, lacking[-1], "the record has no"))
    return mapped, absent


def _find(value: Json, source: str) -> KeyPath:
    """The place that a dotted path names, or no keys if there is none. A key that itself holds dots is found too."""
    path: KeyPath = ()
    while not (isinstance(value, dict) and source in value):
        key, dot, source = _INDEX.sub(r".\1", source).partition(".")
        if isinstance(value, list) and re.fullmatch("-?[0-9]{1,9}", key) and -len(value) <= int(key) < len(value):
            path = (*path, int(key) % len(value))
        elif isinstance(value, dict) and key in value:
            path = (*path, key)
        else:
            return ()
        if not dot:
            return path
        value = value_at(value, path[-1:])
    return (*path, source)


def _mapped_spelling(record: Record, maps: Sequence[FieldMap], path: KeyPath, number: float) -> str | None:
    each = next(each for each in maps if is_within(path, each.target.path))
    source = _find(record.fields, each.source)
    value = value_at(record.fields, source)
    if isinstance(value, str):  # The number was parsed from JSON in a text.
        return str(number)
    return record.spelling(
        (*source, *path[len(each.target.path) :]) if isinstance(value, dict | list) else source, number
    )


def _no_source(record: Json, source: str, opening: str) -> Problem:
    nested = (f"{key}.{inner}" for key, value in record.items() if isinstance(value, dict) for inner in value)
    return Problem(f"{opening} `{source}`, which --map names", suggest(source, [*record, *nested]))
