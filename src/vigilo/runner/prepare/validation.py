"""Reads a profile and a dataset and checks them against each other, before anything is called or stored."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from vigilo.loading.datasets.dataset import Dataset, open_dataset
from vigilo.loading.profile import LoadedProfile, load_profile
from vigilo.model.errors import Problem, Problems
from vigilo.model.run import CaseFilter, DatasetIdentity
from vigilo.policy.gate.tally import MAX_TAGS_TRACKED
from vigilo.policy.identity import DatasetHasher, case_hash
from vigilo.policy.selection import admits
from vigilo.policy.unused_selectors import misspelt_tags, unmatched_rules, unused_blocking_groups
from vigilo.runner.prepare.filtering import Sieve
from vigilo.runner.prepare.options import check_label, check_positive
from vigilo.runner.prepare.planning import Planner
from vigilo.runner.prepare.request import Request
from vigilo.runner.prepare.standards import Standards
from vigilo.store.engine.database import Store
from vigilo.store.write.creation import PlannedCase
from vigilo.support.secrets import Secrets
from vigilo.support.spool import Spool
from vigilo.targets.checks import agent_warnings, case_checker, check_agent
from vigilo.targets.http.credentials import mask_override


@dataclass(slots=True)
class Validated:
    standards: Standards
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
    problems, secrets = Problems(), Secrets(os.environ)
    problems.extend([*check_label(request.label), *check_positive(trials=request.trials, sample=request.sample)])
    if problems.count:
        request = replace(request, trials=None, sample=None)
    loaded = load_profile(request.profile, problems, overrides=request.overrides)
    planner = None
    if loaded:
        loaded = with_trials(loaded, request.trials)
        problems.extend((each.under("agent") for each in check_agent(loaded.profile.agent, secrets)), loaded.locate)
        for warning in agent_warnings(loaded.profile.agent):
            problems.warn(warning.under("agent"), loaded.locate)
        planner = Planner(loaded, store, secrets, problems)

    task_types = {group.applies_to.task_type for group in loaded.profile.case_groups} if loaded else set()
    dataset = open_dataset(
        request.dataset, problems, task_types=task_types, mappings=request.mappings, encoding=request.encoding
    )
    sieve = Sieve(request) if request.tags or request.cases or request.sample else None
    cases: Spool[PlannedCase] = Spool()
    tags: set[str] = set()
    identity = dataset and _read_cases(dataset, planner, sieve, cases, tags, problems)
    if sieve and not problems.count:
        problems.extend(sieve.problems(tags))
    problems.raise_if_any()
    assert loaded and planner and identity  # noqa: PT018 (a missing one would have left a problem)
    overrides = [mask_override(each) for each in request.overrides]
    validated = Validated(
        planner.standards, identity, cases, sieve.result() if sieve else None, overrides, problems.warnings
    )
    misspelt = misspelt_tags(loaded.profile, tags) if len(tags) < MAX_TAGS_TRACKED else ()
    used = {index for each in planner.standards.plans for index in each.snapshot.group_indexes}
    unused = unused_blocking_groups(loaded.profile, used) if identity.case_count else ()
    for warning in (
        *misspelt,
        *unused,
        *unmatched_rules(loaded.profile, (case.rule_ids for case in validated.cases())),
    ):
        problems.warn(warning, loaded.locate)
    return validated


def with_trials(loaded: LoadedProfile, trials: int | None) -> LoadedProfile:
    if trials is None:
        return loaded
    defaults = loaded.profile.defaults.model_copy(update={"trials": trials})
    return replace(loaded, profile=loaded.profile.model_copy(update={"defaults": defaults}))


def _read_cases(
    dataset: Dataset,
    planner: Planner | None,
    sieve: Sieve | None,
    into: Spool[PlannedCase],
    tags: set[str],
    problems: Problems,
) -> DatasetIdentity:
    """Fills `into`, and `tags` until it has `MAX_TAGS_TRACKED`."""
    check_request = case_checker(planner.standards.profile.agent) if planner else None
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
        if sieve:
            sieve.see(case)
    return DatasetIdentity(
        dataset_id=dataset.dataset_id,
        dataset_version=dataset.dataset_version,
        dataset_hash=hasher.result(dataset.dataset_id, dataset.dataset_version),
        case_count=count,
    )
