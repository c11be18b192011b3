"""A profile with its evaluators found and configured: for a new run, or again for a stored one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vigilo.attempt.checks import check_agent, placed_under
from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.catalog import Catalog
from vigilo.model.errors import InputError, Problem, Problems
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.profile import Agent, Binding, Profile
from vigilo.model.run import ProfileIdentity
from vigilo.policy.identity import hashed_form, value_hash
from vigilo.policy.redaction import redact_manifest, redact_profile
from vigilo.policy.scoring.plan import Plan, manifest, plan_hash, resolve_plan
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.store.registry import Registry
from vigilo.store.rows import PlanSnapshot
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Fingerprint, Functions
from vigilo.targets.http.credentials import mask_credentials
from vigilo.targets.kinds import target_spec


@dataclass(frozen=True, slots=True)
class BoundPlan:
    plan: Plan
    evaluators: list[BoundEvaluator]
    snapshot: PlanSnapshot


class BoundProfile:
    """Holds all that it takes to judge a reply. Its plans are added as cases turn out to need them."""

    def __init__(
        self, profile: Profile, evaluator_paths: list[Path], store: Store, secrets: Secrets, functions: Functions
    ) -> None:
        self.profile = profile
        self.evaluator_paths = evaluator_paths
        self.secrets = secrets
        self.functions = functions
        # Evaluators inherit the environment, so the agent's key can turn up even in a run that never calls it.
        target_spec(profile.agent).learn_secrets(secrets)
        self.catalog = Catalog(evaluator_paths, Registry(store), functions)
        self.redacts = profile.persistence.mode == "summary"
        self.plans: list[BoundPlan] = []
        """A plan's number is its index here."""
        self._bound: dict[int, BoundEvaluator] = {}

    def bind(self, binding: Binding) -> BoundEvaluator:
        """Raises InputError, with paths relative to the binding."""
        if id(binding) not in self._bound:
            self._bound[id(binding)] = bound = self.catalog.bind(binding, self.profile.agent, self.secrets)
            if bound.judge:
                target_spec(bound.judge).learn_secrets(self.secrets)
        return self._bound[id(binding)]

    def is_bound(self, binding: Binding) -> bool:
        return id(binding) in self._bound

    def add_plan(self, groups: tuple[int, ...]) -> BoundPlan:
        """Raises InputError if the groups conflict, or an evaluator cannot be bound."""
        plan = resolve_plan(self.profile, groups)
        evaluators = [self.bind(binding) for binding in plan.bindings]
        required, fingerprints = [each.required for each in evaluators], [each.fingerprint for each in evaluators]
        # Masked before it is hashed, so that rotating a judge's key does not unpair a baseline.
        listed = mask_credentials(manifest(plan, required, fingerprints))
        snapshot = PlanSnapshot(
            number=len(self.plans),
            plan_hash=plan_hash(plan, listed),
            group_indexes=groups,
            profile_group_id=",".join(plan.group_ids),
            evaluator_manifest=redact_manifest(listed) if self.redacts else listed,
            dimension_policies={name: policy.model_dump() for name, policy in plan.policies.items()},
        )
        self.plans.append(BoundPlan(plan, evaluators, snapshot))
        return self.plans[-1]

    def judges(self) -> Iterator[Agent]:
        return (each.judge for plan in self.plans for each in plan.evaluators if each.judge)

    def fingerprints(self, agents: Iterable[Agent]) -> list[Fingerprint]:
        return [target_spec(agent, self.functions).fingerprint(self.secrets) for agent in agents]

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

    found: list[Problem] = []
    for _, stored in sorted(stored_plans.items()):
        try:
            evaluators = bound.add_plan(stored.group_indexes).evaluators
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


def _changed_code(ref: str) -> Problem:
    return Problem(
        f"the code of `{ref}` is not the code that the run began with",
        "Restore it. To evaluate a finished run's replies with the new code, use `vigilo run rescore`.",
    )


def changed_targets(found: Iterable[Fingerprint], recorded: dict[str, str]) -> list[Problem]:
    return list({key: problem for key, digest, problem in found if recorded.get(key, digest) != digest}.values())
