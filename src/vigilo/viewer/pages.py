"""What a page's function takes and gives, and what several of them need."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from vigilo.model.errors import InputError
from vigilo.model.run import RunDocument
from vigilo.report.view import Commands, RunView, StoredExecutions
from vigilo.runner.watching import is_interrupted
from vigilo.store import runs
from vigilo.store.bulk import plain
from vigilo.store.database import Store

PAGE_SIZE = 100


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
        return runs.document(db, plain(name) or "")
    except InputError as error:
        raise NotFoundError(*error.problems) from None


def view_of(store: Store, run: RunDocument) -> RunView:
    interrupted = not run.finished and is_interrupted(store, run.run_id)
    return RunView(run, StoredExecutions(store, run.run_id), Commands(store.options), interrupted=interrupted)
