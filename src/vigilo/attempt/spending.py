"""Charges an attempt's calls to the run's budget, and refuses those that it no longer allows."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from vigilo.attempt.run import usage_of
from vigilo.model.attempt import Attempt
from vigilo.model.finding import FLOAT_NOISE
from vigilo.model.profile import Pricing
from vigilo.targets.base import CallError, MessageFormat, Reply, Target, Turn


class RunBudget(Protocol):
    """What a run may spend on its agent, its simulated user and its judges together."""

    async def allows_call(self) -> bool:
        """Says whether another call may start."""

    async def charge(self, cost: float | None) -> None:
        """Adds the cost of a call. None means that it is unknown."""


@dataclass(slots=True)
class Bill:
    """What one attempt has been charged."""

    budget: RunBudget
    charged: float = 0.0

    async def settle(self, attempt: Attempt) -> None:
        """Charges what no reply reported: the tokens of a failed call, or those in a trace."""
        cost = (attempt.usage + attempt.simulated_user_usage).cost
        if cost is None or cost - self.charged > FLOAT_NOISE:
            await self.budget.charge(cost and cost - self.charged)


@dataclass(slots=True)
class BilledTarget:
    """A target that asks the budget before each call, since a conversation may make many."""

    target: Target
    bill: Bill
    pricing: Pricing | None
    is_traced: bool = False
    """Tokens that a reply lacks may yet come with the trace."""
    message_format: MessageFormat = field(init=False)

    def __post_init__(self) -> None:
        self.message_format = self.target.message_format

    async def call(self, turn: Turn) -> Reply:
        await self._require_budget()
        reply = await self.target.call(replace(turn, before_sending=self._require_budget))
        cost = usage_of([reply.tokens], self.pricing).cost
        if cost is not None or not self.is_traced:
            self.bill.charged += cost or 0.0
            await self.bill.budget.charge(cost)
        return reply

    async def _require_budget(self) -> None:
        if not await self.bill.budget.allows_call():
            raise CallError("spending_cap", "`--max-spend` allowed no more calls")
