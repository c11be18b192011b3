"""Reading a stream as it arrives: a reducer for each protocol builds its body, and the rules that all of them share."""

from abc import ABC, abstractmethod
from time import perf_counter
from typing import ClassVar

from vigilo.model.jsonvalue import Json, JsonObject, NestingError, repaired
from vigilo.targets.base import CallError
from vigilo.targets.http.bodies import UNAMBIGUOUS, RepeatedKeyError, error_body
from vigilo.targets.http.events import Event, EventParser
from vigilo.targets.replies.failures import SEE_LOG, raise_if_out_of_quota

STREAM_HEADERS = {
    # Compression would hold the first token back.
    "Accept-Encoding": "identity",
    # llama.cpp offers to keep a connection, yet closes it after a stream, which would fail the next call on it.
    "Connection": "close",
}


class Reducer(ABC):
    """Builds one reply's body from its events.

    The pieces of a text are kept in a list and joined in `body`, since adding each to the text would take square time.
    """

    end: str | None
    """The terminal event, as an error message names it, if the stream has one."""
    remedy = "check the agent, and any proxy before it"
    """This is advised for a stream that ends too soon."""
    may_come_whole: ClassVar[bool] = False
    """Whether the protocol lets a server answer with one JSON body instead."""
    has_output = False
    """Set once some text or a tool call has come."""
    is_done = False
    """Set once the terminal event has come, and cleared if the reply then goes on."""

    def add(self, event: Event) -> None:
        """Raises CallError."""
        if is_done_marker(event):
            self.on_done_marker()
        elif isinstance(data := data_of(event), dict):
            self.on_object(data)
        else:
            refuse_unless_idle(event)

    @abstractmethod
    def on_object(self, event: JsonObject) -> None:
        """Raises CallError for an error event, and ignores a type that it does not know."""

    def on_done_marker(self) -> None:  # noqa: B027 (not every protocol has one)
        """Hears `data: [DONE]`."""

    @abstractmethod
    def body(self) -> Json:
        """Gives what has come so far. It is also asked of a stream that failed, for the tokens that it reported."""


class StreamReader:
    """Hands one response's events to a reducer, and times them."""

    def __init__(self, reducer: Reducer) -> None:
        self.reducer = reducer
        self.status: int | None = None
        self.first_output_at: float | None = None
        self.done_at: float | None = None
        self._parser = EventParser()
        self._last: Event | None = None

    @property
    def came_whole(self) -> bool:
        return bool(self._parser.is_json_lines) and self.reducer.may_come_whole

    @property
    def is_complete(self) -> bool:
        return self.reducer.is_done and not self._parser.is_within_event

    @property
    def last_event(self) -> Json:
        """Gives None once the answer has begun, since an event of it could show part of a secret, unrecognised."""
        return error_body(self._last.text, "") if self._last and not self.reducer.has_output else None

    def feed(self, piece: str, *, is_last: bool = False) -> None:
        """Raises CallError."""
        now, reducer = perf_counter(), self.reducer
        for event in self._parser.feed(piece, is_last=is_last):
            if self.came_whole:
                return
            if event.name == "error":
                raise error_event(error_body(event.text, ""))
            self._last = event
            reducer.add(event)
            if reducer.has_output:
                self.first_output_at = self.first_output_at or now
            self.done_at = (self.done_at or now) if reducer.is_done else None
        if is_last and not self.came_whole and (lack := self._lack()):
            message = f"the stream ended {lack}: {reducer.remedy}"
            raise CallError("connection", message, self.last_event)

    def _lack(self) -> str | None:
        if self._parser.is_within_event:
            return "in the middle of an event"
        if self.reducer.end and not self.reducer.is_done:
            return f"before {self.reducer.end}"
        return None if self._last else "before its first event"


def data_of(event: Event) -> Json:
    """Gives the event's JSON, or else its text. Half a surrogate pair is kept, for the next event may have the rest."""
    try:
        return UNAMBIGUOUS.decode(event.text)
    except (ValueError, RecursionError, RepeatedKeyError):
        return event.text


def whole(value: Json) -> Json:
    """Gives what was built from events, as a parsed body would be. Raises CallError."""
    try:
        return repaired(value)
    except NestingError as error:
        raise CallError("bad_reply", f"the reply is {error}") from None


def with_arguments_joined(call: JsonObject) -> JsonObject:
    """Takes a call in the shape of OpenAI's, whose arguments are still a list of pieces."""
    return call | {"function": call["function"] | {"arguments": "".join(call["function"]["arguments"])}}


def error_event(event: Json) -> CallError:
    raise_if_out_of_quota(event := whole(event))
    return CallError("bad_reply", f"the stream holds an error event: {SEE_LOG}", event)


def is_done_marker(event: Event) -> bool:
    return event.text.strip() == "[DONE]"


def refuse_unless_idle(event: Event) -> None:
    """An event that could not be read may be part of the answer. A keep-alive has no data, or a name of its own."""
    if event.text.strip() and (not event.name or event.text.lstrip().startswith("{")):
        raise CallError("bad_reply", "an event of the stream is not one JSON object", event.text)
