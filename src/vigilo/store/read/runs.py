"""Runs: finding them, reading their documents and ending them."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, func, select, update

from vigilo.model.errors import InputError, Problem
from vigilo.model.execution import Verdict
from vigilo.model.jsonvalue import JsonObject, dump, load
from vigilo.model.run import UNFINISHED, RunDocument, RunStatus
from vigilo.model.validation import quote
from vigilo.store.engine import locks
from vigilo.store.engine.bulk import askable
from vigilo.store.engine.tables import chunks, executions, runs

LATEST = "latest"
SHORTEST_TRUSTED_PREFIX = 4


@dataclass(slots=True, kw_only=True)
class RunSetup:
    """What executing a run takes beyond its document. It is never shown: `profile` may hold a literal credential."""

    profile: JsonObject
    evaluator_paths: list[str]
    origins: dict[str, str] = field(default_factory=dict)
    """For the agent's and each judge's URL as written, the hash of the origin that it resolved to."""
    baseline_run_id: str | None = None
    replies_from: str | None = None
    """For a rescore, the id or the export of the run whose replies it evaluates."""
    queued: bool = False
    """Workers execute it, and no single process owns it."""
    capped: bool = False
    """Its agent or a judge has a rate cap, so workers take turns at it."""


def resolve(db: Connection, name: str, *, decides_gate: bool) -> str:
    """The id of the run that a person means by an id, a label, a prefix of an id or `latest`."""
    name = askable(name)
    newest = select(runs.c.id).order_by(runs.c.created_at.desc())
    exact = [newest] if name == LATEST else [newest.where(runs.c.id == name), newest.where(runs.c.label == name)]
    for query in exact:
        if run_id := db.scalar(query.limit(1)):
            return str(run_id)
    matches = db.scalars(newest.where(runs.c.id.startswith(name.lower(), autoescape=True)).limit(4)).all()
    if not name or not matches:
        remedy = "Give a run's id, the start of one, a label or `latest`. `vigilo run list` shows them."
        raise InputError(Problem(f"no stored run matches {quote(name)}", remedy))
    # A label that was never given, such as `a` or `42`, would otherwise name some unrelated run.
    if decides_gate and len(name) < SHORTEST_TRUSTED_PREFIX:
        message = f"no run has the label {quote(name)}, and as the start of an id it is too short to decide a gate"
        raise InputError(Problem(message, f"Give a label, or at least {SHORTEST_TRUSTED_PREFIX} characters of the id."))
    if len(matches) > 1:
        raise InputError(Problem(f"{quote(name)} starts several run ids: {', '.join(matches)}", "Type more of the id."))
    return str(matches[0])


def document(db: Connection, name: str, *, decides_gate: bool = True) -> RunDocument:
    run_id = resolve(db, name, decides_gate=decides_gate)
    row = db.execute(select(runs.c.status, runs.c.document).where(runs.c.id == run_id)).one()
    return _document(db, row)


def newest(db: Connection, limit: int, offset: int = 0) -> list[RunDocument]:
    query = select(runs.c.status, runs.c.document).order_by(runs.c.created_at.desc()).limit(limit).offset(offset)
    return [_document(db, row) for row in db.execute(query).all()]


def setup(db: Connection, run_id: str) -> RunSetup:
    return RunSetup(**load(db.execute(select(runs.c.setup).where(runs.c.id == run_id)).scalar_one()))


def is_unfinished(db: Connection, run_id: str) -> bool:
    return db.scalar(select(runs.c.status).where(runs.c.id == run_id)) in UNFINISHED


def unfinished_ids(db: Connection) -> list[str]:
    """Oldest first."""
    return list(db.scalars(select(runs.c.id).where(runs.c.status.in_(UNFINISHED)).order_by(runs.c.created_at)))


def verdict_counts(db: Connection, run_id: str) -> dict[Verdict, int]:
    query = select(executions.c.verdict, func.count()).group_by(executions.c.verdict)
    ended = query.where(executions.c.run_id == run_id, executions.c.verdict.is_not(None))
    counts: dict[Verdict, int] = {"passed": 0, "failed": 0, "error": 0}
    counts.update(db.execute(ended).all())
    return counts


def mark_running(db: Connection, run_id: str) -> None:
    db.execute(update(runs).where(runs.c.id == run_id, runs.c.status == "pending").values(status="running"))


def close(db: Connection, run_id: str, status: RunStatus) -> bool:
    """Shuts out every other writer and cancels what is left. False if the run has ended already.

    The caller decides the gate and calls `save_outcome` in the same transaction.
    """
    locks.hold(db, run_id)
    if not is_unfinished(db, run_id):
        return False
    open_executions = (executions.c.run_id == run_id) & executions.c.verdict.is_(None)
    db.execute(update(executions).where(open_executions).values(status="cancelled"))
    open_chunks = update(chunks).where(chunks.c.run_id == run_id, chunks.c.status == "pending")
    if status != "completed":
        cut_short = select(executions.c.chunk_number).where(open_executions)
        db.execute(open_chunks.where(chunks.c.number.in_(cut_short)).values(status="cancelled"))
    db.execute(open_chunks.values(status="completed"))
    return True


def save_outcome(db: Connection, run: RunDocument) -> None:
    outcome = {"status": run.status, "gate_status": run.gate_status, "document": dump(run)}
    db.execute(update(runs).where(runs.c.id == run.run_id).values(outcome))


def _document(db: Connection, row: Row[Any, Any]) -> RunDocument:
    run = _reader().validate_json(row.document)
    if run.finished:
        return run
    counts = verdict_counts(db, run.run_id)
    return replace(
        run,
        status=row.status,
        passed_execution_count=counts["passed"],
        failed_execution_count=counts["failed"],
        errored_execution_count=counts["error"],
    )


@cache
def _reader() -> TypeAdapter[RunDocument]:
    return TypeAdapter(RunDocument)
