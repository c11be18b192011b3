"""What the protocols share that send a list of messages: how the user's are made from a case."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from vigilo.model.case import Case
from vigilo.model.config import quote
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json
from vigilo.model.profile import Agent
from vigilo.targets.base import Turn, has_later_turns, input_field
from vigilo.targets.http.wire import WireProtocol
from vigilo.targets.replies.text import listed
from vigilo.targets.request_templates import PlacedTemplate, template_problems

_USER_TEMPLATE = ("config", "user_template")


class MessageProtocol(WireProtocol):
    unknown_parts: ClassVar[tuple[str, ...]] = ()
    """These types of OpenAI's content parts are not converted, and a server might pass over them in silence."""
    parts_remedy: ClassVar[str]

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        source = agent.config.get("user_template")
        self._user_template = None if source is None else PlacedTemplate(source, _USER_TEMPLATE)
        self.has_templates = source is not None

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        yield from text_problems(agent, "user_template")
        if isinstance(source := agent.config.get("user_template"), str):
            yield from template_problems(source, _USER_TEMPLATE, agent.holds_conversations)

    def case_problems(self, case: Case) -> Iterator[Problem]:
        messages, turns, template = self.supplied_messages(case), input_field(case, "turns"), self._user_template
        if messages is not None and not _are_messages(messages, may_be_empty=bool(turns)):
            remedy = "Write a list such as `[{role: user, content: Hello}]`. In a table, end the header in `:json`."
            yield Problem(f"{quote(messages)} is not a list of messages", remedy, ("input", "messages"))
        else:
            yield from self._part_problems(messages or [])
        if has_later_turns(case) and template and "turn" not in template.names and self.agent.holds_conversations:
            remedy = "Use `{{ turn }}` in it: the template is rendered for each turn."
            yield Problem("`config.user_template` has no place for these turns", remedy, ("input", "turns"))

    def _part_problems(self, messages: list[Json]) -> Iterator[Problem]:
        for index, message in enumerate(messages):
            for part in listed(message.get("content")):
                if isinstance(part, dict) and (kind := part.get("type")) in self.unknown_parts and kind in part:
                    cause = f"`{self.agent.config['request_format']}` has no `{kind}` part"
                    yield Problem(cause, self.parts_remedy, ("input", "messages", index, "content"))

    def supplied_messages(self, case: Case) -> Json:
        """Gives the case's `input.messages` if they are to be sent."""
        return input_field(case, "messages") if input_field(case, "turns") or not self._user_template else None

    def history(self, turn: Turn) -> list[Json]:
        """Gives all messages up to now, ending with the user's latest."""
        return self.opening(turn) if turn.messages is None else turn.messages

    def opening(self, turn: Turn) -> list[Json]:
        return [self.user_message(turn)] if self._user_template else super().opening(turn)

    def user_message(self, turn: Turn) -> Json:
        if self._user_template is None:
            return super().user_message(turn)
        if turn.messages is None and self.agent.holds_conversations:
            turn = replace(turn, messages=[], text=turn.user_text)
        return {"role": "user", "content": self._user_template.text(turn.variables())}


def text_problems(agent: Agent, key: str) -> Iterator[Problem]:
    if not isinstance(value := agent.config.get(key), str | None):
        yield Problem(f"{quote(value)} is not text", "Write it in quotes, or after `|`.", ("config", key))


def stream_problems(agent: Agent) -> Iterator[Problem]:
    if (value := agent.config.get("stream")) and value is not True:
        yield Problem(f"{quote(value)} is not valid", "Write `true` or `false`, without quotes.", ("config", "stream"))


def _are_messages(value: Json, *, may_be_empty: bool) -> bool:
    if not isinstance(value, list) or not (value or may_be_empty):
        return False
    return all(isinstance(message, dict) and "role" in message for message in value)
