"""Attempts at a case until one succeeds or none is left, for the agent and for judges alike."""

import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from uuid import uuid4

from vigilo.attempt.conversation import ScriptedUser, max_steps
from vigilo.attempt.run import AttemptResult, AttemptSettings, run_attempt
from vigilo.model.attempt import Usage
from vigilo.model.case import AttemptIds, Case
from vigilo.model.profile import Agent, Defaults
from vigilo.policy.retry import decide_retry
from vigilo.support.secrets import Secrets
from vigilo.support.timings import TIMINGS
from vigilo.targets.base import Functions, LeasedTarget, Target
from vigilo.targets.kinds import target_spec


class Caller:
    def __init__(self, target: Target | LeasedTarget, agent: Agent, defaults: Defaults, secrets: Secrets) -> None:
        self.attempt: Callable[[Case, AttemptIds], Awaitable[AttemptResult]] = (
            partial(self._leased_attempt, target)
            if isinstance(target, LeasedTarget)
            else partial(self._attempt, target)
        )
        # A recorded conversation is over, and is read whole.
        self._holds_conversations = agent.holds_conversations and not agent.recorded
        self._settings = AttemptSettings(secrets, agent.pricing, max_steps(agent) or 1)
        self._max_attempts = defaults.max_attempts

    async def _attempt(self, target: Target, case: Case, ids: AttemptIds) -> AttemptResult:
        user = ScriptedUser(case) if self._holds_conversations else None
        return await run_attempt(target, user, None, case, ids, self._settings)

    async def _leased_attempt(self, target: LeasedTarget, case: Case, ids: AttemptIds) -> AttemptResult:
        """An attempt that another's fault cut short starts again from its first turn, and only its tokens count."""
        lease, spent = target.lease(case), Usage()
        for restart_count in count():
            async with lease:
                result = await self._attempt(lease, case, ids)
            result.attempt.usage = spent = spent + result.attempt.usage
            result.attempt.restart_count = restart_count
            if not lease.was_interrupted:
                break
            # An agent may keep a conversation under this id, somewhere that outlived the process.
            ids = replace(ids, attempt_id=str(uuid4()))
        return result

    async def attempt_with_retries(
        self,
        case: Case,
        next_ids: Callable[[], AttemptIds],
        back_off: Callable[[AttemptResult, float], Awaitable[bool]],
        earlier_count: int = 0,
    ) -> AttemptResult | None:
        """Gives the last attempt, counting on from `earlier_count` that were made before.

        `back_off` gets every other attempt and the seconds to wait. If it returns False, this gives up with None.
        """
        number = earlier_count
        while True:
            result = await self.attempt(case, next_ids())
            result.attempt.number = number = number + 1
            decision = decide_retry(result.attempt, self._max_attempts, random.random(), TIMINGS.first_backoff)
            if not decision.retry:
                return result
            if not await back_off(result, decision.wait_secs):
                return None


@asynccontextmanager
async def open_caller(
    agent: Agent, defaults: Defaults, secrets: Secrets, concurrency: int, functions: Functions | None = None
) -> AsyncIterator[Caller]:
    """`agent` must have passed `check_agent`. Raises InputError if a variable cannot be read."""
    async with target_spec(agent, functions).open(defaults, secrets, concurrency) as target:
        yield Caller(target, agent, defaults, secrets)
