"""The viewer's addresses, written and read. All that a page shows follows from its address."""

import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields
from typing import TypeAlias

from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem, suggest
from vigilo.model.run import RunDocument
from vigilo.report.html.listing import Links, query
from vigilo.store.read.browsing import SECTIONS, ListFilter, Place

Query: TypeAlias = Mapping[str, str]

MAX_SEARCH_CHARS = 200

_NUMBER = re.compile("[0-9]{1,9}")


def address(path: str, **fields: object) -> str:
    return f"{path}?{query(**fields)}".removesuffix("?")


def own_baseline_id(run: RunDocument) -> str | None:
    return run.comparison.baseline_run_id if run.comparison else None


def run_links(run: RunDocument, selection: ListFilter | None = None) -> Links:
    """A case's address keeps its list's filters, for its neighbours and for the way back."""
    path, selection = f"/runs/{run.run_id}", selection or ListFilter()
    case = address(f"{path}/cases/{{}}", **asdict(selection))
    return Links(path, case, address("/compare", base=own_baseline_id(run), run=run.run_id), selection)


def pair_links(side: RunDocument, base_id: str, run_id: str, change: str = "") -> Links:
    """Gives the links of either of two compared runs. A case's address names both, and so keeps its baseline."""
    path, compared = f"/runs/{side.run_id}", {"base": base_id, "run": run_id, "change": change}
    return Links(path, address(f"{path}/cases/{{}}", **compared), address("/compare", **compared))


def review_address(run: RunDocument, page: int | str = "") -> str:
    return f"/runs/{run.run_id}/review/{page}".removesuffix("/")


def listing_after(run: RunDocument, selection: ListFilter, place: Place | None) -> str:
    return address(f"/runs/{run.run_id}", **asdict(selection), after=_spelled(place))


def _spelled(place: Place | None) -> str | None:
    return f"{place.section}-{place.position}" if place else None


def read_selection(given: Query) -> ListFilter:
    values = {field.name: given.get(field.name, "") for field in fields(ListFilter)}
    values["verdict"] = read_choice(given, "verdict", SECTIONS)
    values["finding"] = read_choice(given, "finding", ["error"])
    values["search"] = read_search(given)
    return ListFilter(**values)


def read_search(given: Query) -> str:
    if len(search := given.get("search", "").strip()) > MAX_SEARCH_CHARS:
        raise _bad("search", search, f"Search for at most {MAX_SEARCH_CHARS} characters.")
    return search


def read_choice(given: Query, name: str, choices: Collection[str]) -> str:
    if (value := given.get(name, "")) and value not in choices:
        raise _bad(name, value, suggest(value, choices))
    return value


def read_place(given: Query) -> Place | None:
    if not (after := given.get("after")):
        return None
    section, _, position = after.partition("-")
    if section not in SECTIONS or not (position == "-1" or _NUMBER.fullmatch(position)):
        raise _bad("after", after, "Remove it to start from the first case.")
    return Place(section, int(position))


def read_page(given: Query) -> int:
    return read_number(given, "page", least=1) or 1


def read_number(given: Query, name: str, *, least: int = 0) -> int | None:
    if not (written := given.get(name)):
        return None
    if not _NUMBER.fullmatch(written) or int(written) < least:
        raise _bad(name, written, f"Give a whole number, {least} or more.")
    return int(written)


def _bad(name: str, value: str, remedy: str) -> InputError:
    return InputError(Problem(f"the address has {quote(value)} for `{name}`", remedy))
