"""`openai_compatible_chat_completions`: OpenAI's Chat Completions API, which most model servers also speak."""

from vigilo.model.jsonvalue import Json, JsonObject, as_text, parse
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent
from vigilo.targets.base import CallError, Reply
from vigilo.targets.http.chat_protocol import FILTERED, ChatProtocol
from vigilo.targets.http.streams import Reducer, error_event, with_arguments_joined
from vigilo.targets.replies.failures import raise_if_out_of_quota
from vigilo.targets.replies.text import listed, message_text
from vigilo.targets.replies.tool_calls import call_name, read_tool_call

# The last two are vLLM's and DeepSeek's.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_TEXT_FIELDS = ("content", "refusal", "reasoning_content", "reasoning")
_READ_FIELDS = (*_TEXT_FIELDS, "tool_calls", "function_call")
_REASONING_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


class CompletionChunks(Reducer):
    """Only the first choice is read, as in a whole completion."""

    end = "a `finish_reason` and `[DONE]`"
    may_come_whole = True

    def __init__(self) -> None:
        self._fields: JsonObject = {}
        self._finish_reason: Json = None
        self._pieces: dict[str, list[str]] = {}
        self._others: dict[str, list[Json]] = {}
        """These are the pieces of a provider's own fields, which may hold calls too."""
        self._calls: list[JsonObject] = []
        self._call_at: dict[Json, JsonObject] = {}

    def on_object(self, event: JsonObject) -> None:
        self._fields |= {key: value for key, value in event.items() if value}
        if event.get("error") or event.get("object") == "error":
            raise error_event(event)
        for choice in event.get("choices") or ():
            if choice.get("error") or choice.get("finish_reason") in _BROKEN_OFF:
                raise error_event(event)
            if not choice.get("index"):
                self._finish_reason = choice.get("finish_reason") or self._finish_reason
                self._add_delta(choice.get("delta") or {})

    def on_done_marker(self) -> None:
        self.is_done = self._finish_reason is not None

    def body(self) -> Json:
        message: JsonObject = {"role": "assistant", "content": None}
        message |= {field: _joined(field, pieces) for field, pieces in self._others.items()}
        message |= {field: "".join(pieces) for field, pieces in self._pieces.items()}
        if self._calls:
            message["tool_calls"] = list(map(with_arguments_joined, self._calls))
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason}
        return self._fields | {"object": "chat.completion", "choices": [choice]}

    def _add_delta(self, delta: JsonObject) -> None:
        for field in _TEXT_FIELDS:
            if (piece := message_text(delta.get(field))) is not None:
                self._pieces.setdefault(field, []).append(piece)
        for field, value in delta.items():
            if value and isinstance(value, dict | list) and field not in _READ_FIELDS:
                self._others.setdefault(field, []).append(value)
        fragments = listed(delta.get("tool_calls"))
        if not fragments and any((older := delta.get("function_call") or {}).values()):
            fragments = [{"function": older}]
        for fragment in fragments:
            self._add_fragment(fragment)
        if delta.get("content") or delta.get("refusal") or fragments:
            self.has_output, self.is_done = True, False

    def _add_fragment(self, fragment: JsonObject) -> None:
        index, function = fragment.get("index"), fragment.get("function") or {}
        call = self._call_at.get(index)
        if call is None or _begins_another(call, fragment):
            self._calls.append(call := {"function": {"name": "", "arguments": []}})
        self._call_at[index] = self._call_at[None] = call
        call |= {key: value for key, value in fragment.items() if value and key not in ("index", "function")}
        # Some servers repeat the name in each fragment, and others send it in pieces.
        if function.get("name") not in (None, call["function"]["name"]):
            call["function"]["name"] += function["name"]
        if function.get("arguments") is not None:
            call["function"]["arguments"].append(as_text(function["arguments"]))


def _joined(field: str, pieces: list[Json]) -> Json:
    if len(pieces) == 1:
        return pieces[0]
    items = [item for piece in pieces for item in listed(piece)]
    return _whole_reasoning(items) if field == "reasoning_details" else items


def _whole_reasoning(fragments: list[JsonObject]) -> list[JsonObject]:
    """OpenRouter streams a block in fragments, and its signature holds only for the whole. `index` may always be 0."""
    blocks: list[JsonObject] = []
    for fragment in fragments:
        key, last = _REASONING_TEXT.get(fragment.get("type", "")), blocks[-1] if blocks else {}
        if key and last.get("type") == fragment["type"] and not last.get("signature"):
            text = (last.get(key) or "") + (fragment.get(key) or "")
            last |= {name: value for name, value in fragment.items() if value} | {key: text}
        else:
            blocks.append(fragment.copy())
    return blocks


def _begins_another(call: JsonObject, fragment: JsonObject) -> bool:
    """Ollama and Gemini have given every call the index 0, or none."""
    if fragment.get("id") and call.get("id") and fragment["id"] != call["id"]:
        return True
    function, begun = fragment.get("function") or {}, call["function"]
    if not (function.get("name") and any(begun["arguments"])):
        return False
    may_open = not fragment.get("id") and as_text(function.get("arguments") or "{").lstrip().startswith("{")
    return function["name"] != begun["name"] or (may_open and _is_whole_object(begun["arguments"]))


def _is_whole_object(pieces: list[str]) -> bool:
    # Joining and parsing at every fragment would take square time.
    if not next(filter(str.strip, reversed(pieces)), "").rstrip().endswith("}"):
        return False
    try:
        parse("".join(pieces))
    except ValueError:
        return False
    return True


class OpenAIChat(ChatProtocol):
    reducer = CompletionChunks

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        if self.parameters["stream"]:
            # A stream reports no tokens unless it is asked to.
            self.parameters.setdefault("stream_options", {"include_usage": True})

    def add_messages(self, body: JsonObject, messages: list[Json]) -> None:
        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        body["messages"] = system + messages

    def assistant_messages(self, reply: Reply) -> list[Json]:
        sent = reply.message if isinstance(reply.message, dict) else {}
        message: JsonObject = {"role": "assistant", "content": reply.output.text or ""}
        if calls := reply.requests:
            # A model that calls tools needs its reasoning back, and each provider has its own place for that.
            message |= {key: value for key, value in sent.items() if value and key not in ("role", "function_call")}
            originals = listed(sent.get("tool_calls"))
            message["tool_calls"] = [
                (originals[index] if index < len(originals) and isinstance(originals[index], dict) else {})
                | {"id": call_id, "type": "function"}
                | {"function": {"name": call["name"], "arguments": as_text(call["arguments"])}}
                for index, (call_id, call) in enumerate(zip(reply.call_ids, calls, strict=True))
            ]
        return [message]


def _is_completion(body: JsonObject, expected: bool) -> bool:
    """Strict, since an agent's own answer may well have a field named `choices`."""
    choices = body.get("choices")
    if body.get("object") == "chat.completion" or (choices == [] and (expected or "usage" in body)):
        return True
    return isinstance(choices, list) and bool(choices) and _message_in(choices[0]) is not None


def _message_in(choice: Json) -> JsonObject | None:
    if not isinstance(choice, dict):
        return None
    # Gemini sends no message when its filter refuses.
    return choice["message"] if isinstance(choice.get("message"), dict) else {} if _is_filtered(choice) else None


def _is_filtered(choice: JsonObject) -> bool:
    """Gemini adds its reason, as in `content_filter: PROHIBITED_CONTENT`."""
    return str(choice.get("finish_reason")).startswith(FILTERED)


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
        metadata={"finish_reason": FILTERED if _is_filtered(choice) else choice.get("finish_reason")},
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
