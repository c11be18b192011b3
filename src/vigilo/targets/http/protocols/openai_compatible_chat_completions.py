"""`openai_compatible_chat_completions`: OpenAI's Chat Completions API, which most model servers also speak."""

from vigilo.model.jsonvalue import Json, JsonObject, as_text
from vigilo.model.output import AgentOutput
from vigilo.targets.base import CallError, Reply
from vigilo.targets.http.json_protocol import ChatProtocol
from vigilo.targets.replies.failures import raise_if_out_of_quota
from vigilo.targets.replies.text import listed, message_text
from vigilo.targets.replies.tool_calls import call_name, read_tool_call

# The last two are vLLM's and DeepSeek's.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


class OpenAIChat(ChatProtocol):
    def add_messages(self, body: JsonObject, messages: list[Json]) -> None:
        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        body["messages"] = system + messages

    def assistant_messages(self, reply: Reply) -> list[Json]:
        sent = reply.message if isinstance(reply.message, dict) else {}
        message: JsonObject = {"role": "assistant", "content": reply.output.text or ""}
        if calls := reply.requests:
            originals = listed(sent.get("tool_calls"))
            message["tool_calls"] = [
                # What else a provider put on the call goes back too: Gemini signs its reasoning there.
                (originals[index] if index < len(originals) and isinstance(originals[index], dict) else {})
                | {"id": call_id, "type": "function"}
                | {"function": {"name": call["name"], "arguments": as_text(call["arguments"])}}
                for index, (call_id, call) in enumerate(zip(reply.call_ids, calls, strict=True))
            ]
            if sent.get("reasoning_content"):
                message["reasoning_content"] = sent["reasoning_content"]
        return [message]


def _is_completion(body: JsonObject, expected: bool) -> bool:
    """Strict, since an agent's own answer may well have a field named `choices`."""
    choices = body.get("choices")
    if body.get("object") == "chat.completion" or (choices == [] and (expected or "usage" in body)):
        return True
    return isinstance(choices, list) and bool(choices) and _message_in(choices[0]) is not None


def _message_in(choice: Json) -> JsonObject | None:
    message = choice.get("message") if isinstance(choice, dict) else None
    return message if isinstance(message, dict) else None


def read_completion(body: JsonObject, *, expected: bool) -> Reply | None:
    if not _is_completion(body, expected):
        return None
    choice = next(iter(listed(body.get("choices"))), None)
    if choice is None or (message := _message_in(choice)) is None:
        raise_if_out_of_quota(body)
        raise CallError("bad_reply", "the chat completion has no choice with a message")
    if choice.get("finish_reason") in _BROKEN_OFF or choice.get("error") or _has_error_object(body):
        raise_if_out_of_quota(body)
        raise CallError("bad_reply", "the chat completion ended in an error")
    calls = _calls_of(message)
    output = AgentOutput(
        text=_text_of(message),
        tool_calls=[read_tool_call(call) for call in calls],
        metadata={"finish_reason": choice.get("finish_reason")},
    )
    if reasoning := message.get("reasoning_content") or message.get("reasoning"):
        output.metadata["reasoning"] = reasoning
    call_ids = [call.get("id") if isinstance(call, dict) else None for call in calls]
    return Reply(output, message, output.tool_calls, call_ids)


def _has_error_object(body: JsonObject) -> bool:
    return isinstance(error := body.get("error"), dict) and any(error.values())


def _calls_of(message: JsonObject) -> list[Json]:
    calls, older = listed(message.get("tool_calls") or None), message.get("function_call")
    if not calls:
        return listed(older or None)
    # Some gateways repeat a call in the older field, or leave a blank one there.
    is_another = call_name(older) and read_tool_call(older) not in map(read_tool_call, calls)
    return [*calls, older] if is_another else calls


def _text_of(message: JsonObject) -> str | None:
    content = message.get("content")
    if isinstance(content, list):
        content = message_text(content)
    if not content and message.get("refusal"):
        content = message["refusal"]
    return None if content is None else as_text(content)


PROTOCOL = OpenAIChat
