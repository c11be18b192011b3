"""What a run cost and how long its replies took, against its baseline."""

import math
from array import array
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from vigilo.model.comparison import CaseOutcome, Comparison, Increase
from vigilo.model.finding import reaches
from vigilo.model.profile import BaselinePolicy
from vigilo.policy.statistics import nearest_rank
from vigilo.policy.wording import format_cost, format_duration, percent

Measure: TypeAlias = Literal["cost", "p95 latency"]
_FORMATS: dict[Measure, Callable[[float], str]] = {"cost": format_cost, "p95 latency": format_duration}


class Expense:
    """One side's totals. Each becomes None with the first reply that lacks its measure."""

    def __init__(self) -> None:
        self.cost: float | None = 0.0
        self.latencies: array[float] | None = array("d")
        self._has_cost = False

    def add_cost(self, case: CaseOutcome) -> None:
        self.cost = None if self.cost is None or case.cost is None else self.cost + case.cost
        self._has_cost = True

    def add_latencies(self, case: CaseOutcome, trials: int) -> None:
        """A trial with no reply may have timed out, so it counts as slower than any reply."""
        for latency in (*case.latencies, *[math.inf] * (trials - len(case.latencies))):
            if latency is None:
                self.latencies = None
            elif self.latencies is not None:
                self.latencies.append(latency)

    def figures(self) -> tuple[float | None, float | None]:
        """Gives the cost and the p95 latency, each if it is known."""
        p95 = nearest_rank(sorted(self.latencies), 95) if self.latencies else math.inf
        return self.cost if self._has_cost else None, None if p95 == math.inf else p95


def increases(baseline: Expense, run: Expense) -> Iterator[Increase | None]:
    """Gives the increase in cost, and then the increase in p95 latency."""
    for before, after in zip(baseline.figures(), run.figures(), strict=True):
        if before is None or after is None:
            yield None
        else:
            yield Increase(baseline=before, run=after, increase=after / before - 1 if before else None if after else 0)


class Limit(NamedTuple):
    """One of the policy's two limits, with what it applies to."""

    metric: str
    name: Measure
    allowed: float
    found: Increase | None

    @property
    def is_exceeded(self) -> bool:
        found = self.found
        return found is not None and (found.increase is None or not reaches(self.allowed, found.increase))


def measured(comparison: Comparison) -> dict[Measure, Increase | None]:
    return {"cost": comparison.cost, "p95 latency": comparison.p95_latency_ms}


def increase_limits(comparison: Comparison, policy: BaselinePolicy) -> list[Limit]:
    allowances = (
        ("max_cost_increase", policy.max_cost_increase),
        ("max_latency_increase", policy.max_latency_increase),
    )
    return [
        Limit(metric, name, allowed, found)
        for (metric, allowed), (name, found) in zip(allowances, measured(comparison).items(), strict=True)
        if allowed is not None
    ]


def unmeasured(expense: Expense, whose: str, policy: BaselinePolicy) -> str | None:
    """Says why a limit cannot be judged for want of this side's measures, and gives the remedy."""
    if policy.max_cost_increase is not None and expense.cost is None:
        remedy = "Both runs need `agent.pricing`, and token usage in every reply."
        return f"The cost of {whose} is unknown, so `max_cost_increase` cannot be judged. {remedy}"
    if policy.max_latency_increase is not None and expense.latencies is None:
        remedy = "Both runs must call the agent."
        return f"The replies of {whose} were not timed, so `max_latency_increase` cannot be judged. {remedy}"
    return None


def describe(name: Measure, found: Increase, allowed: float | None = None) -> str:
    """Gives `from 0.10 to 0.15 (+50%)`."""
    show = _FORMATS[name]
    change = (
        "" if found.increase is None else f" ({'+' if found.increase > 0 else ''}{percent(found.increase, allowed)})"
    )
    return f"from {show(found.baseline)} to {show(found.run)}{change}"
