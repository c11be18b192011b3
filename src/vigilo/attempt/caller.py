"""Attempts at a case until one succeeds or none is left, for the agent and for judges alike."""

import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias
from uuid import uuid4

from vigilo.attempt.conversation import ScriptedUser, max_steps
from vigilo.attempt.environment import StepEnvironment
from vigilo.attempt.failures import shown_body
from vigilo.attempt.run import AttemptResult, AttemptSettings, run_attempt, usage_of
from vigilo.attempt.simulated_user import SimulatedUser
from vigilo.attempt.spending import Bill, BilledTarget, RunBudget
from vigilo.model.attempt import Attempt
from vigilo.model.case import AttemptIds, Case
from vigilo.model.profile import Agent, Defaults
from vigilo.policy.retry import decide_retry
from vigilo.support.secrets import Secrets
from vigilo.support.timings import TIMINGS
from vigilo.targets.base import Functions, LeasedTarget, Target, TargetLease, Turn
from vigilo.targets.kinds import runs_in_child, step_specs, target_spec

if TYPE_CHECKING:
    from vigilo.attempt.traces.tracing import Tracing


Idle: TypeAlias = Callable[[], Awaitable[None]]

_AGENT, _USER = "agent", "simulated_user"


class Caller:
    def __init__(
        self,
        targets: dict[str, Target | LeasedTarget],
        tracing: "Tracing | None",
        agent: Agent,
        defaults: Defaults,
        secrets: Secrets,
        budget: RunBudget | None,
    ) -> None:
        """`targets` has the agent, its simulated user and its steps, each under its key in the block."""
        self._shared = {role: each for role, each in targets.items() if not isinstance(each, LeasedTarget)}
        self._leased = {role: each for role, each in targets.items() if isinstance(each, LeasedTarget)}
        self._tracing = tracing
        self._budget = None if agent.recorded else budget
        self._step_names = list(agent.environment.steps)
        self._user_pricing = agent.simulated_user.pricing if agent.simulated_user else None
        # A recorded conversation is over, and is read whole.
        self._holds_conversations = agent.holds_conversations and not agent.recorded
        self._settings = AttemptSettings(secrets, agent.pricing, max_steps(agent) or 1)
        self._max_attempts = defaults.max_attempts

    async def attempt(self, case: Case, ids: AttemptIds, on_idle: Idle | None = None) -> AttemptResult:
        """`on_idle` is called if the agent is done with, and only its spans are still awaited."""
        if not (self._leased or self._tracing or self._budget):
            return await self._run(self._shared, Turn(case, ids))
        leases: dict[object, TargetLease] = {}
        targets = self._shared | {role: each.for_attempt(case, leases) for role, each in self._leased.items()}
        if bill := self._budget and Bill(self._budget):
            targets[_AGENT] = BilledTarget(targets[_AGENT], bill, self._settings.pricing, self._tracing is not None)
            if _USER in targets:
                targets[_USER] = BilledTarget(targets[_USER], bill, self._user_pricing)
        earlier = None
        while True:
            with self._tracing.receiver.new_trace() if self._tracing else nullcontext() as trace:
                first = Turn(case, ids, traceparent=trace.traceparent if trace else None)
                async with AsyncExitStack() as held:
                    for lease in leases.values():
                        await held.enter_async_context(lease)
                    result = await self._run(targets, first)
                is_over = not any(lease.was_interrupted for lease in leases.values())
                if is_over and result.output and self._tracing and trace:
                    if on_idle:
                        await on_idle()
                    result = await self._tracing.complete(result, trace, first.meter.answered_calls, self._settings)
            if earlier:
                _carry_over(earlier, result.attempt)
            if is_over:
                if bill:
                    await bill.settle(result.attempt)
                return result
            # An agent may keep a conversation under this id, somewhere that outlived the process.
            earlier, ids = result.attempt, replace(ids, attempt_id=str(uuid4()))

    async def _run(self, targets: dict[str, Target], first: Turn) -> AttemptResult:
        case, secrets = first.case, self._settings.secrets
        simulated = SimulatedUser(targets[_USER], case, first.ids) if case.user and _USER in targets else None
        user = simulated or (ScriptedUser(case) if self._holds_conversations else None)
        environment = None
        if self._step_names:
            environment = StepEnvironment({name: targets[name] for name in self._step_names}, secrets)
        attempt, _ = result = await run_attempt(targets[_AGENT], user, environment, first, self._settings)
        if simulated:
            attempt.simulated_user_usage = usage_of(simulated.meter.tokens, self._user_pricing)
        if environment:
            attempt.error_body = environment.mask_credentials(attempt.error_body)
            if error := environment.teardown_error:
                attempt.teardown_error = str(error)
                attempt.teardown_error_body = environment.mask_credentials(shown_body(error, secrets))
        return result

    async def attempt_with_retries(
        self,
        case: Case,
        next_ids: Callable[[], AttemptIds],
        back_off: Callable[[AttemptResult, float], Awaitable[bool]],
        earlier_count: int = 0,
        on_idle: Idle | None = None,
    ) -> AttemptResult | None:
        """Gives the last attempt, counting on from `earlier_count` that were made before.

        `back_off` gets every other attempt and the seconds to wait. If it returns False, this gives up with None.
        """
        number = earlier_count
        while True:
            result = await self.attempt(case, next_ids(), on_idle)
            result.attempt.number = number = number + 1
            decision = decide_retry(result.attempt, self._max_attempts, random.random(), TIMINGS.first_backoff)
            if not decision.retry:
                return result
            if not await back_off(result, decision.wait_secs):
                return None


def _carry_over(lost: Attempt, again: Attempt) -> None:
    """An attempt that another's fault cut short began again. What it spent and left behind still counts."""
    again.restart_count = lost.restart_count + 1
    again.usage += lost.usage
    again.simulated_user_usage += lost.simulated_user_usage
    if lost.teardown_error and not again.teardown_error:
        again.teardown_error, again.teardown_error_body = lost.teardown_error, lost.teardown_error_body


@asynccontextmanager
async def open_caller(
    agent: Agent,
    defaults: Defaults,
    secrets: Secrets,
    concurrency: int,
    functions: Functions | None = None,
    *,
    is_started: bool = False,
    budget: RunBudget | None = None,
) -> AsyncIterator[Caller]:
    """`agent` must have passed `check_agent`. `is_started` says that Vigilo started its server. Raises InputError."""
    functions = functions or Functions()
    specs = {_AGENT: target_spec(agent, functions), **step_specs(agent, functions)}
    if agent.simulated_user:
        specs[_USER] = target_spec(agent.simulated_user.unwrapping_fences(), functions)
    async with AsyncExitStack() as opened:
        tracing = None
        if agent.traces:
            # Other runs are spared the import of protobuf and of a server.
            from vigilo.attempt.traces.tracing import open_tracing

            opening = open_tracing(agent.traces, is_started=is_started or runs_in_child(agent))
            tracing = await opened.enter_async_context(opening)
        targets = {
            role: await opened.enter_async_context(spec.open(defaults, secrets, concurrency))
            for role, spec in specs.items()
        }
        yield Caller(targets, tracing, agent, defaults, secrets, budget)
