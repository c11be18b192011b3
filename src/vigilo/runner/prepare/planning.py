"""Checks a profile, and then gives each case its plan, gathering every problem on the way."""

from collections.abc import Iterable

from vigilo.attempt.checks import agent_warnings
from vigilo.loading.profile import LoadedProfile
from vigilo.model.case import Case
from vigilo.model.errors import InputError, Locate, Problem, Problems
from vigilo.policy.gate.rules import check_gate, matching_rules
from vigilo.policy.scoring.plan import check_groups, plan_warnings, profile_warnings, resolve_plan, select_groups
from vigilo.policy.selection import tag_digest
from vigilo.runner.prepare.bound_profile import BoundPlan, BoundProfile
from vigilo.store.engine.database import Store
from vigilo.store.rows import CaseBlob, PlannedCase
from vigilo.support.secrets import Secrets


class Planner:
    def __init__(self, loaded: LoadedProfile, store: Store, secrets: Secrets, problems: Problems) -> None:
        paths = [(loaded.base_dir / path).resolve() for path in loaded.profile.evaluator_paths]
        self.bound = BoundProfile(loaded.profile, paths, store, secrets)
        self._loaded = loaded
        self._problems = problems
        self._plans: dict[tuple[int, ...], BoundPlan | None] = {}
        self._reported: set[Problem] = set()
        self._check_profile()

    def plan(self, case: Case, case_hash: str, locate: Locate) -> PlannedCase | None:
        """None if a problem stands in the way."""
        profile = self._loaded.profile
        try:
            groups = select_groups(profile, case)
        except InputError as error:
            # In a damaged profile the missing group is most likely the damage itself, which is reported already.
            if self._loaded.intact:
                self._problems.extend(error.problems, locate)
            return None
        if groups not in self._plans:
            self._plans[groups] = self._new_plan(groups)
        if (bound := self._plans[groups]) is None:
            return None
        for evaluator in bound.evaluators:
            self._problems.extend(problems := list(evaluator.check_case(case)), locate)
            for warning in () if problems else evaluator.case_warnings(case):
                self._problems.warn_shared((evaluator.binding.key, warning.path, warning.remedy), warning, locate)
        rule_ids = matching_rules(profile.gate, case, bound.plan.group_ids)
        digests = [tag_digest(tag) for tag in case.tags]
        return PlannedCase(case.id, case.name, CaseBlob.of(case, case_hash), bound.snapshot.number, rule_ids, digests)

    def _check_profile(self) -> None:
        profile, catalog = self._loaded.profile, self.bound.catalog
        self._report(catalog.problems)
        for path, binding in profile.bindings():
            try:
                evaluator = self.bound.bind(binding)
            except InputError as error:
                self._report(problem if problem.file else problem.under(*path) for problem in error.problems)
                continue
            self._warn(each.under(*path) for each in evaluator.warnings(profile.agent))
            if evaluator.judge:
                self._warn(each.under(*path, "config", "judge") for each in agent_warnings(evaluator.judge))
        self._report(check_groups(profile))
        if self._loaded.intact:
            self._report(check_gate(profile))
            self._warn(profile_warnings(profile))

    def _new_plan(self, groups: tuple[int, ...]) -> BoundPlan | None:
        profile = self._loaded.profile
        try:
            plan = resolve_plan(profile, groups)
        except InputError as error:
            if self._loaded.intact:
                self._report(error.problems)
            return None
        self._warn(plan_warnings(profile, groups, plan))
        return self.bound.add_plan(groups) if all(map(self.bound.is_bound, plan.bindings)) else None

    def _report(self, found: Iterable[Problem]) -> None:
        for problem in self._unreported(found):
            self._problems.add(problem, None if problem.file else self._loaded.locate)

    def _warn(self, found: Iterable[Problem]) -> None:
        for problem in self._unreported(found):
            self._problems.warn(problem, self._loaded.locate)

    def _unreported(self, found: Iterable[Problem]) -> list[Problem]:
        """Several combinations of groups can share one fault."""
        new = [problem for problem in dict.fromkeys(found) if problem not in self._reported]
        self._reported.update(new)
        return new
