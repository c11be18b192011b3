"""Rebuilds a stored run's standards, and refuses if they would not be the same."""

from pathlib import Path

from vigilo.model.errors import InputError, Problem, Problems
from vigilo.model.profile import Profile
from vigilo.runner.prepare.origins import moved_origins
from vigilo.runner.prepare.standards import Standards
from vigilo.store import plans
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.support.secrets import Secrets
from vigilo.targets.checks import check_agent


def reopen(
    store: Store, run_id: str, secrets: Secrets, *, calls_agent: bool, evaluator_paths: list[Path] | None = None
) -> Standards:
    """Raises InputError. `evaluator_paths` are by default those that the run began with."""
    with store.reading() as db:
        setup, stored_plans = runs.setup(db, run_id), plans.plans_of(db, run_id)
    paths = [Path(path) for path in setup.evaluator_paths] if evaluator_paths is None else evaluator_paths
    standards = Standards(Profile.model_validate(setup.profile), paths, store, secrets)
    try:
        _restore_plans(standards, stored_plans, setup.origins, calls_agent=calls_agent)
    except Exception:
        standards.catalog.close()
        raise
    return standards


def _restore_plans(
    standards: Standards, stored_plans: dict[int, plans.PlanSnapshot], origins: dict[str, str], *, calls_agent: bool
) -> None:
    profile, secrets, problems = standards.profile, standards.secrets, Problems()
    problems.extend(standards.catalog.problems)
    if calls_agent:
        problems.extend(problem.under("agent") for problem in check_agent(profile.agent, secrets))

    found: list[Problem] = []
    for _, stored in sorted(stored_plans.items()):
        try:
            evaluators = standards.add_plan(stored.group_indexes).evaluators
        except InputError as error:
            found += error.problems
            continue
        for evaluator, entry in zip(evaluators, stored.evaluator_manifest, strict=True):
            if evaluator.fingerprint != entry["fingerprint"]:
                found.append(_changed_code(entry["ref"]))
    problems.extend(dict.fromkeys(found))
    problems.raise_if_any()

    called = [*standards.judges(), *([profile.agent] if calls_agent else [])]
    problems.extend(moved_origins(called, secrets, origins))
    problems.raise_if_any()


def _changed_code(ref: str) -> Problem:
    return Problem(
        f"the code of `{ref}` is not the code that the run began with",
        "Restore it. To evaluate a finished run's replies with the new code, use `vigilo run rescore`.",
    )
