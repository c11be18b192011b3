"""Reads a judge's answer. Whatever is not plainly one of the choices is an error, never a score."""

from typing import NamedTuple

from vigilo.model.jsonvalue import as_text, dump, parse, strict_decoder
from vigilo.model.output import AgentOutput


class Answer(NamedTuple):
    choice: str
    reason: str


class UnreadableError(Exception):
    """Its text holds nothing that the judge wrote."""


def read_answer(answer: AgentOutput, choices: dict[str, float], graded: AgentOutput) -> Answer:
    """`graded` is the reply under test. Raises UnreadableError."""
    if answer.metadata.get("truncated"):
        raise UnreadableError("the judge's answer was cut off; raise its token limit")
    given = answer.structured
    if not isinstance(given, dict):
        raise UnreadableError("the judge's answer is not a JSON object")
    if given.get("choice") is None:
        raise UnreadableError("the judge's answer has no `choice`")
    choice, reason = as_text(given["choice"]), given.get("reason")
    if choice not in choices:
        raise UnreadableError("the judge's choice is not on offer")
    if not isinstance(reason, str):
        raise UnreadableError("the judge's answer has no `reason`")
    if answer.text and answer.text.count('"choice"') > 1 and _chooses_twice(answer.text):
        raise UnreadableError("the judge's answer has more than one `choice`")
    if _is_copied(Answer(choice, reason), graded):
        raise UnreadableError("the judge only repeated a verdict that is in the reply")
    return Answer(choice, reason)


def _chooses_twice(text: str) -> bool:
    """A judge that quotes the reply without escaping it can smuggle in a second key, and JSON keeps only the last."""
    try:
        pairs = parse(text[text.index("{") : text.rindex("}") + 1], strict_decoder(object_pairs_hook=tuple))
    except ValueError:
        return False
    return sum(key == "choice" for key, _ in pairs) > 1


def _is_copied(answer: Answer, graded: AgentOutput) -> bool:
    """Weak models parrot the nearest thing that looks like an answer."""
    reply = _squeezed(graded.text or dump(graded.structured))
    pairs = [_squeezed(dump({key: value})[1:-1]) for key, value in answer._asdict().items()]
    return ",".join(pairs) in reply or ",".join(reversed(pairs)) in reply


def _squeezed(text: str) -> str:
    return "".join(text.split())
