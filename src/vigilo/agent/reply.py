"""What one call answered, and the pieces that every shape of reply shares."""

from dataclasses import dataclass, field

from vigilo.agent.failures import CallError
from vigilo.model.jsonvalue import Json, parse
from vigilo.model.output import AgentOutput, ToolCall

# Far above any model's window, and low enough that a run's total fits 64 bits.
MAX_TOKENS = 2**31 - 1


@dataclass(slots=True)
class Reply:
    output: AgentOutput
    input_tokens: int | None = None
    output_tokens: int | None = None
    message: Json = None
    """A chat reply's message, as the provider sent it."""
    call_ids: list[Json] = field(default_factory=list)
    """The provider's id for each of the output's tool calls."""


def restored(stored: Json) -> AgentOutput:
    """A reply as the store or an export has it."""
    return AgentOutput(**stored)


def token_count(value: Json) -> int | None:
    """None for anything that cannot be a count, so that cost is undefined and not wrong."""
    is_count = type(value) in (int, float) and 0 <= value <= MAX_TOKENS and value == int(value)
    return int(value) if is_count else None


def read_usage(usage: Json) -> tuple[int | None, int | None]:
    if not isinstance(usage, dict):
        return None, None
    return (
        token_count(usage.get("prompt_tokens", usage.get("input_tokens"))),
        token_count(usage.get("completion_tokens", usage.get("output_tokens"))),
    )


def listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def read_tool_call(call: Json) -> ToolCall:
    """A call that cannot be read fails the attempt: dropping it could pass a check that no tool was used."""
    if isinstance(call, str):
        call = {"name": call}
    if isinstance(call, dict):
        inner = call.get("function") or call.get("custom")
        named = inner if isinstance(inner, dict) else call
        if isinstance(name := named.get("name"), str):
            arguments = next((named[key] for key in ("arguments", "input", "args") if key in named), None)
            return {"name": name, "arguments": _parsed_arguments(arguments), "result": call.get("result")}
    raise CallError("bad_reply", "a tool call in the reply has no `name`")


def _parsed_arguments(arguments: Json) -> Json:
    if arguments is None or arguments == "":
        return {}
    try:
        return parse(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments


def joined(blocks: list[Json], kind: str) -> str | None:
    """The text of the content blocks of one kind, which each hold it under the kind's name."""
    of_kind = [
        block for block in blocks if isinstance(block, dict) and block.get("type", kind) in (kind, f"output_{kind}")
    ]
    texts = [block[kind] for block in of_kind if isinstance(block.get(kind), str)]
    return "".join(texts) if texts else None
