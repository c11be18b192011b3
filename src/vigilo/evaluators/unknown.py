"""Keeps an evaluator from taking a part of the reply that is unknown for one that is empty."""

from dataclasses import fields
from mmap import mmap
from typing import TYPE_CHECKING, NoReturn

from vigilo.model.errors import Problem
from vigilo.model.finding import Evaluation, Finding
from vigilo.model.jsonvalue import shorten
from vigilo.model.output import NO_PLACE, AgentOutput

if TYPE_CHECKING:
    from vigilo.model.profile import Agent

_MAX_PATH_CHARS = 300
_MAPPED_BY = {"trace": "tool_calls"}
"""A transcript is unknown only because the calls in it are."""


class UnknownError(Exception):
    """This is not an AttributeError, which `getattr` with a default would swallow."""


class _Guarded(AgentOutput):
    """Its unknown fields are left unset, so that only reading one of them reaches `__getattr__`."""

    __slots__ = ("_asked",)
    _asked: mmap
    """A byte for each unknown field, in memory that is shared with any process that the evaluator forks."""

    def __getattr__(self, name: str) -> NoReturn:
        if name == "unread" or name not in self.unread:
            raise AttributeError(f"'AgentOutput' object has no attribute {name!r}")
        self._asked[list(self.unread).index(name)] = 1
        raise UnknownError(f"`{name}` is unknown")


def can_see_tool_calls(agent: "Agent") -> bool:
    # An evaluator's own process imports this module, and needs no target.
    from vigilo.targets.kinds import target_spec

    return bool(agent.response.tool_calls) or target_spec(agent).carries_tool_calls()


def no_tool_calls(agent: "Agent") -> Problem:
    message = f"this check reads tool calls, which `{agent.config['request_format']}` does not carry"
    return Problem(message, "If the agent reports them in its reply, point `agent.response.tool_calls` at them.")


def guarded(actual: AgentOutput) -> AgentOutput:
    """Returns the reply to hand to one evaluator. Reading an unknown field of it raises UnknownError, and is noted."""
    if not actual.unread:
        return actual
    copy = _Guarded.__new__(_Guarded)
    copy._asked = mmap(-1, len(actual.unread))
    for field in fields(AgentOutput):
        if field.name not in actual.unread:
            setattr(copy, field.name, getattr(actual, field.name))
    return copy


def unknown_field_error(handed: AgentOutput) -> Evaluation | None:
    """Returns the error that replaces whatever an evaluator said or raised, if it read an unknown field of `handed`."""
    if not isinstance(handed, _Guarded) or (place := handed._asked.find(b"\1")) < 0:
        return None
    field = list(handed.unread)[place]
    key, path = _MAPPED_BY.get(field, field), shorten(handed.unread[field], _MAX_PATH_CHARS)
    # The path is in the reason, because a summary shows no evidence and a profile may redact it.
    reason = f"the {key.replace('_', ' ')} are unknown; set `agent.response.{key}: {path}`"
    detail = f"The check reads `actual.{field}`, which the body seems to hold in a place that is not mapped."
    if path == NO_PLACE:
        reason = f"the {key.replace('_', ' ')} are unknown, since the reply has no place for them"
        detail = f"The check reads `actual.{field}`. Have the agent report them, and set `agent.response.{key}`."
    return Evaluation([Finding(status="error", reason=reason, evidence={"detail": detail})], lacks_evidence=True)
