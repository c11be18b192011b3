"""Two runs side by side."""

from itertools import chain, islice
from typing import Any

from vigilo.model.errors import InputError, Problem
from vigilo.model.run import RunDocument
from vigilo.report.html.pairs import CHANGES, PairRow, changed_positions, recorded_pairs, side_of
from vigilo.report.html.rows import row_of, short_title
from vigilo.store.engine.database import Store
from vigilo.store.read import browsing, runs
from vigilo.viewer.addresses import Query, read_choice, read_page, run_links
from vigilo.viewer.comparisons import Compared, Comparisons, Pair
from vigilo.viewer.pages import PAGE_SIZE, RUNS_PER_PAGE, NotFoundError, Page, listed_runs, stored_run, view_of
from vigilo.viewer.settings import changed_settings


def compare_page(store: Store, given: Query, comparisons: Comparisons) -> Page:
    """With no `base`, it is the run's own baseline, or else the last run before it on the same dataset."""
    change, number = read_choice(given, "change", CHANGES), read_page(given)
    offered = listed_runs(store, RUNS_PER_PAGE)
    with store.reading() as db:
        run = stored_run(db, given.get("run") or runs.LATEST)
        own_baseline = run.comparison.baseline_run_id if run.comparison else None
        base_name = given.get("base") or own_baseline or _predecessor(run, offered)
        try:
            base = stored_run(db, base_name) if base_name else None
        except NotFoundError:
            if base_name != own_baseline:
                raise
            base = None
        values: dict[str, Any] = {"run": run, "base": base, "offered": _with(offered, run, base), "problems": []}
        if base is None and run.comparison:
            executions = browsing.by_position(db, run.run_id, changed_positions(run.comparison))
            values["recorded"] = list(recorded_pairs(run.comparison, executions, run_links(run)))
            return Page("compare.html", values | {"view": view_of(store, run)})

    if base is None:
        problem = Problem(
            f"no recent run before {run.short_id} has the same dataset and trials", "Choose a baseline above."
        )
        return Page("compare.html", values | {"problems": [problem]})
    try:
        compared = comparisons.of(base, run)
    except InputError as error:
        return Page("compare.html", values | {"problems": error.problems}, status=400)
    if compared is None:
        # Against its own baseline, the run has the verdict already.
        return Page("compare.html", values | {"view": view_of(store, run) if base.run_id == own_baseline else None})
    return Page("compare.html", values | _results(store, base, compared, change, number))


def _predecessor(run: RunDocument, newest_first: list[RunDocument]) -> str | None:
    def kind(each: RunDocument) -> tuple[str, int]:
        return each.dataset.dataset_id, each.trials

    def origin(each: RunDocument) -> str:
        """The run that called the agent, whose retries and rescores are no baselines for one another."""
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


def _results(store: Store, base: RunDocument, compared: Compared, change: str, number: int) -> dict[str, Any]:
    listed = compared.pairs[change] if change else chain(*compared.pairs.values())
    pairs = list(islice(listed, (number - 1) * PAGE_SIZE, number * PAGE_SIZE + 1))
    return {
        "view": view_of(store, compared.run),
        "counts": {kind: len(some) for kind, some in compared.pairs.items() if some},
        "changes": CHANGES,
        "settings": changed_settings(base.profile_snapshot, compared.run.profile_snapshot),
        "chosen": change,
        "pairs": _rows(store, base, compared.run, pairs[:PAGE_SIZE]),
        "number": number,
        "has_more": len(pairs) > PAGE_SIZE,
    }


def _rows(store: Store, base: RunDocument, run: RunDocument, pairs: list[Pair]) -> list[PairRow]:
    with store.reading() as db:
        before = browsing.by_position(db, base.run_id, [pair.baseline_position for pair in pairs])
        after = browsing.by_position(db, run.run_id, [pair.position for pair in pairs])
    base_links, links = run_links(base), run_links(run)
    return [
        PairRow(
            CHANGES[pair.change],
            short_title(after[pair.position].case_name, after[pair.position].case_id),
            row_of(after[pair.position]),
            side_of(before[pair.baseline_position], pair.baseline_passes, base_links),
            side_of(after[pair.position], pair.passes, links),
        )
        for pair in pairs
    ]
