"""What the protocols share whose reply is one body, and what the chat APIs among them share besides."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

from vigilo.model.case import Case
from vigilo.model.config import quote
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.profile import Agent, ResponseMapping
from vigilo.targets.base import OWN_CONFIG_KEYS, CallError, Reply, TokenCounts, Turn, input_field
from vigilo.targets.http.wire import HttpRequest, HttpResponse, WireProtocol
from vigilo.targets.replies.reader import BodyReader
from vigilo.targets.request_templates import PlacedTemplate, template_problems

_NO_CHAT_REPLY = (
    "the reply is not a chat completion, with `choices` or `content`: "
    "check the path in `http.url`, or say where the answer is in `response`"
)

_USER_TEMPLATE = ("config", "user_template")
_USES_CASE = re.compile(r"\{\{\s*(input|context|metadata)\b")


class JsonProtocol(WireProtocol):
    """Services that take one of these protocols often answer in another, so each of them reads them all."""

    reads_mapping = True
    expects_chat = False

    async def decode(self, response: HttpResponse) -> Reply:
        body, text = response.parsed()
        try:
            return self._reader.read(body, text)
        except CallError as error:
            error.body = body
            raise

    def tokens_in(self, body: Json) -> TokenCounts:
        return self._reader.mapping.tokens(body)

    @cached_property
    def _reader(self) -> BodyReader:
        return body_reader(self.agent.response, expects_chat=self.expects_chat)


def body_reader(response: ResponseMapping, *, expects_chat: bool = False) -> BodyReader:
    """Gives a reader of the two chat protocols' replies, and of Vigilo's own shape."""
    # Those protocols extend the class above, so they cannot be imported before it.
    from vigilo.targets.http.protocols.anthropic_messages import read_message
    from vigilo.targets.http.protocols.openai_compatible_chat_completions import read_completion

    shapes = [partial(read, expected=expects_chat) for read in (read_completion, read_message)]
    return BodyReader(response, shapes, if_shapeless=_NO_CHAT_REPLY if expects_chat else None)


class ChatProtocol(JsonProtocol):
    expects_chat = True
    answers_tools = True

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        config = agent.config
        self.system_prompt: str | None = config.get("system_prompt")
        self._parameters = {"model": agent.model or agent.name, "stream": False}
        self._parameters |= {key: value for key, value in config.items() if key not in OWN_CONFIG_KEYS}
        source = config.get("user_template")
        self._user_template = None if source is None else PlacedTemplate(source, _USER_TEMPLATE)
        self.has_templates = source is not None

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        config = agent.config
        for key in ("system_prompt", "user_template"):
            if not isinstance(config.get(key), str | None):
                yield Problem(f"{quote(config[key])} is not text", "Write it in quotes, or after `|`.", ("config", key))
        if isinstance(source := config.get("user_template"), str):
            yield from template_problems(source, _USER_TEMPLATE, agent.holds_conversations)
        if config.get("stream"):
            yield Problem("replies are read whole, not streamed", "Remove `stream`.", ("config", "stream"))
        if "messages" in config:
            remedy = "Use `system_prompt` and `user_template`, or give each case its own `input.messages`."
            yield Problem("`messages` is built from each case", remedy, ("config", "messages"))

    @classmethod
    def warnings(cls, agent: Agent) -> Iterator[Problem]:
        if _USES_CASE.search(str(agent.config.get("system_prompt"))):
            remedy = "Put what depends on the case in `user_template`."
            yield Problem("`system_prompt` is sent as written: it is no template", remedy, ("config", "system_prompt"))
        if "body" in agent.config:
            yield Problem("`body` is not sent in a chat format", "Use `request_format: template`.", ("config", "body"))

    def case_problems(self, case: Case) -> Iterator[Problem]:
        if not isinstance(case.input, dict):
            return
        messages, tools, turns = case.input.get("messages"), case.input.get("tools"), case.input.get("turns")
        template = self._user_template
        if messages is not None and (turns or not template) and not _are_messages(messages, may_be_empty=bool(turns)):
            remedy = "Write a list such as `[{role: user, content: Hello}]`. In a table, end the header in `:json`."
            yield Problem(f"{quote(messages)} is not a list of messages", remedy, ("input", "messages"))
        if not isinstance(tools, list | None):
            remedy = "Write a list of tool definitions. In a table, end the header in `:json`."
            yield Problem(f"{quote(tools)} is not a list of tools", remedy, ("input", "tools"))
        if turns and template and "turn" not in template.names and self.agent.holds_conversations:
            remedy = "Use `{{ turn }}` in it: the template is rendered for each turn."
            yield Problem("`config.user_template` has no place for these turns", remedy, ("input", "turns"))

    def encode(self, turn: Turn) -> HttpRequest:
        body = self._parameters.copy()
        if (tools := input_field(turn.case, "tools")) is not None:
            body["tools"] = tools
            if not tools:
                # The providers refuse an empty list, and the options that only make sense beside tools.
                for key in ("tools", "tool_choice", "parallel_tool_calls"):
                    body.pop(key, None)
        self.add_messages(body, self.opening(turn) if turn.messages is None else turn.messages)
        return HttpRequest(body)

    def opening(self, turn: Turn) -> list[Json]:
        return [self.user_message(turn)] if self._user_template else super().opening(turn)

    def user_message(self, turn: Turn) -> Json:
        if self._user_template is None:
            return super().user_message(turn)
        if turn.messages is None and self.agent.holds_conversations:
            turn = replace(turn, messages=[], text=turn.user_text)
        return {"role": "user", "content": self._user_template.text(turn.variables())}

    @abstractmethod
    def add_messages(self, body: JsonObject, messages: list[Json]) -> None:
        """Puts the system prompt and the messages where this API has them."""


def _are_messages(value: Json, *, may_be_empty: bool) -> bool:
    if not isinstance(value, list) or not (value or may_be_empty):
        return False
    return all(isinstance(message, dict) and "role" in message for message in value)
