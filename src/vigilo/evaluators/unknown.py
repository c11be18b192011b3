"""Keeps an evaluator from taking a part of the reply that is unknown for one that is empty."""

from dataclasses import fields
from mmap import mmap
from typing import TYPE_CHECKING, NoReturn

from vigilo.model.errors import Problem
from vigilo.model.finding import Evaluation, Finding
from vigilo.model.jsonvalue import Json, shorten
from vigilo.model.output import NO_PLACE, UNKNOWN_ARGUMENTS, AgentOutput

if TYPE_CHECKING:
    from vigilo.model.profile import Agent

_MAX_PATH_CHARS = 300
_MAPPED_BY = {"trace": "tool_calls"}
"""A transcript is unknown only because the calls in it are."""


class UnknownError(Exception):
    """This is not an AttributeError, which `getattr` with a default would swallow."""


class _Guarded(AgentOutput):
    """A reply whose unknown fields are left unset, so that only reading one of them reaches `__getattr__`."""

    __slots__ = ("_asked",)
    _asked: mmap
    """A byte for each unknown field, in memory that is shared with any process that the evaluator forks."""

    def __getattr__(self, name: str) -> NoReturn:
        if name == "unread" or name not in self.unread:
            raise AttributeError(f"'AgentOutput' object has no attribute {name!r}")
        self._asked[list(self.unread).index(name)] = 1
        raise UnknownError(f"`{name}` is unknown")


class UnknownArguments:
    """Stands for the arguments of a call that nothing reports. Any use of it is a read of an unknown field."""

    def __init__(self, holder: _Guarded) -> None:
        object.__setattr__(self, "holder", holder)

    def _refuse(self, *_: object) -> NoReturn:
        object.__getattribute__(self, "holder").__getattr__(UNKNOWN_ARGUMENTS)
        raise AssertionError

    __getattribute__ = __bool__ = __len__ = __iter__ = __getitem__ = __contains__ = __eq__ = __repr__ = _refuse
    __hash__ = None  # type: ignore[assignment]


def can_see_tool_calls(agent: "Agent") -> bool:
    # An evaluator's own process imports this module, and needs no target.
    from vigilo.targets.kinds import target_spec

    return bool(agent.response.tool_calls or agent.traces) or target_spec(agent).carries_tool_calls()


def no_tool_calls(agent: "Agent") -> Problem:
    message = f"this check reads tool calls, which `{agent.config['request_format']}` does not carry"
    return Problem(
        message,
        "Set `agent.traces`, or if the agent reports them in its reply, point `agent.response.tool_calls` at them.",
    )


def never_given(field: str | None, agent: "Agent") -> Problem | None:
    """Says why a check must not read this field of the agent's replies, where it would always find nothing."""
    if field == "state" and not agent.environment.inspect:
        key = "environment.inspect"
    elif field == "spans" and not agent.traces:
        key = "traces"
    else:
        return None
    remedy = "If the recorded reply has it, point `actual_path` into `$.actual.raw`." if agent.recorded else None
    return Problem(
        f"this check reads `actual.{field}`, which only `agent.{key}` gives", remedy or "Add that, and make a new run."
    )


def guarded(actual: AgentOutput) -> AgentOutput:
    """Returns the reply to hand to one evaluator. Reading an unknown field of it raises UnknownError, and is noted."""
    if not actual.unread:
        return actual
    copy = _Guarded.__new__(_Guarded)
    copy._asked = mmap(-1, len(actual.unread))
    for field in fields(AgentOutput):
        if field.name not in actual.unread:
            setattr(copy, field.name, getattr(actual, field.name))
    if UNKNOWN_ARGUMENTS in actual.unread and "tool_calls" not in actual.unread:
        copy.tool_calls = [
            call | {"arguments": UnknownArguments(copy)} if call["arguments"] is None else call
            for call in actual.tool_calls
        ]
    if UNKNOWN_ARGUMENTS in actual.unread and "trace" not in actual.unread:
        copy.trace = [
            event | {"payload": UnknownArguments(copy)} if _lacks_arguments(event) else event for event in actual.trace
        ]
    return copy


def _lacks_arguments(event: Json) -> bool:
    return isinstance(event, dict) and event.get("kind") == "tool_call" and event.get("payload") is None


def unknown_field_error(handed: AgentOutput) -> Evaluation | None:
    """Returns the error that replaces whatever an evaluator said or raised, if it read an unknown field of `handed`."""
    if not isinstance(handed, _Guarded) or (place := handed._asked.find(b"\1")) < 0:
        return None
    field = list(handed.unread)[place]
    key, path = _MAPPED_BY.get(field, field), shorten(handed.unread[field], _MAX_PATH_CHARS)
    # The path is in the reason, because a summary shows no evidence and a profile may redact it.
    reason = f"the {key.replace('_', ' ')} are unknown; set `agent.response.{key}: {path}`"
    detail = f"The check reads `actual.{field}`, which the body seems to hold in a place that is not mapped."
    if field == UNKNOWN_ARGUMENTS:
        reason = "the arguments of a tool call are unknown, since its span leaves them out"
        detail = "Have the agent's instrumentation record the content of calls, or check only their names."
    elif path == NO_PLACE and handed.spans:
        reason = "the tool calls are unknown, since neither the reply nor its trace has them all"
        detail = "Each call to the agent must leave spans, with those of its model or tools in a dialect that is read."
    elif path == NO_PLACE:
        reason = f"the {key.replace('_', ' ')} are unknown, since the reply has no place for them"
        detail = f"The check reads `actual.{field}`. Have the agent report them, and set `agent.response.{key}`."
    return Evaluation([Finding(status="error", reason=reason, evidence={"detail": detail})], lacks_evidence=True)
