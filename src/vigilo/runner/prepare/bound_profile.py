"""A profile with its evaluators found and configured: for a new run, or again for a stored one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from vigilo.attempt.checks import check_agent, placed_under
from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.catalog import Catalog, Entry
from vigilo.model.checks import JUDGE_REF, Check, read_checks
from vigilo.model.errors import InputError, Problem, Problems
from vigilo.model.jsonvalue import Json, JsonObject, dump, load
from vigilo.model.profile import Agent, Binding, CheckBinding, Profile
from vigilo.model.run import IN_CALLER, ProfileIdentity
from vigilo.policy.identity import hashed_form, value_hash
from vigilo.policy.redaction import redact_manifest, redact_profile
from vigilo.policy.scoring.plan import Plan, manifest, plan_hash, resolve_plan
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.store.registry import Registry
from vigilo.store.rows import PlanSnapshot, StoredChecks
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Fingerprint, Functions
from vigilo.targets.http.credentials import mask_credentials
from vigilo.targets.kinds import all_specs, learn_secrets

# Cases often repeat a check, such as one schema, and there may be too many different ones to keep all.
_CHECKS_KEPT = 256


@dataclass(frozen=True, slots=True)
class BoundPlan:
    plan: Plan
    evaluators: list[BoundEvaluator]
    snapshot: PlanSnapshot
    manifest: list[JsonObject]
    """As it is hashed: without credentials, and not redacted."""


class BoundProfile:
    """Holds all that it takes to judge a reply. Its plans are added as cases turn out to need them."""

    def __init__(
        self,
        profile: Profile,
        evaluator_paths: list[Path],
        store: Store,
        secrets: Secrets,
        functions: Functions,
        given: Mapping[str, Entry] | None = None,
    ) -> None:
        self.profile = profile
        self.evaluator_paths = evaluator_paths
        self.secrets = secrets
        self.functions = functions
        # Evaluators inherit the environment, so the agent's key can turn up even in a run that never calls it.
        learn_secrets(profile.agent, secrets)
        self.catalog = Catalog(evaluator_paths, Registry(store), functions, given)
        self.redacts = profile.persistence.mode == "summary"
        self.plans: list[BoundPlan] = []
        """A plan's number is its index here."""
        self._bound: dict[int, BoundEvaluator] = {}
        self._bound_check = lru_cache(maxsize=_CHECKS_KEPT)(self._bind_check)
        if profile.judge:
            learn_secrets(profile.judge, secrets)

    def bind(self, binding: Binding) -> BoundEvaluator:
        """Raises InputError, with paths relative to the binding."""
        if id(binding) not in self._bound:
            self._bound[id(binding)] = bound = self._bind(binding)
            if bound.judge:
                learn_secrets(bound.judge, self.secrets)
        return self._bound[id(binding)]

    def _bind(self, binding: Binding) -> BoundEvaluator:
        if binding.ref == JUDGE_REF and binding.config.get("judge") is None:
            if self.profile.judge is None:
                remedy = "Add a top-level `judge` block, written like `agent`. A full binding may have `config.judge`."
                raise InputError(Problem("`judge` is required, and the profile has none", remedy, ("config", "judge")))
            binding = binding.model_copy(update={"config": binding.config | {"judge": hashed_form(self.profile.judge)}})
        return self.catalog.bind(binding, self.profile.agent, self.secrets)

    def bind_checks(self, shared: BoundPlan, written: Json) -> list[tuple[Check, BoundEvaluator]]:
        """Binds a case's own checks, to go with the plan of its groups. Raises InputError, with paths in the case."""
        bound, problems, taken = [], [], {binding.key for binding in shared.plan.bindings}
        for check in read_checks(written):
            if isinstance(check, Problem):
                problems.append(check.under("checks"))
                continue
            try:
                bound.append((check, self._bound_check(check.claim_key(taken), check.name, dump(check.value))))
            except InputError as error:
                problems += (replace(each, path=("checks", *check.path)) for each in error.problems)
        if problems:
            raise InputError(*problems)
        return bound

    def _bind_check(self, key: str, name: str, value: str) -> BoundEvaluator:
        return self._bind(CheckBinding.of(Check(name, load(value), ()), key))

    def stored_checks(self, shared: BoundPlan, own: list[tuple[Check, BoundEvaluator]]) -> StoredChecks:
        listed = manifest_of([evaluator for _, evaluator in own])
        return StoredChecks(
            plan_hash(shared.plan, listed + shared.manifest),
            dump([check.written for check, _ in own]),
            dump(redact_manifest(listed) if self.redacts else listed),
        )

    def is_bound(self, binding: Binding) -> bool:
        return id(binding) in self._bound

    def add_plan(self, groups: tuple[int, ...], *, has_own_checks: bool) -> BoundPlan:
        """Raises InputError if the groups conflict, or an evaluator cannot be bound."""
        plan = resolve_plan(self.profile, groups, has_own_checks=has_own_checks)
        evaluators = [self.bind(binding) for binding in plan.bindings]
        listed = manifest_of(evaluators)
        snapshot = PlanSnapshot(
            number=len(self.plans),
            plan_hash=plan_hash(plan, listed),
            group_indexes=groups,
            profile_group_id=",".join(plan.group_ids),
            evaluator_manifest=redact_manifest(listed) if self.redacts else listed,
            dimension_policies={name: policy.model_dump() for name, policy in plan.policies.items()},
        )
        self.plans.append(BoundPlan(plan, evaluators, snapshot, listed))
        return self.plans[-1]

    def judges(self) -> Iterator[Agent]:
        """The profile's own `judge` is always among them, since any case may have a check that asks it."""
        yield from filter(None, [self.profile.judge])
        yield from (each.judge for plan in self.plans for each in plan.evaluators if each.judge)

    def judge_problems(self) -> list[Problem]:
        """Gives what is wrong with the profile's own `judge`."""
        if self.profile.judge is None:
            return []
        from vigilo.evaluators.judge.calling import check_judge

        return placed_under(check_judge(self.profile.judge, self.secrets, self.functions), "judge")

    def fingerprints(self, agents: Iterable[Agent]) -> list[Fingerprint]:
        return [spec.fingerprint(self.secrets) for agent in agents for spec in all_specs(agent, self.functions)]

    @property
    def identity(self) -> ProfileIdentity:
        profile = self.profile
        return ProfileIdentity(
            profile_id=profile.profile_id,
            profile_version=profile.profile_version,
            profile_hash=value_hash(self._masked),
        )

    @property
    def snapshot(self) -> JsonObject:
        """The profile as it may be shown."""
        return redact_profile(self._masked) if self.redacts else self._masked

    @cached_property
    def _masked(self) -> JsonObject:
        masked: JsonObject = mask_credentials(hashed_form(self.profile))
        return masked


