"""Datasets that are read a record at a time: what they share, and JSON Lines."""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from vigilo.loading.datasets.cases import CASE_FIELDS, Dataset, StreamedCase, checked_case, warn_of_file_reference
from vigilo.loading.datasets.fields import CaseField, FieldMap, unmapped_fields
from vigilo.loading.datasets.ids import Claims, derived_uuid, id_and_name
from vigilo.loading.documents.document import Spelling, value_at
from vigilo.loading.documents.json import parse_fragment, with_numbers_as_text
from vigilo.loading.documents.text import TextFile, check_case_size
from vigilo.model.case import Case
from vigilo.model.config import is_ignored_key, quote
from vigilo.model.errors import InputError, KeyPath, Locate, Problem, Problems, suggest
from vigilo.model.jsonvalue import Json, JsonObject, shorten, well_formed
from vigilo.policy.identity import case_hash

Record: TypeAlias = tuple[int, JsonObject, Spelling]
"""A case's line, its fields, and how its numbers were written."""


_SPREAD_OVER_LINES = re.compile(r"\s*(?:\[\s*(?:\{|$)|\{\s*$)")
_INDEX = re.compile(r"\[(-?[0-9]+)\]")
_ABSENT = object()


class StreamedDataset(Dataset):
    """A file that is read a record at a time. It fills in the ids and task types that records leave out."""

    def __init__(
        self, file: TextFile, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]
    ) -> None:
        self.name = file.name
        self.dataset_id = derived_uuid("dataset", unicodedata.normalize("NFC", well_formed(file.path.stem)))
        self._file = file
        self._problems = problems
        self._task_types = sorted(set(task_types))
        self._maps = maps

    @abstractmethod
    def _records(self) -> Iterator[Record]:
        """Yields each sound record and reports the others. Raises InputError if the rest cannot be read."""

    def cases_among(self, claims: Claims) -> Iterator[tuple[Case, Locate]]:
        claims.begin(self.name, "the case on line {}".format)
        try:
            for line, record, spelling in self._records():
                try:
                    case = self._case(record, spelling, line, claims)
                except InputError as error:
                    self._problems.extend(error.problems, self._at(line))
                else:
                    locate = self._at(line)
                    warn_of_file_reference(case, self._problems, locate)
                    yield case, locate
        except InputError as error:
            self._problems.extend(error.problems)

    def _case(self, record: JsonObject, spelling: Spelling, line: int, claims: Claims) -> Case:
        if type(record.get("id")) is int:  # This is too common to leave to a failed validation, which is slow.
            record["id"] = str(record["id"])
        fields = checked_case(StreamedCase, record, spelling, {})
        case = fields.to_case("", fields.task_type or self._default_task_type())
        if fields.id:
            case.id, case.name = id_and_name(fields.id)
            earlier = claims.claim(case.id, line)
        else:
            case.id = derived_uuid("content", content := case_hash(case))
            if (earlier := claims.claim(case.id, line)) is not None:
                case.id = claims.next_copy(case.id, content)
                earlier = claims.claim(case.id, line)
        if earlier is not None:
            message = f"{claims.describe(earlier)} has the id {quote(fields.id or case.id)} too"
            raise InputError(Problem(message, "Give each case an id of its own.", ("id",)))
        return case

    def _default_task_type(self) -> str:
        if len(self._task_types) > 1:
            raise InputError(self._task_type_needed())
        # With none, the fault is the profile's and is reported there.
        return self._task_types[0] if self._task_types else ""

    def _task_type_needed(self) -> Problem:
        remedy = f"Give each case one of: {', '.join(self._task_types)}."
        return Problem("`task_type` is required, since the profile has several", remedy, ("task_type",))

    def _at(self, line: int) -> Locate:
        return partial(replace, file=self.name, line=line)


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
    check_case_size(line)
    # Files that were joined end to end each bring their byte-order mark.
    record = parse_fragment(line.removeprefix("\ufeff"))
    if not isinstance(record, dict):
        raise InputError(Problem(f"{quote(record)} is not a case", 'Write an object a line, such as {"input": "…"}.'))
    return record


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
