"""Which of a profile's groups apply to a case, and the one plan that they add up to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from vigilo.model.case import Case
from vigilo.model.checks import DIMENSION
from vigilo.model.config import quote
from vigilo.model.errors import InputError, KeyPath, Problem, suggest
from vigilo.model.jsonvalue import JsonObject, canonical
from vigilo.model.profile import AppliesTo, Binding, CheckBinding, DimensionPolicy, Profile
from vigilo.policy.gate.rules import gate_warnings
from vigilo.policy.identity import hashed_form, value_hash
from vigilo.policy.selection import has_tags


@dataclass(frozen=True, slots=True)
class Plan:
    """All that decides a verdict, given a reply."""

    group_ids: tuple[str, ...]
    bindings: tuple[Binding, ...]
    policies: dict[str, DimensionPolicy]
    """One for every dimension that a binding uses."""
    min_execution_score: float
    fail_on_any_blocking_failure: bool
    has_checks: bool = False
    """Whether the dimension `checks` is that of checks, and not a group's that has the same name."""

    def with_checks(self, checks: Iterable[Binding]) -> "Plan":
        """Adds a case's own. Checks come first, so that a failed one is what the verdict's cause names."""
        return replace(self, bindings=(*checks, *self.bindings))


def with_task_type(profile: Profile, case: Case) -> Case:
    """A case that was stored while the profile had no groups has no task type, and must not slip past a new group."""
    if case.task_type or not profile.case_groups:
        return case
    only, *others = sorted({group.applies_to.task_type for group in profile.case_groups})
    if others:
        remedy = "Give each case one in the dataset, and start a new run with `vigilo run test`."
        raise InputError(Problem("the case has no `task_type`, and the profile has several", remedy))
    return replace(case, task_type=only)


def select_groups(profile: Profile, case: Case, *, has_own_checks: bool = False) -> tuple[int, ...]:
    """Indexes into `profile.case_groups`. The paths of any problem are relative to the case."""
    if case.case_group is not None:
        return (_named_group(profile, case.case_group),)
    matching: tuple[int, ...] = ()
    for index, group in enumerate(profile.case_groups):
        wanted = group.applies_to
        if wanted.task_type == case.task_type and has_tags(case.tags, wanted.tags_any, wanted.tags_all):
            matching += (index,)
    if matching or (profile.checks and not profile.case_groups) or (has_own_checks and not _is_misspelt(profile, case)):
        return matching
    raise InputError(_unmatched(profile, case))


def _is_misspelt(profile: Profile, case: Case) -> bool:
    """A slip in the task type must not leave a case with its own checks alone, and without its group's."""
    known = {group.applies_to.task_type.lower(): group.applies_to.task_type for group in profile.case_groups}
    return case.task_type not in known.values() and bool(get_close_matches(case.task_type.lower(), known, cutoff=0.7))


def _named_group(profile: Profile, name: str) -> int:
    for index, group in enumerate(profile.case_groups):
        if group.id == name:
            return index
    remedy = suggest(name, (group.id for group in profile.case_groups))
    raise InputError(Problem(f"the profile has no case group {quote(name)}", remedy, ("case_group",)))


def _unmatched(profile: Profile, case: Case) -> Problem:
    if not profile.case_groups:
        remedy = "Give it `checks`, such as `- contains: refunded`, or give the profile `checks` or `case_groups`."
        if case.expected is not None:
            remedy = f"`expected` is read only by a binding. {remedy}"
        return Problem("nothing checks this case", remedy)
    task_type = quote(case.task_type)
    if near := [group for group in profile.case_groups if group.applies_to.task_type == case.task_type]:
        needs = "; ".join(f"`{group.id}` needs {_wanted_tags(group.applies_to)}" for group in near)
        return Problem(
            f"no case group applies to task type {task_type} with tags {quote(case.tags)}",
            f"Tag the case ({needs}), or name a group in its `case_group`.",
            ("tags",) if case.tags else ("task_type",),
        )
    known = {group.applies_to.task_type for group in profile.case_groups}
    return Problem(f"no case group applies to task type {task_type}", suggest(case.task_type, known), ("task_type",))


def _wanted_tags(wanted: AppliesTo) -> str:
    lists = (("any", wanted.tags_any), ("all", wanted.tags_all))
    return " and ".join(f"{how_many} of {quote(tags)}" for how_many, tags in lists if tags)


