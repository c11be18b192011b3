"""Reads a profile and a dataset, checks them together, and gathers every problem."""

import heapq
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from uuid import UUID

from vigilo.attempt.checks import agent_warnings, case_checker, check_agent, placed_under
from vigilo.loading.datasets.dataset import Dataset, open_dataset
from vigilo.loading.profile import LoadedProfile, load_profile
from vigilo.model.case import Case
from vigilo.model.config import quote
from vigilo.model.errors import Problem, Problems, suggest
from vigilo.model.profile import Agent
from vigilo.model.run import CaseFilter, DatasetIdentity
from vigilo.policy.gate.tally import MAX_TAGS_TRACKED
from vigilo.policy.identity import DatasetHasher, case_hash
from vigilo.policy.selection import admits, sample_rank, tag_digest
from vigilo.policy.unused_selectors import misspelt_tags, unmatched_rules, unused_blocking_groups
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.runner.prepare.planner import Planner
from vigilo.runner.prepare.request import Request, check_label, check_positive
from vigilo.store.engine.database import Store
from vigilo.store.rows import PlannedCase
from vigilo.support.secrets import Secrets
from vigilo.support.spool import Spool
from vigilo.targets.base import Functions
from vigilo.targets.http.credentials import mask_override
from vigilo.targets.kinds import learn_secrets

MAX_TAGS_SUGGESTED = 30


class CaseSelector:
    def __init__(self, request: Request) -> None:
        self._filter = CaseFilter(tags=list(request.tags), cases=list(request.cases), sample=request.sample)
        self._uuids = {_as_uuid(wanted): wanted for wanted in request.cases}
        self._unseen_tags, self._unseen_cases = set(request.tags), set(request.cases)
        self._admitted_count = 0
        self._lowest_ranks: list[int] = []

    def see(self, case: Case) -> None:
        self._unseen_tags.difference_update(case.tags)
        if (spelling := self._uuids.get(case.id, case.id)) != case.id:
            self._filter.cases = [case.id if each == spelling else each for each in self._filter.cases]
        self._unseen_cases.difference_update((spelling, case.name))
        if not admits(self._filter, case.id, case.name, map(tag_digest, case.tags)):
            return
        self._admitted_count += 1
        if sample := self._filter.sample:
            # Negated, so that the top of the heap is the first to make room.
            push = heapq.heappush if len(self._lowest_ranks) < sample else heapq.heappushpop
            push(self._lowest_ranks, -int(sample_rank(case.id), 16))

    def problems(self, dataset_tags: set[str]) -> Iterator[Problem]:
        """A misspelt tag beside a right one would otherwise shrink the run unnoticed."""
        for tag in sorted(self._unseen_tags):
            nearest = get_close_matches(tag, dataset_tags, n=MAX_TAGS_SUGGESTED, cutoff=0)
            yield Problem(f"no case has the tag {quote(tag)}", suggest(tag, nearest), file="--tag")
        for name in sorted(self._unseen_cases):
            yield Problem(f"no case has the id {quote(name)}", "Give a whole id, as the dataset has it.", file="--case")
        if not (self._admitted_count or self._unseen_tags or self._unseen_cases):
            yield Problem("none of those cases has one of those tags", "Drop `--tag` or `--case`.", file="--case")

    def result(self) -> CaseFilter:
        # A sample with room to spare has no cutoff: it would have drawn any case that has since been deleted.
        if len(self._lowest_ranks) == self._filter.sample:
            self._filter.sample_cutoff = f"{-self._lowest_ranks[0]:016x}"
        return self._filter


def _as_uuid(text: str) -> str:
    try:
        return str(UUID(text))
    except ValueError:
        return text


@dataclass(slots=True)
class Validated:
    bound: BoundProfile
    dataset: DatasetIdentity
    all_cases: Spool[PlannedCase]
    filter: CaseFilter | None
    overrides: list[str]
    warnings: list[Problem]

    def cases(self) -> Iterator[PlannedCase]:
        """Those that the run covers."""
        if (wanted := self.filter) is None:
            return iter(self.all_cases)
        return (case for case in self.all_cases if admits(wanted, case.case_id, case.case_name, case.tag_digests))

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
    loaded = load_profile(request.profile, problems, overrides=request.overrides, default_function=given)
    planner = None
    if loaded:
        loaded = with_trials(loaded, request.trials)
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
    selector = CaseSelector(request) if request.tags or request.cases or request.sample else None
    cases: Spool[PlannedCase] = Spool()
    tags: set[str] = set()
    identity = dataset and _read_cases(dataset, planner, selector, cases, tags, problems)
    if selector and not problems.count:
        problems.extend(selector.problems(tags))
    problems.raise_if_any()
    assert loaded and planner and identity  # noqa: PT018 (a missing one would have left a problem)
    overrides = [mask_override(each) for each in request.overrides]
    validated = Validated(
        planner.bound, identity, cases, selector.result() if selector else None, overrides, problems.warnings
    )
    misspelt = misspelt_tags(loaded.profile, tags) if len(tags) < MAX_TAGS_TRACKED else ()
    used = {index for each in planner.bound.plans for index in each.snapshot.group_indexes}
    unused = unused_blocking_groups(loaded.profile, used) if identity.case_count else ()
    for warning in (
        *misspelt,
        *unused,
        *unmatched_rules(loaded.profile, (case.rule_ids for case in validated.cases())),
    ):
        problems.warn(warning, loaded.locate)
    return validated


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


def _read_cases(
    dataset: Dataset,
    planner: Planner | None,
    selector: CaseSelector | None,
    into: Spool[PlannedCase],
    tags: set[str],
    problems: Problems,
) -> DatasetIdentity:
    """Fills `into`, and `tags` until it has `MAX_TAGS_TRACKED`."""
    check_request = case_checker(planner.bound.profile.agent) if planner else None
    hasher, count = DatasetHasher(), 0
    for count, (case, locate) in enumerate(dataset.cases(), 1):
        content_hash = case_hash(case)
        hasher.add(case.id, content_hash)
        for problem in check_request(case) if check_request else ():
            problems.add_shared(problem, locate)
        if planner and (planned := planner.plan(case, content_hash, locate)):
            into[count] = planned
        if case.tags and len(tags) < MAX_TAGS_TRACKED:
            tags.update(case.tags)
        if selector:
            selector.see(case)
    return DatasetIdentity(
        dataset_id=dataset.dataset_id,
        dataset_version=dataset.dataset_version,
        dataset_hash=hasher.result(dataset.dataset_id, dataset.dataset_version),
        case_count=count,
    )
