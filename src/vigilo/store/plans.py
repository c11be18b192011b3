"""A run's plans, each stored once for all the executions that follow it."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, select

from vigilo.model.jsonvalue import JsonObject, dump, load
from vigilo.policy.identity import labels_read
from vigilo.store.engine.bulk import insert_rows
from vigilo.store.engine.tables import plans
from vigilo.store.read import runs


@dataclass(slots=True, kw_only=True)
class PlanSnapshot:
    number: int
    plan_hash: str
    group_indexes: tuple[int, ...]
    profile_group_id: str
    evaluator_manifest: list[JsonObject]
    dimension_policies: dict[str, JsonObject]


def add_plans(db: Connection, run_id: str, snapshots: Iterable[PlanSnapshot]) -> None:
    rows = [
        (
            run_id,
            plan.number,
            plan.plan_hash,
            dump(plan.group_indexes),
            plan.profile_group_id,
            len(plan.evaluator_manifest),
            dump(plan.evaluator_manifest),
            dump(plan.dimension_policies),
        )
        for plan in snapshots
    ]
    insert_rows(db, plans, rows)


def plans_of(db: Connection, run_id: str) -> dict[int, PlanSnapshot]:
    return {
        row.number: PlanSnapshot(
            number=row.number,
            plan_hash=row.plan_hash,
            group_indexes=tuple(load(row.group_indexes)),
            profile_group_id=row.profile_group_id,
            evaluator_manifest=load(row.evaluator_manifest),
            dimension_policies=load(row.dimension_policies),
        )
        for row in db.execute(select(plans).where(plans.c.run_id == run_id))
    }


def labels_read_by_plan(db: Connection, run_id: str) -> dict[int, list[str]]:
    """The profile is asked, since a plan's own copy of its bindings' config may be redacted."""
    groups = runs.setup(db, run_id).profile["case_groups"]
    return {
        number: labels_read(each["config"] for index in plan.group_indexes for each in groups[index]["evaluators"])
        for number, plan in plans_of(db, run_id).items()
    }
