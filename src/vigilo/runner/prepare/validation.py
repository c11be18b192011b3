"""Reads a profile and a dataset, checks them together, and gathers every problem."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from vigilo.attempt.checks import agent_warnings, case_checker, check_agent, placed_under
from vigilo.loading.datasets.dataset import open_dataset
from vigilo.loading.profile import LoadedProfile, load_profile
from vigilo.model.errors import InputError, Problem, Problems
from vigilo.model.limits import MAX_TRIALS
from vigilo.model.profile import Agent
from vigilo.model.run import CaseFilter, DatasetIdentity
from vigilo.policy.gate.known_failures import KnownFailureCheck, KnownFailures
from vigilo.policy.gate.tally import MAX_TAGS_TRACKED
from vigilo.policy.identity import DatasetHasher, case_hash
from vigilo.policy.selection import Selection
from vigilo.policy.unused_selectors import misspelt_tags, unmatched_rules, unused_blocking_groups
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.runner.prepare.case_selector import CaseSelector
from vigilo.runner.prepare.past_runs import find_run
from vigilo.runner.prepare.planner import Planner
from vigilo.runner.prepare.request import Request, check_label, check_max_spend, check_positive
from vigilo.store.engine.database import Store
from vigilo.store.rows import PlannedCase
from vigilo.support.secrets import Secrets
from vigilo.support.spool import Spool
from vigilo.support.timings import now
from vigilo.targets.base import Functions
from vigilo.targets.http.credentials import mask_override
from vigilo.targets.kinds import learn_secrets

_ALL_EXCUSED = Problem(
    "every case of this run is a known failure, so it has no pass rate and will fail",
    "To try a fix, take the case off this list.",
    ("gate", "known_failures"),
)


@dataclass(slots=True)
class Validated:
    bound: BoundProfile
    dataset: DatasetIdentity
    all_cases: Spool[PlannedCase]
    filter: CaseFilter | None
    overrides: list[str]
    warnings: list[Problem]

    def cases(self) -> Iterator[PlannedCase]:
        """Gives the cases that the run covers."""
        if self.filter is None:
            return iter(self.all_cases)
        admits = Selection(self.filter).admits
        return (case for case in self.all_cases if admits(case.case_id, case.case_name, case.tag_digests))

    def case_count(self) -> int:
        return sum(1 for _ in self.cases()) if self.filter else self.dataset.case_count


def validate(request: Request, store: Store) -> Validated:
    """Raises InputError with every problem. Cases that a filter leaves out are checked too."""
    functions = Functions(given=request.agent)
    try:
        return _validate(request, store, functions)
    except BaseException:
        functions.close()
        raise


def _validate(request: Request, store: Store, functions: Functions) -> Validated:
    problems, secrets = Problems(), Secrets(os.environ)
    problems.extend([*check_label(request.label), *check_positive(trials=request.trials, sample=request.sample)])
    if problems.count:
        request = replace(request, trials=None, sample=None)
    given = request.agent.reference if request.agent else None
    loaded = load_profile(
        request.profile, problems, overrides=request.overrides, variant=request.variant, default_function=given
    )
    planner = None
    if loaded:
        loaded = with_trials(loaded, request.trials)
        if (trials := loaded.profile.defaults.trials) > MAX_TRIALS:
            problem = Problem(f"{trials:,} trials are more than {MAX_TRIALS:,}", "Use fewer, and add cases instead.")
            placed = replace(problem, file="--trials") if request.trials else problem.under("defaults", "trials")
            problems.add(placed, None if request.trials else loaded.locate)
            problems.raise_if_any()
        if given:
            answering = loaded.profile.agent.model_copy(update={"python": given, "http": None, "recorded": False})
            loaded = with_agent(loaded, answering, secrets)
        functions.folder = loaded.base_dir
        for problem in placed_under(check_agent(loaded.profile.agent, secrets, functions), "agent"):
            problems.add(problem, None if problem.file else loaded.locate)
        for warning in agent_warnings(loaded.profile.agent):
            problems.warn(warning.under("agent"), loaded.locate)
        planner = Planner(loaded, store, secrets, problems, functions, request.evaluators)
        problems.extend(_unbound(request.evaluators, loaded))

    return read_cases(request, store, loaded, planner, problems)


def read_cases(
    request: Request,
    store: Store,
    loaded: LoadedProfile | None,
    planner: Planner | None,
    problems: Problems,
    *,
    calls_agent: bool = True,
) -> Validated:
    """Reads the request's dataset and plans its cases. Raises InputError with their problems and the earlier ones."""
    task_types = {group.applies_to.task_type for group in loaded.profile.case_groups} if loaded else set()
    dataset = open_dataset(
        request.dataset,
        problems,
        task_types=task_types,
        mappings=request.mappings,
        encoding=request.encoding,
        sheet=request.sheet,
        no_header=request.no_header,
    )
    selector = _selector(request, store, problems)
    known = KnownFailureCheck(loaded.profile.gate if loaded else None)
    check_request = case_checker(loaded.profile.agent) if loaded and calls_agent else None
    cases = Spool(PlannedCase)
    tags: set[str] = set()
    hasher, count = DatasetHasher(), 0
    for count, (case, locate) in enumerate(dataset.cases() if dataset else (), 1):
        content_hash = case_hash(case)
        hasher.add(case.id, content_hash)
        for problem in check_request(case) if check_request else ():
            problems.add_shared(problem, locate)
        if planner and (planned := planner.plan(case, content_hash, locate)):
            cases[count] = planned
        if case.tags and len(tags) < MAX_TAGS_TRACKED:
            tags.update(case.tags)
        if selector:
            selector.see(case)
        known.see(case.id, case.name)
    # A case that could not be read would be reported again as missing.
    if loaded and not problems.count:
        problems.extend(selector.problems(tags) if selector else ())
        problems.extend(known.problems(), loaded.locate)
    problems.extend(check_max_spend(request.max_spend, planner.bound if planner else None, calls_agent=calls_agent))
    problems.raise_if_any()
    assert loaded and planner and dataset  # noqa: PT018 (a missing one would have left a problem)

    identity = DatasetIdentity(
        dataset_id=dataset.dataset_id,
        dataset_version=dataset.dataset_version,
        dataset_hash=hasher.result(dataset.dataset_id, dataset.dataset_version),
        case_count=count,
    )
    overrides = [mask_override(each) for each in request.overrides]
    validated = Validated(
        planner.bound, identity, cases, selector.result() if selector else None, overrides, problems.warnings
    )
    for warning in selector.warnings() if selector else ():
        problems.warn(warning)
    if (gate := loaded.profile.gate) and gate.known_failures:
        excuses = KnownFailures(gate, now()).excuses
        if all(excuses(case.case_id, case.case_name) for case in validated.cases()):
            problems.warn(_ALL_EXCUSED, loaded.locate)
    misspelt = misspelt_tags(loaded.profile, tags) if len(tags) < MAX_TAGS_TRACKED else ()
    used = {index for each in planner.bound.plans for index in each.snapshot.group_indexes}
    unused = unused_blocking_groups(loaded.profile, used) if count else ()
    for warning in (
        *misspelt,
        *unused,
        *unmatched_rules(loaded.profile, (case.rule_ids for case in validated.cases())),
    ):
        problems.warn(warning, loaded.locate)
    return validated


