"""`anthropic_messages`: Anthropic's Messages API."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, takewhile

from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject, as_text, parse
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent
from vigilo.targets.base import CallError, Reply, ToolAnswer
from vigilo.targets.http.chat_protocol import ChatProtocol
from vigilo.targets.http.streams import Reducer, error_event
from vigilo.targets.replies.text import listed, message_text
from vigilo.targets.replies.tool_calls import call_fields, read_tool_call

# Each kind of delta adds one of its fields to one of its block's.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,(.*)", re.DOTALL)


class MessageEvents(Reducer):
    end = "`message_stop`"
    may_come_whole = True

    def __init__(self) -> None:
        self._message: JsonObject = {"type": "message", "role": "assistant"}
        self._usage: JsonObject = {}
        self._blocks: list[tuple[JsonObject, dict[str, list[str]]]] = []
        self._pieces_by_index: dict[Json, dict[str, list[str]]] = {}

    def on_object(self, event: JsonObject) -> None:
        match event.get("type"):
            case "error":
                raise error_event(event)
            case None if event.get("error"):
                raise error_event(event)
            case "message_start":
                self.is_done = False
                self._update(event["message"], event["message"].get("usage"))
            case "message_delta":
                self._update(event["delta"], event.get("usage"))
            case "content_block_start":
                block = event["content_block"]
                self._blocks.append((block, {}))
                self._pieces_by_index[event["index"]] = self._blocks[-1][1]
                self.has_output |= block["type"].endswith("tool_use") or bool(block.get("text"))
            case "content_block_delta" if event["delta"]["type"] in _DELTAS:
                given, field = _DELTAS[event["delta"]["type"]]
                self._pieces_by_index[event["index"]].setdefault(field, []).append(piece := event["delta"][given])
                self.has_output |= field == "text" and bool(piece)
            case "message_stop":
                self.is_done = True

    def body(self) -> Json:
        content = [*(self._message.get("content") or ()), *(_joined(*each) for each in self._blocks)]
        return self._message | {"content": content, "usage": self._usage}

    def _update(self, fields: JsonObject, usage: JsonObject | None) -> None:
        """The counts are running totals."""
        self._message |= fields
        self._usage |= {key: count for key, count in (usage or {}).items() if count is not None}


def _joined(block: JsonObject, pieces: dict[str, list[str]]) -> JsonObject:
    whole = block.copy()
    for field, parts in pieces.items():
        text = "".join(parts)
        if field != "input":
            whole[field] = (block.get(field) or "") + text
        elif text:
            whole[field] = text
            with suppress(ValueError):
                whole[field] = parse(text)
    return whole


class AnthropicMessages(ChatProtocol):
    reducer = MessageEvents
    unknown_parts = ("input_audio", "file")
    parts_remedy = "Write a file as Anthropic's `document` block, and speech as its text."

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self.headers["anthropic-version"] = "2023-06-01"

    @classmethod
    def warnings(cls, agent: Agent) -> Iterator[Problem]:
        yield from super().warnings(agent)
        if "max_tokens" not in agent.config:
            remedy = "Add `max_tokens: 1024`, or as many as a reply needs."
            yield Problem("Anthropic's API refuses a request without `max_tokens`", remedy, ("config",))

    def add_messages(self, body: JsonObject, messages: list[Json]) -> None:
        # This API keeps the system prompt beside the messages, so one dataset can serve both chat formats.
        leading = list(takewhile(lambda message: message["role"] in ("system", "developer"), messages))
        prompts = [self.system_prompt, body.get("system"), *(message.get("content") for message in leading)]
        if prompts := [prompt for prompt in prompts if prompt]:
            body["system"] = prompts[0] if len(prompts) == 1 else [block for p in prompts for block in _blocks(p)]
        body["messages"] = list(_converted(map(_with_image_blocks, messages[len(leading) :])))
        if isinstance(body.get("tools"), list):
            body["tools"] = [_tool(tool) for tool in body["tools"]]

    def assistant_messages(self, reply: Reply) -> list[Json]:
        # Blocks go back as they came, since thinking is signed. The API refuses empty text, and an empty message.
        sent = reply.message if isinstance(reply.message, list) else _blocks(reply.output.text or "")
        blocks = [block for block in sent if block.get("text") != ""]
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def tool_messages(self, answers: list[ToolAnswer]) -> list[Json]:
        results = [
            {"type": "tool_result", "tool_use_id": answer.call_id, "content": answer.content}
            | ({"is_error": True} if answer.is_error else {})
            for answer in answers
        ]
        return [{"role": "user", "content": results}]


def _blocks(content: Json) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _with_image_blocks(message: JsonObject) -> JsonObject:
    content = message.get("content")
    return message | {"content": list(map(_block, content))} if isinstance(content, list) else message


def _block(part: Json) -> Json:
    """An image written in OpenAI's shape is put in this API's. Any other part is sent as written."""
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            if inline := _DATA_URL.fullmatch(url):
                return {"type": "image", "source": {"type": "base64", "media_type": inline[1], "data": inline[2]}}
            return {"type": "image", "source": {"type": "url", "url": url}}
    return part


def _converted(messages: Iterable[Json]) -> Iterator[Json]:
    """Calls and results that a case wrote in OpenAI's shape are put in this API's."""
    for is_result, some in groupby(messages, lambda message: message["role"] == "tool"):
        if is_result:
            yield {"role": "user", "content": list(map(_result_block, some))}
        else:
            yield from (_with_call_blocks(message) if "tool_calls" in message else message for message in some)


def _result_block(message: JsonObject) -> JsonObject:
    content = message.get("content")
    text = content if isinstance(content, list) else as_text("" if content is None else content)
    return {"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": text}


def _with_call_blocks(message: JsonObject) -> JsonObject:
    blocks = list(_blocks(message["content"])) if message.get("content") else []
    for written in listed(message["tool_calls"]):
        call, call_id = read_tool_call(written), call_fields(written).get("id")
        blocks.append({"type": "tool_use", "id": call_id, "name": call["name"], "input": call["arguments"] or {}})
    return {"role": message["role"], "content": blocks}


def _tool(tool: Json) -> Json:
    """A tool written in OpenAI's shape is put in this API's. Any other is sent as written."""
    if not (isinstance(tool, dict) and isinstance(function := tool.get("function"), dict)):
        return tool
    fields = {key: value for key, value in function.items() if key != "parameters"}
    return fields | {"input_schema": function.get("parameters") or {"type": "object"}}


def read_message(body: JsonObject, *, expected: bool) -> Reply | None:
    """Unless a chat reply is `expected`, an answer of the agent's own with a list named `content` is none."""
    blocks, is_marked = body.get("content"), body.get("type") == "message" and body.get("role") == "assistant"
    if not (isinstance(blocks, list) and (expected or is_marked)):
        return None
    if not all(isinstance(block, dict) for block in blocks):
        raise CallError("bad_reply", "the message's `content` is not a list of blocks")
    reply = Reply(AgentOutput(text=message_text(blocks), metadata={"finish_reason": body.get("stop_reason")}), blocks)
    results = {block["tool_use_id"]: block.get("content") for block in blocks if type(block.get("tool_use_id")) is str}
    for block in blocks:
        if str(block.get("type")).endswith("tool_use"):
            reply.output.tool_calls.append(call := read_tool_call(block))
            if block["type"] == "tool_use":
                reply.requests.append(call)
                reply.call_ids.append(block.get("id"))
            else:  # the provider ran it, as `server_tool_use` or `mcp_tool_use`
                call["result"] = results.get(str(block.get("id")))
    if reasoning := "".join(block["thinking"] for block in blocks if isinstance(block.get("thinking"), str)):
        reply.output.metadata["reasoning"] = reasoning
    return reply


PROTOCOL = AnthropicMessages
