"""A dataset that is one document, with its cases in a list."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pydantic_core import to_json

from vigilo.loading.datasets.cases import (
    FREE_FORM_FIELDS,
    Dataset,
    DatasetFile,
    ListedCase,
    checked_case,
    report_doubt,
    report_file_references,
)
from vigilo.loading.datasets.ids import Claims
from vigilo.loading.documents.document import Document, checked
from vigilo.loading.documents.text import CASE_TOO_LARGE
from vigilo.model.case import NIL_ID, Case
from vigilo.model.errors import InputError, KeyPath, Locate, Problem, Problems
from vigilo.model.jsonvalue import Json
from vigilo.model.limits import MAX_CASE_BYTES


class ListedDataset(Dataset):
    def __init__(self, document: Document, problems: Problems) -> None:
        self.name = document.name
        self._document = document
        self._problems = problems

        self._flaws_by_case: defaultdict[int, dict[KeyPath, Problem]] = defaultdict(dict)
        other_flaws = {}
        for path, flaw in document.flaws.items():
            if len(path) > 1 and path[0] == "cases" and isinstance(path[1], int):
                self._flaws_by_case[path[1]][path[2:]] = replace(flaw, path=path[2:])
            else:
                other_flaws[path] = flaw

        for doubt in document.doubts:
            # Elsewhere, a number where text is due keeps its spelling.
            if len(path := doubt.problem.path) > 2 and path[0] == "cases" and path[2] in FREE_FORM_FIELDS:
                report_doubt(doubt, path[2:], problems, document.locate)

        # Cases are checked one at a time, so that the sound ones go on to the profile's checks.
        head = dict(document.value)
        self._records: list[Json] = head.pop("cases") if isinstance(head.get("cases"), list) else []
        try:
            fields = checked(DatasetFile, head, document.spelling, other_flaws)
            self.dataset_id, self.dataset_version = fields.dataset_id, fields.dataset_version
        except InputError as error:
            problems.extend(
                error.problems if "dataset_id" in head else map(_offer_list, error.problems), document.locate
            )
            self.dataset_id = NIL_ID

    def cases_among(self, claims: Claims) -> Iterator[tuple[Case, Locate]]:
        claims.begin(self.name, self._describe)
        for index, record in enumerate(self._records):
            locate = partial(self._locate, index)
            try:
                case = self._case(index, record)
            except InputError as error:
                self._problems.extend(error.problems, locate)
                continue
            if (earlier := claims.claim(case.id, index)) is None:
                report_file_references(record, self._problems, locate)
                yield case, locate
            else:
                repeat = Problem(f"has the id {case.id} too", "Give each case an id of its own.", ("id",))
                self._problems.add(repeat, partial(self._locate_repeat, index, claims, earlier))

    def _case(self, index: int, record: Json) -> Case:
        if len(to_json(record)) > MAX_CASE_BYTES:
            raise InputError(CASE_TOO_LARGE)
        fields = checked_case(ListedCase, record, partial(self._spelling, index), self._flaws_by_case.get(index, {}))
        return fields.to_case(fields.id, fields.task_type)

    def _spelling(self, index: int, path: KeyPath, number: float) -> str | None:
        return self._document.spelling(("cases", index, *path), number)

    def _locate(self, index: int, problem: Problem) -> Problem:
        return self._document.locate(problem.under("cases", index))

    def _locate_repeat(self, index: int, claims: Claims, earlier: int, problem: Problem) -> Problem:
        return self._locate(index, replace(problem, message=f"{claims.describe(earlier)} {problem.message}"))

    def _describe(self, index: int) -> str:
        line = self._document.line(("cases", index, "id"))
        return f"cases[{index}], on line {line}," if line else f"cases[{index}]"


def _offer_list(problem: Problem) -> Problem:
    remedy = "Add a UUID. Or make the file a bare list of cases, with no `cases:` above it, which needs no UUIDs."
    return replace(problem, remedy=remedy) if problem.path == ("dataset_id",) else problem
