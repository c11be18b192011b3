"""What an agent said: a message's text, its thinking set apart, and the list of its turns."""

import re
from itertools import zip_longest
from typing import NamedTuple

from vigilo.model.jsonvalue import Json, as_text, parse
from vigilo.model.output import UNOPENED_THINKING, AgentOutput

_NOT_SAID = ("thinking", "reasoning", "reasoning_text", "summary_text", "redacted_thinking")

_OPEN, _CLOSE = "<think>", "</think>"
_LEADING_BLOCK = re.compile(r"\s*<think>(.*?)(?:</think>|\Z)", re.DOTALL)
_FENCED = re.compile(r"(`{3,9}+|~{3,9}+)[ \t]*+(?:[A-Za-z][\w+-]*+(?=[\s{\[]))?(.*)\1", re.DOTALL)


def set_turns(output: AgentOutput, turns: list[tuple[Json, str]]) -> None:
    """Each turn is what it answered, and what came before a `</think>` that no tag opened."""
    output.turns, unopened = [], []
    for answer, thinking in turns:
        if (text := "" if answer is None else as_text(answer)) or thinking:
            output.turns.append(text)
            unopened.append(thinking)
    output.metadata.pop(UNOPENED_THINKING, None)
    if any(unopened):
        output.metadata[UNOPENED_THINKING] = unopened


def turns_of(output: AgentOutput) -> list[tuple[Json, str]]:
    """Gives back what `set_turns` took."""
    return list(zip_longest(output.turns, output.metadata.get(UNOPENED_THINKING, ()), fillvalue=""))


def answer_of(output: AgentOutput) -> Json:
    return output.text or output.structured


def listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def message_text(content: Json) -> str | None:
    """The text of a message: every part that has any, whatever its kind, unless it is the model's thinking."""
    texts = []
    for part in listed(content):
        match part:
            case {"type": kind} if kind in _NOT_SAID:
                pass
            case str(text) | {"text": str(text) | {"value": str(text)}} | {"refusal": str(text)}:
                texts.append(text)
            case {"part_kind": "text" | "user-prompt", "content": str(text)}:
                texts.append(text)
    return "".join(texts) if texts else None


class SplitText(NamedTuple):
    answer: str | None
    reasoning: str
    unopened: str
    """The part of `reasoning` that no tag opened. It may have been meant for the user after all."""


def split_thinking(text: str) -> SplitText:
    answer, opened, unopened = text, "", ""
    if block := _LEADING_BLOCK.match(text):
        answer, opened = text[block.end() :].lstrip(), block[1].strip()
    # Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
    before_any_block = answer.partition(_OPEN)[0]
    if _CLOSE in before_any_block and not _is_json(answer):
        first, last = before_any_block.find(_CLOSE), before_any_block.rfind(_CLOSE)
        end = first if _is_json(answer[first + len(_CLOSE) :]) else last
        answer, unopened = answer[end + len(_CLOSE) :].lstrip(), answer[:end].strip()
    return SplitText(answer if answer or not text else None, "\n".join(filter(None, (opened, unopened))), unopened)


def unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[2] if fenced else text


def _is_json(text: str) -> bool:
    try:
        parse(unfenced(text))
    except ValueError:
        return False
    return True
