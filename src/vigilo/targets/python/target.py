"""An agent that is a Python function: its checks, and its calls."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, TypeAlias

from vigilo.isolation.call_runner import Raised, Returned
from vigilo.isolation.hosts import Crashed, TimedOut
from vigilo.isolation.leases import START_ERRORS, HostPool, Lease
from vigilo.model.case import Case
from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.profile import Agent, Defaults
from vigilo.support.secrets import Secrets
from vigilo.targets.base import (
    CallError,
    Fingerprint,
    Functions,
    MessageFormat,
    Meter,
    Program,
    Reply,
    Target,
    TargetSpec,
    Turn,
)
from vigilo.targets.python.function import fingerprint_of, load_function, start_problem
from vigilo.targets.python.invoking import Answer, Unusable
from vigilo.targets.python.replies import AnswerReader

Run: TypeAlias = Callable[[object], Awaitable[Returned | Raised | TimedOut | Crashed]]

_MESSAGES = MessageFormat()


class PythonSpec(TargetSpec):
    def __init__(self, agent: Agent, reference: str, program: Program, functions: Functions) -> None:
        super().__init__(agent)
        self._reference, self._program, self._functions = reference, program, functions

    @asynccontextmanager
    async def open(self, defaults: Defaults, secrets: Secrets, concurrency: int) -> AsyncIterator["PythonTarget"]:
        function, timeout_secs = load_function(self._program, self._functions), defaults.request_timeout_secs
        async with function.open(timeout_secs, concurrency) as pool:
            yield PythonTarget(pool, partial(self._call, AnswerReader(self.agent.response, secrets), timeout_secs))

    async def _call(self, reader: AnswerReader, timeout_secs: float, lease: Lease, turn: Turn) -> Reply:
        values = values_of(turn, self.agent.config)
        answer = await answer_from(lease, lease.run, ((self._reference, False), values), turn.meter, timeout_secs)
        return reader.read(answer, turn)

    def learn_secrets(self, secrets: Secrets) -> None:
        secrets.learn_inherited_keys()

    def fingerprint(self, secrets: Secrets) -> Fingerprint:
        return fingerprint_of(self._reference, self._functions)

    def problems(self, secrets: Secrets | None) -> Iterator[Problem]:
        """Each function reports the faults in finding it, and the first of a program those in importing them all."""
        try:
            fingerprint_of(self._reference, self._functions)
            if self._reference == self._program.references[0] and self._are_all_found():
                load_function(self._program, self._functions)
        except InputError as error:
            yield from (problem if problem.file else problem.under("python") for problem in error.problems)

    def _are_all_found(self) -> bool:
        try:
            return all(fingerprint_of(each, self._functions) for each in self._program.references)
        except InputError:
            return False

    def warnings(self) -> Iterator[Problem]:
        for key in ("request_format", "user_template", "body"):
            if key in self.agent.config:
                remedy = "Remove it, unless the function reads it from its `config` parameter."
                yield Problem(f"`{key}` builds an HTTP request, and a function is sent none", remedy, ("config", key))


@dataclass(frozen=True, slots=True)
class PythonTarget:
    pool: HostPool
    call: Callable[[Lease, Turn], Awaitable[Reply]]

    def for_attempt(self, case: Case, leases: dict[object, Any]) -> Target:
        return _Leased(partial(self.call, leases.setdefault(self.pool, Lease(self.pool, case.id))))


@dataclass(slots=True)
class _Leased:
    _call: Callable[[Turn], Awaitable[Reply]]
    message_format = _MESSAGES

    async def call(self, turn: Turn) -> Reply:
        return await self._call(turn)


def values_of(turn: Turn, config: JsonObject) -> dict[str, Any]:
    """Gives all that a function may ask for."""
    case, in_conversation = turn.case, turn.messages is not None
    return {
        "input": turn.text if in_conversation else case.input,
        "context": case.context,
        "metadata": case.metadata,
        "tags": case.tags,
        "id": case.id,
        "trial": turn.ids.trial,
        "attempt_id": turn.ids.attempt_id,
        "config": config,
        "messages": turn.chat,
        "setup": turn.setup,
        "traceparent": turn.traceparent,
    }


async def answer_from(lease: Lease, run: Run, request: object, meter: Meter, timeout_secs: float) -> Answer:
    """Makes one call with one of the lease's methods, and adds its time to `meter`. Raises CallError."""
    try:
        await lease.get_ready()
        started = perf_counter()
        outcome = await run(request)
    except START_ERRORS as error:
        raise CallError("unreachable", "the function could not be imported again", str(start_problem(error))) from None
    meter.latency_ms = round(meter.latency_ms + min(perf_counter() - started, timeout_secs) * 1000, 3)
    match outcome:
        case Returned(value=Unusable(message, detail)):
            raise CallError("bad_reply", message, detail)
        case Raised(type_name=type_name, traceback=traceback):
            did = "called sys.exit" if type_name == "SystemExit" else f"raised {type_name}"
            raise CallError("exception", f"the function {did}", traceback)
        case TimedOut(stack):
            raise CallError("timeout", f"the function did not answer within {timeout_secs:g} s", stack or None)
        case Crashed(ending, stack):
            raise CallError("exception", f"the function's process {ending}", stack or None)
    answer: Answer = outcome.value
    return answer
