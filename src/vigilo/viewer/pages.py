"""What a page's function gives, and what several of them need."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection

from vigilo.model.errors import InputError
from vigilo.model.run import UNFINISHED, RunDocument
from vigilo.report.view import Commands, RunView, StoredExecutions
from vigilo.runner.commands.watch import is_interrupted
from vigilo.store.engine.bulk import plain
from vigilo.store.engine.database import Store
from vigilo.store.read import browsing, runs

PAGE_SIZE = 100
RUNS_PER_PAGE = 30


@dataclass(frozen=True, slots=True)
class Page:
    template: str
    values: dict[str, Any] = field(default_factory=dict)
    status: int = 200


class NotFoundError(InputError):
    pass


def stored_run(db: Connection, name: str) -> RunDocument:
    """Never an export: an address must not be able to name a file."""
    try:
        return runs.document(db, plain(name) or "", decides_gate=False)
    except InputError as error:
        raise NotFoundError(*error.problems) from None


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


def view_of(store: Store, run: RunDocument) -> RunView:
    interrupted = not run.finished and is_interrupted(store, run.run_id)
    return RunView(run, StoredExecutions(store, run.run_id), Commands(store.options), interrupted=interrupted)
