"""Evaluator classes that were given to `run_test`. They run in the caller's process, so closures and notebooks work."""

import inspect
from asyncio import AbstractEventLoop
from collections.abc import Awaitable, Iterator
from contextvars import Context
from dataclasses import dataclass
from types import CodeType
from typing import TYPE_CHECKING, cast

from vigilo.evaluators.base import DECLARED, Evaluator, configure
from vigilo.evaluators.bound import BoundEvaluator, ConfiguredEvaluator
from vigilo.evaluators.description import Description, describe
from vigilo.evaluators.findings import checked, errored, raised
from vigilo.evaluators.isolated import timed_out
from vigilo.evaluators.python.tasks import require_evaluate
from vigilo.evaluators.unknown import guarded, unknown_field_error
from vigilo.isolation.call_runner import Raised, Returned
from vigilo.isolation.hosts import OwnProcessHost
from vigilo.isolation.leases import Lease
from vigilo.model.case import AttemptIds, Case
from vigilo.model.finding import Evaluation
from vigilo.model.jsonvalue import dump
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent, Binding
from vigilo.model.run import IN_CALLER
from vigilo.policy.identity import digest
from vigilo.support.secrets import Secrets

if TYPE_CHECKING:
    from vigilo.evaluators.host import EvaluatorHost


@dataclass(frozen=True, slots=True)
class GivenEntry:
    evaluator: type[Evaluator]
    context: Context
    loop: AbstractEventLoop | None
    """An async evaluator runs on this, since what it closes over may belong to it."""

    def describe(self) -> Description:
        return describe(self.evaluator, DECLARED[self.evaluator], "run_test")

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator:
        require_evaluate(self.evaluator, binding.ref)
        evaluator = configure(self.evaluator, binding.config)
        return BoundEvaluator(binding, _GivenEvaluator(evaluator, self), _fingerprint(evaluator))


class _GivenEvaluator(ConfiguredEvaluator):
    def __init__(self, evaluator: Evaluator, entry: GivenEntry) -> None:
        self._evaluator, self._entry = evaluator, entry
        self.is_async = inspect.iscoroutinefunction(evaluator.evaluate)

    async def run(self, host: "EvaluatorHost", case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
        lease = Lease(host.pool_of(self._new_host), case.id)
        while True:
            async with lease:
                outcome = await lease.run((case, actual))
            if not lease.was_interrupted:
                break
        if isinstance(outcome, Returned):
            return cast(Evaluation, outcome.value)
        if isinstance(outcome, Raised):
            return errored(f"the evaluator raised {outcome.type_name}", traceback=outcome.traceback)
        return timed_out(host.timeout_secs)

    def _new_host(self) -> OwnProcessHost:
        return OwnProcessHost(self, self._entry.context, self._entry.loop)

    def __call__(self, copies: tuple[Case, AgentOutput]) -> Evaluation | Awaitable[Evaluation]:
        case, handed = copies[0], guarded(copies[1])
        try:
            returned = self._evaluator.evaluate(case, handed)
        except Exception as error:
            return unknown_field_error(handed) or raised(error)
        if inspect.isawaitable(returned):
            return _awaited(returned, handed)
        return unknown_field_error(handed) or checked(returned)


async def _awaited(pending: Awaitable[object], handed: AgentOutput) -> Evaluation:
    try:
        evaluation = checked(await pending)
    except Exception as error:
        evaluation = raised(error)
    return unknown_field_error(handed) or evaluation


def _fingerprint(evaluator: Evaluator) -> str:
    """Hashes the fields' values and the methods as they were compiled, since a notebook's class is in no file."""
    classes = [each for each in type(evaluator).__mro__ if each not in Evaluator.__mro__]
    members = (getattr(member, "__func__", member) for each in classes for member in vars(each).values())
    methods = [inspect.unwrap(member) for member in members if inspect.isfunction(member)]
    parts = [part for method in methods for part in _parts(method.__code__)]
    return IN_CALLER + digest(dump([evaluator.model_dump(mode="json", fallback=_type_name), parts]).encode())


def _type_name(value: object) -> str:
    return type(value).__name__


def _parts(value: object) -> Iterator[str]:
    """Leaves out names of files and numbers of lines, which change when a cell is run again."""
    if isinstance(value, CodeType):
        yield from (value.co_code.hex(), *value.co_names)
        yield from (part for constant in value.co_consts for part in _parts(constant))
    else:
        yield from sorted(map(ascii, value)) if isinstance(value, frozenset) else [ascii(value)]
