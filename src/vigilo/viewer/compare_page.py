"""The page that sets two runs side by side."""

from dataclasses import replace
from typing import Any

from vigilo.model.errors import InputError, Problem
from vigilo.model.labels import LATEST
from vigilo.model.run import RunDocument
from vigilo.report.html.baseline import CHANGES
from vigilo.store.engine.database import Store
from vigilo.viewer.addresses import Query, address, own_baseline_id, read_choice, read_page
from vigilo.viewer.comparisons import ComparisonCache, stored_baseline
from vigilo.viewer.lists import PairedCases
from vigilo.viewer.pages import TemplateResponse, stored_run, view_of
from vigilo.viewer.run_index import RunIndex


def compare_page(store: Store, given: Query, comparisons: ComparisonCache, index: RunIndex) -> TemplateResponse:
    """With no `base`, it is the run's own baseline, or else the last run before it on the same dataset."""
    change, number = read_choice(given, "change", CHANGES), read_page(given)
    offered = index.newest_first()
    with store.reading() as db:
        run = stored_run(db, given.get("run") or LATEST)
        base_name = given.get("base") or own_baseline_id(run) or _predecessor(run, offered)
        base = stored_baseline(db, run, base_name) if base_name else None
    base_id = base.run_id if base else base_name
    own_address = address("/compare", base=base_id, run=run.run_id, change=change, page=given.get("page"))

    def respond(status: int = 200, **more: object) -> TemplateResponse:
        values = {"run": run, "base": base, "offered": _with(offered, run, base), "problems": [], "baseline": None}
        return TemplateResponse("compare.html", values | more, status, own_address)

    if base_id is None:
        message = f"no run before {run.short_id} has the same dataset and trials"
        return respond(problems=[Problem(message, "Choose a baseline above.")])
    try:
        baseline = comparisons.of(base, run)
    except InputError as error:
        return respond(400, problems=error.problems)
    if baseline is None:
        # Against its own baseline, the run has the verdict already.
        return respond(view=view_of(store, run) if base_id == own_baseline_id(run) else None)
    return respond(**_results(PairedCases(baseline, change), number))


def _predecessor(run: RunDocument, newest_first: list[RunDocument]) -> str | None:
    def kind(each: RunDocument) -> tuple[str, int]:
        return each.dataset.dataset_id, each.trials

    def origin(each: RunDocument) -> str:
        """Gives the run that called the agent, whose retries and rescores are no baselines for one another."""
        return origin(by_id[each.source_run_id]) if each.source_run_id in by_id else each.source_run_id or each.run_id

    by_id = {each.run_id: each for each in newest_first}
    earlier = (each for each in newest_first if each.created_at < run.created_at and each.status == "completed")
    earlier = (each for each in earlier if origin(each) != origin(run))
    return next(
        (each.run_id for each in earlier if kind(each) == kind(run) and each.filter in (None, run.filter)), None
    )


def _with(offered: list[RunDocument], *chosen: RunDocument | None) -> list[RunDocument]:
    completed = (each for each in offered if each.status == "completed")
    return list({each.run_id: each for each in (*completed, *chosen) if each}.values())


def _results(cases: PairedCases, number: int) -> dict[str, Any]:
    baseline, (pairs, list_page) = cases.baseline, cases.page(number)
    executions = baseline.view.executions.at([pair.position for pair in pairs])
    # What a run recorded of a rescored baseline is not what the baseline's own pages say.
    baseline_links = None if baseline.is_recorded else replace(cases, in_baseline=True).links
    return {
        "baseline": baseline,
        "chosen": cases.change,
        "kind_links": {change: replace(cases, change=change).address() for change in ("", *CHANGES)},
        "pairs": baseline.rows(pairs, baseline.counterparts(pairs), executions, cases.links, baseline_links),
        "list_page": list_page,
    }
