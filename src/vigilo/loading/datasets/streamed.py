"""What JSON Lines and tables share: a record at a time, with ids and task types filled in."""

import unicodedata
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from vigilo.loading import file_references
from vigilo.loading.datasets.base import Dataset
from vigilo.loading.datasets.case_ids import derived_uuid, id_and_name
from vigilo.loading.datasets.cases import StreamedCase, checked_case
from vigilo.loading.datasets.claims import Claims
from vigilo.loading.datasets.fields import FieldMap
from vigilo.loading.documents.checking import Spelling
from vigilo.loading.documents.text import TextFile
from vigilo.model.case import Case
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Locate, Problem, Problems
from vigilo.model.jsonvalue import JsonObject, well_formed
from vigilo.policy.identity import case_hash

Record: TypeAlias = tuple[int, JsonObject, Spelling]
"""A case's line, its fields, and how its numbers were written."""


class StreamedDataset(Dataset):
    def __init__(
        self, file: TextFile, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]
    ) -> None:
        self.name = file.name
        self.dataset_id = derived_uuid("dataset", unicodedata.normalize("NFC", well_formed(file.path.stem)))
        self.dataset_version = None
        self._file = file
        self._problems = problems
        self._task_types = sorted(set(task_types))
        self._maps = maps

    @abstractmethod
    def _records(self) -> Iterator[Record]:
        """Reports and skips a bad record; raises InputError if the rest of the file cannot be read."""

    def cases_among(self, claims: Claims) -> Iterator[tuple[Case, Locate]]:
        claims.begin(self.name, "the case on line {}".format)
        try:
            for line, record, spelling in self._records():
                try:
                    case = self._case(record, spelling, line, claims)
                except InputError as error:
                    self._problems.extend(error.problems, self._at(line))
                else:
                    for kind, doubt in file_references.in_case(case):
                        self._problems.warn_shared(kind, doubt, self._at(line))
                    yield case, self._at(line)
        except InputError as error:
            self._problems.extend(error.problems)

    def _case(self, record: JsonObject, spelling: Spelling, line: int, claims: Claims) -> Case:
        if type(record.get("id")) is int:  # Too common for the slow way round, through a failed validation.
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
