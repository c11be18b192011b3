"""A whole conversation in one body, as the list of chat messages that a log keeps."""

from collections.abc import Iterator
from typing import NamedTuple

from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.output import UNREAD_TURNS, AgentOutput, ToolCall
from vigilo.targets.replies.reader import BodyReader, ReplyMapping
from vigilo.targets.replies.text import answer_of, listed, message_text, set_turns, split_thinking, turns_of
from vigilo.targets.replies.tool_calls import find_calls

_USER = ("user", "human")
_AGENT = ("assistant", "model", "ai")
_TOOL = ("tool", "function")
_INSTRUCTIONS = ("system", "developer")
_CONTENT_KEYS = {"content", "parts", "tool_calls"}


def listed_messages(body: Json) -> list[JsonObject]:
    """Gives the chat messages that the body is, or has under `messages`, without instructions. Other data has none."""
    items = body.get("messages") if isinstance(body, dict) else body
    if not isinstance(items, list):
        return []
    messages = [item if isinstance(item, dict) else {"content": item} for item in items]
    is_chat = any(_role(each) in (*_USER, *_AGENT) and each.keys() & _CONTENT_KEYS for each in messages)
    return [each for each in messages if _role(each) not in _INSTRUCTIONS] if is_chat else []


class _Line(NamedTuple):
    is_agents: bool
    said: Json


def note_unread_turns(output: AgentOutput, history: Json = None) -> None:
    """Notes the agent's other turns, wherever the body lists any, so that a check which forbids searches them too.

    A body may repeat the `history` that the agent was handed. Each of those turns is passed over once, however many
    copies were handed, and again only where a list opens with that whole conversation.
    """
    chats = list(_chats_in(output.raw))
    if not chats:
        return
    asked = [line.said for chat in chats for line in chat if not line.is_agents]
    handed = list(_chats_in(_as_messages(history, asked)))
    spare: list[_Line] = []
    for chat in handed:
        spare += _without(chat, spare)
    dialogues = [chat for chat in handed if not all(line.is_agents for line in chat)]
    lines: list[_Line] = []
    for chat in chats:
        echoed = max((len(each) for each in dialogues if chat[: len(each)] == each), default=0)
        spare = _without(spare, chat[:echoed])
        lines += chat[echoed:]
    turns = [line.said for line in _without(lines, spare) if line.is_agents]
    if unread := [turn for turn in turns if turn and turn not in output.turns]:
        output.metadata[UNREAD_TURNS] = unread


def _without(lines: list[_Line], others: list[_Line]) -> list[_Line]:
    """Each of `others` takes away one line that equals it."""
    rest = list(lines)
    for line in others:
        if line in rest:
            rest.remove(line)
    return rest


