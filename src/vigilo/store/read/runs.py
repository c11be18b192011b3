"""Runs: finding one, and reading its document, its plans and its copy of its baseline."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from msgspec.json import decode
from sqlalchemy import Connection, Row, func, select

from vigilo.model.case import CaseDigests
from vigilo.model.checks import configs_of
from vigilo.model.comparison import CaseOutcome
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem
from vigilo.model.execution import Verdict
from vigilo.model.jsonvalue import load
from vigilo.model.labels import LATEST
from vigilo.model.run import UNFINISHED, RunDocument
from vigilo.policy.identity import labels_read
from vigilo.store.engine.bulk import BATCH_SIZE, askable
from vigilo.store.engine.tables import baseline_cases, executions, plans, runs
from vigilo.store.rows import SETUP_VERSION, PlanSnapshot, RunSetup

SHORTEST_TRUSTED_PREFIX = 4


class NewerRunError(InputError):
    """A newer Vigilo created the run, so this one may read it but not execute it."""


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


def newest(db: Connection, limit: int) -> list[RunDocument]:
    query = select(runs.c.status, runs.c.document).order_by(runs.c.created_at.desc()).limit(limit)
    return [_document(db, row) for row in db.execute(query).all()]


def setup(db: Connection, run_id: str) -> RunSetup:
    """What executing the run takes. Raises NewerRunError if this program does not know all of that."""
    found = _setup_of_any_version(db, run_id)
    if found.version > SETUP_VERSION:
        versions = f"its setup has version {found.version}; this one knows {SETUP_VERSION}"
        message = f"run {run_id[:8]} was created by a newer Vigilo ({versions})"
        raise NewerRunError(Problem(message, "Upgrade Vigilo to execute it. The run was not changed."))
    return found


def is_queued(db: Connection, run_id: str) -> bool:
    return _setup_of_any_version(db, run_id).queued


def _setup_of_any_version(db: Connection, run_id: str) -> RunSetup:
    return RunSetup.from_json(db.execute(select(runs.c.setup).where(runs.c.id == run_id)).scalar_one())


def is_stored(db: Connection, run_id: str) -> bool:
    return db.scalar(select(runs.c.id).where(runs.c.id == run_id)) is not None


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


def _document(db: Connection, row: Row[Any, Any]) -> RunDocument:
    run = decode(row.document, type=RunDocument)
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


def plans_of(db: Connection, run_id: str) -> dict[int, PlanSnapshot]:
    return {
        row.number: PlanSnapshot(
            number=row.number,
            plan_hash=row.plan_hash,
            group_indexes=tuple(load(row.group_indexes)),
            profile_group_id=row.profile_group_id,
            evaluator_manifest=load(row.evaluator_manifest),
            dimension_policies=load(row.dimension_policies),
        )
        for row in db.execute(select(plans).where(plans.c.run_id == run_id))
    }


def labels_read_by_plan(db: Connection, run_id: str) -> dict[int, list[str]]:
    """The profile is asked, since a plan's own copy of its bindings' config may be redacted."""
    profile = _setup_of_any_version(db, run_id).profile
    groups, of_checks = profile["case_groups"], list(configs_of(profile.get("checks")))
    return {
        number: labels_read(
            [*of_checks, *(each["config"] for index in plan.group_indexes for each in groups[index]["evaluators"])]
        )
        for number, plan in plans_of(db, run_id).items()
    }


def baseline_of(db: Connection, run_id: str) -> Iterator[CaseOutcome]:
    """In order of case id."""
    query = select(baseline_cases.c.outcome).where(baseline_cases.c.run_id == run_id).order_by(baseline_cases.c.case_id)
    for outcome in db.scalars(query.execution_options(yield_per=BATCH_SIZE)):
        fields = load(outcome)
        digests = fields.pop("digests", None)
        yield CaseOutcome(**fields, digests=digests and CaseDigests(**digests))
