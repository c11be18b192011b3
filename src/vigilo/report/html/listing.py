"""The list that a reader is in: its links, a page of it, a case's place in it, and the titles of its rows.

The viewer fills these in from the address. The HTML report has no server, so `file.js` fills in the same markup.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import groupby, pairwise
from os.path import commonprefix
from typing import NamedTuple, Protocol
from urllib.parse import urlencode

from vigilo.store.read.browsing import ListFilter

_FITS_A_COLUMN = 16
_LONG_NAME = 44
# A shortened name keeps this many characters at each end, and on each side of a difference.
_CONTEXT = 7


def query(**fields: object) -> str:
    """Gives a query string without the fields that are empty."""
    return urlencode({name: value for name, value in fields.items() if value})


@dataclass(frozen=True, slots=True)
class Links:
    """The addresses that lead from a run's list, or from a case that was opened in it."""

    run: str
    case_pattern: str
    comparison: str
    selection: ListFilter = field(default_factory=ListFilter)

    def cases(self, **changes: str) -> str:
        """Gives the list with these filters changed, and the others kept."""
        return self.only(**asdict(self.selection) | changes)

    def only(self, **filters: str) -> str:
        return f"{self.run}?{query(**filters)}"

    def case(self, position: int) -> str:
        return self.case_pattern.format(position)


IN_FILE = Links("#", "#case-{}", "#comparison")


class ListPage(NamedTuple):
    """The rows on show, as a part of their list."""

    total: int
    is_counted: bool = True
    """If not, counting took too long, and there are at least `total`."""
    shown: range | None = None
    """These are the rows' numbers, from 1, if they are known."""
    first: str | None = None
    previous: str | None = None
    next: str | None = None
    is_searching: bool = False
    """The page is not full yet, and `next` goes on filling it."""


class ListPlace(NamedTuple):
    """Where an open case is in its list."""

    back: str
    back_label: str = "All cases"
    number: int | None = None
    """It counts from 1. It is None if that is not known, or if the case is not in the list."""
    total: int = 0
    is_counted: bool = True
    previous: str | None = None
    next: str | None = None


class Named(Protocol):
    @property
    def case_id(self) -> str: ...

    @property
    def case_name(self) -> str | None: ...


def short_title(case_name: str | None, case_id: str) -> str:
    """Ids that people write differ at the end."""
    return case_name or f"…{case_id[-8:]}"


def case_titles(cases: Iterable[Named]) -> dict[str, str]:
    """Gives each case id a short title that no other of these cases has."""
    titles = {case.case_id: short_title(case.case_name, case.case_id) for case in cases}
    uses = Counter(titles.values())
    titles = {case_id: title if uses[title] == 1 else case_id for case_id, title in titles.items()}
    short = short_names(titles.values())
    return {case_id: short[title] for case_id, title in titles.items()}


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Shortens each long name, keeping its ends and every place at which it parts from the others."""
    ordered = sorted(set(names))
    forks = {commonprefix(neighbours) for neighbours in pairwise(ordered)}  # noqa: RUF071 (text, not paths)
    lengths = set(map(len, forks))
    return {name: _keeping(name, [end for end in lengths if name[:end] in forks]) for name in ordered}


def _keeping(name: str, places: list[int]) -> str:
    if len(name) <= _LONG_NAME:
        return name
    kept = {index for place in (_CONTEXT, *places, len(name)) for index in range(place - _CONTEXT, place + _CONTEXT)}
    stretches = ((is_kept, list(indexes)) for is_kept, indexes in groupby(range(len(name)), kept.__contains__))
    return "".join(name[each[0] : each[-1] + 1] if is_kept or len(each) < 3 else "…" for is_kept, each in stretches)


def name_width(titles: Iterable[str]) -> str:
    return "wide" if any(len(title) > _FITS_A_COLUMN for title in titles) else "medium"
