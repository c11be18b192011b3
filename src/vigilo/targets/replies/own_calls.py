"""The calls that an agent made in this turn, and their results, where its body lists the whole thread."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from vigilo.model.jsonvalue import Json, JsonObject, as_text, canonical
from vigilo.model.output import ToolCall
from vigilo.support.jsonpath import JsonPath
from vigilo.targets.base import CallError, Reply, Turn
from vigilo.targets.replies.messages import listed_messages, may_be_agents, results_in, users_text
from vigilo.targets.replies.reader import BodyReader
from vigilo.targets.replies.tool_calls import call_name, find_calls, selected_calls

_REPORTED_CALLS = "reported_calls"


def read_own_calls(reply: Reply, turn: Turn, reader: BodyReader) -> None:
    """Reads the calls again if the body lists its thread: without those of earlier turns, and with their results."""
    output, body = reply.output, reply.output.raw
    if not (output.tool_calls and isinstance(body, dict) and listed_messages(body)):
        return
    handed = listed_messages(turn.chat)
    reported = turn.state.setdefault(_REPORTED_CALLS, [])
    with suppress(CallError):
        again = _read_from(body, _earlier_count(body["messages"], handed), reader)
        # An agent that runs the history again makes new calls in its place.
        if _counted(output.tool_calls) - _counted([*again.output.tool_calls, *reported, *_calls_in(handed)]):
            again = _read_from(body, 0, reader)
        output.tool_calls, output.unread = again.output.tool_calls, again.output.unread
        reply.requests, reply.call_ids = again.requests, again.call_ids
    reported += output.tool_calls


def _read_from(body: JsonObject, start: int, reader: BodyReader) -> Reply:
    thread, results = body["messages"][start:], defaultdict(list)
    for message in thread:
        for call_id, result in results_in(message) if isinstance(message, dict) else ():
            results[as_text(call_id)].append(result)
    # A path may count on a message's place in the list.
    return reader.read(_with_results(body | {"messages": [None] * start + thread}, results), None)


def _calls_in(messages: list[JsonObject]) -> Iterator[ToolCall]:
    for message in filter(may_be_agents, messages):
        if path := find_calls(message):
            yield from selected_calls(JsonPath(path), message)


def _counted(calls: list[ToolCall]) -> Counter[str]:
    return Counter(canonical([call["name"], call["arguments"]]) for call in calls)


def _earlier_count(thread: list[Json], handed: list[JsonObject]) -> int:
    """Counts the messages before the user's latest, if the thread opens with all that the user has said."""
    asked = [text for each in handed if (text := users_text(each))]
    places = [place for place, each in enumerate(thread) if users_text(each)][: len(asked)]
    is_echoed = users_text(listed_messages(thread)[0]) and [users_text(thread[place]) for place in places] == asked
    return places[-1] if is_echoed and places else 0


def _with_results(value: Json, results: dict[str, list[Json]]) -> Json:
    """Some servers give every call the same id, and such a call gets no result."""
    if isinstance(value, list):
        return [_with_results(item, results) for item in value]
    if not isinstance(value, dict):
        return value
    call_id = value.get("call_id") or value.get("tool_call_id") or value.get("id")
    if isinstance(call_id, str) and len(results.get(call_id, ())) == 1 and call_name(value):
        return {"result": results[call_id][0]} | value
    return {key: _with_results(item, results) for key, item in value.items()}
