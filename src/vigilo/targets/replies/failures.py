"""Bodies that are no answer: reported errors, failures that protocols send as successes, and unread streams.

A protocol's sign of failure counts only inside its envelope.
"""

import re
from collections.abc import Mapping
from contextlib import suppress

from vigilo.model.jsonvalue import Json, JsonObject, as_list, as_text, parse, strict_decoder
from vigilo.targets.base import CallError

# OpenAI's and Anthropic's narrower codes. An agent may use such words for one case's trouble, so the status must agree.
_SPENDING_CODES = (
    "api_key_spend_limit_exceeded",
    "billing_error",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
)
REPORT_KEYS = {"error", "code", "status", "success", "message", "msg", "detail", "reason", "request_id"}

SEE_LOG = "look at the error's body, and at the agent's log"
_WAIT = "ask the server for a blocking call, which answers when the work is done"
FAILED = ("failed", "rejected", "canceled", "cancelled")
_UNFINISHED = ("submitted", "working", "unknown", "unspecified", "queued", "in_progress")

_STREAM_REMEDY = "read it with a `request_format` that streams or with `response.stream`, or send `stream: false`"
_STREAM_TYPE = re.compile(
    r"\s*\w+/(x-)?(event-stream|nd-?json|jsonl|json-?lines|json-seq|stream\+json|vnd\.amazon\.eventstream)\s*(;|$)",
    re.IGNORECASE,
)
_LINE_END = re.compile(r"\r\n?")
_FIELDS = re.compile(r"\s*+(?>(?:(?:data|event|id|retry)?:.*+\n*+)+)")
_FIELD_NAMES = ("data", "event", "id", "retry")
_DATA = re.compile(r"^[ \t]*data: ?(.*)", re.MULTILINE)
_ONLY_IN_A_STREAM = re.compile(
    r"^data: ?(\{\"|\{\s*\Z|\[DONE\])|^event:.*\ndata:|^(data:|event:|: ).*\n\n", re.MULTILINE
)
_JSON_EVENT = re.compile(r"^data: ?\{.*\}\n\n", re.MULTILINE)
_OBJECTS_MEET = re.compile(r"\}[\s\x1e]*+\{")
_BEFORE_OBJECT = re.compile(r"[\s\x1e]*+(?=\{)")
# Vercel's older protocol has lines such as `0:"text"`, and is labelled as plain text.
_CODED_LINES = re.compile(r"(?:[0-9a-k]:[\"{\[].*+(?:\n|\Z)){2}|[03]:\".*\"\n\Z")
_FRAMING = re.compile(r"^(?:\x1e|[0-9a-k]:)")
_DECODER = strict_decoder()

_WEB_PAGE = re.compile(
    r"\s*+(?>(?:(?><\?xml.*?\?>|<!--.*?-->)\s*+)*)<(?:!doctype\s+html|html|head|body)[\s>]",
    re.IGNORECASE | re.DOTALL,
)


def raise_if_out_of_quota(body: Json, status: int = 200) -> None:
    error = error_fields(body)
    details = error.get("details")
    given = (error.get("type"), error.get("code"), details.get("error_code") if isinstance(details, dict) else None)
    for code in ("insufficient_quota", *(_SPENDING_CODES if status == 429 else ())):
        if code in given:
            raise CallError("quota", f"the account is out of quota ({code}): check its plan and billing", body)


def reported_error(body: Json) -> Json:
    """What the body says went wrong, or None."""
    if isinstance(body, list) and len(body) == 1 and isinstance(body[0], dict) and len(body[0]) == 1:
        body = body[0]  # Gemini puts its error in a list
    error = body.get("error") if isinstance(body, dict) else None
    # `{"estimate": 5, "error": 0.1}` is an answer, but `{"error": 503, "message": "busy"}` is none.
    is_measurement = type(error) in (int, float) and not body.keys() <= REPORT_KEYS
    return error if error and not is_measurement else None


def error_fields(body: Json) -> Mapping[str, Json]:
    error = reported_error(body)
    return error if isinstance(error, dict) else {"code": error}


def error_message(body: Json) -> str:
    """Gives what a server said was wrong: the error's message, or else all of the body."""
    said = error_fields(body).get("message") or body
    return "" if said is None else as_text(said)


def raise_if_failed(body: Json) -> None:
    for event in as_list(body):
        if isinstance(event, dict) and (failure := _a2a_failure(event) or _unfinished(event) or failure_in(event)):
            raise_if_out_of_quota(event)
            raise CallError("bad_reply", failure)


def is_cut_off(body: Json) -> bool:
    """Whether a token limit ended a reply of Responses, Gemini, Bedrock or Ollama, which `agent.response` reads."""
    return isinstance(body, dict) and (
        (body.get("object") == "response" and body.get("status") == "incomplete")
        or _gemini_finish_reason(body) == "MAX_TOKENS"
        or (body.get("stopReason") == "max_tokens" and "output" in body)
        or (body.get("done_reason") == "length" and "model" in body)
    )


def _unfinished(body: JsonObject) -> str | None:
    match body:
        case {"object": "response", "status": status} if status in _UNFINISHED:
            return "the response is not finished: remove `background` from the request"
        case {"object": "chat.completion.chunk"} | {"model": _, "created_at": _, "done": False}:
            return "the reply is only a piece of a stream: send `stream: false` in the request"
        case {"__interrupt__": interrupts} if interrupts:
            return "the LangGraph run stopped at an interrupt, which Vigilo does not answer"
    if _has_deferred_calls(body.get("output") or body.get("text") or body):
        return "the pydantic-ai run stopped at a deferred tool call: approve or answer it, and run on"
    return None


