"""A stream of a service's own, read by the paths in `agent.response.stream`."""

from collections.abc import Callable

from vigilo.model.jsonvalue import Json, JsonObject, as_text
from vigilo.model.output import NO_PLACE, AgentOutput
from vigilo.model.profile import ResponseMapping
from vigilo.support.jsonpath import JsonPath
from vigilo.targets.base import Reply
from vigilo.targets.http.bodies import showing
from vigilo.targets.http.events import Event
from vigilo.targets.http.streams import Reducer, data_of, error_event, is_done_marker, refuse_unless_idle, whole
from vigilo.targets.replies.failures import failure_in, reported_error
from vigilo.targets.replies.reader import BodyReader, finds_something, reported_tokens
from vigilo.targets.replies.tool_calls import find_calls, read_calls

# Many streams have `done: false` or `error: null` in every event.
_NO_MATCH: tuple[Json, ...] = (False, "", [])


class EventPath:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        self._path = JsonPath(expression)

    def matches(self, event: Event, data: Json) -> list[Json]:
        """A filter selects among a value's children, so one that starts the path is given the event as a child too."""
        found = self._path.matches(data)
        if found or not self.expression.startswith("$[?"):
            return found
        return self._path.matches([_with_name(event, data)])

    def holds(self, event: Event, data: Json) -> bool:
        return any(match not in _NO_MATCH for match in self.matches(event, data))

    def finds_place_for_calls(self, data: Json) -> bool:
        """An empty list, or null, shows that the path is right."""
        return finds_something(self._path, data, "tool_calls")


class StreamPaths:
    def __init__(self, response: ResponseMapping) -> None:
        stream = response.stream
        assert stream
        self.text = EventPath(stream.text)
        written = (stream.tool_calls or response.tool_calls, stream.error, stream.done)
        self.tool_calls, self.error, self.done = (EventPath(path) if path else None for path in written)
        self.tool_calls_key = "stream.tool_calls" if stream.tool_calls else "tool_calls"
        self.reader = BodyReader(response.model_copy(update={"tool_calls": None}), ())


class OwnStream(Reducer):
    def __init__(self, paths: StreamPaths) -> None:
        self.end = f"an event with `{paths.done.expression}`" if paths.done else None
        self._paths = paths
        self._pieces: list[str] = []
        self._calls: list[Json] = []
        self._has_place_for_calls = False
        self._objects: list[JsonObject] = []
        self._named: list[JsonObject] = []

    def add(self, event: Event) -> None:
        paths, data = self._paths, data_of(event)
        if isinstance(data, dict):
            self.on_object(data)
        elif not isinstance(data, str | list):
            # A token such as ` 42` or `null` is text, however much it looks like JSON.
            data = event.text
        if paths.error and paths.error.holds(event, data):
            raise error_event(data)
        pieces = [] if is_done_marker(event) else paths.text.matches(event, data)
        calls = paths.tool_calls.matches(event, data) if paths.tool_calls else []
        is_end = bool(paths.done and paths.done.holds(event, data))
        if data is event.text and not (pieces or is_end or is_done_marker(event)):
            refuse_unless_idle(event)
        self._pieces += map(as_text, pieces)
        self._calls += filter(None, calls)
        if paths.tool_calls and not self._has_place_for_calls:
            self._has_place_for_calls = bool(calls) or paths.tool_calls.finds_place_for_calls(data)
        self._named.append(_with_name(event, data))
        if any(piece != "" for piece in pieces) or any(calls):
            self.has_output, self.is_done = True, False
        self.is_done |= is_end

    def on_object(self, event: JsonObject) -> None:
        is_marked = failure_in(event) or "error" in (event.get("type"), event.get("event"))
        # A mapped path takes the place of `error`, which may hold no more than the failure of one tool.
        if is_marked or (reported_error(event) and not self._paths.error):
            raise error_event(event)
        self._objects.append(event)

    def body(self) -> Json:
        return _merged(self._objects)

    def reply(self, scrub: Callable[[Json], Json]) -> Reply:
        """Raises CallError."""
        # Each is scrubbed before it is taken apart, so that no piece of a secret is left.
        text = scrub(whole("".join(self._pieces))) if self._pieces else None
        calls, events = (scrub(whole(each)) for each in (self._calls, self._objects))
        with showing(body := _merged(events)):
            output = AgentOutput(text=text, tool_calls=[call for each in calls for call in read_calls(each)])
            reply = Reply(output, requests=output.tool_calls, tokens=reported_tokens(body))
            self._paths.reader.complete(reply, body)
        if not calls and (path := scrub(whole(find_calls(self._named)))):
            output.unread = {"tool_calls": path.replace("$[*]", "$", 1) if path.startswith("$[*]") else path}
        elif not calls and find_calls(text):
            output.unread = {"tool_calls": NO_PLACE}
        if text is None:
            reply.empty_paths.append("stream.text")
        if self._paths.tool_calls and not self._has_place_for_calls:
            reply.empty_paths.append(self._paths.tool_calls_key)
        return reply


def _with_name(event: Event, data: Json) -> JsonObject:
    """Gives the event as a filter sees it."""
    fields = data if isinstance(data, dict) else {"data": data if isinstance(data, str) else event.text}
    return ({"event": event.name} if event.name else {}) | fields


def _merged(events: list[JsonObject]) -> JsonObject:
    return {key: value for event in events for key, value in event.items() if value is not None}
