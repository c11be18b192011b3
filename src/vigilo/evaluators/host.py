"""Runs bound evaluators: built-ins on the event loop, users' code in child processes, and judges as targets."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Self

from vigilo.evaluators.bound import BoundEvaluator, ConfiguredEvaluator
from vigilo.evaluators.catalog import Catalog
from vigilo.evaluators.findings import raised
from vigilo.model.case import AttemptIds, Case
from vigilo.model.finding import Evaluation, Finding
from vigilo.model.jsonvalue import dump
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Defaults
from vigilo.support.secrets import Secrets, removed_keys

if TYPE_CHECKING:
    from vigilo.attempt.spending import RunBudget
    from vigilo.evaluators.judge.calling import Judges
    from vigilo.isolation.hosts import Host
    from vigilo.isolation.leases import HostPool
    from vigilo.isolation.pool import ChildPool

_GAVE_AWAY_KEY = "the reply gives away a key from the environment"


class EvaluatorHost:
    """Owns the child processes and the judges' clients, and starts each only when it is first needed."""

    def __init__(
        self,
        catalog: Catalog,
        defaults: Defaults,
        secrets: Secrets,
        *,
        concurrency: int,
        budget: "RunBudget | None" = None,
    ) -> None:
        self._catalog = catalog
        self._defaults = defaults
        self._secrets = secrets
        self._concurrency = concurrency
        self._budget = budget
        self._opened = AsyncExitStack()
        self._pools: dict[Callable[[], Host], HostPool] = {}
        self.timeout_secs = defaults.evaluator_timeout_secs

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._opened.aclose()

    def for_plan(self, evaluators: Sequence[BoundEvaluator]) -> "PlanEvaluators":
        return PlanEvaluators(self, evaluators)

    @cached_property
    def judges(self) -> "Judges":
        from vigilo.evaluators.judge.calling import Judges

        return Judges(
            self._defaults, self._secrets, self._concurrency, self._opened, self._catalog.functions, self._budget
        )

    @cached_property
    def children(self) -> "ChildPool":
        from vigilo.isolation.pool import ChildPool

        pool = ChildPool(self._concurrency, self.timeout_secs, self._catalog.spare_child)
        self._opened.push_async_callback(pool.close)
        return pool

    def pool_of(self, new_host: "Callable[[], Host]") -> "HostPool":
        """Gives the threads of one evaluator that runs in this process."""
        from vigilo.isolation.leases import HostPool

        if new_host not in self._pools:
            self._pools[new_host] = pool = HostPool(new_host, self.timeout_secs, self._concurrency)
            self._opened.push_async_callback(pool.close)
        return self._pools[new_host]


class PlanEvaluators:
    """The evaluators of one plan, on one host."""

    def __init__(self, host: EvaluatorHost, evaluators: Sequence[BoundEvaluator]) -> None:
        self._host = host
        configured = [each.configured for each in evaluators]
        self._inline = [each for each in configured if each.inline]
        self._waiting = [(place, each) for place, each in enumerate(configured) if not each.inline]
        self.inline = not self._waiting
        """Whether `evaluate` finishes without ever waiting."""
        self.calls_judge = any(each.judge for each in evaluators)

    async def evaluate(self, case: Case, actual: AgentOutput, ids: AttemptIds) -> list[Evaluation]:
        """Returns one evaluation for each evaluator, in order. Only cancellation is raised."""
        if names := removed_keys(dump([actual.raw, actual.turns, actual.tool_calls])):
            # Any evaluator may have been written to find that very key, and would pass what is left.
            leak = Finding.check(False, reason=_GAVE_AWAY_KEY, evidence={"variables": names}, blocking=True)
            return [Evaluation([leak]) for _ in (*self._inline, *self._waiting)]
        evaluations = []
        for each in self._inline:
            evaluations.append(await each.run(self._host, case, actual, ids))
        if self.inline:
            return evaluations
        calls = [self._run(each, case, actual, ids) for _, each in self._waiting]
        answers = [await calls[0]] if len(calls) == 1 else await asyncio.gather(*calls)
        for (place, _), answer in zip(self._waiting, answers, strict=True):
            evaluations.insert(place, answer)
        return evaluations

    async def _run(
        self, evaluator: ConfiguredEvaluator, case: Case, actual: AgentOutput, ids: AttemptIds
    ) -> Evaluation:
        try:
            return await evaluator.run(self._host, case, actual, ids)
        except Exception as error:
            return raised(error)
