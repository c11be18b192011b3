"""The interface of a wire protocol, the requests and responses that it deals in, and how `request_format` finds one."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Protocol

from vigilo.model.case import Case
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json
from vigilo.model.profile import Agent
from vigilo.targets.base import MessageFormat, Reply, TokenCounts, Turn
from vigilo.targets.http import protocols
from vigilo.targets.http.bodies import parse_body
from vigilo.targets.http.streams import Reducer, whole
from vigilo.targets.replies.reader import reported_tokens

MALFORMED = (AttributeError, LookupError, TypeError)
"""A protocol reads a reply as its specification has it, so these mean that the reply is something else."""


@dataclass(slots=True)
class HttpRequest:
    body: Json
    """It is sent as JSON. None sends no body."""
    path: str = ""
    """This is added to the path of `http.url`."""
    reducer: Reducer | None = None
    """With one, the response is read as a stream."""


@dataclass(slots=True)
class HttpResponse:
    status: int
    headers: Mapping[str, str]
    text: str
    scrub: Callable[[Json], Json]
    """Removes the run's secrets from a value."""
    reducer: Reducer | None = None
    """If the response was read as a stream, this has its body, and `text` is empty."""

    @property
    def content_type(self) -> str:
        # No content is what a 204 promises, whatever it is labelled as.
        return "" if self.status == 204 else self.headers.get("Content-Type", "")

    def parsed(self) -> tuple[Json, str | None]:
        """Gives the body without secrets and, unless that is an object or an array, its text.

        Raises CallError for a stream that was not asked for, and for JSON that is cut short or ambiguous.
        """
        if self.reducer:
            return self.scrub(whole(self.reducer.body())), None
        body, text = parse_body(self.text, self.content_type)
        return self.scrub(body), self.scrub(text)


class Exchange(Protocol):
    """The requests of one call. They share its timeout, and all their time counts as its latency."""

    async def send(self, request: HttpRequest) -> HttpResponse:
        """Gives a response with a status of success. Raises CallError."""

    async def pause(self, secs: float) -> None:
        """Waits for the agent. Raises CallError once the call's time is up."""


class WireProtocol(MessageFormat, ABC):
    """Owns both directions of a call. Nothing else guesses what its requests or its replies look like."""

    has_templates = False
    """Whether `encode` can fail for some case, and so is worth trying on each before the run."""
    reads_mapping = False
    """Whether `decode` applies `agent.response`. If not, a profile that sets it is refused."""
    carries_tool_calls = True
    sends_traceparent = True
    takes_filtered = False
    """Whether `decode` is also given the 400 with which a content filter refuses a prompt."""
    has_several_messages = False
    """Whether one reply may hold several of the assistant's messages."""

    def __init__(self, agent: Agent) -> None:
        """A protocol is made only once `problems` has found none."""
        self.agent = agent
        self.takes_202 = bool(agent.response.ok_when)
        self.headers: dict[str, str] = {}
        """These go with every request, unless the profile gives a header of the same name."""

    async def call(self, turn: Turn, exchange: Exchange) -> Reply:
        """A protocol overrides this if a call takes several requests, or must remember something in `turn.state`."""
        return await self.decode(await exchange.send(self.encode(turn)))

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