def manifest_of(evaluators: list[BoundEvaluator]) -> list[JsonObject]:
    required, fingerprints = [each.required for each in evaluators], [each.fingerprint for each in evaluators]
    listed = manifest([each.binding for each in evaluators], required, fingerprints)
    # Masked before it is hashed, so that rotating a judge's key does not unpair a baseline.
    return [entry if _holds_only_data(entry) else mask_credentials(entry) for entry in listed]


def _holds_only_data(entry: JsonObject) -> bool:
    return "check" in entry and entry["ref"] != JUDGE_REF


def reopen(
    store: Store,
    run_id: str,
    secrets: Secrets,
    *,
    calls_agent: bool,
    evaluator_paths: list[Path] | None = None,
    allowed_functions: Sequence[str] | None = None,
) -> BoundProfile:
    """Raises InputError. `evaluator_paths` are by default those that the run began with, and so are its functions."""
    with store.reading() as db:
        setup, stored_plans = runs.setup(db, run_id), runs.plans_of(db, run_id)
    paths = [Path(path) for path in setup.evaluator_paths] if evaluator_paths is None else evaluator_paths
    functions = Functions(folders=setup.function_folders, fingerprints=setup.origins, allowed=allowed_functions)
    bound = BoundProfile(Profile.model_validate(setup.profile), paths, store, secrets, functions)
    try:
        _restore_plans(bound, stored_plans, setup.origins, calls_agent=calls_agent)
    except Exception:
        bound.catalog.close()
        raise
    return bound


def _restore_plans(
    bound: BoundProfile, stored_plans: dict[int, PlanSnapshot], fingerprints: dict[str, str], *, calls_agent: bool
) -> None:
    profile, secrets, problems = bound.profile, bound.secrets, Problems()
    problems.extend(bound.catalog.problems)
    if calls_agent:
        problems.extend(placed_under(check_agent(profile.agent, secrets, bound.functions), "agent"))

    found = bound.judge_problems()
    for _, stored in sorted(stored_plans.items()):
        if given := [
            each["ref"] for each in stored.evaluator_manifest if str(each["fingerprint"]).startswith(IN_CALLER)
        ]:
            found += map(_was_given, given)
            continue
        try:
            evaluators = bound.add_plan(stored.group_indexes, has_own_checks=_awaits_own_checks(stored)).evaluators
        except InputError as error:
            found += error.problems
            continue
        for evaluator, entry in zip(evaluators, stored.evaluator_manifest, strict=True):
            if evaluator.fingerprint != entry["fingerprint"]:
                found.append(_changed_code(entry["ref"]))
    problems.extend(dict.fromkeys(found))
    problems.raise_if_any()

    called = [*bound.judges(), *([profile.agent] if calls_agent else [])]
    problems.extend(changed_targets(bound.fingerprints(called), fingerprints))
    problems.raise_if_any()


def _awaits_own_checks(plan: PlanSnapshot) -> bool:
    """Whether the plan has a dimension that none of its bindings scores, and so only a case's own checks can.

    If the profile has checks too, this is false, and the plan is the same either way.
    """
    return bool(plan.dimension_policies.keys() - {each["dimension"] for each in plan.evaluator_manifest})


def _was_given(ref: str) -> Problem:
    return Problem(
        f"`{ref}` was a class passed to `run_test`, so no other process can call it to resume or retry",
        "Call `run_test` again. To rescore the run, put the class in a file and name that in `evaluator_paths`.",
    )


def _changed_code(ref: str) -> Problem:
    return Problem(
        f"the code of `{ref}` is not the code that the run began with",
        "Restore it. To evaluate a finished run's replies with the new code, use `vigilo run rescore`.",
    )


def changed_targets(found: Iterable[Fingerprint], recorded: dict[str, str]) -> list[Problem]:
    return list({key: problem for key, digest, problem in found if recorded.get(key, digest) != digest}.values())
