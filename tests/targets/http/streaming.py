"""One turn of an agent in each protocol: it says that it will look, calls `get_weather`, and answers in pieces."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

from tests.targets.calling import ANTHROPIC, OPENAI

PIECES = ["Regn i ", "Tromsø 🌧", ",\n4 °C."]
ANSWER = "".join(PIECES)
CALL = {"name": "get_weather", "arguments": {"city": "Tromsø"}}
ARGUMENT_PIECES = ['{"city": "Tro', 'msø"}']
FORECAST = {"sky": "rain"}
DONE = "[DONE]"


def sse(events, newline="\n"):
    data = (event if isinstance(event, str) else json.dumps(event, ensure_ascii=False) for event in events)
    return "".join(f"data: {each}{newline * 2}" for each in data).encode()


def json_lines(events, newline="\n"):
    return newline.join(json.dumps(event, ensure_ascii=False) for event in events).encode()


async def stream(received, pieces, content_type="text/event-stream"):
    """Sends each piece as a chunk of its own. An awaitable among them is waited for."""
    response = web.StreamResponse(headers={"Content-Type": content_type})
    await response.prepare(received.request)
    for piece in pieces:
        if isinstance(piece, bytes):
            await response.write(piece)
            await asyncio.sleep(0)
        else:
            await piece
    return response


def streams(*events):
    """An agent for `serve`."""
    return lambda received: stream(received, [sse([event]) for event in events])


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def chat(pieces):
    return [
        chunk(role="assistant", content=""),
        *(chunk(content=piece) for piece in pieces),
        chunk(tool_calls=[{"index": 0, "id": "c1", "type": "function", "function": {"name": "get_weather"}}]),
        *(chunk(tool_calls=[{"index": 0, "function": {"arguments": piece}}]) for piece in ARGUMENT_PIECES),
        chunk("tool_calls"),
        {"choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 5}},
        DONE,
    ]


def anthropic(pieces):
    def block(index, start, kind, key, parts):
        deltas = ({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: p}} for p in parts)
        begun = {"type": "content_block_start", "index": index, "content_block": start}
        return [begun, *deltas, {"type": "content_block_stop", "index": index}]

    tool = {"type": "tool_use", "id": "c1", "name": "get_weather", "input": {}}
    return [
        {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 20, "output_tokens": 1}}},
        {"type": "ping"},
        *block(0, {"type": "text", "text": ""}, "text_delta", "text", pieces),
        *block(1, tool, "input_json_delta", "partial_json", ARGUMENT_PIECES),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def said(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def function_call(call_id="c1"):
    return {"type": "function_call", "call_id": call_id, "name": "get_weather", "arguments": "".join(ARGUMENT_PIECES)}


def response(*items, **fields):
    usage = {"input_tokens": 20, "output_tokens": 5}
    return {"object": "response", "status": "completed", "output": list(items), "usage": usage, **fields}


def responses(pieces):
    return [
        {"type": "response.created", "response": {"object": "response", "status": "in_progress"}},
        *({"type": "response.output_text.delta", "delta": piece} for piece in pieces),
        {"type": "response.completed", "response": response(said("Looking."), function_call(), said("".join(pieces)))},
    ]


def ag_ui_message(message_id, pieces):
    return [
        {"type": "TEXT_MESSAGE_START", "messageId": message_id, "role": "assistant"},
        *({"type": "TEXT_MESSAGE_CONTENT", "messageId": message_id, "delta": piece} for piece in pieces),
        {"type": "TEXT_MESSAGE_END", "messageId": message_id},
    ]


def ag_ui(pieces):
    return [
        {"type": "RUN_STARTED", "threadId": "t", "runId": "r"},
        *ag_ui_message("m1", ["Looking."]),
        {"type": "TOOL_CALL_START", "toolCallId": "c1", "toolCallName": "get_weather", "parentMessageId": "m1"},
        *({"type": "TOOL_CALL_ARGS", "toolCallId": "c1", "delta": piece} for piece in ARGUMENT_PIECES),
        {"type": "TOOL_CALL_RESULT", "messageId": "m2", "toolCallId": "c1", "content": json.dumps(FORECAST)},
        *ag_ui_message("m3", pieces),
        *ag_ui_message("m4", []),
        {"type": "RUN_FINISHED", "threadId": "t", "runId": "r"},
    ]


def vercel(pieces):
    def text(parts):
        return [{"type": "text-start", "id": "t"}, *({"type": "text-delta", "id": "t", "delta": p} for p in parts)]

    return [
        {"type": "start"},
        *text(["Looking."]),
        {"type": "tool-input-available", "toolCallId": "c1", "toolName": "get_weather", "input": CALL["arguments"]},
        {"type": "tool-output-available", "toolCallId": "c1", "output": FORECAST},
        {"type": "start-step"},
        *text(pieces),
        {"type": "finish", "finishReason": "stop"},
        DONE,
    ]


def a2a_status(state, text=None):
    message = {"message": {"messageId": text, "role": "ROLE_AGENT", "parts": [{"text": text}]}} if text else {}
    status = {"state": f"TASK_STATE_{state}", **message}
    return {"result": {"statusUpdate": {"taskId": "t", "contextId": "c", "status": status}}}


def a2a(pieces):
    artifacts = ({"artifactId": "a", "parts": [{"text": piece}]} for piece in pieces)
    return [
        {"result": {"task": {"id": "t", "contextId": "c", "status": {"state": "TASK_STATE_SUBMITTED"}}}},
        a2a_status("WORKING", "Looking."),
        *({"result": {"artifactUpdate": {"artifact": each, "append": n > 0}}} for n, each in enumerate(artifacts)),
        a2a_status("COMPLETED"),
    ]


def own(pieces):
    return [
        {"call": CALL | {"result": FORECAST}, "done": False},
        *({"delta": piece, "error": None, "done": False} for piece in pieces),
        {"usage": {"input_tokens": 20, "output_tokens": 5}, "done": True},
    ]


@dataclass
class Protocol:
    agent: dict
    events: Callable[[list[str]], list]
    crash: dict
    """The event with which it reports a fault."""
    turns: list[str] = field(default_factory=lambda: ["Looking.", ANSWER])
    calls: list[dict] | None = field(default_factory=lambda: [CALL | {"result": FORECAST}])
    tokens: tuple = (None, None)
    frame: Callable[..., bytes] = sse

    def body(self, pieces=PIECES, newline="\n"):
        return self.frame(self.events(pieces), newline)


STREAM = {"stream": True}
OWN = {"response": {"stream": {"text": "$.delta", "tool_calls": "$.call", "error": "$.error", "done": "$.done"}}}
RESPONSES, A2A, AG_UI, VERCEL = ({"request_format": name} for name in ("openai_responses", "a2a", "ag_ui", "vercel_ui"))
LANGGRAPH = {"request_format": "langgraph", "assistant_id": "forecaster"}
ADK = {"request_format": "adk", "app_name": "forecaster"}
_MODEL = {"calls": [CALL | {"result": None}], "tokens": (20, 5)}
_BOOM = {"message": "boom"}

PROTOCOLS = {
    "chat": Protocol({"config": OPENAI | STREAM}, chat, {"error": _BOOM}, [ANSWER], **_MODEL),
    "anthropic": Protocol(
        {"config": ANTHROPIC | STREAM}, anthropic, {"type": "error", "error": _BOOM}, [ANSWER], **_MODEL
    ),
    "responses": Protocol(
        {"config": RESPONSES | STREAM}, responses, {"type": "response.failed", "response": {"error": _BOOM}}, **_MODEL
    ),
    "ag_ui": Protocol({"config": AG_UI}, ag_ui, {"type": "RUN_ERROR", **_BOOM}),
    "vercel_ui": Protocol({"config": VERCEL}, vercel, {"type": "error", "errorText": "boom"}),
    "a2a": Protocol({"config": A2A | STREAM}, a2a, {"error": {"code": -32603, **_BOOM}}, calls=None),
    "own events": Protocol(OWN, own, {"error": "boom"}, [ANSWER], tokens=(20, 5)),
    "own lines": Protocol(OWN, own, {"error": "boom"}, [ANSWER], tokens=(20, 5), frame=json_lines),
}
