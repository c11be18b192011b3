"""The two lists that a case can be opened from: a run's cases, and the pairs of a comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from sqlalchemy import Connection

from vigilo.model.execution import Execution
from vigilo.model.run import RunDocument
from vigilo.report.html.baseline import ChosenBaseline, Counterpart, Pair
from vigilo.report.html.listing import Links, ListPage, ListPlace
from vigilo.report.html.tables import outcome
from vigilo.store.read import browsing
from vigilo.store.read.browsing import Cases, Found, ListFilter, Place
from vigilo.viewer.addresses import address, listing_after, pair_links, run_links

PAGE_SIZE = 100
SEARCH_LIMIT_SECS = 0.05
COUNT_LIMIT_SECS = 0.125

BACK_TO_PAIRS = "Back to the comparison"
_UNCOUNTED = browsing.MatchCount(0, is_whole=False, through=None)


class CaseList(Protocol):
    """What the page of a case asks of the list that it was opened from."""

    @property
    def links(self) -> Links: ...

    def place_of(self, db: Connection, execution: Execution) -> ListPlace:
        """Gives the execution's number, its neighbours, and the way back to the page that has its row."""

    def counterpart(self, execution: Execution) -> Counterpart | None:
        """Gives the same case in the other run of the list's comparison."""


@dataclass(frozen=True)
class FilteredCases:
    """A run's executions, errors first. Those that changed are shown against the run's own baseline."""

    run: RunDocument
    selection: ListFilter
    baseline: ChosenBaseline | None

    @property
    def links(self) -> Links:
        return run_links(self.run, self.selection)

    def page_after(self, db: Connection, after: Place | None) -> tuple[list[int], ListPage]:
        """Gives the positions of the page's rows, and the page."""
        found = self._find(db, PAGE_SIZE, after)
        # A count starts from the top, so each instalment of a long search would repeat it.
        count = _UNCOUNTED if found.out_of_time and after else self._count(db, after)
        before = None if found.out_of_time else count.through
        previous = self._page_ending(db, after, PAGE_SIZE) if after and count.through != 0 else None
        return [place.position for place in found.places], ListPage(
            max(count.total, (before or 0) + len(found.places)),
            count.is_whole,
            shown=None if before is None else range(before + 1, before + len(found.places) + 1),
            first=self._address(None) if after else None,
            previous=previous,
            next=self._address(found.resume) if found.resume else None,
            is_searching=found.out_of_time,
        )

    def place_of(self, db: Connection, execution: Execution) -> ListPlace:
        here = Place(outcome(execution), execution.position)
        just_before = here._replace(position=here.position - 1)
        count = self._count(db, here)
        number = count.through if self._find(db, 1, just_before).places == [here] else None
        # Where its number is not known, the page that starts with this case is sure to have it.
        start = just_before if count.through is None else None
        back = self._page_ending(db, here, (number - 1) % PAGE_SIZE + 1, start=just_before) if number else None
        return ListPlace(
            f"{back or self._address(start)}#row-{execution.position}",
            number=number,
            total=count.total,
            is_counted=count.is_whole,
            previous=self._neighbour(db, here, backwards=True),
            next=self._neighbour(db, here, backwards=False),
        )

    def counterpart(self, execution: Execution) -> Counterpart | None:
        pair = self.baseline.pair_of(execution) if self.baseline else None
        return self.baseline.counterparts([pair])[pair.position] if self.baseline and pair else None

    @cached_property
    def _cases(self) -> Cases:
        """A changed case's page has the baseline's reply, so a search looks there too."""
        search = self.selection.search
        others = self.baseline.counterparts(self.baseline.listed()).values() if self.baseline and search else ()
        found = (
            each for each in others if not each.reply.is_note and browsing.mentions([each.searched_values], search)
        )
        return Cases(self.run.run_id, self.selection, {each.pair.kept.case_id for each in found if each.pair.kept})

    def _find(self, db: Connection, limit: int, after: Place | None, *, backwards: bool = False) -> Found:
        time_limit_secs = SEARCH_LIMIT_SECS
        return browsing.find(
            db, self._cases, limit=limit, time_limit_secs=time_limit_secs, after=after, backwards=backwards
        )

    def _count(self, db: Connection, place: Place | None) -> browsing.MatchCount:
        return browsing.count_matches(db, self._cases, place, time_limit_secs=COUNT_LIMIT_SECS)

    def _address(self, after: Place | None) -> str:
        return listing_after(self.run, self.selection, after)

    def _page_ending(self, db: Connection, last: Place, size: int, start: Place | None = None) -> str:
        """Gives the page whose first `size` rows end at `last`. If time runs out, it starts at `start`, or there."""
        found = self._find(db, size + 1, last._replace(position=last.position + 1), backwards=True)
        if len(found.places) > size:
            return self._address(found.places[-1])
        if found.resume is None:
            return self._address(None)
        return self._address(start or found.resume._replace(position=found.resume.position - 1))

    def _neighbour(self, db: Connection, here: Place, *, backwards: bool) -> str | None:
        """If it is too far off to find now, the link is to the list, which goes on searching."""
        found = self._find(db, 1, here, backwards=backwards)
        if found.places:
            return self.links.case(found.places[0].position)
        return self._address(None if backwards else found.resume) if found.out_of_time else None


