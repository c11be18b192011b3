"""Stores a new run, whole or not at all."""

from dataclasses import dataclass, fields
from datetime import UTC, datetime
from uuid import uuid4

from sqlalchemy import Connection

from vigilo import __version__
from vigilo.model.comparison import Comparison
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem
from vigilo.model.run import AgentIdentity, CaseFilter, DatasetIdentity, RunDocument, RunKind
from vigilo.policy.comparison.regression import too_few_to_test
from vigilo.runner.prepare.baseline import Baseline, planned_outcomes, policy_of, resolve_baseline
from vigilo.runner.prepare.bound_profile import BoundProfile, origins_of
from vigilo.runner.prepare.request import Observer, Request
from vigilo.runner.prepare.validation import Validated, validate
from vigilo.store.engine.database import Store
from vigilo.store.rows import RunSetup
from vigilo.store.write import creation


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass(frozen=True, slots=True)
class NewRun:
    """A run that has passed every check, and is not stored yet."""

    document: RunDocument
    validated: Validated
    baseline: Baseline | None
    unpairable: Comparison | None
    """The pairing with the baseline, if it is bound to fall short. Such a run is stored, and not executed."""

    def save(self, store: Store, observer: Observer, *, queued: bool, chunk_size: int = creation.CHUNK_SIZE) -> None:
        run, validated, bound = self.document, self.validated, self.validated.bound
        setup = new_setup(bound, self.baseline)
        setup.origins |= origins_of([bound.profile.agent], bound.secrets)
        setup.queued, run.status = queued, "pending" if queued else "running"
        setup.capped = any(called.http.is_capped for called in (bound.profile.agent, *bound.judges()))
        with store.writing() as db:
            creation.begin(db)
            if creation.reuses_label(db, run.dataset):
                warning = _reused_label(run.dataset)
                run.warnings.append(str(warning))
                observer.warned(warning)
            creation.add_version(db, run.dataset, ((case.case_id, case.blob) for case in validated.all_cases))
            add_run(db, run, setup, bound, self.baseline, chunk_size)
            creation.add_executions(db, run, validated.cases(), redact=bound.redacts, chunk_size=chunk_size)


def prepare(store: Store, request: Request, observer: Observer) -> NewRun:
    validated = validate(request, store)
    try:
        if not validated.dataset.case_count:
            raise InputError(Problem("the dataset has no cases, so there is nothing to test", "Add at least one case."))
        baseline = resolve_baseline(store, request.baseline, validated.bound.profile, validated.dataset)
        foreseen = baseline and foresee_pairing(baseline, validated)
    finally:
        for warning in validated.warnings:
            observer.warned(warning)
    run = new_document(
        validated.bound,
        kind="test",
        label=request.label,
        dataset=validated.dataset,
        case_filter=validated.filter,
        case_count=validated.case_count(),
    )
    run.overrides, run.warnings = validated.overrides, [str(warning) for warning in validated.warnings]
    return NewRun(run, validated, baseline, foreseen if foreseen and foreseen.unusable else None)


def foresee_pairing(baseline: Baseline, validated: Validated) -> Comparison:
    bound, with_digests = validated.bound, baseline.needs_digests(validated.dataset)
    outcomes = planned_outcomes(validated.cases(), bound, with_digests=with_digests)
    foreseen = baseline.foresee(outcomes, bound.profile, validated.filter)
    weakness = too_few_to_test(foreseen.paired_case_count, bound.profile.defaults.trials, policy_of(bound.profile.gate))
    if weakness and not foreseen.unusable:
        validated.warnings.append(Problem("the baseline cannot vouch for this run, so it will exit 3", weakness))
    return foreseen


def new_document(
    bound: BoundProfile,
    *,
    kind: RunKind,
    label: str | None,
    dataset: DatasetIdentity,
    case_filter: CaseFilter | None,
    case_count: int,
) -> RunDocument:
    agent, trials = bound.profile.agent, bound.profile.defaults.trials
    return RunDocument(
        run_id=str(uuid4()),
        label=label,
        kind=kind,
        source_run_id=None,
        filter=case_filter,
        overrides=[],
        trials=trials,
        status="running",
        created_at=now(),
        expected_execution_count=case_count * trials,
        agent=AgentIdentity(**{field.name: getattr(agent, field.name) for field in fields(AgentIdentity)}),
        profile=bound.identity,
        dataset=dataset,
        profile_snapshot=bound.snapshot,
        vigilo_version=__version__,
    )


def new_setup(bound: BoundProfile, baseline: Baseline | None) -> RunSetup:
    return RunSetup(
        profile=bound.profile.model_dump(),
        evaluator_paths=[str(path) for path in bound.evaluator_paths],
        origins=origins_of(bound.judges(), bound.secrets),
        baseline_run_id=baseline.identity.run_id if baseline else None,
    )


def add_run(
    db: Connection,
    run: RunDocument,
    setup: RunSetup,
    bound: BoundProfile,
    baseline: Baseline | None,
    chunk_size: int = creation.CHUNK_SIZE,
) -> None:
    """All of a run but its executions."""
    run.baseline = baseline.identity if baseline else run.baseline
    # These quote what a person typed, which a shell may have filled in from a variable.
    run.overrides, run.warnings = bound.secrets.scrub([run.overrides, run.warnings])
    creation.add_run(db, run, setup, chunk_size)
    creation.add_plans(db, run.run_id, (plan.snapshot for plan in bound.plans))
    if baseline:
        creation.add_baseline(db, run.run_id, baseline.outcomes(redact=bound.redacts))


def _reused_label(dataset: DatasetIdentity) -> Problem:
    return Problem(
        f"dataset_version {quote(dataset.dataset_version)} already names other cases, so these are a new version",
        "Change `dataset_version` when you change the cases.",
    )
