"""An agent that is a Python function: its checks, and its calls."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from time import perf_counter
from typing import Any

from vigilo.isolation.call_runner import Raised, Returned
from vigilo.isolation.hosts import Crashed, TimedOut
from vigilo.isolation.leases import START_ERRORS, HostPool, Lease
from vigilo.model.case import Case
from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.profile import Agent, Defaults
from vigilo.support.secrets import Secrets
from vigilo.targets.base import CallError, Fingerprint, Functions, MessageFormat, Meter, Reply, TargetSpec, Turn
from vigilo.targets.http.credentials import is_credential
from vigilo.targets.python.function import load_function, start_problem
from vigilo.targets.python.invoking import Answer, Unusable
from vigilo.targets.python.replies import AnswerReader

_MESSAGES = MessageFormat()


class PythonSpec(TargetSpec):
    def __init__(self, agent: Agent, functions: Functions) -> None:
        super().__init__(agent)
        assert agent.python
        self._reference, self._functions = agent.python, functions

    @asynccontextmanager
    async def open(self, defaults: Defaults, secrets: Secrets, concurrency: int) -> AsyncIterator["PythonTarget"]:
        function, timeout_secs = load_function(self._reference, self._functions), defaults.request_timeout_secs
        async with function.open(timeout_secs, concurrency) as pool:
            yield PythonTarget(pool, timeout_secs, self.agent.config, AnswerReader(self.agent.response, secrets))

    def learn_secrets(self, secrets: Secrets) -> None:
        secrets.keep_out_of_errors(is_credential)

    def fingerprint(self, secrets: Secrets) -> Fingerprint:
        return load_function(self._reference, self._functions).fingerprint

    def problems(self, secrets: Secrets | None) -> Iterator[Problem]:
        try:
            load_function(self._reference, self._functions)
        except InputError as error:
            yield from (problem if problem.file else problem.under("python") for problem in error.problems)

    def warnings(self) -> Iterator[Problem]:
        for key in ("request_format", "user_template", "body"):
            if key in self.agent.config:
                remedy = "Remove it, unless the function reads it from its `config` parameter."
                yield Problem(f"`{key}` builds an HTTP request, and a function is sent none", remedy, ("config", key))


class PythonTarget:
    def __init__(self, pool: HostPool, timeout_secs: float, config: JsonObject, reader: AnswerReader) -> None:
        self.pool, self.timeout_secs, self.config, self.reader = pool, timeout_secs, config, reader

    def lease(self, case: Case) -> "_FunctionLease":
        return _FunctionLease(self, case)


class _FunctionLease(Lease):
    message_format = _MESSAGES

    def __init__(self, target: PythonTarget, case: Case) -> None:
        super().__init__(target.pool, case.id)
        self._target = target

    async def call(self, turn: Turn) -> Reply:
        target, meter = self._target, turn.meter
        values = values_of(turn, target.config)
        answer = await answer_from(self, values, meter, target.timeout_secs)
        return target.reader.read(answer, values["messages"], meter)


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
        "messages": turn.messages if in_conversation else _MESSAGES.opening(turn),
        "setup": None,
        "traceparent": None,
    }


async def answer_from(lease: Lease, values: dict[str, Any], meter: Meter, timeout_secs: float) -> Answer:
    """Makes one call, and adds its time to `meter`. Raises CallError."""
    try:
        await lease.get_ready()
    except START_ERRORS as error:
        raise CallError("unreachable", "the function could not be imported again", str(start_problem(error))) from None
    started = perf_counter()
    outcome = await lease.run(values)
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
