"""Which case of a run is which case of its baseline."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import groupby
from typing import Protocol, TypeAlias

from vigilo.model.comparison import CaseOutcome

Match: TypeAlias = tuple[CaseOutcome | None, CaseOutcome | None]
"""The baseline's side, and the run's. One of them may be missing."""

# Cases that ask the same thing go to their closest likeness first.
_LIKENESSES: tuple[Callable[[CaseOutcome], Hashable], ...] = (
    lambda case: (case.digests, case.plan_hash),
    lambda case: case.digests and case.digests.expected,
    lambda case: None,
)


class Sorter(Protocol):
    """Holds any number of matches, and gives them back in order of key."""

    def __setitem__(self, key: str, item: Match) -> None: ...

    def __iter__(self) -> Iterator[Match]: ...


def matches(baseline: Iterable[CaseOutcome], run: Iterable[CaseOutcome], sorter: Sorter) -> Iterator[Match]:
    """Every case of either side, once. Both sides must be sorted by case id, and `sorter` must be empty."""
    for before, after in _by_id(baseline, run):
        case = before or after
        assert case is not None
        if (before and after) or case.digests is None or not _has_derived_id(case):
            yield before, after
        else:
            # Any edit changes an id that was derived from content, so such a case is known by what it asks.
            sorter[f"{case.digests.asked} {before is None} {case.position:012}"] = before, after
    for _, alike in groupby(sorter, _asked):
        yield from _by_content(list(alike))


def _by_id(baseline: Iterable[CaseOutcome], run: Iterable[CaseOutcome]) -> Iterator[Match]:
    remaining = iter(baseline)
    before = next(remaining, None)
    for after in run:
        while before and before.case_id < after.case_id:
            yield before, None
            before = next(remaining, None)
        if before and before.case_id == after.case_id:
            yield before, after
            before = next(remaining, None)
        else:
            yield None, after
    while before:
        yield before, None
        before = next(remaining, None)


def _has_derived_id(case: CaseOutcome) -> bool:
    """A derived UUID is of version 8. One that was derived from a written id has that id as its name."""
    return case.case_name is None and case.case_id[14:15] == case.case_id[19:20] == "8"


def _asked(match: Match) -> str | None:
    case = match[0] or match[1]
    return case.digests.asked if case and case.digests else None


def _by_content(alike: list[Match]) -> Iterator[Match]:
    olds = [before for before, _ in alike if before]
    news = [after for _, after in alike if after]
    for likeness in _LIKENESSES:
        waiting: defaultdict[Hashable, deque[CaseOutcome]] = defaultdict(deque)
        for before in olds:
            waiting[likeness(before)].append(before)
        unmatched = []
        for after in news:
            if candidates := waiting[likeness(after)]:
                yield candidates.popleft(), after
            else:
                unmatched.append(after)
        olds, news = [before for rest in waiting.values() for before in rest], unmatched
    yield from ((before, None) for before in olds)
    yield from ((None, after) for after in news)
