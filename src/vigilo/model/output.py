"""What an agent answered, in the one shape that evaluators see."""

from dataclasses import dataclass, field

from typing_extensions import TypedDict

from vigilo.model.jsonvalue import Json, JsonObject, as_text, dump, shorten

UNOPENED_THINKING = "unopened_thinking"
"""The key in `metadata` that lists, for each turn, what came before a `</think>` that no tag opened."""
UNREAD_TURNS = "unread_turns"
"""The key in `metadata` that lists the bodies of turns in which `agent.response.text` found nothing."""
UNSENT_TURNS = "unsent_turns"
"""The key in `metadata` that counts the scripted turns which a conversation had no steps left for."""
NO_PLACE = ""
"""The path in `unread` of a field that no path could supply, as when the protocol does not carry it."""
UNKNOWN_ARGUMENTS = "arguments"
"""The key in `unread` which says that each call whose `arguments` are None had some that nothing reports."""

PREVIEW_LENGTH = 300


class ToolCall(TypedDict):
    name: str
    arguments: Json
    """Parsed. Arguments that were not valid JSON stay text."""
    result: Json


def spell_call(call: Json) -> str:
    arguments = call.get("arguments")
    return f"{call.get('name')}({'?' if arguments is None else as_text(arguments)})"


class Retrieved(TypedDict):
    id: Json
    text: str | None


class TracedSpan(TypedDict):
    id: str
    parent_id: str | None
    name: str
    kind: str
    """It is `model`, `tool`, `retrieval` or `other`."""
    start_ms: float
    """Counted from the start of the trace's first span."""
    duration_ms: float
    error: str | None
    """None unless the span failed."""
    attributes: JsonObject


@dataclass(slots=True, kw_only=True)
class AgentOutput:
    """An agent's reply. An absent `text` or `structured` is None."""

    text: str | None = None
    structured: Json = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    trace: list[Json] = field(default_factory=list)
    """A conversation's transcript, as `{kind, name, payload}` events, or whatever the agent reported."""
    retrieved: list[Retrieved] = field(default_factory=list)
    raw: Json = None
    metadata: JsonObject = field(default_factory=dict)
    turns: list[str] = field(default_factory=list)
    """Every assistant text of the attempt, in order."""
    unread: dict[str, str] = field(default_factory=dict)
    """The fields above that are unknown rather than empty, each with the JSONPath in the body that seems to hold it."""
    state: Json = None
    """What the environment's `inspect` step returned. The agent cannot set it."""
    spans: list[TracedSpan] = field(default_factory=list)
    """The attempt's trace, in order of time, if `agent.traces` is set."""


def preview(text: str | None, structured: Json, tool_calls: Json) -> str:
    """Enough of a reply to set it beside another run's."""
    shown = text or ("" if structured is None else dump(structured))
    if tool_calls:
        shown = f"{', '.join(map(spell_call, tool_calls))} {shown}".rstrip()
    return shorten(shown, PREVIEW_LENGTH)
