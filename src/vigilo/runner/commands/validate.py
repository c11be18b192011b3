"""`run validate`: which groups, evaluators and rules apply to how many cases."""

from collections import Counter
from contextlib import suppress

from vigilo.loading.profile import load_profile
from vigilo.loading.variants import choose_variants, merged, merged_error
from vigilo.model.errors import InputError, Problems, RunError
from vigilo.model.jsonvalue import load
from vigilo.model.profile import CheckBinding
from vigilo.model.run import BindingCoverage, Coverage, GroupCoverage
from vigilo.runner.prepare.baseline import resolve_baseline
from vigilo.runner.prepare.new_run import foresee_pairing
from vigilo.runner.prepare.request import Request
from vigilo.runner.prepare.validation import Validated, validate
from vigilo.store.engine.database import Store


def check_coverage(store: Store, request: Request) -> Coverage:
    """A baseline is checked if one is named. Files that will need one are valid without it."""
    validated = _validate_with_variants(store, request)
    profile, paired_count = validated.bound.profile, None
    if request.baseline is not None and (
        baseline := resolve_baseline(
            store, request.baseline, profile, validated.dataset, rescore=request.rescore_baseline
        )
    ):
        foreseen = foresee_pairing(baseline, validated)
        if foreseen.unusable:
            raise RunError(f"the baseline cannot vouch for these cases. {foreseen.unusable}")
        paired_count = foreseen.paired_case_count
    return _coverage(validated, paired_count)


def _validate_with_variants(store: Store, request: Request) -> Validated:
    """If no variant is chosen, the keys of each are checked too. Their secrets, which may be unset, are not read."""
    variants = _read_variants(request) if request.variant is None else {}
    errors = {name: InputError(*each.errors, omitted=each.count - len(each.errors)) for name, each in variants.items()}
    try:
        validated = validate(request, store)
    except InputError as error:
        raise merged_error({None: error, **errors}) from None
    validated.bound.catalog.close()
    if any(each.count for each in variants.values()):
        raise merged_error({None: InputError(), **errors})
    validated.warnings = merged({None: validated.warnings, **{name: each.warnings for name, each in variants.items()}})
    return validated


def _read_variants(request: Request) -> dict[str | None, Problems]:
    found: dict[str | None, Problems] = {}
    function = request.agent.reference if request.agent else None
    # A fault in the file, or in the block as a whole, is one of the profile's own problems.
    with suppress(InputError):
        for name in choose_variants(request.profile):
            found[name] = problems = Problems()
            if loaded := load_profile(
                request.profile, problems, overrides=request.overrides, variant=name, default_function=function
            ):
                problems.extend(loaded.profile.check_problems, loaded.locate)
    return found


def _coverage(validated: Validated, paired_count: int | None) -> Coverage:
    bound, profile = validated.bound, validated.bound.profile
    by_group: Counter[int] = Counter()
    by_rule = Counter({rule.id: 0 for rule in (profile.gate.rules if profile.gate else ())})
    by_check: Counter[str] = Counter()
    for_all = [
        next(iter(each.check)) if isinstance(each, CheckBinding) else each.key for _, each in profile.bindings(())
    ]
    for case in validated.cases():
        own = [name for check in load(case.own_checks.checks or "[]") for name in check]
        by_check.update(dict.fromkeys([*for_all, *own], 1))
        by_group.update(bound.plans[case.plan_number].snapshot.group_indexes)
        by_rule.update(case.rule_ids)
    groups = [
        GroupCoverage(
            id=group.id,
            case_count=by_group[index],
            evaluators=[
                BindingCoverage(id=each.key, ref=each.ref, dimension=each.dimension, blocking=each.blocking)
                for each in group.evaluators
            ],
        )
        for index, group in enumerate(profile.case_groups)
    ]
    case_count = validated.case_count()
    return Coverage(
        profile=bound.identity,
        dataset=validated.dataset,
        filter=validated.filter,
        overrides=bound.secrets.scrub(validated.overrides),
        trials=profile.defaults.trials,
        case_count=case_count,
        expected_execution_count=case_count * profile.defaults.trials,
        groups=groups,
        rule_case_counts=dict(by_rule),
        warnings=bound.secrets.scrub([str(warning) for warning in validated.warnings]),
        paired_case_count=paired_count,
        check_case_counts=dict(by_check),
    )
