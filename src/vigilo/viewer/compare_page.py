"""The page that sets two runs side by side."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from vigilo.model.comparison import CaseOutcome
from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.labels import LATEST
from vigilo.model.run import RunDocument
from vigilo.model.side_by_side import SideBySide
from vigilo.policy.redaction import redact_profile
from vigilo.report.case_summary import field
from vigilo.report.html.tables import (
    CHANGES,
    PairRow,
    change_of,
    changed_positions,
    recorded_pairs,
    row_of,
    short_title,
    side_of,
)
from vigilo.runner.commands.compare import compare_past_runs, compare_several
from vigilo.runner.prepare.past_runs import PastRun
from vigilo.store.engine.database import Store
from vigilo.store.read import records
from vigilo.support.json_diff import differences, spell_path
from vigilo.support.jsonpath import MISSING
from vigilo.viewer.addresses import Query, read_choice, read_page, run_links
from vigilo.viewer.pages import (
    PAGE_SIZE,
    RUNS_PER_PAGE,
    NotFoundError,
    TemplateResponse,
    listed_runs,
    stored_run,
    view_of,
)

Result = TypeVar("Result")

PATIENCE_SECS = 0.05
_REMEMBERED = 4


class PairedCase(NamedTuple):
    position: int
    passes: int
    baseline_position: int
    baseline_passes: int
    change: str


class ComparedRuns(NamedTuple):
    run: RunDocument
    """With the comparison, and a gate that judges it."""
    pairs: dict[str, list[PairedCase]]
    """By kind of change, in dataset order."""


class ComparisonCache:
    """Works out comparisons in the background, and remembers them. Finished runs never change, so none goes stale."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._known: dict[Hashable, Future[Any]] = {}
        self._lock = Lock()

    def of(self, base: RunDocument, run: RunDocument) -> ComparedRuns | None:
        """Gives the comparison, or None while it is being worked out. Raises InputError if there can be none."""
        return self._result((base.run_id, run.run_id), lambda: self._compare(base, run))

    def of_several(self, documents: Sequence[RunDocument]) -> SideBySide | None:
        """Works like `of`. An unfinished run is left out of the comparison, which is made again once it has ended."""
        key = tuple((run.run_id, run.status) for run in documents)
        return self._result(key, lambda: compare_several([PastRun(run, self._store) for run in documents]))

    def _result(self, key: Hashable, work: Callable[[], Result]) -> Result | None:
        with self._lock:
            is_new = key not in self._known
            future: Future[Result] = self._worker.submit(work) if is_new else self._known.pop(key)
            self._known[key] = future
            if len(self._known) > _REMEMBERED:
                del self._known[next(iter(self._known))]
        try:
            return future.result(PATIENCE_SECS if is_new else 0)
        except TimeoutError:
            return None
        except Exception:
            # The run may yet finish, and the store come back.
            with self._lock:
                self._known.pop(key, None)
            raise

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _compare(self, base: RunDocument, run: RunDocument) -> ComparedRuns:
        pairs: dict[str, list[PairedCase]] = {change: [] for change in CHANGES}

        def keep(before: CaseOutcome, after: CaseOutcome) -> None:
            change = change_of(before.passes, after.passes, run.trials)
            pairs[change].append(PairedCase(after.position, after.passes, before.position, before.passes, change))

        judged = compare_past_runs(PastRun(base, self._store), PastRun(run, self._store), keep)
        return ComparedRuns(judged, {change: sorted(some) for change, some in pairs.items()})


def compare_page(store: Store, given: Query, comparisons: ComparisonCache) -> TemplateResponse:
    """With no `base`, it is the run's own baseline, or else the last run before it on the same dataset."""
    change, number = read_choice(given, "change", CHANGES), read_page(given)
    offered = listed_runs(store, RUNS_PER_PAGE)
    with store.reading() as db:
        run = stored_run(db, given.get("run") or LATEST)
        own_baseline = run.comparison.baseline_run_id if run.comparison else None
        base_name = given.get("base") or own_baseline or _predecessor(run, offered)
        try:
            base = stored_run(db, base_name) if base_name else None
        except NotFoundError:
            if base_name != own_baseline:
                raise
            base = None
        values: dict[str, Any] = {"run": run, "base": base, "offered": _with(offered, run, base), "problems": []}
        # A rescored baseline is not stored, and a run that was cut short cannot be compared afresh.
        is_only_recorded = run.status != "completed" or (run.baseline and run.baseline.rescore)
        if run.comparison and (base is None or (base.run_id == own_baseline and is_only_recorded)):
            executions = records.at(db, run.run_id, changed_positions(run.comparison))
            values["recorded"] = list(recorded_pairs(run.comparison, executions, run_links(run)))
            return TemplateResponse("compare.html", values | {"view": view_of(store, run)})

    if base is None:
        problem = Problem(
            f"no recent run before {run.short_id} has the same dataset and trials", "Choose a baseline above."
        )
        return TemplateResponse("compare.html", values | {"problems": [problem]})
    try:
        compared = comparisons.of(base, run)
    except InputError as error:
        return TemplateResponse("compare.html", values | {"problems": error.problems}, status=400)
    if compared is None:
        # Against its own baseline, the run has the verdict already.
        return TemplateResponse(
            "compare.html", values | {"view": view_of(store, run) if base.run_id == own_baseline else None}
        )
    return TemplateResponse("compare.html", values | _results(store, base, compared, change, number))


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


def _results(store: Store, base: RunDocument, compared: ComparedRuns, change: str, number: int) -> dict[str, Any]:
    listed = compared.pairs[change] if change else chain(*compared.pairs.values())
    pairs = list(islice(listed, (number - 1) * PAGE_SIZE, number * PAGE_SIZE + 1))
    return {
        "view": view_of(store, compared.run),
        "counts": {kind: len(some) for kind, some in compared.pairs.items() if some},
        "changes": CHANGES,
        "settings": _changed_settings(base.profile_snapshot, compared.run.profile_snapshot),
        "chosen": change,
        "pairs": _rows(store, base, compared.run, pairs[:PAGE_SIZE]),
        "number": number,
        "has_more": len(pairs) > PAGE_SIZE,
    }


def _rows(store: Store, base: RunDocument, run: RunDocument, pairs: list[PairedCase]) -> list[PairRow]:
    with store.reading() as db:
        before = records.at(db, base.run_id, [pair.baseline_position for pair in pairs])
        after = records.at(db, run.run_id, [pair.position for pair in pairs])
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


def _changed_settings(before: JsonObject, after: JsonObject) -> list[tuple[str, str, str]]:
    """Gives each key's path, and its two values. The snapshots already have their credentials masked."""
    if "summary" in (before["persistence"]["mode"], after["persistence"]["mode"]):
        before, after = redact_profile(before), redact_profile(after)
    changes = []
    for change in differences(before, after):
        old, new = (None if value is MISSING else value for value in (change.expected, change.actual))
        if old is not new:
            changes.append((spell_path(change.path), field("before", old).text, field("after", new).text))
    return changes
