"""What every page of the viewer is made with."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from vigilo.model.errors import InputError, Problem
from vigilo.model.execution import Execution
from vigilo.model.run import RunDocument
from vigilo.report.html.values import DisplayLimits
from vigilo.report.view import BaselineSources, Commands, RunView, StoredExecutions
from vigilo.runner.commands.watch import stall_of
from vigilo.store.engine.database import Store
from vigilo.store.read import records, runs

LIMITS = DisplayLimits(chars=200_000, items=500)


@dataclass(frozen=True, slots=True)
class TemplateResponse:
    """What a page's function gives the server to render."""

    template: str
    values: dict[str, Any]
    status: int = 200
    address: str | None = None
    """This address names the page's runs by id. The browser keeps to it, since `latest` and labels move on."""


class NotFoundError(InputError):
    pass


def stored_run(db: Connection, name: str) -> RunDocument:
    """Finds a run in the store, and never an export: an address must not be able to name a file."""
    try:
        return runs.document(db, name, decides_gate=False)
    except InputError as error:
        raise NotFoundError(*error.problems) from None


def stored_execution(db: Connection, run: RunDocument, position: int) -> Execution:
    if (execution := records.at(db, run.run_id, [position]).get(position)) is None:
        remedy = f"Its cases are numbered from 0 to {run.expected_execution_count - 1}."
        raise NotFoundError(Problem(f"run {run.short_id} has no case {position}", remedy))
    return execution


def view_of(store: Store, run: RunDocument) -> RunView:
    executions, baselines = StoredExecutions(store, run.run_id), BaselineSources(store)
    return RunView(run, executions, Commands(store.options), stall=stall_of(store, run), baselines=baselines)
