"""The one way in which a run comes to be: checked first, and then stored whole or not at all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from secrets import randbits
from uuid import uuid4

from sqlalchemy import Connection

from vigilo import __version__
from vigilo.model.comparison import Comparison
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem
from vigilo.model.profile import Agent
from vigilo.model.run import AgentIdentity, CaseFilter, DatasetIdentity, RunDocument, RunKind
from vigilo.policy.comparison.regression import too_few_to_test
from vigilo.policy.gate.rules import policy_of
from vigilo.policy.identity import hashed_form
from vigilo.policy.redaction import redact_override, redact_warning
from vigilo.runner.prepare.baseline import Baseline, planned_outcomes, resolve_baseline
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.runner.prepare.request import Observer, Request
from vigilo.runner.prepare.validation import Validated, validate
from vigilo.store import spending
from vigilo.store.engine.database import Store
from vigilo.store.rows import PlannedCase, RunSetup
from vigilo.store.write import creation
from vigilo.support.timings import now


@dataclass(frozen=True, slots=True, kw_only=True)
class NewRun:
    """A test, a retry or a rescore that has passed every check, and is not stored yet."""

    document: RunDocument
    setup: RunSetup
    bound: BoundProfile
    baseline: Baseline | None
    cases: Callable[[], Iterator[PlannedCase]]
    """This gives those that it covers, in order."""
    add_cases: Callable[[Connection], None] = lambda db: None
    """This stores the cases that the store may lack."""
    add_executions: Callable[[Connection], None]
    chunk_size: int = creation.CHUNK_SIZE
    foreseen: Comparison | None = None
    """This is how its cases pair with the baseline's, where that was worked out."""
    spent: float | None = 0.0
    """This much counts toward `--max-spend` from the start."""

    @property
    def unpairable(self) -> Comparison | None:
        """Gives the pairing if it is bound to fall short. Such a run is stored, and not executed."""
        return self.foreseen if self.foreseen and self.foreseen.unusable else None

    def save(self, store: Store) -> None:
        run, bound = self.document, self.bound
        if self.baseline:
            run.baseline, self.setup.baseline_run_id = self.baseline.identity, self.baseline.identity.run_id
        with store.writing() as db:
            creation.begin(db)
            self.add_cases(db)
            # These quote what a person typed, which a shell may have filled in from a variable.
            run.overrides, run.warnings = bound.secrets.scrub([run.overrides, run.warnings])
            called = {key: value for key, value in run.profile_snapshot.items() if key in ("agent", "judge")}
            run.profile_snapshot = run.profile_snapshot | bound.secrets.scrub(called)
            self.setup.version = _setup_version(run, bound)
            creation.add_run(db, run, self.setup, self.chunk_size)
            if run.max_spend is not None:
                spending.begin(db, run.run_id, self.spent)
            creation.add_plans(db, run.run_id, (plan.snapshot for plan in bound.plans))
            if self.baseline:
                creation.add_baseline(db, run.run_id, self.baseline.outcomes(redact=bound.redacts))
            self.add_executions(db)

    def queue(self, store: Store) -> None:
        """Stores it for workers to execute."""
        self.document.status, self.setup.queued = "pending", True
        self.save(store)


