"""`openai_responses`: OpenAI's Responses API."""

from collections.abc import Iterator
from functools import cached_property

from vigilo.model.jsonvalue import Json, JsonObject, as_text
from vigilo.targets.base import Reply, ToolAnswer
from vigilo.targets.http.chat_protocol import ChatProtocol
from vigilo.targets.http.json_protocol import body_reader
from vigilo.targets.http.streams import Reducer, error_event
from vigilo.targets.replies.reader import BodyReader
from vigilo.targets.replies.steps import Steps
from vigilo.targets.replies.text import listed, message_text
from vigilo.targets.replies.tool_calls import call_fields, read_tool_call

_RESULT_KEYS = ("output", "outputs", "results", "result", "error")
_INPUT_PARTS = ("input_text", "input_image", "input_file")


class ResponseEvents(Reducer):
    end = "`response.completed`"
    may_come_whole = True

    def __init__(self) -> None:
        self._response: JsonObject = {}
        self._items: list[JsonObject] = []
        self._calls: dict[Json, JsonObject] = {}
        self._pieces: dict[Json, list[str]] = {}

    def on_object(self, event: JsonObject) -> None:
        match event.get("type"):
            case "error" | "response.error" | "response.failed":
                raise error_event(event)
            case None if event.get("error"):
                raise error_event(event)
            case "response.created":
                self.is_done = False
            case "response.output_text.delta" | "response.refusal.delta":
                self._pieces.setdefault(event.get("item_id"), []).append(event["delta"])
                self.has_output |= bool(event["delta"])
            case "response.output_item.added" | "response.output_item.done" as kind:
                if _is_call(item := event["item"]):
                    self._calls[_call_id(item)], self.has_output = item, True
                if kind.endswith("done"):
                    self._items.append(item)
            case "response.completed" | "response.incomplete" as kind:
                self._response = {"object": "response", "status": kind.removeprefix("response.")} | event["response"]
                self.is_done = True

    def body(self) -> Json:
        # Some servers do not repeat the items in the terminal event.
        output = self._response.get("output") or self._items
        return self._response | {"output": [*self._left_out_of(output), *output]}

    def _left_out_of(self, output: list[JsonObject]) -> Iterator[JsonObject]:
        """What was streamed was said and done, even if the terminal event leaves it out."""
        said, called = "".join(_texts(output)), [_call_id(item) for item in output]
        for text in dict.fromkeys([*map("".join, self._pieces.values()), *_texts(self._items)]):
            if text.strip() not in said:
                yield {"type": "message", "role": "assistant", "content": text}
        yield from (call for call_id, call in self._calls.items() if call_id not in called)


class OpenAIResponses(ChatProtocol):
    has_several_messages = True
    reducer = ResponseEvents
    messages_key = "input"
    unknown_parts = ("input_audio",)
    parts_remedy = "Write speech as its text, or use `openai_compatible_chat_completions`."

    def add_messages(self, body: JsonObject, messages: list[Json]) -> None:
        if self.system_prompt:
            body["instructions"] = "\n\n".join(filter(None, (self.system_prompt, body.get("instructions"))))
        body["input"] = [item for message in messages for item in _items(message)]
        if isinstance(body.get("tools"), list):
            body["tools"] = [_tool(tool) for tool in body["tools"]]

    def assistant_messages(self, reply: Reply) -> list[Json]:
        # The items go back as they came, since a call is refused without the reasoning before it.
        return reply.message if isinstance(reply.message, list) else super().assistant_messages(reply)

    def tool_messages(self, answers: list[ToolAnswer]) -> list[Json]:
        return [{"type": "function_call_output", "call_id": each.call_id, "output": each.content} for each in answers]

    @cached_property
    def reader(self) -> BodyReader:
        return body_reader(self.agent.response, read_response, expects_chat=True)


def _items(message: JsonObject) -> Iterator[JsonObject]:
    """Parts, calls and results that a case wrote for Chat Completions are put in this API's shape."""
    content, parts = message.get("content"), []
    if isinstance(content, list):
        parts = [_part(part, message.get("role")) for part in content]
        message = message | {"content": parts}
    if message.get("role") == "tool":
        # A result may also be a list of plain data.
        are_parts = parts and all(isinstance(part, dict) and part.get("type") in _INPUT_PARTS for part in parts)
        output = parts if are_parts else as_text(content)
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": output}
    elif "tool_calls" not in message:
        yield message
    else:
        if message.get("content"):
            yield {"role": message["role"], "content": message["content"]}
        for written in listed(message["tool_calls"]):
            call = read_tool_call(written)
            fields = {"name": call["name"], "arguments": as_text(call["arguments"] or {})}
            yield {"type": "function_call", "call_id": call_fields(written).get("id")} | fields


def _part(part: Json, role: Json) -> Json:
    match part:
        case {"type": "text", "text": _}:
            return part | {"type": "output_text" if role == "assistant" else "input_text"}
        case {"type": "image_url", "image_url": {"url": url} | str(url) as image}:
            detail = image.get("detail") if isinstance(image, dict) else None
            return {"type": "input_image", "image_url": url, "detail": detail or "auto"}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file"} | file
    return part


def _tool(tool: Json) -> Json:
    """A tool written for Chat Completions is put in this API's shape, where it would be strict unless it says not."""
    if not (isinstance(tool, dict) and isinstance(function := tool.get("function"), dict)):
        return tool
    return {"type": "function", "strict": False} | function


def _is_call(item: JsonObject) -> bool:
    return str(item["type"]).endswith(("_call", "_approval_request"))


def _call_id(item: JsonObject) -> Json:
    return item.get("call_id") or item.get("id")


def _texts(items: list[JsonObject]) -> list[str]:
    return [message_text(item["content"]) or "" for item in items if item.get("type", "message") == "message"]


def read_response(body: JsonObject) -> Reply | None:
    if not isinstance(items := body.get("output"), list):
        return None
    steps, waiting = Steps(), []
    for item in items:
        if item.get("type", "message") == "message":
            steps.say(message_text(item["content"]))
        elif item["type"] == "reasoning":
            for part in (*listed(item.get("summary")), *listed(item.get("content"))):
                steps.think(part.get("text"))
        elif _is_call(item):
            call = steps.call(item.get("call_id"), item)
            call["result"] = next((item[key] for key in _RESULT_KEYS if item.get(key) is not None), None)
            if item["type"] == "function_call":
                waiting.append((item.get("call_id"), call))
        elif item["type"] == "program":
            steps.call(item.get("call_id"), {"name": "program", "arguments": {"code": item.get("code")}})
        elif item["type"].endswith("_output"):
            # An agent that is served in this format has run its own functions.
            answered = steps.answer(item.get("call_id"), item.get("output", item.get("result")))
            waiting = [each for each in waiting if each[1] is not answered]
    reply = steps.reply()
    reply.message = items
    reply.call_ids, reply.requests = [call_id for call_id, _ in waiting], [call for _, call in waiting]
    reply.output.metadata["finish_reason"] = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    return reply


PROTOCOL = OpenAIResponses
