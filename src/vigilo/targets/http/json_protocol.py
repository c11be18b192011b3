"""What the protocols share that read a reply by its shape and by `agent.response`."""

from dataclasses import replace
from functools import cached_property, partial

from vigilo.model.jsonvalue import Json
from vigilo.model.profile import Agent, ResponseMapping
from vigilo.targets.base import Reply, TokenCounts, Turn
from vigilo.targets.http.bodies import showing
from vigilo.targets.http.own_stream import OwnStream, StreamPaths
from vigilo.targets.http.streams import STREAM_HEADERS
from vigilo.targets.http.wire import Exchange, HttpResponse, WireProtocol
from vigilo.targets.replies.messages import note_unread_turns
from vigilo.targets.replies.own_calls import read_own_calls
from vigilo.targets.replies.reader import BodyReader, Shape

_NO_CHAT_REPLY = (
    "the reply is not a chat completion, with `choices` or `content`: "
    "check the path in `http.url`, or say where the answer is in `response`"
)


class JsonProtocol(WireProtocol):
    """Services that take one of these protocols often answer in another, so each of them reads them all."""

    reads_mapping = True

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._stream_paths = agent.response.stream and StreamPaths(agent.response)
        if self._stream_paths:
            self.headers |= STREAM_HEADERS

    async def call(self, turn: Turn, exchange: Exchange) -> Reply:
        if not self._stream_paths:
            reply = await self.decode(await exchange.send(request := self.encode(turn)))
            if not self.has_several_messages:
                note_unread_turns(reply.output, request.body)
                read_own_calls(reply, turn, self.reader)
            return reply
        stream = OwnStream(self._stream_paths)
        response = await exchange.send(replace(self.encode(turn), reducer=stream))
        return stream.reply(response.scrub)

    async def decode(self, response: HttpResponse) -> Reply:
        body, text = response.parsed()
        with showing(body):
            return self.reader.read(body, text)

    def tokens_in(self, body: Json) -> TokenCounts:
        return self.reader.tokens_in(body)

    @cached_property
    def reader(self) -> BodyReader:
        return body_reader(self.agent.response)


def body_reader(response: ResponseMapping, *own_shapes: Shape, expects_chat: bool = False) -> BodyReader:
    """Gives a reader of `own_shapes`, of the two chat protocols' replies, and of Vigilo's own shape."""
    # Those protocols extend the class above, so they cannot be imported before it.
    from vigilo.targets.http.protocols.anthropic_messages import read_message
    from vigilo.targets.http.protocols.openai_compatible_chat_completions import read_completion

    shapes: list[Shape] = [
        *own_shapes,
        *(partial(read, expected=expects_chat) for read in (read_completion, read_message)),
    ]
    return BodyReader(response, shapes, if_shapeless=_NO_CHAT_REPLY if expects_chat else None)
