"""What the APIs of models share: parameters, a system prompt, and tools that Vigilo answers."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from http import HTTPStatus

from vigilo.model.case import Case
from vigilo.model.config import quote
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent
from vigilo.targets.base import OWN_CONFIG_KEYS, Reply, Turn, input_field
from vigilo.targets.http.json_protocol import JsonProtocol, body_reader
from vigilo.targets.http.message_protocol import MessageProtocol, stream_problems, text_problems
from vigilo.targets.http.streams import STREAM_HEADERS, Reducer
from vigilo.targets.http.wire import HttpRequest, HttpResponse
from vigilo.targets.replies.reader import BodyReader
from vigilo.targets.request_templates import BODY_PLACE

FILTERED = "content_filter"

_USES_CASE = re.compile(r"\{\{\s*(input|context|metadata)\b")


class ChatProtocol(MessageProtocol, JsonProtocol):
    answers_tools = True
    takes_filtered = True
    reducer: type[Reducer]
    """It builds from a stream the body that would have come without one."""
    messages_key = "messages"

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        config = agent.config
        self.system_prompt: str | None = config.get("system_prompt")
        self.parameters = {"model": agent.model or agent.name, "stream": False}
        self.parameters |= {key: value for key, value in config.items() if key not in OWN_CONFIG_KEYS}
        if config.get("stream"):
            self.headers |= STREAM_HEADERS

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        yield from text_problems(agent, "system_prompt")
        yield from super().problems(agent)
        yield from stream_problems(agent)
        for key in agent.config.keys() & {"messages", cls.messages_key}:
            remedy = "Use `system_prompt` and `user_template`, or give each case its own `input.messages`."
            yield Problem(f"`{key}` is built from each case", remedy, ("config", key))

    @classmethod
    def warnings(cls, agent: Agent) -> Iterator[Problem]:
        if _USES_CASE.search(str(agent.config.get("system_prompt"))):
            remedy = "Put what depends on the case in `user_template`."
            yield Problem("`system_prompt` is sent as written: it is no template", remedy, ("config", "system_prompt"))
        if "body" in agent.config:
            yield Problem("`body` is not sent in a chat format", "Use `request_format: template`.", BODY_PLACE)

    def case_problems(self, case: Case) -> Iterator[Problem]:
        yield from super().case_problems(case)
        if not isinstance(tools := input_field(case, "tools"), list | None):
            remedy = "Write a list of tool definitions. In a table, end the header in `:json`."
            yield Problem(f"{quote(tools)} is not a list of tools", remedy, ("input", "tools"))

    def encode(self, turn: Turn) -> HttpRequest:
        body = self.parameters.copy()
        if (tools := input_field(turn.case, "tools")) is not None:
            body["tools"] = tools
            if not tools:
                # The providers refuse an empty list, and the options that only make sense beside tools.
                for key in ("tools", "tool_choice", "parallel_tool_calls"):
                    body.pop(key, None)
        self.add_messages(body, self.history(turn))
        return HttpRequest(body, reducer=self.reducer() if body["stream"] else None)

    async def decode(self, response: HttpResponse) -> Reply:
        if response.status == HTTPStatus.BAD_REQUEST:
            refusal = AgentOutput(raw=response.parsed()[0], metadata={"finish_reason": FILTERED})
            return Reply(refusal, tokens=(0, 0))
        return await super().decode(response)

    @abstractmethod
    def add_messages(self, body: JsonObject, messages: list[Json]) -> None:
        """Puts the system prompt and the messages where this API has them."""

    @cached_property
    def reader(self) -> BodyReader:
        return body_reader(self.agent.response, expects_chat=True)
