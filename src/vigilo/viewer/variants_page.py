"""The page that sets several runs beside the first."""

from contextlib import suppress

from vigilo.model.errors import InputError, Problem
from vigilo.model.run import RunDocument
from vigilo.report.html.listing import Links
from vigilo.report.variants.view import VariantsView
from vigilo.store.engine.database import Store
from vigilo.viewer.addresses import Query, address, pair_links, run_links
from vigilo.viewer.comparisons import ComparisonCache
from vigilo.viewer.pages import NotFoundError, TemplateResponse, stored_run, view_of

MAX_RUNS = 50


def variants_page(store: Store, given: Query, comparisons: ComparisonCache) -> TemplateResponse:
    """The address has `sweep`, which is any run of one, or `runs`, which are names with commas between them."""
    if swept := given.get("sweep"):
        found, missing_count = _runs_of_sweep(store, swept)
    else:
        found, missing_count = _named_runs(store, given.get("runs", "")), 0
    own = [view_of(store, run) for run in found]
    # Between two runs of a sweep, none is unfinished and the next is not stored yet.
    is_live = bool(missing_count) or not all(run.finished for run in found)
    ids = [run.run_id for run in found]
    own_address = address("/variants", sweep=ids[0]) if swept else address("/variants", runs=",".join(ids))

    def linked(run: RunDocument) -> Links:
        """A later run's case is shown against the first run, whatever baseline it was made with."""
        return pair_links(run, ids[0], run.run_id) if run.comparison and run.run_id != ids[0] else run_links(run)

    values = {"first": found[0], "view": None, "problems": (), "linked": linked, "is_live": is_live}
    try:
        compared = comparisons.of_several(found)
    except InputError as error:
        return TemplateResponse("several.html", values | {"problems": error.problems}, status=400, address=own_address)
    if compared is None:
        return TemplateResponse("several.html", values | {"is_live": True}, address=own_address)
    view = VariantsView(compared, own, in_sweep=bool(swept), missing_count=missing_count)
    return TemplateResponse("several.html", values | {"view": view}, address=own_address)


def _runs_of_sweep(store: Store, name: str) -> tuple[list[RunDocument], int]:
    """Gives those that are stored, and the number that never began or were deleted."""
    found = []
    with store.reading() as db:
        run = stored_run(db, name)
        for run_id in run.sweep:
            with suppress(NotFoundError):
                found.append(stored_run(db, run_id))
    if not found:
        raise NotFoundError(Problem(f"run {run.short_id} was not made by `vigilo run sweep`"))
    return found, len(run.sweep) - len(found)


def _named_runs(store: Store, listed: str) -> list[RunDocument]:
    if not 2 <= len(names := listed.split(",")) <= MAX_RUNS:
        remedy = "Write `?runs=BASE,RUN,RUN`, or `?sweep=RUN` for all the runs of a sweep."
        raise InputError(Problem(f"the address must name from 2 to {MAX_RUNS} runs", remedy))
    with store.reading() as db:
        return [stored_run(db, name) for name in names]
