"""A dataset that is a bare list of cases: in YAML, in JSON, or from Python."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from pydantic_core import to_json

from vigilo.loading.datasets.cases import report_doubt
from vigilo.loading.datasets.fields import FieldMap
from vigilo.loading.datasets.objects import ObjectDataset
from vigilo.loading.datasets.records import Record
from vigilo.loading.documents.document import Document
from vigilo.loading.documents.text import CASE_TOO_LARGE
from vigilo.model.config import is_ignored_key, quote
from vigilo.model.errors import KeyPath, Locate, Problem, Problems
from vigilo.model.limits import MAX_CASE_BYTES

_KEEP_THEIR_SPELLING = ("id", "task_type", "case_group", "tags")


class BareListDataset(ObjectDataset):
    def __init__(self, document: Document, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]):
        super().__init__(document.name, problems, task_types, maps)
        self._document = document
        for doubt in document.doubts:
            if not any(key in _KEEP_THEIR_SPELLING or is_ignored_key(key) for key in doubt.problem.path[1:2]):
                report_doubt(doubt, doubt.problem.path[1:], problems, document.locate)

    def _objects(self) -> Iterator[Record]:
        flaws: defaultdict[str | int, dict[KeyPath, Problem]] = defaultdict(dict)
        for path, flaw in self._document.flaws.items():
            flaws[path[0]][path[1:]] = replace(flaw, path=path[1:])
        for index, item in enumerate(self._document.value):
            if not isinstance(item, dict):
                remedy = "Write each case as `key: value` pairs, such as `- input: Hello`."
                problem = flaws[index].get(()) or Problem(f"{quote(item)} is not a case", remedy)
                self._problems.add(problem, self._at(index))
            elif len(to_json(item)) > MAX_CASE_BYTES:
                self._problems.add(CASE_TOO_LARGE, self._at(index))
            else:
                yield Record(index, item, partial(self._spelling, index), flaws.get(index, {}))

    def _spelling(self, index: int, path: KeyPath, number: float) -> str | None:
        return self._document.spelling((index, *path), number)

    def _at(self, position: int) -> Locate:
        return lambda problem: self._document.locate(problem.under(position))

    def _describe(self, position: int) -> str:
        line = self._document.line((position,))
        return f"case [{position}], on line {line}," if line else f"case [{position}]"
