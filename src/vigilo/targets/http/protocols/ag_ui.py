"""`ag_ui`: the Agent-User Interaction protocol."""

from collections import Counter
from collections.abc import Iterator
from uuid import uuid4

from vigilo.model.jsonvalue import Json, JsonObject, as_text
from vigilo.targets.base import CallError, Reply, Turn
from vigilo.targets.http.agent_protocol import UiProtocol, checked_body, thread_id
from vigilo.targets.http.streams import Reducer, error_event, whole, with_arguments_joined
from vigilo.targets.http.wire import Exchange, HttpRequest
from vigilo.targets.replies.steps import Steps
from vigilo.targets.replies.text import listed, message_text

_RENAMED = {"tool_calls": "toolCalls", "tool_call_id": "toolCallId"}


class RunEvents(Reducer):
    """Builds the run's `messages` in the protocol's own form, beside its `state`, `result` and `usage`."""

    end = "`RUN_FINISHED`"

    def __init__(self, sent: list[JsonObject]) -> None:
        self._sent = sent
        self._messages: list[JsonObject] = []
        self._open: dict[tuple[str, Json], JsonObject] = {}
        """The latest message or call of each kind with each id. A chunk may leave the id out, so None has it too."""
        self._snapshot: list[JsonObject] = []
        self._count_at_snapshot = 0
        self._fields: JsonObject = {}
        self._interrupt: JsonObject | None = None

    def on_object(self, event: JsonObject) -> None:
        match str(event.get("type")).split("_"):
            case ["RUN", "ERROR"]:
                self._fields["usage"] = event.get("usage")
                raise error_event(event)
            case ["RUN", "STARTED"]:
                self.is_done = False
            case ["RUN", "FINISHED"]:
                self._finish(event)
            case ["TEXT" | "REASONING" as kind, "MESSAGE", "START" | "CONTENT" | "CHUNK" as step]:
                self._add_text(kind, event, is_new=step == "START")
            case ["TOOL", "CALL", "START" | "ARGS" | "CHUNK" as step]:
                self._add_to_call(event, is_new=step == "START")
            case ["TOOL", "CALL", "RESULT"]:
                result = self._start("TOOL", event.get("messageId"), "tool")
                result |= {"toolCallId": event["toolCallId"], "content": [message_text(event["content"]) or ""]}
            case ["REASONING", "ENCRYPTED", "VALUE"]:
                for holder in ("CALL",) if event["subtype"] == "tool-call" else ("TEXT", "REASONING", "TOOL"):
                    self._open.get((holder, event["entityId"]), {})["encryptedValue"] = event["encryptedValue"]
            case ["MESSAGES", "SNAPSHOT"]:
                self._take_snapshot(event["messages"])
            case ["STATE", "SNAPSHOT"]:
                self._fields["state"] = event["snapshot"]
            case ["CUSTOM"] if event.get("name") == "on_interrupt":
                # LangGraph's adapter then finishes the run as if it had succeeded.
                self._interrupt = event

    def body(self) -> Json:
        streamed, count = [_joined(message) for message in self._messages], self._count_at_snapshot
        messages = [*_not_in(self._snapshot, streamed[:count]), *self._snapshot, *streamed[count:]]
        return {"messages": [each for each in messages if not _is_blank(each)], **self._fields}

    def _finish(self, event: JsonObject) -> None:
        self._fields |= {key: event[key] for key in ("result", "usage") if event.get(key) is not None}
        outcome = event.get("outcome")
        if self._interrupt or (outcome.get("type") if isinstance(outcome, dict) else outcome) not in (None, "success"):
            message = "the AG-UI run was cancelled, or stopped at an interrupt, which Vigilo does not answer"
            raise CallError("bad_reply", message, whole(self._interrupt or event))
        self.is_done = True

    def _start(self, kind: str, message_id: Json, role: str) -> JsonObject:
        message: JsonObject = {"id": message_id or str(uuid4()), "role": role, "content": []}
        self._messages.append(message)
        self._open[kind, message_id] = message
        return message

    def _add_text(self, kind: str, event: JsonObject, *, is_new: bool) -> None:
        message = None if is_new else self._open.get((kind, event.get("messageId")))
        if message is None:
            role = (event.get("role") or "assistant") if kind == "TEXT" else "reasoning"
            message = self._start(kind, event.get("messageId"), role)
        self._open[kind, None] = message
        if delta := event.get("delta"):
            message["content"].append(delta)
            self.has_output |= message["role"] == "assistant"

    def _add_to_call(self, event: JsonObject, *, is_new: bool) -> None:
        call_id, parent_id = event.get("toolCallId"), event.get("parentMessageId")
        call = None if is_new else self._open.get(("CALL", call_id))
        if call is None:
            call = {"id": call_id, "type": "function", "function": {"name": event["toolCallName"], "arguments": []}}
            # A call stays in the order in which it came, even if it names an earlier message as its parent.
            parent = self._open.get(("TEXT", parent_id))
            if parent is None or parent is not self._messages[-1]:
                parent = self._start("TEXT", None if parent else parent_id, "assistant")
            parent.setdefault("toolCalls", []).append(call)
        self._open["CALL", call_id] = self._open["CALL", None] = call
        call["function"]["arguments"].append(event.get("delta") or "")
        self.has_output = True

    def _take_snapshot(self, thread: list[JsonObject]) -> None:
        added = _added_to(thread, self._sent)
        self._snapshot, self._count_at_snapshot = [*_not_in(added, self._snapshot), *added], len(self._messages)
        self.has_output |= any(each["role"] == "assistant" for each in added)