def resolve_plan(profile: Profile, groups: tuple[int, ...], *, has_own_checks: bool = False) -> Plan:
    """Merges the groups and the profile's checks. The paths of any problem are relative to the profile.

    A case that has checks of its own then adds them with `Plan.with_checks`.
    """
    has_checks = has_own_checks or any(each.dimension == DIMENSION for _, each in profile.bindings(()))
    conflicts = [*_binding_conflicts(profile, groups), *_policy_conflicts(profile, groups)]
    if conflicts := conflicts + (list(_uses_of_the_checks_dimension(profile, groups)) if has_checks else []):
        raise InputError(*conflicts)
    chosen = [profile.case_groups[index] for index in groups]
    bindings = {binding.key: binding for _, binding in profile.bindings(groups)}
    if not (bindings or has_checks):
        message = f"the cases of {group_names(group.id for group in chosen)} would be checked by no evaluator"
        raise InputError(Problem(message, "Add one under `evaluators`.", ("case_groups", groups[0], "evaluators")))
    written = {name: policy for group in chosen for name, policy in group.aggregation.dimensions.items()}
    policies = {each.dimension: written.get(each.dimension, DimensionPolicy()) for each in bindings.values()}
    if has_checks:
        policies.pop(DIMENSION, None)
        weight = 0 if _counted_dimensions(bindings.values(), policies) else 1
        policies = {DIMENSION: DimensionPolicy(method="min_score", blocking=True, weight=weight), **policies}
    return Plan(
        group_ids=tuple(group.id for group in chosen),
        bindings=tuple(sorted(bindings.values(), key=lambda each: not (has_checks and each.dimension == DIMENSION))),
        policies=policies,
        min_execution_score=profile.defaults.min_execution_score,
        fail_on_any_blocking_failure=profile.defaults.fail_on_any_blocking_failure,
        has_checks=has_checks,
    )


def _counted_dimensions(bindings: Iterable[Binding], policies: dict[str, DimensionPolicy]) -> list[str]:
    """Gives those whose weights let them add to the aggregate."""
    weighted = {binding.dimension for binding in bindings if binding.weight}
    return [name for name, each in policies.items() if each.weight and (each.method == "min_score" or name in weighted)]


def _uses_of_the_checks_dimension(profile: Profile, groups: tuple[int, ...]) -> Iterator[Problem]:
    """A group could otherwise give checks a weight, or have its own bindings lose theirs."""
    message = f"the dimension `{DIMENSION}` belongs to checks, which some of this group's cases have"
    for index in groups:
        group = profile.case_groups[index]
        places = [_policy_path(index, DIMENSION)] if DIMENSION in group.aggregation.dimensions else []
        for position, binding in enumerate(group.evaluators):
            if binding.dimension == DIMENSION:
                places.append(("case_groups", index, "evaluators", position, "dimension"))
        yield from (Problem(message, "Give the group's dimension another name.", place) for place in places)


def check_groups(profile: Profile) -> Iterator[Problem]:
    """Conflicts inside one group, used or not. `resolve_plan` raises equal problems for a group that is used."""
    yield from _binding_conflicts(profile, ())
    for index in range(len(profile.case_groups)):
        yield from _binding_conflicts(profile, (index,))


def group_names(ids: Iterable[str]) -> str:
    names = [f"`{group_id}`" for group_id in ids]
    return f"group {names[0]}" if len(names) == 1 else f"groups {', '.join(names[:-1])} and {names[-1]}"


def _binding_conflicts(profile: Profile, groups: tuple[int, ...]) -> Iterator[Problem]:
    first_seen: dict[str, tuple[KeyPath, JsonObject]] = {}
    for path, binding in profile.bindings(groups):
        settings = binding.model_dump(exclude={"id"})
        first_path, first = first_seen.setdefault(binding.key, (path, settings))
        if differing := _differing_keys(first, settings):
            yield Problem(
                f"`{binding.key}` is bound twice in {_owners(profile, first_path, path)}, with different {differing}",
                "Both bindings apply to the same case. Make them identical, or give each an `id` of its own.",
                path,
            )


