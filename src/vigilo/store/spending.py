"""What a run with a spending cap has spent, for every process that works on it. None is an unknown amount."""

from sqlalchemy import Connection, Double, func, insert, literal, select, update

from vigilo.store.engine.tables import executions, spending


def begin(db: Connection, run_id: str, cost: float | None) -> None:
    db.execute(insert(spending).values(run_id=run_id, cost=cost))


def total(db: Connection, run_id: str) -> float | None:
    cost: float | None = db.scalar(select(spending.c.cost).where(spending.c.run_id == run_id))
    return cost


def add(db: Connection, run_id: str, cost: float | None) -> float | None:
    """Gives the new total."""
    db.execute(update(spending).where(spending.c.run_id == run_id).values(cost=spending.c.cost + literal(cost, Double)))
    return total(db, run_id)


def of_replies(db: Connection, run_id: str, *, recorded: bool) -> float | None:
    """Gives the cost of the executions that have a reply, which a retry keeps. A `recorded` reply cost nothing."""
    cost = executions.c.judge_cost + (0 if recorded else executions.c.cost + executions.c.user_cost)
    query = select(func.sum(cost), func.count() - func.count(cost))
    known, unknown_count = db.execute(
        query.where(executions.c.run_id == run_id, executions.c.actual.is_not(None))
    ).one()
    return None if unknown_count else known or 0.0