def prepare_test(store: Store, request: Request, observer: Observer, chunk_size: int = creation.CHUNK_SIZE) -> NewRun:
    """Raises InputError with every problem of the profile, the dataset and the options."""
    validated = validate(request, store)
    try:
        if not validated.dataset.case_count:
            raise InputError(Problem("the dataset has no cases, so there is nothing to test", "Add at least one case."))
        profile, rescore = validated.bound.profile, request.rescore_baseline
        baseline = resolve_baseline(store, request.baseline, profile, validated.dataset, rescore=rescore)
        foreseen = foresee_pairing(baseline, validated) if baseline else None
    except BaseException:
        validated.bound.catalog.close()
        raise
    finally:
        for warning in validated.warnings:
            observer.warned(warning)
    bound, agent = validated.bound, validated.bound.profile.agent
    run = _document(
        bound, "test", request.label or request.variant, validated.dataset, validated.filter, validated.case_count()
    )
    run.variant, run.max_spend = request.variant, request.max_spend
    run.fail_fast_seed = randbits(32) if request.fail_fast else None
    note_inputs(run, bound, validated.overrides, validated.warnings)
    setup = new_setup(bound, agent)
    setup.capped = any(called.is_capped for called in (agent, *bound.judges()))

    def add_cases(db: Connection) -> None:
        if creation.reuses_label(db, run.dataset):
            warning = _reused_label(run.dataset)
            run.warnings.append(str(warning))
            observer.warned(warning)
        creation.add_version(db, run.dataset, ((case.case_id, case.blob) for case in validated.all_cases))

    def add_executions(db: Connection) -> None:
        creation.add_executions(db, run, validated.cases(), redact=bound.redacts, chunk_size=chunk_size)

    return NewRun(
        document=run,
        setup=setup,
        bound=bound,
        baseline=baseline,
        cases=validated.cases,
        add_cases=add_cases,
        add_executions=add_executions,
        chunk_size=chunk_size,
        foreseen=foreseen,
    )


def note_inputs(run: RunDocument, bound: BoundProfile, overrides: list[str], warnings: list[Problem]) -> None:
    """Overrides and warnings quote the profile or the cases, so summary mode redacts them too."""
    run.overrides = [redact_override(each) if bound.redacts else each for each in overrides]
    run.warnings = [str(redact_warning(each) if bound.redacts else each) for each in warnings]


def foresee_pairing(baseline: Baseline, validated: Validated) -> Comparison:
    bound, with_digests = validated.bound, baseline.needs_digests(validated.dataset)
    outcomes = planned_outcomes(validated.cases(), bound, with_digests=with_digests)
    foreseen = baseline.foresee(outcomes, bound.profile, validated.filter)
    weakness = too_few_to_test(foreseen.paired_case_count, bound.profile.defaults.trials, policy_of(bound.profile.gate))
    if weakness and not foreseen.unusable:
        validated.warnings.append(Problem("the baseline cannot vouch for this run, so it will exit 3", weakness))
    return foreseen


def derived_document(source: RunDocument, bound: BoundProfile, kind: RunKind, label: str | None) -> RunDocument:
    """Gives the document of a retry or a rescore, with the same cases as its source."""
    run = _document(bound, kind, label, source.dataset, source.filter, source.expected_execution_count // source.trials)
    run.source_run_id, run.variant = source.run_id, source.variant
    return run


def _document(
    bound: BoundProfile,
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


def new_setup(bound: BoundProfile, *called: Agent) -> RunSetup:
    """`called` are the targets that the run will call, besides its judges."""
    return RunSetup(
        profile=hashed_form(bound.profile),
        evaluator_paths=[str(path) for path in bound.evaluator_paths],
        origins={key: digest for key, digest, _ in bound.fingerprints([*bound.judges(), *called])},
        function_folders=dict(bound.functions.folders),
    )


def _setup_version(run: RunDocument, bound: BoundProfile) -> int:
    profile, gate = bound.profile, bound.profile.gate
    policy, rules = policy_of(gate), gate.rules if gate else []
    limits = (policy.max_cost_increase, policy.max_latency_increase, *(each.min_case_pass_rate for each in rules))
    if (gate and gate.known_failures) or any(each is not None for each in (run.max_spend, run.fail_fast_seed, *limits)):
        return 5
    if profile.agent.environment.steps or profile.agent.simulated_user or profile.agent.traces:
        return 4
    if profile.checks or profile.judge or any(each.plan.has_checks for each in bound.plans):
        return 3
    has_functions = profile.agent.python or bound.functions.loaded
    limits_first_token = any(rule.max_p95_first_token_ms is not None for rule in rules)
    return 2 if has_functions or profile.agent.recorded or limits_first_token else 1


def _reused_label(dataset: DatasetIdentity) -> Problem:
    return Problem(
        f"dataset_version {quote(dataset.dataset_version)} already names other cases, so these are a new version",
        "Change `dataset_version` when you change the cases.",
    )
