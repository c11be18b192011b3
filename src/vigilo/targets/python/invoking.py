"""Calls a user's function where it lives, and turns what it returns or yields into JSON text."""

import asyncio
import dataclasses
import inspect
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Set
from copy import deepcopy
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import JsonObject, NestingError, shorten, well_formed
from vigilo.model.limits import MAX_REPLY_BYTES, MIB
from vigilo.model.output import AgentOutput
from vigilo.targets.python.parameters import parameters_of

_PROPAGATION = "opentelemetry.trace.propagation.tracecontext"
_TOO_LARGE = f"the reply is larger than {MAX_REPLY_BYTES // MIB} MiB"
_YIELDS_AND_RETURNS = "the function has a `yield` and also returned a value: have it do one or the other"
_CHANGED_SETUP = (
    "the function changed its copy of `setup`, which `inspect` would not see: "
    "keep the state in a module's dictionary, by `attempt_id`"
)


class Answer(NamedTuple):
    json: bytes
    is_agent_output: bool = False
    first_token_ms: float | None = None


class Unusable(NamedTuple):
    """What came back is no reply."""

    message: str
    detail: str | None = None


class Invoker:
    """Given all the values that a function may ask for, it gives an Answer or an Unusable, or a coroutine of one."""

    def __init__(self, function: object, name: str, file: str | None = None, *, is_step: bool = False) -> None:
        """Raises InputError. `file` is the place to name if the function does not tell its own."""
        if not callable(function):
            remedy = "Name a function, or a method, as in `app.py:agent.run`."
            message = f"`{name}` is of type {type(function).__name__}, which cannot be called"
            raise InputError(Problem(message, remedy, file=file))
        self._function, self._is_step = function, is_step
        try:
            self._parameters = parameters_of(function, name, is_step=is_step)
        except InputError as error:
            code = getattr(inspect.unwrap(_called_by(function)), "__code__", None)
            file, line = (code.co_filename, code.co_firstlineno) if code else (file, None)
            raise InputError(dataclasses.replace(error.problems[0], file=file, line=line)) from None
        self._guards_setup = not is_step and any("setup" in names for names in self._parameters)
        called = _called_by(function)
        self.is_async = inspect.iscoroutinefunction(called) or inspect.isasyncgenfunction(called)

    def __call__(self, values: JsonObject) -> object:
        by_position, by_name = self._parameters
        if values["traceparent"] and not self._is_step:
            _continue_trace(values["traceparent"])
        setup = deepcopy(values["setup"]) if self._guards_setup else None

        def checked(answer: Answer | Unusable) -> Answer | Unusable:
            return answer if setup in (None, values["setup"]) else Unusable(_CHANGED_SETUP)

        async def checked_later() -> Answer | Unusable:
            return checked(await _awaited(result, started))

        started = perf_counter()
        result = self._function(*(values[name] for name in by_position), **{name: values[name] for name in by_name})
        is_pending = isinstance(result, Awaitable | AsyncIterator)
        return checked_later() if is_pending or self.is_async else checked(_read(result, started))


class Dispatcher:
    """Calls one of a process's functions. Each is known by its reference, and by whether it is called as a step."""

    def __init__(self, invokers: dict[tuple[str, bool], Invoker]) -> None:
        self._invokers = invokers
        self.is_async = next(iter(invokers.values())).is_async

    def __call__(self, request: tuple[tuple[str, bool], JsonObject]) -> object:
        invoker, values = self._invokers[request[0]], request[1]
        return _off_the_loop(invoker, values) if self.is_async and not invoker.is_async else invoker(values)


async def _off_the_loop(invoker: Invoker, values: JsonObject) -> object:
    result = await asyncio.to_thread(invoker, values)
    return await result if isinstance(result, Awaitable) else result


def _continue_trace(traceparent: str) -> None:
    """Makes the function's spans children of Vigilo's. Each call has a context of its own, so nothing is detached."""
    if find_spec("opentelemetry.context"):
        context, propagation = map(import_module, ("opentelemetry.context", _PROPAGATION))
        context.attach(propagation.TraceContextTextMapPropagator().extract({"traceparent": traceparent}))


def _called_by(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, partial):
        function = function.func
    return function if inspect.isroutine(function) else type(function).__call__


async def _awaited(result: object, started: float) -> Answer | Unusable:
    while isinstance(result, Awaitable):
        result = await result
    if not isinstance(result, AsyncIterator):
        return _read(result, started)
    pieces = _Pieces(started)
    async for piece in result:
        if flaw := pieces.add(piece):
            return flaw
    return pieces.answer()


def _read(result: object, started: float) -> Answer | Unusable:
    if not isinstance(result, Iterator):
        return _written(result)
    pieces = _Pieces(started)
    while True:
        try:
            piece = next(result)
        except StopIteration as end:
            # To drop what a generator returns could hide a tool call or an error.
            return pieces.answer() if end.value is None else Unusable(_YIELDS_AND_RETURNS)
        if flaw := pieces.add(piece):
            return flaw


class _Pieces:
    def __init__(self, started: float) -> None:
        self._started = started
        self._texts: list[str] = []
        self._length = 0
        self._first_token_ms: float | None = None

    def add(self, piece: object) -> Unusable | None:
        if not isinstance(piece, str):
            return Unusable("the function yielded a piece that is not text", f"Its type is {type(piece).__name__}.")
        if piece:
            if not self._texts:
                self._first_token_ms = (perf_counter() - self._started) * 1000
            self._texts.append(piece)
            self._length += len(piece)
        return Unusable(_TOO_LARGE) if self._length > MAX_REPLY_BYTES else None

    def answer(self) -> Answer | Unusable:
        return _written("".join(self._texts), self._first_token_ms)


def _written(value: object, first_token_ms: float | None = None) -> Answer | Unusable:
    try:
        # A lone surrogate becomes JSON's own escape for it.
        text = _ENCODER.encode(value).encode(errors="backslashreplace")
    except RecursionError:
        return Unusable(f"the reply is {NestingError()}")
    except (TypeError, ValueError) as error:
        return Unusable("the function returned what JSON cannot hold", well_formed(shorten(str(error), 100_000)))
    if len(text) > MAX_REPLY_BYTES:
        return Unusable(_TOO_LARGE)
    return Answer(text, isinstance(value, AgentOutput), first_token_ms)


def _jsonable(value: object) -> object:
    """Models, dataclasses, dates and the like are written as pydantic writes them."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes | bytearray | Set | Iterator):
        raise TypeError(f"JSON has no value of type {type(value).__name__}")
    return to_jsonable_python(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_jsonable)