def _owners(profile: Profile, *places: KeyPath) -> str:
    indexes = sorted({int(place[1]) for place in places if place[0] == "case_groups"})
    owners = ["`checks`"] if any(place[0] == "checks" for place in places) else []
    owners += [group_names(profile.case_groups[index].id for index in indexes)] if indexes else []
    return " and ".join(owners)


def _policy_conflicts(profile: Profile, groups: tuple[int, ...]) -> Iterator[Problem]:
    first_seen: dict[str, tuple[str, JsonObject]] = {}
    for index in groups:
        group = profile.case_groups[index]
        for name, policy in group.aggregation.dimensions.items():
            settings = policy.model_dump()
            first_id, first = first_seen.setdefault(name, (group.id, settings))
            if differing := _differing_keys(first, settings):
                yield Problem(
                    f"{group_names([first_id, group.id])} give dimension `{name}` a different {differing}",
                    "Both groups apply to the same case. Make the policies identical, or remove one.",
                    _policy_path(index, name),
                )


def _differing_keys(one: JsonObject, another: JsonObject) -> str:
    # Compared as JSON, where `true` is not 1. Values are not quoted, since a judge's config may hold a credential.
    return ", ".join(f"`{key}`" for key in one if canonical(one[key]) != canonical(another[key]))


def _policy_path(group_index: int, dimension: str) -> KeyPath:
    return ("case_groups", group_index, "aggregation", "dimensions", dimension)


def plan_warnings(profile: Profile, groups: tuple[int, ...], plan: Plan) -> Iterator[Problem]:
    """Weights that leave a dimension, or the whole execution, without a score."""
    owners = group_names(plan.group_ids) if groups else "`checks`"
    counted = _counted_dimensions(plan.bindings, plan.policies)
    for name in (name for name, policy in plan.policies.items() if policy.weight and name not in counted):
        yield Problem(
            f"every binding of dimension `{name}` weighs 0 in {owners}, so it will have no score",
            "Give a binding a `weight` above 0, or use `method: min_score`.",
            next(path for path, each in profile.bindings(groups) if each.dimension == name),
        )
    if not counted:
        yield Problem(
            f"every scored dimension weighs 0 in {owners}, so there is no aggregate score and no case can pass",
            "Give a dimension a `weight` above 0.",
            ("case_groups", groups[0], "aggregation") if groups else ("checks",),
        )


def profile_warnings(profile: Profile) -> Iterator[Problem]:
    used = {binding.dimension for _, binding in profile.bindings()}
    for index, group in enumerate(profile.case_groups):
        for name in group.aggregation.dimensions:
            if name not in used:
                message = f"no binding uses dimension `{name}`, so its policy does nothing"
                yield Problem(message, suggest(name, used), _policy_path(index, name))
    if profile.persistence.mode == "summary" and profile.persistence.persist_evaluator_evidence:
        yield Problem(
            "summary mode still stores evaluators' evidence, which quotes cases and replies",
            "Set `persist_evaluator_evidence: false` to drop it too.",
            ("persistence", "mode"),
        )
    yield from gate_warnings(profile)


def manifest(
    bindings: Iterable[Binding], required: Sequence[bool], fingerprints: Sequence[str | None]
) -> list[JsonObject]:
    return [
        {
            "id": binding.key,
            "ref": binding.ref,
            "dimension": binding.dimension,
            "blocking": binding.blocking,
            "weight": binding.weight,
            "required": is_required,
            "config": binding.config,
            "fingerprint": fingerprint,
        }
        | ({"check": binding.check} if isinstance(binding, CheckBinding) else {})
        for binding, is_required, fingerprint in zip(bindings, required, fingerprints, strict=True)
    ]


def plan_hash(plan: Plan, manifest: list[JsonObject]) -> str:
    """Equal for two plans that hold a reply to the same standard, however their groups and checks are ordered."""
    checks = sorted(
        canonical([each["ref"], each["config"], each["fingerprint"]]) for each in manifest if "check" in each
    )
    return value_hash(
        {
            **({"checks": checks} if plan.has_checks else {}),
            "bindings": {entry["id"]: entry for entry in manifest if "check" not in entry},
            "policies": hashed_form(plan.policies),
            "min_execution_score": plan.min_execution_score,
            "fail_on_any_blocking_failure": plan.fail_on_any_blocking_failure,
        }
    )
