"""`vercel_ui`: the UI message stream of Vercel's AI SDK, which `useChat` reads."""

from collections.abc import Iterator

from vigilo.model.case import Case
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.targets.base import CallError, Reply, Turn
from vigilo.targets.http.agent_protocol import UiProtocol, thread_id
from vigilo.targets.http.streams import Reducer, error_event
from vigilo.targets.http.wire import HttpRequest
from vigilo.targets.replies.steps import Steps
from vigilo.targets.replies.text import listed, message_text

# Each of these events gives a tool's part this state, and these of its fields.
_TOOL_EVENTS = {
    "tool-input-start": ("input-streaming", ()),
    "tool-input-available": ("input-available", ("input",)),
    "tool-input-error": ("output-error", ("input", "errorText")),
    "tool-output-available": ("output-available", ("output",)),
    "tool-output-error": ("output-error", ("errorText",)),
    "tool-output-denied": ("output-denied", ()),
}
# The SDK gives these if the model's stream ended with no reason, or with one that it does not know.
_UNEXPLAINED = ("other", "unknown")


class UiMessageEvents(Reducer):
    """Builds the assistant's message as `useChat` would, with the stream's `finishReason` beside its `parts`."""

    end = "`finish` and `[DONE]`"

    def __init__(self) -> None:
        self._fields: JsonObject = {}
        self._parts: list[JsonObject] = []
        self._open: dict[tuple[str, Json], JsonObject] = {}
        self._is_finished = False

    def on_object(self, event: JsonObject) -> None:
        match kind := str(event.get("type")):
            case "error" | "abort":
                raise error_event(event)
            case "start" | "finish" | "message-metadata":
                self._add_fields(event)
            case "start-step":
                self._parts.append({"type": "step-start"})
            case "text-start" | "reasoning-start" | "text-delta" | "reasoning-delta" | "text-end" | "reasoning-end":
                self._add_text(event)
            case "tool-input-delta":
                self._open["tool", event["toolCallId"]].setdefault("pieces", []).append(event["inputTextDelta"])
            case _ if kind in _TOOL_EVENTS:
                self._add_to_call(kind, event)
            case _ if event.get("transient"):
                pass
            case _ if kind.startswith("data-") and event.get("id") is not None:
                key = (kind, event["id"])
                (self._open.get(key) or self._start(key, event))["data"] = event.get("data")
            case _ if kind.startswith(("data-", "source-", "file")):
                self._parts.append(event)

    def on_done_marker(self) -> None:
        self.is_done = self._is_finished
        if not self._is_finished:
            self.remedy = 'if the route writes its own stream, end it with `writer.write({type: "finish"})`'

    def body(self) -> Json:
        return {"role": "assistant", **self._fields, "parts": [_joined(part) for part in self._parts]}

    def _add_fields(self, event: JsonObject) -> None:
        if event.get("finishReason") == "error":
            raise error_event(event)
        if event["type"] == "start":
            self.is_done = self._is_finished = False
        self._is_finished |= event["type"] == "finish"
        given = {"id": event.get("messageId"), "finishReason": event.get("finishReason")}
        self._fields |= {key: value for key, value in given.items() if value}
        if isinstance(metadata := event.get("messageMetadata"), dict):
            self._fields["metadata"] = self._fields.get("metadata", {}) | metadata

    def _start(self, key: tuple[str, Json], part: JsonObject) -> JsonObject:
        self._parts.append(part)
        self._open[key] = part
        return part

    def _add_text(self, event: JsonObject) -> None:
        kind, step = event["type"].split("-")
        key = (kind, event.get("id"))
        part = (step != "start" and self._open.get(key)) or self._start(key, {"type": kind, "pieces": []})
        if step == "delta":
            part["pieces"].append(event["delta"])
            self.has_output |= kind == "text" and bool(event["delta"])
        if event.get("providerMetadata"):
            part["providerMetadata"] = event["providerMetadata"]

    def _add_to_call(self, kind: str, event: JsonObject) -> None:
        key, (state, fields) = ("tool", event["toolCallId"]), _TOOL_EVENTS[kind]
        part = self._open.get(key)
        # A server may use one id again for a later call.
        if part is None or (kind.startswith("tool-input") and part["state"] != "input-streaming"):
            name = event["toolName"]
            named = {"type": "dynamic-tool", "toolName": name} if event.get("dynamic") else {"type": f"tool-{name}"}
            part = self._start(key, named | {"toolCallId": event["toolCallId"]})
        part |= {"state": state} | {name: event.get(name) for name in fields}
        if event.get("providerExecuted"):
            part["providerExecuted"] = True
        if event.get("providerMetadata") and kind.startswith("tool-input"):
            part["callProviderMetadata"] = event["providerMetadata"]
        self.has_output = True


