"""The interface of a wire protocol, and how `request_format` finds one."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import ClassVar

from vigilo.model.agent import Agent
from vigilo.model.case import Case
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json
from vigilo.targets.base import MessageFormat, Reply, TokenCounts, Turn
from vigilo.targets.http import protocols
from vigilo.targets.http.bodies import parse_body
from vigilo.targets.replies.mapping import reported_tokens


@dataclass(slots=True)
class HttpRequest:
    body: Json
    """It is sent as JSON."""


@dataclass(slots=True)
class HttpResponse:
    status: int
    headers: Mapping[str, str]
    text: str
    scrub: Callable[[Json], Json]
    """Removes the run's secrets from a value."""

    @property
    def content_type(self) -> str:
        # No content is what a 204 promises, whatever it is labelled as.
        return "" if self.status == 204 else self.headers.get("Content-Type", "")

    def parsed(self) -> tuple[Json, str | None]:
        """Gives the body without secrets and, unless that is an object or an array, its text.

        Raises CallError for a stream, and for JSON that is cut short or ambiguous.
        """
        body, text = parse_body(self.text, self.content_type)
        return self.scrub(body), self.scrub(text)


class WireProtocol(MessageFormat, ABC):
    """Owns both directions of a call. Nothing else guesses what its requests or its replies look like."""

    headers: ClassVar[Mapping[str, str]] = {}
    """These go with every request, unless the profile gives a header of the same name."""
    has_templates = False
    """Whether `encode` can fail for some case, and so is worth trying on each before the run."""

    def __init__(self, agent: Agent) -> None:
        """Is called only once `problems` has found none."""
        self.agent = agent

    @abstractmethod
    def encode(self, turn: Turn) -> HttpRequest:
        """Raises RequestError if the case cannot be made into a request."""

    @abstractmethod
    async def decode(self, response: HttpResponse) -> Reply:
        """Reads a response with a status of success. Raises CallError unless it is one whole answer.

        Tool calls that the protocol does not carry belong in `output.unread`, or a check would take them for none.
        """

    def tokens_in(self, body: Json) -> TokenCounts:
        """Gives the tokens that the body of a failed call reports."""
        return reported_tokens(body)

    @classmethod
    def problems(cls, agent: Agent) -> Iterable[Problem]:
        """Gives what keeps this protocol from being built, with paths relative to the `agent` block."""
        return ()

    @classmethod
    def warnings(cls, agent: Agent) -> Iterable[Problem]:
        return ()

    def case_problems(self, case: Case) -> Iterable[Problem]:
        """Gives paths relative to the case."""
        return ()


@cache
def protocol_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(protocols.__path__)]


def protocol_class(name: str) -> type[WireProtocol]:
    """`name` must be one of `protocol_names`."""
    found: type[WireProtocol] = import_module(f"{protocols.__name__}.{name}").PROTOCOL
    return found