@dataclass(frozen=True)
class PairedCases:
    """The pairs of two runs, of one kind of change or of all, as seen from one of the runs."""

    baseline: ChosenBaseline
    change: str
    in_baseline: bool = False

    @property
    def links(self) -> Links:
        run, base = self.baseline.view.document, self.baseline.base
        side = base.document if base and self.in_baseline else run
        return pair_links(side, self.baseline.comparison.baseline_run_id, run.run_id, self.change)

    def page(self, number: int) -> tuple[list[Pair], ListPage]:
        pairs = self.baseline.listed(self.change)
        shown = pairs[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]
        return shown, numbered_page(len(pairs), number, PAGE_SIZE, self.address)

    def address(self, page: int | None = None) -> str:
        base_id, run_id = self.baseline.comparison.baseline_run_id, self.baseline.view.document.run_id
        return address("/compare", base=base_id, run=run_id, change=self.change, page=page)

    def place_of(self, db: Connection, execution: Execution) -> ListPlace:
        pairs, pair = self.baseline.listed(self.change), self._pair_of(execution)
        if pair is None or self.change not in ("", pair.change):
            return ListPlace(self.address(), BACK_TO_PAIRS)
        index = pairs.index(pair)
        back = f"{self.address(index // PAGE_SIZE + 1 if index >= PAGE_SIZE else None)}#pair-{pair.position}"
        previous, following = (self._link(pairs[at]) if 0 <= at < len(pairs) else None for at in (index - 1, index + 1))
        return ListPlace(back, BACK_TO_PAIRS, index + 1, len(pairs), previous=previous, next=following)

    def counterpart(self, execution: Execution) -> Counterpart | None:
        if (pair := self._pair_of(execution)) is None:
            return None
        return self.baseline.later_side(pair) if self.in_baseline else self.baseline.counterparts([pair])[pair.position]

    def _pair_of(self, execution: Execution) -> Pair | None:
        return self.baseline.pair_of(execution, in_baseline=self.in_baseline)

    def _link(self, pair: Pair) -> str | None:
        position = pair.baseline_position if self.in_baseline else pair.position
        return None if position is None else self.links.case(position)


def numbered_page(total: int, number: int, size: int, address_of: Callable[..., str]) -> ListPage:
    """Gives a page of a list that is all at hand. `address_of` takes `page`, which is None for the first."""
    start = (number - 1) * size
    return ListPage(
        total,
        shown=range(start + 1, min(start + size, total) + 1),
        first=address_of(page=None) if number > 1 else None,
        previous=address_of(page=number - 1 if number > 2 else None) if number > 1 else None,
        next=address_of(page=number + 1) if start + size < total else None,
    )