def _has_deferred_calls(answer: Json) -> bool:
    match answer:
        case {"calls": list(calls), "approvals": list(approvals)}:
            return any(isinstance(each, dict) and "tool_call_id" in each for each in calls + approvals)
    return False


def failure_in(body: JsonObject) -> str | None:
    """Gives the failure that a body, or an event of a stream, reports."""
    match body:
        case {"jsonrpc": _, "error": error} if error is not None:
            return f"the reply is a JSON-RPC error: {SEE_LOG}"
        case {"jsonrpc": _, "result": {"isError": True}}:
            return f"the MCP tool failed: {SEE_LOG}"
        case {"__error__": error} if error is not None:
            return f"the LangGraph run failed: {SEE_LOG}"
        case {"errorCode": code} | {"error_code": code} if code and _is_adk_event(body):
            return f"an ADK event has an `errorCode`: {SEE_LOG}"
        case {"object": "response"} if body.get("status") in FAILED or body.get("error"):
            return f"the response failed or was cancelled: {SEE_LOG}"
        case (
            {"type": "RUN_ERROR", "message": _}
            | {"type": "response.failed", "response": _}
            | {"type": "error", "errorText": _}
            | {"type": "error", "sequence_number": _}
            | {"type": "error", "error": {"type": _}}
        ):
            return f"the reply holds an error event: {SEE_LOG}"
        case {"error": {"message": _}} if len(body) == 1:
            return f"the reply holds an `error` and no answer: {SEE_LOG}"
    if _gemini_finish_reason(body) in ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"):
        return "the model's tool call was not valid, and Gemini left it out: check the tools' definitions"
    return None


def a2a_state(written: str) -> str:
    """Gives one spelling for both versions, such as `input_required`."""
    return written.removeprefix("TASK_STATE_").lower().replace("-", "_")


def _a2a_failure(body: JsonObject) -> str | None:
    is_rpc = "jsonrpc" in body
    task = body.get("result", body)
    if isinstance(task, dict):
        task = task.get("task") or task.get("statusUpdate") or task
    match task:
        case {"status": {"state": str(state)}} if (
            is_rpc or state.startswith("TASK_STATE_") or "contextId" in task or task.get("kind") == "task"
        ):
            if (state := a2a_state(state)) in FAILED:
                return f"the A2A task failed, or was rejected or cancelled: {SEE_LOG}"
            if state in _UNFINISHED:
                return f"the A2A task is not finished: {_WAIT}"
            if state == "auth_required":
                return "the A2A task is waiting for credentials: check `http.headers`"
    return None


def _is_adk_event(body: JsonObject) -> bool:
    return not body.keys().isdisjoint(("invocationId", "invocation_id", "author"))


def _gemini_finish_reason(body: JsonObject) -> Json:
    match body:
        case {"candidates": [{"finishReason": reason}, *_]}:
            return reason
    return None


def refuse_stream(text: str, content_type: str = "", remedy: str = _STREAM_REMEDY) -> None:
    """Raises CallError, with each event's data as its body."""
    text = _LINE_END.sub("\n", text.lstrip("\ufeff"))
    is_labelled = _STREAM_TYPE.match(content_type)
    if _is_server_sent(text) or (is_labelled and _DATA.search(text)):
        events = ["\n".join(data) for event in text.split("\n\n") if (data := _DATA.findall(event))]
    elif len(objects := _json_objects(text)) > 1:
        events = objects
    elif is_labelled or _CODED_LINES.match(text):
        events = [_FRAMING.sub("", line) for line in text.split("\n") if line]
    else:
        return
    raise CallError("bad_reply", f"the reply is a stream of events: {remedy}", [d for e in events for d in _data_of(e)])


def _is_server_sent(text: str) -> bool:
    """Prose may start with `data:` too, but it goes on in lines that are no fields, or ends no event."""
    if not (fields := _FIELDS.match(text)):
        return False
    head, rest = fields[0], text[fields.end() :]
    if len(_DATA.findall(head)) > 1 or _JSON_EVENT.search(head):
        return True
    return any(name.startswith(rest) for name in _FIELD_NAMES) and bool(_ONLY_IN_A_STREAM.search(head))


def _json_objects(text: str) -> list[str]:
    """The objects that follow one another from the start of the text, the last of which may be cut short."""
    objects: list[str] = []
    position = 0
    # Objects never meet in one JSON document, outside its strings, so few replies are parsed twice.
    if _OBJECTS_MEET.search(text):
        while gap := _BEFORE_OBJECT.match(text, position):
            try:
                position = _DECODER.raw_decode(text, gap.end())[1]
            except (ValueError, RecursionError):
                position = len(text)
            objects.append(text[gap.end() : position])
    return objects


def _data_of(event: str) -> list[Json]:
    with suppress(ValueError):
        return [parse(event)]
    # Some servers leave out the blank line between events.
    return [data for line in event.split("\n") for data in _data_of(line)] if "\n" in event else [event]


def is_web_page(text: str) -> bool:
    return bool(_WEB_PAGE.match(text))
