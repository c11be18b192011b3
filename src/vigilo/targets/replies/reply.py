"""What one call answered, and the pieces that every shape of reply shares."""

from dataclasses import dataclass, field

from vigilo.model.case import Case
from vigilo.model.jsonvalue import Json, as_text
from vigilo.model.output import UNOPENED_THINKING, AgentOutput, ToolCall
from vigilo.support.jsonpath import JsonPath
from vigilo.targets.failures import CallError
from vigilo.targets.replies.call_search import find_calls, selected_calls
from vigilo.targets.replies.envelopes import raise_if_failed
from vigilo.targets.replies.streams import refuse_stream
from vigilo.targets.replies.thinking import parted

_NOT_SAID = ("thinking", "reasoning", "reasoning_text", "summary_text", "redacted_thinking")


@dataclass(slots=True)
class Reply:
    output: AgentOutput
    message: Json = None
    """A chat reply's message, as the provider sent it."""
    requests: list[ToolCall] = field(default_factory=list)
    """Those of the output's tool calls that wait for a result. The provider has run any others itself."""
    call_ids: list[Json] = field(default_factory=list)
    """The provider's id for each of `requests`."""
    unopened_thinking: str = ""


def set_turns(output: AgentOutput, turns: list[tuple[Json, str]]) -> None:
    """Each turn is what it answered, and what came before a `</think>` that no tag opened."""
    kept = [("" if answer is None else as_text(answer), thinking) for answer, thinking in turns]
    kept = [turn for turn in kept if any(turn)]
    output.turns = [text for text, _ in kept]
    output.metadata.pop(UNOPENED_THINKING, None)
    if any(thinking for _, thinking in kept):
        output.metadata[UNOPENED_THINKING] = [thinking for _, thinking in kept]


def answer_of(output: AgentOutput) -> Json:
    return output.text or output.structured


def listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def said(content: Json) -> str | None:
    """The text of a message: every part that has any, whatever its kind, unless it is the model's thinking."""
    texts = []
    for part in listed(content):
        match part:
            case {"type": kind} if kind in _NOT_SAID:
                pass
            case str(text) | {"text": str(text) | {"value": str(text)}} | {"refusal": str(text)}:
                texts.append(text)
    return "".join(texts) if texts else None


def restored(stored: Json, case: Case | None = None) -> AgentOutput:
    """A reply as the store or an export has it. `case` tells the history that it supplied from the agent's turns."""
    output = AgentOutput(**stored)
    if "turns" not in stored:
        _upgrade(output, case)
    return output


def _upgrade(output: AgentOutput, case: Case | None) -> None:
    """The first release stored no `turns` or `unread`, and took some bodies for answers that are none."""
    if not _is_answer(output.raw):
        output.text = output.structured = None
    match output.trace:
        case [{"kind": "user" | "assistant", "name": None, "payload": str()}, *_]:
            answers, unread_fields = _transcribed_answers(output.trace, case), ["tool_calls", "trace"]
        case _:
            answers, unread_fields = [], ["tool_calls"]
    if answers[-1:] != [answer_of(output)]:
        answers.append(answer_of(output))
    output.metadata = dict(output.metadata)
    if output.text:
        output.text, reasoning, _ = parted(output.text)
        if reasoning:
            output.metadata.setdefault("reasoning", reasoning)
    parts = [parted("" if answer is None else as_text(answer)) for answer in answers]
    set_turns(output, [(part.answer, part.unopened) for part in parts])
    if (path := find_calls(output.raw)) and not _were_read(path, output):
        output.unread = dict.fromkeys(unread_fields, path)


def _is_answer(body: Json) -> bool:
    try:
        raise_if_failed(body)
        if isinstance(body, str):
            refuse_stream(body)
    except CallError:
        return False
    return not isinstance(body, str) or bool(body.strip())


def _transcribed_answers(trace: list[Json], case: Case | None) -> list[Json]:
    answers = [event.get("payload") for event in trace if isinstance(event, dict) and event.get("kind") == "assistant"]
    for message in listed(case.input.get("messages")) if case and isinstance(case.input, dict) else ():
        match message:
            case {"role": "assistant"} if answers[:1] == [said(message.get("content")) or ""]:
                del answers[0]
    return answers


def _were_read(path: str, output: AgentOutput) -> bool:
    """Some calls were left out beside others, and some lost their arguments."""
    try:
        found = selected_calls(JsonPath(path), output.raw)
    except CallError:
        return bool(output.tool_calls)
    stored = [(call["name"], call["arguments"]) for call in output.tool_calls]
    return bool(stored) and all((call["name"], call["arguments"]) in stored for call in found)
