"""Applies `--tag`, `--case` and `--sample` to cases as they stream by."""

import heapq
from collections.abc import Iterator
from difflib import get_close_matches
from uuid import UUID

from vigilo.model.case import Case
from vigilo.model.errors import Problem, suggest
from vigilo.model.run import CaseFilter
from vigilo.model.validation import quote
from vigilo.policy.selection import admits, sample_rank, tag_digest
from vigilo.runner.prepare.request import Request

MAX_TAGS_SUGGESTED = 30


class Sieve:
    def __init__(self, request: Request) -> None:
        self._filter = CaseFilter(tags=list(request.tags), cases=list(request.cases), sample=request.sample)
        self._uuids = {_as_uuid(wanted): wanted for wanted in request.cases}
        self._unseen_tags, self._unseen_cases = set(request.tags), set(request.cases)
        self._admitted_count = 0
        self._lowest_ranks: list[int] = []

    def see(self, case: Case) -> None:
        self._unseen_tags.difference_update(case.tags)
        if (spelling := self._uuids.get(case.id, case.id)) != case.id:
            self._filter.cases = [case.id if each == spelling else each for each in self._filter.cases]
        self._unseen_cases.difference_update((spelling, case.name))
        if not admits(self._filter, case.id, case.name, map(tag_digest, case.tags)):
            return
        self._admitted_count += 1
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
        if not (self._admitted_count or self._unseen_tags or self._unseen_cases):
            yield Problem("none of those cases has one of those tags", "Drop `--tag` or `--case`.", file="--case")

    def result(self) -> CaseFilter:
        # A sample with room to spare has no cutoff: it would have drawn any case that has since been deleted.
        if len(self._lowest_ranks) == self._filter.sample:
            self._filter.sample_cutoff = f"{-self._lowest_ranks[0]:016x}"
        return self._filter


def _as_uuid(text: str) -> str:
    try:
        return str(UUID(text))
    except ValueError:
        return text
