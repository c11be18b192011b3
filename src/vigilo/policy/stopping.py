"""When a run should stop before its last case."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from vigilo.model.attempt import Attempt
from vigilo.model.finding import reaches
from vigilo.policy.retry import is_locked_out, root_kind
from vigilo.policy.wording import format_cost

OUTAGE_STREAK = 20


@dataclass(slots=True)
class RunTotals:
    """What one process has seen of a run's calls to one target."""

    last_attempt: Attempt | None = None
    outage_streak: int = 0
    """This many executions in a row ended in a failure that the next would meet too."""

    def add(self, last_attempt: Attempt) -> None:
        """Counts an execution by its last attempt."""
        self.last_attempt = last_attempt
        self.outage_streak = self.outage_streak + 1 if is_outage(last_attempt) else 0


class Stop(NamedTuple):
    reason: str


class StopRule(Protocol):
    def check(self, totals: RunTotals) -> Stop | None:
        """Gives a Stop if no more calls should start. A rule is asked after each execution's last attempt."""


class OutageRule:
    """Stops when the account cannot be used, or the target has been out of reach for case after case."""

    def check(self, totals: RunTotals) -> Stop | None:
        if (last := totals.last_attempt) is None:
            return None
        if is_locked_out(last):
            return Stop(str(last.error))
        if totals.outage_streak >= OUTAGE_STREAK:
            return Stop(f"{OUTAGE_STREAK} executions in a row got no usable reply: {last.error}")
        return None


def check_spending(spent: float | None, max_spend: float) -> Stop | None:
    """Gives a Stop if no more calls may start. `spent` is None once a reply has not said what it took."""
    if spent is None:
        return Stop("a reply reported no token usage, so `--max-spend` cannot be held to")
    if reaches(spent, max_spend):
        return Stop(f"its cost reached the `--max-spend` of {format_cost(max_spend, max_spend)}")
    return None


def is_outage(attempt: Attempt) -> bool:
    """Whether the failure says nothing about the case."""
    return root_kind(attempt) in ("unreachable", "throttled", "rejected") or attempt.http_status in (401, 403, 404)
