"""Runs bound evaluators: built-ins on the event loop, users' code in child processes, and judges over HTTP."""

import asyncio
import pickle
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self, TypeAlias

from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.builtins.common.base import Builtin
from vigilo.evaluators.catalog import Catalog
from vigilo.evaluators.findings import raised
from vigilo.evaluators.unknown import guarded, lack_in
from vigilo.isolation.child import Recipe
from vigilo.model.case import AttemptIds, Case
from vigilo.model.finding import Evaluation, Finding
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Defaults
from vigilo.support.secrets import Secrets

if TYPE_CHECKING:
    from vigilo.evaluators.judge.calling import Judges
    from vigilo.isolation.pool import ChildPool

_Remote: TypeAlias = Callable[[Case, AgentOutput, AttemptIds], Awaitable[Evaluation]]


class Panel:
    """The evaluators of one plan."""

    def __init__(self, members: Sequence[Builtin | _Remote], *, calls_judge: bool) -> None:
        self._local = [member for member in members if not callable(member)]
        self._remote = [(place, member) for place, member in enumerate(members) if callable(member)]
        self.inline = not self._remote
        """Whether `evaluate` finishes without ever waiting."""
        self.calls_judge = calls_judge

    async def evaluate(self, case: Case, actual: AgentOutput, ids: AttemptIds) -> list[Evaluation]:
        """One evaluation for each evaluator, in order. Only cancellation is raised."""
        evaluations = [_run_here(builtin, case, actual) for builtin in self._local]
        if self.inline:
            return evaluations
        calls = [_run_elsewhere(call, case, actual, ids) for _, call in self._remote]
        answers = [await calls[0]] if len(calls) == 1 else await asyncio.gather(*calls)
        for (place, _), answer in zip(self._remote, answers, strict=True):
            evaluations.insert(place, answer)
        return evaluations


class EvaluatorHost:
    """Owns the child processes and the judges' clients, and starts each only when it is first needed."""

    def __init__(self, catalog: Catalog, defaults: Defaults, secrets: Secrets, *, concurrency: int) -> None:
        self._catalog = catalog
        self._defaults = defaults
        self._secrets = secrets
        self._concurrency = concurrency
        self._opened = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._opened.aclose()

    def panel(self, evaluators: Sequence[BoundEvaluator]) -> Panel:
        members = [self._member(evaluator) for evaluator in evaluators]
        return Panel(members, calls_judge=any(evaluator.judge for evaluator in evaluators))

    def _member(self, evaluator: BoundEvaluator) -> Builtin | _Remote:
        program = evaluator.program
        if callable(program):
            return partial(self._run_in_child, program)
        if isinstance(program, Builtin):
            return program
        return partial(self._judges.ask, program)

    @cached_property
    def _judges(self) -> "Judges":
        from vigilo.evaluators.judge.calling import Judges

        return Judges(self._defaults, self._secrets, self._concurrency, self._opened)

    @cached_property
    def _children(self) -> "ChildPool":
        from vigilo.isolation.pool import ChildPool

        pool = ChildPool(self._concurrency, self._defaults.evaluator_timeout_secs, self._catalog.spare_child)
        self._opened.push_async_callback(pool.close)
        return pool

    async def _run_in_child(self, recipe: Recipe, case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
        return await self._children.submit(recipe, pickle.dumps((case, actual, ids)))


def _run_here(builtin: Builtin, case: Case, actual: AgentOutput) -> Evaluation:
    if _is_empty_body(actual):
        # It would otherwise meet every check that asks for something not to be there.
        return Evaluation([Finding.check(False, reason="the reply is empty")])
    handed = guarded(actual)
    try:
        found = builtin.evaluate(case, handed)
    except Exception as error:
        return lack_in(handed) or raised(error)
    return lack_in(handed) or Evaluation([found] if isinstance(found, Finding) else found)


def _is_empty_body(actual: AgentOutput) -> bool:
    if actual.text is not None or actual.structured is not None or actual.tool_calls or actual.turns:
        return False
    return actual.raw is None or (isinstance(actual.raw, str) and not actual.raw.strip())


async def _run_elsewhere(call: _Remote, case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
    try:
        return await call(case, actual, ids)
    except Exception as error:
        return raised(error)
