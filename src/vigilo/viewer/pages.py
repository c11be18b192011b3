"""The pages that list runs, show a run, and show one of its cases."""

from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection

from vigilo.model.errors import InputError, Problem
from vigilo.model.run import UNFINISHED, RunDocument
from vigilo.report.html.case_page import CasePage, DisplayLimits
from vigilo.report.html.tables import Links, outcome, recorded_changes, row_of
from vigilo.report.view import Commands, RunView, StoredExecutions
from vigilo.runner.commands.watch import is_interrupted
from vigilo.store.engine.database import NoStoreError, Store
from vigilo.store.read import browsing, records, runs
from vigilo.store.read.browsing import Place, Selection
from vigilo.viewer.addresses import Query, listing_after, read_page, read_place, read_selection, run_links
from vigilo.viewer.trends import trends

PAGE_SIZE = 100
RUNS_PER_PAGE = 30
SEARCH_PATIENCE_SECS = 0.1

_LIMITS = DisplayLimits(chars=200_000, items=500)


@dataclass(frozen=True, slots=True)
class TemplateResponse:
    """What a page's function gives the server to render."""

    template: str
    values: dict[str, Any]
    status: int = 200


class NotFoundError(InputError):
    pass


def runs_page(store: Store, given: Query) -> TemplateResponse:
    number, profile = read_page(given), given.get("profile", "")
    try:
        found = listed_runs(store, RUNS_PER_PAGE + 1, (number - 1) * RUNS_PER_PAGE, profile)
    except NoStoreError:
        found = []
    listed = found[:RUNS_PER_PAGE]
    # Runs of different profiles measure different things, and a line through them would mean nothing.
    profiles = list(dict.fromkeys(run.profile.profile_id for run in listed))
    charted = [run for run in reversed(listed) if run.profile.profile_id == profiles[0]]
    values = {
        "views": [view_of(store, run) for run in listed],
        "profile": profile,
        "profiles": profiles,
        "trends": trends(charted),
        "number": number,
        "has_older": len(found) > RUNS_PER_PAGE,
        "store_name": store.name,
    }
    return TemplateResponse("runs.html", values)


def run_page(store: Store, given: Query, run: str) -> TemplateResponse:
    selection, after = read_selection(given), read_place(given)
    with store.reading() as db:
        document = stored_run(db, run)
        found = browsing.find(
            db, document.run_id, selection, limit=PAGE_SIZE, patience_secs=SEARCH_PATIENCE_SECS, after=after
        )
        executions = records.at(db, document.run_id, [place.position for place in found.places])
    values = {
        "view": view_of(store, document),
        "links": run_links(document, selection, after),
        "changed": recorded_changes(document.comparison),
        "selection": asdict(selection),
        "rows": [row_of(executions[place.position]) for place in found.places],
        "first_page": after and listing_after(document, selection, None),
        "next_page": found.resume and listing_after(document, selection, found.resume),
        "searching": found.out_of_time,
        "page_size": PAGE_SIZE,
    }
    return TemplateResponse("run.html", values)


def case_page(store: Store, given: Query, run: str, position: str) -> TemplateResponse:
    selection, after = read_selection(given), read_place(given)
    with store.reading() as db:
        document = stored_run(db, run)
        execution = records.at(db, document.run_id, [int(position)]).get(int(position))
        if execution is None:
            remedy = f"Its cases are numbered from 0 to {document.expected_execution_count - 1}."
            raise NotFoundError(Problem(f"run {document.short_id} has no case {position}", remedy))
        first_trial, here = execution.position - execution.trial + 1, Place(outcome(execution), execution.position)
        links = run_links(document, selection, after)
        values = {
            "page": CasePage(execution, document, _LIMITS),
            "links": links,
            "listing": f"{listing_after(document, selection, after)}#row-{execution.position}",
            "trials": browsing.trials_of(db, document.run_id, range(first_trial, first_trial + document.trials)),
            "previous": _neighbour(db, document, selection, links, here, backwards=True),
            "next": _neighbour(db, document, selection, links, here, backwards=False),
        }
    return TemplateResponse("one_case.html", values)


def _neighbour(
    db: Connection, run: RunDocument, selection: Selection, links: Links, here: Place, backwards: bool
) -> str | None:
    """If it is too far off to find now, the link is to the list, which goes on searching."""
    patience_secs = SEARCH_PATIENCE_SECS / 2
    found = browsing.find(
        db, run.run_id, selection, limit=1, patience_secs=patience_secs, after=here, backwards=backwards
    )
    if found.places:
        return links.case(found.places[0].position)
    return listing_after(run, selection, None if backwards else found.resume) if found.out_of_time else None


def stored_run(db: Connection, name: str) -> RunDocument:
    """Finds a run in the store, and never an export: an address must not be able to name a file."""
    try:
        return runs.document(db, name, decides_gate=False)
    except InputError as error:
        raise NotFoundError(*error.problems) from None


def view_of(store: Store, run: RunDocument) -> RunView:
    interrupted = not run.finished and is_interrupted(store, run.run_id)
    return RunView(run, StoredExecutions(store, run.run_id), Commands(store.options), interrupted=interrupted)


def listed_runs(store: Store, limit: int, offset: int = 0, profile_id: str = "") -> list[RunDocument]:
    """Newest first, without their comparisons."""
    with store.reading() as db:
        found = browsing.newest_runs(db, profile_id, limit, offset)
    return [(_listed if status in UNFINISHED else _listed_once)(store, run_id) for run_id, status in found]


def _listed(store: Store, run_id: str) -> RunDocument:
    with store.reading() as db:
        return replace(stored_run(db, run_id), comparison=None)


# A finished run never changes, and the list of runs is asked for every second or two.
_listed_once = lru_cache(maxsize=256)(_listed)