def _chats_in(value: Json, key: str = "") -> Iterator[list[_Line]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _chats_in(item, name)
    elif messages := listed_messages(value):
        yield [_Line(True, _said(each)) if may_be_agents(each) else _Line(False, _text(each)) for each in messages]
    elif isinstance(value, list) and key == "turns":
        yield [_Line(True, turn) for turn in value]
    elif isinstance(value, list):
        yield from (chat for item in value for chat in _chats_in(item))


def _as_messages(history: Json, asked: list[Json]) -> Json:
    """Respells `{role, text}` and `[user, reply]`. A pair could be any data, unless its first half was `asked`."""
    match history:
        case {"role": _, "text": str(text)} if not history.keys() & _CONTENT_KEYS:
            return history | {"content": text}
        case dict():
            return {key: _as_messages(item, asked) for key, item in history.items()}
        case list():
            items: list[Json] = []
            for item in history:
                match item:
                    case [str(question), str() | None as reply] if question in asked:
                        items.append({"role": "user", "content": question})
                        items += [{"role": "assistant", "content": reply}] if reply else []
                    case _:
                        items.append(_as_messages(item, asked))
            return items
    return history


class Transcript:
    """Reads messages into what a conversation that Vigilo held would give. Making one raises CallError."""

    def __init__(self, messages: list[JsonObject], history: Json, reader: BodyReader) -> None:
        """`history` is the case's own messages. `reader` reads a chat reply, and maps nothing."""
        self.answer_count = 0
        """The agent answered this many times with text, and no call that waits for a result."""
        self._reader = reader
        self._last = AgentOutput()
        self._answers: list[tuple[Json, str]] = []
        self._events: list[Json] = []
        self._calls: list[ToolCall] = []
        self._waiting: list[tuple[Json, ToolCall]] = []
        self._lacks_calls = False

        given = listed_messages(history)
        known = len(given) if list(map(_text, messages[: len(given)])) == list(map(_text, given)) else 0
        for message in messages[:known]:
            self._note(str(_role(message)), _text(message) or "")
        for message in messages[known:]:
            if may_be_agents(message):
                self._add_agents(message)
            else:
                self._add_others(message)

    def complete(self, output: AgentOutput, mapping: ReplyMapping) -> None:
        """`output` was read from the whole body. An answer or calls that it has beside the messages stand."""
        own = None if output.text is None and output.structured is output.raw else answer_of(output)
        if own is None and not mapping.locates_answer:
            output.text, output.structured = self._last.text, self._last.structured
        elif own is not None and all(own != answer for answer, _ in self._answers):
            self._answers.append((own, ""))
            self._note("assistant", own)
            self.answer_count += 1
        set_turns(output, self._answers)
        output.trace = self._events + output.trace
        if self._calls and not mapping.locates_tool_calls:
            read = [(call["name"], call["arguments"]) for call in self._calls]
            beside = [call for call in output.tool_calls if (call["name"], call["arguments"]) not in read]
            output.tool_calls = self._calls + beside
            # Only a list beside the messages that could not be read is still unknown.
            output.unread = {key: path for key, path in output.unread.items() if path == "$.tool_calls"}
        if self._lacks_calls:
            unknown = ["trace"] if mapping.locates_tool_calls else ["tool_calls", "trace"]
            output.unread |= dict.fromkeys(unknown, find_calls(output.raw) or "$")

    def _add_agents(self, message: JsonObject) -> None:
        reply = self._reader.read(_as_chat_reply(message), None)
        self._last = output = reply.output
        self._answers += turns_of(output)
        self._calls += output.tool_calls
        self._waiting += zip(reply.call_ids, reply.requests, strict=True)
        self._lacks_calls |= bool(output.unread)
        self.answer_count += bool(output.text) and not reply.requests
        if output.text:
            self._note("assistant", output.text)
        for call in output.tool_calls:
            self._note("tool_call", call["arguments"], call["name"])

    def _add_others(self, message: JsonObject) -> None:
        # An earlier text is no answer to this message.
        self._last = AgentOutput()
        if _role(message) in _USER and (text := _text(message)) is not None:
            self._note("user", text)
        for call_id, result in results_in(message):
            place = next((index for index, (each, _) in enumerate(self._waiting) if each == call_id), None)
            if place is None:
                # A result proves a call, even where the log left the call out.
                self._lacks_calls = True
                continue
            _, call = self._waiting.pop(place)
            call["result"] = result
            self._note("tool_result", result, call["name"])

    def _note(self, kind: str, payload: Json, name: str | None = None) -> None:
        self._events.append({"kind": kind, "name": name, "payload": payload})


def _role(message: JsonObject) -> Json:
    match message:
        case {"kind": "request" | "response" as kind, "parts": list()}:  # This is pydantic-ai's shape.
            return "user" if kind == "request" else "assistant"
        case {"type": str(kind)} if kind.endswith("_call_output"):  # This is an item of OpenAI's Responses.
            return "tool"
    role = message.get("role", message.get("type"))
    return role.lower() if isinstance(role, str) else role


def may_be_agents(message: JsonObject) -> bool:
    return _role(message) not in (*_USER, *_TOOL)


def users_text(message: Json) -> str | None:
    return _text(message) if isinstance(message, dict) and _role(message) in _USER else None


def _content(message: JsonObject) -> Json:
    return message.get("content", message.get("parts"))


def _text(message: JsonObject) -> str | None:
    return message_text(_content(message))


def _said(message: JsonObject) -> Json:
    """A message with no text that can be found is given whole, unless it is a tool call or reasoning."""
    if message.get("type") == "reasoning":
        return None
    if (text := _text(message)) is not None:
        return split_thinking(text).answer
    return None if find_calls(message) else message


def _blocks(message: JsonObject, kind: str) -> list[JsonObject]:
    blocks = listed(_content(message))
    return [block for block in blocks if isinstance(block, dict) and str(block.get("type")).endswith(kind)]


def _parts(message: JsonObject, *kinds: str) -> list[JsonObject]:
    parts = listed(message.get("parts"))
    return [part for part in parts if isinstance(part, dict) and str(part.get("part_kind")).endswith(kinds)]


def _as_chat_reply(message: JsonObject) -> JsonObject:
    message = message | {"role": "assistant", "content": _content(message)}
    if calls := _parts(message, "tool-call"):
        message["tool_calls"] = [call | {"id": call.get("tool_call_id")} for call in calls]
    return message | {"type": "message"} if _blocks(message, "tool_use") else {"choices": [{"message": message}]}


def results_in(message: JsonObject) -> Iterator[tuple[Json, Json]]:
    """Gives each result in the message, with the id of its call."""
    if _role(message) in _TOOL:
        yield message.get("tool_call_id", message.get("call_id")), message.get("output", _content(message))
    else:
        yield from ((block.get("tool_use_id"), block.get("content")) for block in _blocks(message, "tool_result"))
        returned = _parts(message, "tool-return", "retry-prompt")
        yield from ((part.get("tool_call_id"), part.get("content")) for part in returned if part.get("tool_name"))
