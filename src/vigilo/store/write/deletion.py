"""Removing a finished run, and whatever only it used."""

from sqlalchemy import Connection, delete, except_, select, union

from vigilo.model.errors import InputError, Problem
from vigilo.model.run import RunDocument
from vigilo.store import reviews
from vigilo.store.engine import locks, tables
from vigilo.store.engine.tables import case_blobs, dataset_version_cases, dataset_versions, executions, runs
from vigilo.store.write.creation import CASES_LOCK

_OWNED = (
    *(tables.evaluator_results, tables.attempts, executions, tables.chunks),
    *(tables.plans, tables.baseline_cases, tables.attendance, tables.spending),
)


def delete_run(db: Connection, run: RunDocument) -> int:
    """Gives the number of people's labels that went with it."""
    if not run.finished:
        remedy = f"Stop it first: vigilo run cancel {run.short_id}"
        raise InputError(Problem(f"run {run.short_id} is not finished", remedy))
    locks.hold(db, CASES_LOCK)
    version = run.dataset.dataset_hash
    _delete_unshared_cases(db, run.run_id, version)
    label_count = reviews.delete_unshared(db, run.run_id)
    for table in _OWNED:
        db.execute(delete(table).where(table.c.run_id == run.run_id))
    db.execute(delete(runs).where(runs.c.id == run.run_id))
    if not db.scalar(select(1).where(runs.c.dataset_hash == version).limit(1)):
        for table in (dataset_version_cases, dataset_versions):
            db.execute(delete(table).where(table.c.dataset_hash == version))
    return label_count


def _delete_unshared_cases(db: Connection, run_id: str, version: str) -> None:
    in_runs, in_versions = select(executions.c.case_hash), select(dataset_version_cases.c.case_hash)
    other_versions = select(runs.c.dataset_hash).where(runs.c.id != run_id)
    used_here = union(
        in_runs.where(executions.c.run_id == run_id), in_versions.where(dataset_version_cases.c.dataset_hash == version)
    )
    unshared = except_(
        select(used_here.subquery()),
        in_runs.where(executions.c.run_id != run_id),
        in_versions.where(dataset_version_cases.c.dataset_hash.in_(other_versions)),
    )
    db.execute(delete(case_blobs).where(case_blobs.c.case_hash.in_(unshared)))
