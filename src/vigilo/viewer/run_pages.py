"""The list of runs, a run, and one of its cases."""

from dataclasses import asdict

from sqlalchemy import Connection

from vigilo.model.errors import Problem
from vigilo.model.run import RunDocument
from vigilo.report.html.case import CasePage
from vigilo.report.html.links import Links
from vigilo.report.html.pairs import recorded_changes
from vigilo.report.html.rows import outcome, row_of
from vigilo.report.html.values import Room
from vigilo.store.engine.database import NoStoreError, Store
from vigilo.store.read import browsing, records
from vigilo.store.read.browsing import Place, Selection
from vigilo.viewer.addresses import Query, listing_after, read_page, read_place, read_selection, run_links
from vigilo.viewer.pages import PAGE_SIZE, RUNS_PER_PAGE, NotFoundError, Page, listed_runs, stored_run, view_of
from vigilo.viewer.trends import trends

SEARCH_PATIENCE_SECS = 0.1

_ROOM = Room(chars=200_000, items=500)


def runs_page(store: Store, given: Query) -> Page:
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
    return Page("runs.html", values)


def run_page(store: Store, given: Query, run: str) -> Page:
    selection, after = read_selection(given), read_place(given)
    with store.reading() as db:
        document = stored_run(db, run)
        found = browsing.find(
            db, document.run_id, selection, limit=PAGE_SIZE, patience_secs=SEARCH_PATIENCE_SECS, after=after
        )
        executions = browsing.by_position(db, document.run_id, [place.position for place in found.places])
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
    return Page("run.html", values)


def case_page(store: Store, given: Query, run: str, position: str) -> Page:
    selection, after = read_selection(given), read_place(given)
    with store.reading() as db:
        document = stored_run(db, run)
        found = records.at(db, document.run_id, [int(position)])
        if not found:
            remedy = f"Its cases are numbered from 0 to {document.expected_execution_count - 1}."
            raise NotFoundError(Problem(f"run {document.short_id} has no case {position}", remedy))
        execution = found[0]
        first_trial, here = execution.position - execution.trial + 1, Place(outcome(execution), execution.position)
        links = run_links(document, selection, after)
        values = {
            "page": CasePage(execution, document, _ROOM),
            "links": links,
            "listing": f"{listing_after(document, selection, after)}#row-{execution.position}",
            "trials": browsing.trials_of(db, document.run_id, range(first_trial, first_trial + document.trials)),
            "previous": _neighbour(db, document, selection, links, here, backwards=True),
            "next": _neighbour(db, document, selection, links, here, backwards=False),
        }
    return Page("one_case.html", values)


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
