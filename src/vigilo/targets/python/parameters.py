"""Which values a function's signature asks for, and in what places."""

import inspect
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from typing import Any, NamedTuple

from vigilo.model.errors import InputError, Problem, nearest_name

NAMES = (
    *("input", "context", "metadata", "tags", "id", "trial", "attempt_id"),
    *("config", "messages", "setup", "traceparent"),
)

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_NAMED_ONLY = (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD)


class Parameters(NamedTuple):
    """The values that a function takes, each of them one of NAMES."""

    by_position: list[str]
    by_name: list[str]


def parameters_of(function: Callable[..., Any], name: str, *, is_step: bool) -> Parameters:
    """An agent's first parameter gets the input, unless it names another value. Raises InputError."""
    try:
        listed = list(_signature(function).parameters.values())
    except (TypeError, ValueError):  # Native code may not tell its signature.
        return Parameters(["input"], [])
    # What the user has bound already is theirs to choose.
    bound = function.keywords if isinstance(function, partial) else {}
    if listed and listed[0].name == "self":
        remedy = "Make an instance in the file, and name its method, as in `app.py:bot.answer`."
        raise InputError(Problem(f"`{name}` is a method, and has no instance to be called on", remedy))
    found = Parameters([], [])
    for place, each in enumerate(listed):
        if each.name in bound or (place and each.kind in _VARIADIC):
            continue
        is_known = each.name in NAMES and each.kind not in _VARIADIC
        if not (is_step or place or is_known or each.kind in _NAMED_ONLY or each.name == "expected"):
            found.by_position.append("input")
        elif is_known and each.kind is not Parameter.POSITIONAL_ONLY:
            found.by_name.append(each.name)
        elif is_known and place == len(found.by_position):
            found.by_position.append(each.name)
        elif each.default is Parameter.empty and each.kind not in _VARIADIC:
            raise InputError(
                Problem(f"`{name}` requires `{each.name}`, which Vigilo does not give", _remedy(each.name))
            )
    if not (is_step or any(found)):
        raise InputError(Problem(f"`{name}` has no parameter for the case's input", "Add one, named `input`."))
    return found


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """A decorator that lists its own parameters may supply the others, so its signature is the one that counts."""

    def lists_its_own(wrapper: Callable[..., Any]) -> bool:
        if not inspect.isfunction(wrapper):
            return True
        own = inspect.signature(wrapper, follow_wrapped=False).parameters.values()
        return all(each.kind not in _VARIADIC for each in own)

    inner = inspect.unwrap(function, stop=lists_its_own)
    return inspect.signature(inner, follow_wrapped=not inspect.isfunction(inner))


def _remedy(parameter: str) -> str:
    if parameter == "expected":
        return "Remove it: what is under test never sees `expected`. Put what it may know in the case's `context`."
    if meant := nearest_name(parameter, NAMES):
        return f"Did you mean `{meant}`? If not, give it a default."
    return f"Give it a default, or use one of these names: {', '.join(NAMES)}."
