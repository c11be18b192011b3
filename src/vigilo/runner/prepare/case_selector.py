"""From `--tag`, `--case`, `--sample` and `--failed-in` to a run's filter."""

import heapq
from collections.abc import Iterator
from difflib import get_close_matches
from uuid import UUID

from vigilo.model.case import Case
from vigilo.model.config import quote
from vigilo.model.errors import Problem, suggest
from vigilo.model.run import CaseFilter
from vigilo.policy.comparison.pairing import dataset_key
from vigilo.policy.identity import case_digests
from vigilo.policy.selection import Selection, has_derived_id, sample_rank, tag_digest
from vigilo.policy.wording import counted
from vigilo.runner.prepare.past_runs import PastRun
from vigilo.runner.prepare.request import Request

MAX_TAGS_SUGGESTED = 30


class CaseSelector:
    """Builds a run's filter as it sees each case of the dataset. `failed_in` is the run that the request names so."""

    def __init__(self, request: Request, failed_in: PastRun | None) -> None:
        self._filter = CaseFilter(tags=list(request.tags), cases=list(request.cases), sample=request.sample)
        self._uuids = {_as_uuid(wanted): wanted for wanted in request.cases}
        self._selection = Selection(CaseFilter(tags=list(request.tags), cases=[*request.cases, *self._uuids]))
        self._unseen_tags, self._unseen_cases = set(request.tags), set(request.cases)
        self._failures = _Failures(failed_in) if failed_in else None
        self._admitted_count = 0
        self._chosen: list[str] = []
        self._lowest_ranks: list[int] = []

    def see(self, case: Case) -> None:
        self._unseen_tags.difference_update(case.tags)
        if (spelling := self._uuids.get(case.id, case.id)) != case.id:
            self._filter.cases = [case.id if each == spelling else each for each in self._filter.cases]
        self._unseen_cases.difference_update((spelling, case.name))
        if self._failures and not self._failures.include(case):
            return
        if not self._selection.admits(case.id, case.name, map(tag_digest, case.tags)):
            return
        self._admitted_count += 1
        if self._failures:
            self._chosen.append(case.id)
        if sample := self._filter.sample:
            # Negated, so that the top of the heap is the first to make room.
            push = heapq.heappush if len(self._lowest_ranks) < sample else heapq.heappushpop
            push(self._lowest_ranks, -int(sample_rank(case.id), 16))

    def problems(self, dataset_tags: set[str]) -> Iterator[Problem]:
        """A misspelt tag beside a right one would otherwise shrink the run unnoticed."""
        for tag in sorted(self._unseen_tags):
            nearest = get_close_matches(tag, dataset_tags, n=MAX_TAGS_SUGGESTED, cutoff=0)
            yield Problem(f"no case has the tag {quote(tag)}", suggest(tag, nearest), file="--tag")
        for name in sorted(self._unseen_cases):
            yield Problem(f"no case has the id {quote(name)}", "Give a whole id, as the dataset has it.", file="--case")
        if self._admitted_count or self._unseen_tags or self._unseen_cases:
            return
        if self._failures:
            message = f"none of these cases failed in run {self._failures.run.short_id}, so there is nothing to test"
            yield Problem(message, "Name another run, or drop the option.", file="--failed-in")
        else:
            yield Problem("none of those cases has one of those tags", "Drop `--tag` or `--case`.", file="--case")

    def warnings(self) -> Iterator[Problem]:
        if self._failures and (lost := len(self._failures.unseen)):
            message = f"the dataset lacks {counted(lost, 'case')} that failed in run {self._failures.run.short_id}"
            yield Problem(message, "A case with no id is another case once its input is edited.", file="--failed-in")

    def result(self) -> CaseFilter:
        # A sample with room to spare has no cutoff: it would have drawn any case that has since been deleted.
        if len(self._lowest_ranks) == self._filter.sample:
            self._filter.sample_cutoff = f"{-self._lowest_ranks[0]:016x}"
        if self._failures:
            self._filter.cases, self._filter.failed_in = self._chosen, self._failures.run.run_id
        return self._filter


class _Failures:
    """The cases that did not pass every trial of a run. One with no id is known by what it asks."""

    def __init__(self, past: PastRun) -> None:
        past.require_finished()
        self.run = past.document
        failed = (each for each in past.outcomes(None) if each.passes < self.run.trials)
        self._keys = {dataset_key(each) or each.case_id for each in failed}
        self.unseen = set(self._keys)

    def include(self, case: Case) -> bool:
        keys = {case.id, case_digests(case, ()).asked} if has_derived_id(case.id, case.name) else {case.id}
        self.unseen -= keys
        return not self._keys.isdisjoint(keys)


def _as_uuid(text: str) -> str:
    try:
        return str(UUID(text))
    except ValueError:
        return text
