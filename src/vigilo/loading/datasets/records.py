"""Datasets that are read a record at a time: what they all share."""

import unicodedata
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from vigilo.loading.datasets.cases import Dataset, StreamedCase, checked_case, report_file_references
from vigilo.loading.datasets.fields import FieldMap
from vigilo.loading.datasets.ids import Claims, derived_uuid, id_and_name
from vigilo.loading.documents.document import Spelling
from vigilo.loading.documents.text import TextFile
from vigilo.model.case import Case
from vigilo.model.config import quote
from vigilo.model.errors import InputError, KeyPath, Locate, Problem, Problems
from vigilo.model.jsonvalue import JsonObject, well_formed
from vigilo.policy.identity import case_hash


class Record(NamedTuple):
    position: int
    """Its line, or its index in a list."""
    fields: JsonObject
    spelling: Spelling
    flaws: dict[KeyPath, Problem]


class StreamedDataset(Dataset):
    """A file that is read a record at a time. It fills in the ids and task types that records leave out."""

    def __init__(self, name: str, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]) -> None:
        self.name = name
        self.dataset_id = derived_uuid("dataset", unicodedata.normalize("NFC", well_formed(TextFile(name).stem)))
        self._problems = problems
        self._task_types = sorted(set(task_types))
        self._maps = maps

    @abstractmethod
    def _records(self) -> Iterator[Record]:
        """Yields each sound record and reports the others. Raises InputError if the rest cannot be read."""

    def cases_among(self, claims: Claims) -> Iterator[tuple[Case, Locate]]:
        claims.begin(self.name, self._describe)
        try:
            for record in self._records():
                locate = self._at(record.position)
                try:
                    case = self._case(record, claims)
                except InputError as error:
                    self._problems.extend(error.problems, locate)
                else:
                    report_file_references(record.fields, self._problems, locate)
                    yield case, locate
        except InputError as error:
            self._problems.extend(error.problems)

    def _case(self, record: Record, claims: Claims) -> Case:
        position, written, spelling, flaws = record
        if type(written.get("id")) is int:  # This is too common to leave to a failed validation, which is slow.
            written["id"] = spelling(("id",), written["id"])
        fields = checked_case(StreamedCase, written, spelling, flaws)
        case = fields.to_case("", fields.task_type or self._default_task_type())
        if fields.id:
            case.id, case.name = id_and_name(fields.id)
            earlier = claims.claim(case.id, position)
        else:
            case.id = derived_uuid("content", content := case_hash(case))
            if (earlier := claims.claim(case.id, position)) is not None:
                case.id = claims.next_copy(case.id, content)
                earlier = claims.claim(case.id, position)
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

    def _at(self, position: int) -> Locate:
        return partial(replace, file=self.name, line=position)

    def _describe(self, position: int) -> str:
        return f"the case on line {position}"
