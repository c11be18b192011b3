"""Comparisons, worked out in the background and remembered. Finished runs never change, so none goes stale."""

from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import NamedTuple

from vigilo.model.comparison import CaseOutcome
from vigilo.model.run import RunDocument
from vigilo.report.html.pairs import CHANGES, change_of
from vigilo.runner.commands.compare import compare_past_runs
from vigilo.runner.prepare.past_runs import PastRun
from vigilo.store.engine.database import Store

PATIENCE_SECS = 0.05
_REMEMBERED = 4


class Pair(NamedTuple):
    position: int
    passes: int
    baseline_position: int
    baseline_passes: int
    change: str


class Compared(NamedTuple):
    run: RunDocument
    """With the comparison, and a gate that judges it."""
    pairs: dict[str, list[Pair]]
    """By kind of change, in dataset order."""


class Comparisons:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._known: dict[tuple[str, str], Future[Compared]] = {}
        self._lock = Lock()

    def of(self, base: RunDocument, run: RunDocument) -> Compared | None:
        """None while it is being worked out. Raises InputError if the two cannot be compared."""
        key = (base.run_id, run.run_id)
        with self._lock:
            is_new = key not in self._known
            future = self._known.pop(key, None) or self._worker.submit(self._compare, base, run)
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

    def _compare(self, base: RunDocument, run: RunDocument) -> Compared:
        pairs: dict[str, list[Pair]] = {change: [] for change in CHANGES}

        def keep(before: CaseOutcome, after: CaseOutcome) -> None:
            change = change_of(before.passes, after.passes, run.trials)
            pairs[change].append(Pair(after.position, after.passes, before.position, before.passes, change))

        judged = compare_past_runs(PastRun(base, self._store), PastRun(run, self._store), keep)
        return Compared(judged, {change: sorted(some) for change, some in pairs.items()})
