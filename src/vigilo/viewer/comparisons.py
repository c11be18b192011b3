"""Comparisons between stored runs, and the choice of the one that an address means."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import Any, TypeVar

from sqlalchemy import Connection

from vigilo.model.comparison import CaseOutcome
from vigilo.model.run import RunDocument
from vigilo.model.side_by_side import SideBySide
from vigilo.report.html.baseline import CHANGES, ChosenBaseline, Pair, change_of
from vigilo.runner.commands.compare import compare_past_runs, compare_several
from vigilo.runner.prepare.past_runs import PastRun
from vigilo.store.engine.database import Store
from vigilo.viewer.addresses import own_baseline_id
from vigilo.viewer.pages import NotFoundError, stored_run, view_of

Result = TypeVar("Result")

_FIRST_WAIT_SECS = 0.05
_MAX_CACHED = 4


def stored_baseline(db: Connection, run: RunDocument, name: str) -> RunDocument | None:
    """Gives None for the run's own baseline if the store lacks it. Any other name must be that of a stored run."""
    try:
        return stored_run(db, name)
    except NotFoundError:
        if name != own_baseline_id(run):
            raise
        return None


class ComparisonCache:
    """Works out comparisons in the background, and remembers them. Finished runs never change, so none goes stale."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._cached: dict[Hashable, Future[Any]] = {}
        self._lock = Lock()

    def of(self, base: RunDocument | None, run: RunDocument) -> ChosenBaseline | None:
        """Gives the comparison, or None while it is being worked out. Raises InputError if there can be none.

        With no `base`, it is the comparison that the run stored.
        """
        # A rescored baseline is not stored, and a run that was cut short cannot be compared afresh.
        is_only_recorded = run.status != "completed" or (run.baseline and run.baseline.rescore)
        if base is None or (base.run_id == own_baseline_id(run) and is_only_recorded):
            return ChosenBaseline.recorded(view_of(self._store, run))
        return self._result((base.run_id, run.run_id), lambda: self._compare(base, run))

    def of_several(self, documents: Sequence[RunDocument]) -> SideBySide | None:
        """Works like `of`. An unfinished run is left out of the comparison, which is made again once it has ended."""
        key = tuple((run.run_id, run.status) for run in documents)
        return self._result(key, lambda: compare_several([PastRun(run, self._store) for run in documents]))

    def _result(self, key: Hashable, work: Callable[[], Result]) -> Result | None:
        with self._lock:
            is_new = key not in self._cached
            future: Future[Result] = self._worker.submit(work) if is_new else self._cached.pop(key)
            self._cached[key] = future
            if len(self._cached) > _MAX_CACHED:
                del self._cached[next(iter(self._cached))]
        try:
            return future.result(_FIRST_WAIT_SECS if is_new else 0)
        except TimeoutError:
            return None
        except Exception:
            # The run may yet finish, and the store come back.
            with self._lock:
                self._cached.pop(key, None)
            raise

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _compare(self, base: RunDocument, run: RunDocument) -> ChosenBaseline:
        pairs: dict[str, list[Pair]] = {change: [] for change in CHANGES}

        def keep(before: CaseOutcome, after: CaseOutcome) -> None:
            change = change_of(before.passes, after.passes, run.trials)
            pairs[change].append(Pair(after.position, after.passes, before.position, before.passes, change))

        judged = compare_past_runs(PastRun(base, self._store), PastRun(run, self._store), keep)
        in_order = {change: sorted(some) for change, some in pairs.items()}
        return ChosenBaseline(view_of(self._store, judged), view_of(self._store, base), in_order)
