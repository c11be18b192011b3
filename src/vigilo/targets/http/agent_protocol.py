"""What the protocols of agent frameworks share. Such an agent runs its own tools, and may say several things."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar
from uuid import uuid4

from vigilo.model.case import Case
from vigilo.model.config import is_ignored_key, quote
from vigilo.model.errors import Problem, suggest
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.profile import Agent
from vigilo.targets.base import CallError, Reply, TokenCounts, Turn, input_field
from vigilo.targets.http.bodies import showing
from vigilo.targets.http.message_protocol import MessageProtocol, text_problems
from vigilo.targets.http.streams import STREAM_HEADERS
from vigilo.targets.http.wire import MALFORMED, HttpResponse
from vigilo.targets.replies.failures import raise_if_failed
from vigilo.targets.replies.reader import BodyReader
from vigilo.targets.replies.steps import Steps
from vigilo.targets.request_templates import BODY_PLACE, JsonTemplate, json_template_problems

_SHARED_KEYS = ("request_format", "user_template", "conversation")


class AgentProtocol(MessageProtocol):
    reads_mapping = True
    has_several_messages = True
    config_keys: ClassVar[tuple[str, ...]]
    takes_history = True
    """If not, the server keeps the history, and can be sent only the user's next text."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._reader = BodyReader(agent.response, ())

    @abstractmethod
    def read(self, body: Json, steps: Steps) -> None:
        """Puts in `steps` what the agent said and did. `body` holds this turn alone. Raises CallError."""

    async def decode(self, response: HttpResponse) -> Reply:
        return self.reply_from(checked_body(response))

    def reply_from(self, body: Json, new_part: Json = None) -> Reply:
        with showing(body):
            self.read(body, steps := Steps())
            return self._reader.complete(steps.reply(), body, new_part)

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        yield from super().problems(agent)
        if agent.response.stream:
            message = f"`{agent.config['request_format']}` reads its events by itself"
            yield Problem(message, "Remove `stream`.", ("response", "stream"))

    @classmethod
    def warnings(cls, agent: Agent) -> Iterator[Problem]:
        known = (*cls.config_keys, *_SHARED_KEYS)
        for key in agent.config:
            if key not in known and not is_ignored_key(key):
                message = f"`{key}` is not sent in `{agent.config['request_format']}`"
                yield Problem(message, suggest(key, known), ("config", key))

    def case_problems(self, case: Case) -> Iterator[Problem]:
        problems = list(super().case_problems(case))
        yield from problems
        if problems or self.takes_history or not (messages := self.supplied_messages(case)):
            return
        [first, *rest] = messages
        if rest or input_field(case, "turns") or first["role"] != "user" or not isinstance(first.get("content"), str):
            message = f"`{self.agent.config['request_format']}` sends one text at a time, and no earlier messages"
            yield Problem(message, "Put what the user says in `input.turns`, as plain text.", ("input", "messages"))

    def tokens_in(self, body: Json) -> TokenCounts:
        """Gives the tokens that the body reports up to its fault."""
        steps = Steps()
        with suppress(CallError, *MALFORMED):
            self.read(body, steps)
        return self._reader.mapping.tokens(body, steps.tokens)


class UiProtocol(AgentProtocol):
    """A front end's protocol. It sends the whole history with one thread's id, and is answered with a stream."""

    config_keys = ("body",)

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self.headers |= STREAM_HEADERS | {"Accept": "text/event-stream"}
        self.more_fields = JsonTemplate(agent.config.get("body") or {}, BODY_PLACE)
        self.has_templates |= bool(self.more_fields.names)

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        yield from super().problems(agent)
        if not isinstance(fields := agent.config.get("body") or {}, dict):
            yield Problem(
                f"{quote(fields)} is not a mapping", "Write the request's further fields by name.", BODY_PLACE
            )
        elif "messages" in fields:
            yield Problem("`messages` is built from each case", "Remove it.", (*BODY_PLACE, "messages"))
        yield from json_template_problems(fields, BODY_PLACE, agent.holds_conversations)

    def numbered_history(self, turn: Turn) -> list[JsonObject]:
        """A server that keeps the thread knows by a message's id that it has it already."""
        return [{"id": f"{thread_id(turn)}-{number}"} | each for number, each in enumerate(self.history(turn), 1)]


def thread_id(turn: Turn) -> str:
    """Gives an id that is new for each attempt. The attempt's own would not do, since its judges share that."""
    return str(turn.state.setdefault("thread_id", uuid4()))


def checked_body(response: HttpResponse) -> Json:
    """Raises CallError for a failure that came with a status of success."""
    body, _ = response.parsed()
    with showing(body):
        raise_if_failed(body)
    return body


def required_text_problems(agent: Agent, key: str, remedy: str) -> Iterator[Problem]:
    if agent.config.get(key) in (None, ""):
        yield Problem(f"`request_format: {agent.config['request_format']}` needs `{key}`", remedy, ("config", key))
    yield from text_problems(agent, key)
