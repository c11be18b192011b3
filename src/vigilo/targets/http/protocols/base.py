"""What every request format does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar

from vigilo.model.agent import Agent
from vigilo.model.case import Case
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, as_text
from vigilo.targets.replies.reply import Reply
from vigilo.targets.variables import Scope

OWN_KEYS = ("request_format", "system_prompt", "user_template", "body", "conversation")
"""The keys of `agent.config` that instruct Vigilo, and are no parameter of a model."""


class RequestFormat(ABC):
    headers: ClassVar[Mapping[str, str]] = {}
    has_templates = False
    """Whether a case could fail to make a body, and so is worth trying before the run."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    @classmethod
    def problems(cls, agent: Agent) -> Iterable[Problem]:
        """What keeps this format from being built. Paths are relative to the agent block."""
        return ()

    @classmethod
    def warnings(cls, agent: Agent) -> Iterable[Problem]:
        return ()

    def case_problems(self, case: Case) -> Iterable[Problem]:
        return ()

    @abstractmethod
    def body(self, scope: Scope) -> Json:
        """Raises RequestError."""

    def opening(self, scope: Scope) -> list[Json]:
        """The messages for a case that has no `turns`."""
        messages = input_field(scope.case, "messages")
        return list(messages) if isinstance(messages, list) else [self.user_message(scope)]

    def user_message(self, scope: Scope) -> Json:
        return {"role": "user", "content": scope.turn.text if scope.turn else user_text(scope.case)}

    def assistant_messages(self, reply: Reply) -> list[Json]:
        """How a reply stands in the history that later calls carry."""
        output = reply.output
        answer = output.structured if output.text is None else output.text
        return [{"role": "assistant", "content": "" if answer is None else as_text(answer)}]


def input_field(case: Case, name: str) -> Json:
    return case.input.get(name) if isinstance(case.input, dict) else None


def user_text(case: Case) -> str:
    for name in ("user_message", "prompt"):
        if (value := input_field(case, name)) is not None:
            return as_text(value)
    return as_text(case.input)


def in_conversation(agent: Agent) -> bool:
    return agent.config.get("conversation") is not None
