"""The interface of a wire protocol, the whole responses that it is given, and how `request_format` finds one."""

import pkgutil
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import ClassVar

import pydantic_core

from vigilo.model.case import Case
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject, NestingError, parse, strict_decoder
from vigilo.model.profile import Agent
from vigilo.targets.base import CallError, MessageFormat, Reply, TokenCounts, Turn
from vigilo.targets.http import protocols
from vigilo.targets.replies.failures import refuse_stream
from vigilo.targets.replies.reader import reported_tokens

_JSON_TYPE = re.compile(r"\s*application/([\w.-]+\+)?json\s*(;|$)", re.IGNORECASE)
_JSON_START = re.compile(r"\s*[{\[]")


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
    reads_mapping = False
    """Whether `decode` applies `agent.response`. If not, a profile that sets it is refused."""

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


class _RepeatedKeyError(Exception):
    pass


def _unambiguous(pairs: list[tuple[str, Json]]) -> JsonObject:
    fields = dict(pairs)
    if len(fields) < len(pairs) and any(fields[key] != value for key, value in pairs):
        raise _RepeatedKeyError
    return fields


_DECODER = strict_decoder(object_pairs_hook=_unambiguous)


def parse_body(text: str, content_type: str = "") -> tuple[Json, str | None]:
    """The parsed body and, unless that is an object or an array, its text. Raises CallError."""
    refuse_stream(text, content_type)
    try:
        body = parse(text, _DECODER)
    except NestingError as error:
        raise CallError("bad_reply", f"the reply is {error}") from None
    except _RepeatedKeyError:
        raise CallError("bad_reply", "the reply gives a key two values: have the agent send one", text) from None
    except ValueError:
        if _JSON_TYPE.match(content_type):
            raise CallError("bad_reply", "the reply is labelled as JSON, but is not valid JSON", text) from None
        if _is_cut_json(text):
            message = "the reply is JSON that was cut short: check the agent, and any proxy before it"
            raise CallError("connection", message, text) from None
        return text, text
    if isinstance(body, dict | list):
        return body, None
    return body, body if isinstance(body, str) else text.strip()


def error_body(text: str, content_type: str) -> Json:
    """As much as can be parsed of a body that is kept only to be shown."""
    try:
        refuse_stream(text, content_type)
        return parse(text)
    except CallError as stream:
        return stream.body
    except ValueError:
        return text or None


def _is_cut_json(text: str) -> bool:
    if _JSON_START.match(text):
        try:
            pydantic_core.from_json(text)
        except ValueError as error:
            return str(error).startswith("EOF while parsing")
    return False
