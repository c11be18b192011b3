"""Gives each case its plan, and gathers what is wrong with the bindings and checks on the way."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from vigilo.attempt.checks import agent_warnings, placed_under
from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.catalog import Entry
from vigilo.loading.profile import LoadedProfile
from vigilo.model.case import Case, CheckedCase
from vigilo.model.checks import JUDGE_REF, Check, read_checks
from vigilo.model.config import quote
from vigilo.model.errors import InputError, KeyPath, Locate, Problem, Problems
from vigilo.model.jsonvalue import Json
from vigilo.model.profile import Binding, CheckBinding
from vigilo.policy.gate.rules import check_gate, matching_rules
from vigilo.policy.scoring.plan import (
    check_groups,
    plan_warnings,
    profile_warnings,
    resolve_plan,
    select_groups,
    with_task_type,
)
from vigilo.policy.selection import tag_digest
from vigilo.runner.prepare.bound_profile import BoundPlan, BoundProfile
from vigilo.store.engine.database import Store
from vigilo.store.rows import CaseBlob, PlannedCase, StoredChecks
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Functions
from vigilo.targets.recorded import reply_to_store, trial_problems

_NO_GROUP = Problem(
    "no case group applies to this case, so only checks do", "If one should, correct its `task_type` or its tags."
)
_UNREAD_EXPECTED = Problem(
    "no check reads this, so the case can pass whatever it says",
    "Give the case a check, such as `equals` or `contains`. For a column, use `--map checks.equals=COLUMN`.",
    ("expected",),
)


class Planner:
    def __init__(
        self,
        loaded: LoadedProfile,
        store: Store,
        secrets: Secrets,
        problems: Problems,
        functions: Functions,
        given: Mapping[str, Entry] | None = None,
    ) -> None:
        paths = [(loaded.base_dir / path).resolve() for path in loaded.profile.evaluator_paths]
        self.bound = BoundProfile(loaded.profile, paths, store, secrets, functions, given)
        self._loaded = loaded
        self._problems = problems
        self._plans: dict[tuple[tuple[int, ...], bool], BoundPlan | None] = {}
        self._reported: set[Problem] = set()
        self._judge_problems = self.bound.judge_problems()
        self._is_intact = loaded.intact and not loaded.profile.check_problems
        self._check_profile()

    def plan(self, case: Case, case_hash: str, locate: Locate) -> PlannedCase | None:
        """Gives the case with its plan, or None if a problem stands in the way."""
        profile = self._loaded.profile
        written = case.checks if isinstance(case, CheckedCase) else None
        has_own_checks = written not in (None, [], {})
        try:
            typed = with_task_type(profile, case)
            groups = select_groups(profile, typed, has_own_checks=has_own_checks)
        except InputError as error:
            # In a damaged profile the missing group is most likely the damage itself, which is reported already.
            if self._is_intact:
                self._problems.extend(error.problems, locate)
            return None
        for warning in () if has_own_checks else _misplaced_checks(case):
            self._problems.warn_shared(warning, warning, locate)
        if profile.case_groups and not groups:
            self._problems.warn_shared(_NO_GROUP, _NO_GROUP, locate)
        if (groups, has_own_checks) not in self._plans:
            self._plans[groups, has_own_checks] = self._new_plan(groups, has_own_checks)
        if (bound := self._plans[groups, has_own_checks]) is None:
            return None
        if not (case.expected is None or has_own_checks or any(map(_may_read_expected, bound.plan.bindings))):
            self._problems.warn_shared(_UNREAD_EXPECTED, _UNREAD_EXPECTED, locate)
        own_checks = self._own_checks(bound, case, written, locate) if has_own_checks else StoredChecks()
        if own_checks is None:
            return None
        for evaluator in bound.evaluators:
            self._check_case(evaluator, case, locate)
        rule_ids = matching_rules(profile.gate, typed, bound.plan.group_ids)
        digests = [tag_digest(tag) for tag in case.tags]
        blob, reply = CaseBlob.of(case, case_hash), reply_to_store(case, profile.agent, self.bound.secrets)
        return PlannedCase(case.id, case.name, blob, bound.snapshot.number, rule_ids, digests, reply, own_checks)

    def _own_checks(self, shared: BoundPlan, case: Case, written: Json, locate: Locate) -> StoredChecks | None:
        if self._judge_problems:
            return None  # Every `judge` check would repeat them.
        try:
            own = self.bound.bind_checks(shared, written)
        except InputError as error:
            for problem in error.problems:
                self._problems.add_shared(problem, locate)
            return None
        for check, evaluator in own:
            self._problems.extend(self._forbidden_secret(evaluator.binding, ("checks", *check.path)), locate)
            self._check_case(evaluator, case, locate)
            for warning in evaluator.warnings(self._loaded.profile.agent):
                placed = replace(warning, path=("checks", *check.path))
                self._problems.warn_shared((check.name, warning.remedy), placed, locate)
        return self.bound.stored_checks(shared, own)

    def _forbidden_secret(self, binding: Binding, path: KeyPath) -> Iterator[Problem]:
        forbidden = binding.check.get("not_contains") if isinstance(binding, CheckBinding) else None
        if forbidden and (shown := self.bound.secrets.scrub(forbidden)) != forbidden:
            message = "this holds a secret, which is taken out of each reply before any check, so none could fail"
            yield Problem(message, f"Forbid what a reply has in its place: {quote(shown)}.", path)

    def _check_case(self, evaluator: BoundEvaluator, case: Case, locate: Locate) -> None:
        self._problems.extend(problems := list(evaluator.check_case(case)), locate)
        for warning in () if problems else evaluator.case_warnings(case):
            self._problems.warn_shared((evaluator.binding.key, warning.path, warning.remedy), warning, locate)

    def _check_profile(self) -> None:
        profile, catalog = self._loaded.profile, self.bound.catalog
        self._report([*catalog.problems, *self._judge_problems, *profile.check_problems])
        if profile.judge:
            self._warn(each.under("judge") for each in agent_warnings(profile.judge))
        for path, binding in profile.bindings():
            has_own_judge = binding.config.get("judge") is not None
            if binding.ref == JUDGE_REF and self._judge_problems and not has_own_judge:
                continue
            try:
                evaluator = self.bound.bind(binding)
            except InputError as error:
                self._report(_placed(error.problems, binding, path))
                continue
            self._report(self._forbidden_secret(binding, path))
            self._warn(_placed(evaluator.warnings(profile.agent), binding, path))
            if evaluator.judge and has_own_judge:
                self._warn(each.under(*path, "config", "judge") for each in agent_warnings(evaluator.judge))
        self._report(check_groups(profile))
        self._report(trial_problems(profile))
        if self._is_intact:
            self._report(check_gate(profile))
            self._warn(profile_warnings(profile))

    def _new_plan(self, groups: tuple[int, ...], has_own_checks: bool) -> BoundPlan | None:
        profile = self._loaded.profile
        if not (groups or has_own_checks or self._is_intact):
            return None
        try:
            plan = resolve_plan(profile, groups, has_own_checks=has_own_checks)
        except InputError as error:
            if self._is_intact:
                self._report(error.problems)
            return None
        self._warn(plan_warnings(profile, groups, plan))
        if not all(map(self.bound.is_bound, plan.bindings)):
            return None
        return self.bound.add_plan(groups, has_own_checks=has_own_checks)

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


def _may_read_expected(binding: Binding) -> bool:
    """Any full binding may read `expected`. Of the checks only a rubric can, since it is a template."""
    return not isinstance(binding, CheckBinding) or "expected" in binding.check.get("judge", "")


def _misplaced_checks(case: Case) -> Iterator[Problem]:
    """Indented too far they are data, and the case may pass on the profile's bindings alone."""
    for field in ("input", "expected", "context", "metadata"):
        written = value.get("checks") if isinstance(value := getattr(case, field), dict) else None
        if written and any(isinstance(each, Check) for each in read_checks(written)):
            remedy = f"If they are the case's checks, line `checks` up with `{field}`."
            yield Problem(f"these are read as part of `{field}`, and check nothing", remedy, (field, "checks"))


def _placed(problems: Iterable[Problem], binding: Binding, path: KeyPath) -> list[Problem]:
    """A check has no `config` in the file, so whatever is wrong with that is wrong with the check's value."""
    if isinstance(binding, CheckBinding):
        return [replace(problem, path=path) for problem in problems]
    return placed_under(problems, *path)
