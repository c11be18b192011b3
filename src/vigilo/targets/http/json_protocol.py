"""What the protocols share whose reply is one body, in any of the shapes that Vigilo has always read."""

from functools import cached_property, partial

from vigilo.model.agent import ResponseMapping
from vigilo.model.jsonvalue import Json
from vigilo.targets.base import CallError, Reply, TokenCounts
from vigilo.targets.http.wire import HttpResponse, WireProtocol
from vigilo.targets.replies.reader import BodyReader

_NO_CHAT_REPLY = (
    "the reply is not a chat completion, with `choices` or `content`: "
    "check the path in `http.url`, or say where the answer is in `response`"
)


class JsonProtocol(WireProtocol):
    """Services that take one of these protocols often answer in another, so each of them reads them all."""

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