def _selector(request: Request, store: Store, problems: Problems) -> CaseSelector | None:
    if not (request.tags or request.cases or request.sample or request.failed_in is not None):
        return None
    try:
        return CaseSelector(request, None if request.failed_in is None else find_run(store, request.failed_in))
    except InputError as error:
        problems.extend(replace(each, file=each.file or "--failed-in") for each in error.problems)
        return None


def _unbound(refs: Iterable[str], loaded: LoadedProfile) -> Iterator[Problem]:
    """Whoever passes a class may take it to be applied, and the run would pass without it."""
    bound = {binding.ref for _, binding in loaded.profile.bindings()}
    for ref in refs if loaded.intact and not loaded.profile.check_problems else ():
        if ref not in bound:
            remedy = f'Add `{{"ref": "{ref}"}}` to the profile\'s `checks`, or bind it in a group.'
            yield Problem(f"the profile does not bind {ref}, so it would check nothing", remedy, file="evaluators")


def with_agent(loaded: LoadedProfile, agent: Agent, secrets: Secrets) -> LoadedProfile:
    # The profile's own agent is not called, but its key is in the environment that the user's code inherits.
    learn_secrets(loaded.profile.agent, secrets)
    return replace(loaded, profile=loaded.profile.model_copy(update={"agent": agent}))


def with_trials(loaded: LoadedProfile, trials: int | None) -> LoadedProfile:
    if trials is None:
        return loaded
    defaults = loaded.profile.defaults.model_copy(update={"trials": trials})
    return replace(loaded, profile=loaded.profile.model_copy(update={"defaults": defaults}))