def _added_to(thread: list[JsonObject], sent: list[JsonObject]) -> list[JsonObject]:
    """Gives this run's part of a snapshot. That may not have the question yet, or have user messages after it."""
    question, old = sent[-1], list(map(_identity, sent))
    users = [index for index, each in enumerate(thread) if each["role"] == "user"]
    asked = [index for index in users if thread[index].get("id") == question["id"]]
    worded_alike = [index for index in users if thread[index].get("content") == question.get("content")]
    start = max(asked or worded_alike or users or [-1]) + 1
    return [each for each in thread[start:] if each["role"] != "user" and _identity(each) not in old]


def _identity(message: JsonObject) -> list[Json]:
    return [message.get(key) or None for key in ("id", "content", "toolCalls")]


def _joined(message: JsonObject) -> JsonObject:
    calls = list(map(with_arguments_joined, message.get("toolCalls", ())))
    return message | {"content": "".join(message["content"])} | ({"toolCalls": calls} if calls else {})


def _not_in(snapshot: list[JsonObject], earlier: list[JsonObject]) -> Iterator[JsonObject]:
    """Gives what the snapshot lacks of what came before it. The user saw that, even if the agent then took it back."""
    said = [(each["role"], as_text(each.get("content") or "")) for each in snapshot]
    called = [call["id"] for each in snapshot for call in each.get("toolCalls") or ()]
    answered = [each.get("toolCallId") for each in snapshot]
    for message in earlier:
        if message["role"] == "tool":
            if message["toolCallId"] not in answered:
                yield message
            continue
        calls = [call for call in message.get("toolCalls") or () if call["id"] not in called]
        content = message.get("content") or ""
        if any(role == message["role"] and text.startswith(as_text(content)) for role, text in said):
            content = ""
        rest = message | {"content": content} | ({"toolCalls": calls} if "toolCalls" in message else {})
        if not _is_blank(rest):
            yield rest


def _is_blank(message: JsonObject) -> bool:
    return not any(message.get(key) for key in ("content", "toolCalls", "toolCallId", "encryptedValue"))


def _call_ids(message: Json) -> list[str]:
    """Gives the ids of the calls that a message makes or answers, in the protocol's spelling or LangChain's."""
    if not isinstance(message, dict):
        return []
    calls = [call for key in ("toolCalls", "tool_calls", "invalid_tool_calls") for call in listed(message.get(key))]
    answered = listed(message.get("toolCallId") or message.get("tool_call_id"))
    made = [f"call {call.get('id') if isinstance(call, dict) else call}" for call in calls]
    return made + [f"result {call_id}" for call_id in answered]


def _without_sent_calls(state: Json, sent: Counter[str]) -> Json:
    """In each list a call is passed over only as often as it was sent, since a server may use its id again."""
    if isinstance(state, dict):
        return {key: _without_sent_calls(value, sent) for key, value in state.items()}
    if not isinstance(state, list):
        return state
    spare, rest = sent.copy(), []
    for item in state:
        if (ids := Counter(_call_ids(item))) and ids <= spare:
            spare -= ids
        else:
            rest.append(_without_sent_calls(item, sent))
    return rest


class AgUi(UiProtocol):
    unknown_parts = ("image_url", "input_audio", "file")
    parts_remedy = "Write it as AG-UI does, as in `{type: image, source: {type: url, value: URL}}`."

    async def call(self, turn: Turn, exchange: Exchange) -> Reply:
        body = checked_body(await exchange.send(request := self.encode(turn)))
        # The state may hold the whole thread, and so the calls of earlier turns.
        sent = Counter(call_id for message in request.body["messages"] for call_id in _call_ids(message))
        return self.reply_from(body, body | {"state": _without_sent_calls(body.get("state"), sent)} if sent else None)

    def encode(self, turn: Turn) -> HttpRequest:
        history = self.numbered_history(turn)
        body = {
            "threadId": thread_id(turn),
            "runId": str(uuid4()),
            "state": {},
            "messages": [{_RENAMED.get(key, key): value for key, value in each.items()} for each in history],
            "tools": [],
            "context": [],
            "forwardedProps": {},
            **self.more_fields.value(turn.variables()),
        }
        # The state lives in the front end, which sends back the last that it was given.
        if isinstance(turn.previous, dict) and "state" in turn.previous:
            turn.state["state"] = turn.previous["state"]
        body["state"] = turn.state.get("state", body["state"])
        return HttpRequest(body, reducer=RunEvents(body["messages"]))

    def read(self, body: Json, steps: Steps) -> None:
        for message in body["messages"]:
            if message["role"] == "assistant":
                steps.say(message.get("content"))
                for call in message.get("toolCalls") or ():
                    steps.call(call["id"], call)
            elif message["role"] == "tool":
                steps.answer(message["toolCallId"], message_text(message["content"]))
            elif message["role"] == "reasoning":
                steps.think(message["content"])
        steps.output.structured = body.get("result")
        for usage in listed(body.get("usage")):
            steps.spend(usage.get("inputTokens"), usage.get("outputTokens"))

    def assistant_messages(self, reply: Reply) -> list[Json]:
        return list(reply.output.raw["messages"]) if isinstance(reply.output.raw, dict) else []


PROTOCOL = AgUi