def _joined(part: JsonObject) -> JsonObject:
    if "pieces" not in part:
        return part
    joined = {"input" if "toolCallId" in part else "text": "".join(part["pieces"])}
    return joined | {key: value for key, value in part.items() if key != "pieces"}


def _is_text(part: Json) -> bool:
    match part:
        case str() | {"type": "text", "text": str()}:
            return True
    return False


class VercelUi(UiProtocol):
    def case_problems(self, case: Case) -> Iterator[Problem]:
        problems = list(super().case_problems(case))
        yield from problems
        for index, message in enumerate(() if problems else listed(self.supplied_messages(case))):
            if message["role"] == "tool" or message.get("tool_calls"):
                remedy = "Write the call and its result in the assistant's `parts`, as the AI SDK does."
                yield Problem("`vercel_ui` has no such message", remedy, ("input", "messages", index))
            elif (content := listed(message.get("content"))) and (
                "parts" in message or not all(map(_is_text, content))
            ):
                cause = "`vercel_ui` sends `content` only if it is text, and the message has no `parts`"
                remedy = "Write the whole message in `parts`, as in `[{type: file, mediaType: image/png, url: URL}]`."
                yield Problem(cause, remedy, ("input", "messages", index, "content"))

    def encode(self, turn: Turn) -> HttpRequest:
        messages = self.numbered_history(turn)
        for message in messages:
            message.setdefault("parts", [{"type": "text", "text": message_text(message.pop("content", None)) or ""}])
        body = {"id": thread_id(turn), "trigger": "submit-message", "messages": messages}
        return HttpRequest(body | self.more_fields.value(turn.variables()), reducer=UiMessageEvents())

    def read(self, body: Json, steps: Steps) -> None:
        """One message holds the whole turn, so the texts between its steps and calls count as the messages."""
        said: list[str] = []
        for part in [*body["parts"], {"type": "step-start"}]:
            if part["type"] == "text":
                said.append(part["text"])
            elif part["type"] == "reasoning":
                steps.think(part["text"])
            elif part["type"] == "step-start" or "toolCallId" in part:
                steps.say("".join(said))
                said.clear()
            if "toolCallId" in part:
                name = part.get("toolName") or part["type"].removeprefix("tool-")
                steps.call(part["toolCallId"], {"name": name, "arguments": part.get("input")})
                steps.answer(part["toolCallId"], part.get("output", part.get("errorText")))
        steps.output.metadata["finish_reason"] = reason = body.get("finishReason")
        if reason in _UNEXPLAINED and reason not in self.agent.response.ok_when.values():
            remedy = f'if your model ends every reply so, set `response.ok_when: {{"$.finishReason": {reason}}}`'
            raise CallError(
                "bad_reply", f"`finishReason` is `{reason}`, as when the model's stream breaks off: {remedy}"
            )

    def assistant_messages(self, reply: Reply) -> list[Json]:
        body = reply.output.raw
        return [{key: body[key] for key in body if key != "finishReason"}] if isinstance(body, dict) else []


PROTOCOL = VercelUi
