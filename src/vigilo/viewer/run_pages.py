"""The pages of a run, and of one of its cases."""

from vigilo.model.errors import InputError, Problem
from vigilo.model.run import RunDocument
from vigilo.report.html.baseline import CHANGES, ChosenBaseline
from vigilo.report.html.case_page import CasePage
from vigilo.report.html.listing import Links, ListPlace, case_titles
from vigilo.report.html.tables import row_of
from vigilo.store.engine.database import Store
from vigilo.store.read import browsing, records
from vigilo.viewer import lists
from vigilo.viewer.addresses import Query, listing_after, pair_links, read_choice, read_place, read_selection
from vigilo.viewer.comparisons import ComparisonCache, stored_baseline
from vigilo.viewer.lists import BACK_TO_PAIRS, CaseList, FilteredCases, PairedCases
from vigilo.viewer.pages import LIMITS, TemplateResponse, stored_execution, stored_run, view_of


def run_page(store: Store, given: Query, run: str) -> TemplateResponse:
    selection, after = read_selection(given), read_place(given)
    with store.reading() as db:
        document = stored_run(db, run)
    view = view_of(store, document)
    cases = FilteredCases(document, selection, ChosenBaseline.recorded(view))
    with store.reading() as db:
        positions, list_page = cases.page_after(db, after)
        executions = records.at(db, document.run_id, positions)
    values = {
        "view": view,
        "links": cases.links,
        "baseline": cases.baseline,
        "rows": [row_of(executions[position]) for position in positions],
        "titles": case_titles(executions.values()),
        "list_page": list_page,
        "page_size": lists.PAGE_SIZE,
    }
    return TemplateResponse("run.html", values, address=listing_after(document, selection, after))


def case_page(store: Store, given: Query, run: str, position: str, comparisons: ComparisonCache) -> TemplateResponse:
    with store.reading() as db:
        document = stored_run(db, run)
    cases, links = _list_of(store, given, document, comparisons)
    with store.reading() as db:
        execution = stored_execution(db, document, int(position))
        first_trial = execution.position - execution.trial + 1
        trials = browsing.trials_of(db, document.run_id, range(first_trial, first_trial + document.trials))
        place = cases.place_of(db, execution) if cases else ListPlace(links.comparison, BACK_TO_PAIRS)
    values = {
        "page": CasePage(execution, document, LIMITS, cases.counterpart(execution) if cases else None),
        "links": links,
        "place": place,
        "trials": trials,
        "is_pairing": cases is None,
    }
    return TemplateResponse("one_case.html", values, address=links.case(execution.position))


def _list_of(
    store: Store, given: Query, own: RunDocument, comparisons: ComparisonCache
) -> tuple[CaseList | None, Links]:
    """Gives the list that the address names, which is None while its runs are being paired, and its links."""
    if not given.get("base"):
        cases = FilteredCases(own, read_selection(given), ChosenBaseline.recorded(view_of(store, own)))
        return cases, cases.links
    change = read_choice(given, "change", CHANGES)
    with store.reading() as db:
        run = stored_run(db, given["run"]) if given.get("run") else own
        base = stored_baseline(db, run, given["base"])
    base_id = base.run_id if base else given["base"]
    if own.run_id not in (base_id, run.run_id):
        message = f"run {own.short_id} is neither of the two that the address compares"
        raise InputError(Problem(message, "Remove `base` and `run` to see the case by itself."))
    baseline = comparisons.of(base, run)
    pairs = PairedCases(baseline, change, in_baseline=own.run_id == base_id) if baseline else None
    return pairs, pair_links(own, base_id, run.run_id, change)
