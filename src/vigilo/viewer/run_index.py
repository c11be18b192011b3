"""Every run of the store, with just enough of each to list it, chart it and choose it."""

from dataclasses import replace
from threading import Lock

from vigilo.model.run import UNFINISHED, RunDocument
from vigilo.store.engine.database import Store
from vigilo.store.read import browsing, runs


class RunIndex:
    """A finished run never changes, so it is read once. Which runs there are is asked of the store every time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, RunDocument] = {}
        self._lock = Lock()

    def newest_first(self) -> list[RunDocument]:
        with self._lock, self._store.reading() as db:
            found = {}
            for run_id, status in browsing.newest_runs(db):
                known = self._known.get(run_id)
                if known is None or status in UNFINISHED or known.status != status:
                    known = _without_details(runs.document(db, run_id))
                found[run_id] = known
            self._known = found
        return list(found.values())


def _without_details(run: RunDocument) -> RunDocument:
    """Leaves out the parts that can be large, since thousands of runs are held."""
    summary = replace(run.summary, causes=[], tag_scores={}, flaky_cases=[], known_failures=[], evaluators=[])
    return replace(run, summary=summary, comparison=None, gate=[], profile_snapshot={})
