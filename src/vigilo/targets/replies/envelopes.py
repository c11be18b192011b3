"""How protocols say, under status 200, that a reply failed or stopped early. Each sign counts only in its envelope."""

from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.targets.failures import CallError, raise_if_out_of_quota

_SEE_LOG = "look at the error's body, and at the agent's log"
_WAIT = "ask the server for a blocking call, which answers when the work is done"
_FAILED = ("failed", "rejected", "canceled", "cancelled")
_UNFINISHED = ("submitted", "working", "unknown", "unspecified", "queued", "in_progress")


def raise_if_failed(body: Json) -> None:
    for event in body if isinstance(body, list) else [body]:
        if isinstance(event, dict) and (failure := _a2a_failure(event) or _failure(event)):
            raise_if_out_of_quota(event)
            raise CallError("bad_reply", failure)


def is_cut_off(body: Json) -> bool:
    """For the APIs whose replies are read through `agent.response`: Responses, Gemini, Bedrock and Ollama."""
    return isinstance(body, dict) and (
        (body.get("object") == "response" and body.get("status") == "incomplete")
        or _gemini_finish_reason(body) == "MAX_TOKENS"
        or (body.get("stopReason") == "max_tokens" and "output" in body)
        or (body.get("done_reason") == "length" and "model" in body)
    )


def _failure(body: JsonObject) -> str | None:
    match body:
        case {"jsonrpc": _, "error": error} if error is not None:
            return f"the reply is a JSON-RPC error: {_SEE_LOG}"
        case {"jsonrpc": _, "result": {"isError": True}}:
            return f"the MCP tool failed: {_SEE_LOG}"
        case {"__error__": error} if error is not None:
            return f"the LangGraph run failed: {_SEE_LOG}"
        case {"errorCode": code} | {"error_code": code} if code and _is_adk_event(body):
            return f"an ADK event has an `errorCode`: {_SEE_LOG}"
        case {"object": "response", "status": status} if status in _UNFINISHED:
            return "the response is not finished: remove `background` from the request"
        case {"object": "response"} if body.get("status") in _FAILED or body.get("error"):
            return f"the response failed or was cancelled: {_SEE_LOG}"
        case {"object": "chat.completion.chunk"} | {"model": _, "created_at": _, "done": False}:
            return "the reply is only a piece of a stream: send `stream: false` in the request"
        case (
            {"type": "RUN_ERROR", "message": _}
            | {"type": "response.failed", "response": _}
            | {"type": "error", "errorText": _}
            | {"type": "error", "sequence_number": _}
            | {"type": "error", "error": {"type": _}}
        ):
            return f"the reply holds an error event: {_SEE_LOG}"
        case {"error": {"message": _}} if len(body) == 1:
            return f"the reply holds an `error` and no answer: {_SEE_LOG}"
    if _gemini_finish_reason(body) in ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"):
        return "the model's tool call was not valid, and Gemini left it out: check the tools' definitions"
    return None


def _a2a_failure(body: JsonObject) -> str | None:
    is_rpc = "jsonrpc" in body
    task = body.get("result", body)
    if isinstance(task, dict):
        task = task.get("task") or task.get("statusUpdate") or task
    match task:
        case {"status": {"state": str(state)}} if (
            is_rpc or state.startswith("TASK_STATE_") or "contextId" in task or task.get("kind") == "task"
        ):
            state = state.removeprefix("TASK_STATE_").lower().replace("-", "_")
            if state in _FAILED:
                return f"the A2A task failed, or was rejected or cancelled: {_SEE_LOG}"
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
