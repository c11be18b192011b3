"""From the body of a successful call to the one shape that evaluators see."""

import re
from contextlib import suppress

from vigilo.agent.failures import REPORT_KEYS, CallError, raise_if_out_of_quota, reported_error
from vigilo.agent.formats import anthropic, openai
from vigilo.agent.mapping import ReplyMapping
from vigilo.agent.reply import Reply, listed, read_tool_call, read_usage
from vigilo.model.agent import ResponseMapping
from vigilo.model.jsonvalue import Json, JsonObject, as_text, parse
from vigilo.model.output import AgentOutput, Retrieved

_FIELDS = frozenset({"text", "structured", "tool_calls", "trace"})
_NO_ANSWER = "the reply holds an `error` and no answer"
_CUT_OFF = ("length", "max_tokens", "model_context_window_exceeded", "pause_turn")
_THINKING = re.compile(r"\s*<think>(.*?)(?:</think>|\Z)", re.DOTALL)
_FENCED = re.compile(r"(`{3,9}+|~{3,9}+)[ \t]*+(?:[A-Za-z][\w+-]*+(?=[\s{\[]))?(.*)\1", re.DOTALL)
# Nothing at all, a web page (a wrong path, or a gateway's sign-in), or a stream of events.
_NO_COMPLETION = re.compile(r"\s*(\Z|null\Z|<!doctype html|<html|data: \{|event: \w+\s+data:)", re.IGNORECASE)
_JSON_START = re.compile(r'\s*(?:[-{\["\d]|true|false)')


class Reader:
    def __init__(self, response: ResponseMapping, *, expects_chat: bool) -> None:
        self._mapping = ReplyMapping(response)
        self._unwrap_fences = response.unwrap_fences
        self._expects_chat = expects_chat

    def read(self, body: Json, text: str | None) -> Reply:
        """`body` is the parsed reply. `text` is given where it is no object or array. Raises CallError."""
        reply, is_plain_data = self._read_shape(body, text)
        output = reply.output
        output.raw = body
        if self._mapping.is_used:
            self._mapping.apply(body, reply)
        if reported_error(body) and (is_plain_data or not _has_answer(output)):
            raise_if_out_of_quota(body)
            may_be_answer = is_plain_data and isinstance(body, dict) and not body.keys() <= REPORT_KEYS
            remedy = " (if its other fields are the answer, set `response.structured: $`)" if may_be_answer else ""
            raise CallError("bad_reply", _NO_ANSWER + remedy)
        if self._expects_chat and (is_plain_data or (text is not None and _NO_COMPLETION.match(text))):
            remedy = "check the path in `http.url`, or say where the answer is in `response`"
            raise CallError("bad_reply", f"the reply is not a chat completion, with `choices` or `content`: {remedy}")
        if output.text:
            self._read_text(output.text, output)
        if output.metadata.get("finish_reason") in _CUT_OFF:
            output.metadata["truncated"] = True
        return reply

    def _read_shape(self, body: Json, text: str | None) -> tuple[Reply, bool]:
        """The reply, and whether the body was taken as data for want of any shape that we know."""
        if isinstance(body, dict):
            if openai.is_reply(body, expected=self._expects_chat):
                return openai.read_reply(body), False
            if anthropic.is_reply(body, expected=self._expects_chat):
                return anthropic.read_reply(body), False
        is_plain_data = False
        if self._mapping.locates_answer:
            output = AgentOutput()
        elif text is not None:
            output = AgentOutput(text=text)
        elif isinstance(body, dict) and ("actual" in body or "output" in body):
            output = self._read_answer(body.get("output") if body.get("actual") is None else body["actual"])
        else:
            output = self._read_answer(body)
            is_plain_data = output.structured is body
        usage = output.metadata.get("usage") or (body.get("usage") if isinstance(body, dict) else None)
        return Reply(output, *read_usage(usage)), is_plain_data

    def _read_answer(self, answer: Json) -> AgentOutput:
        if isinstance(answer, dict) and not _FIELDS.isdisjoint(answer):
            return self._read_fields(answer)
        if isinstance(answer, dict | list):
            return AgentOutput(structured=answer)
        return AgentOutput(text=None if answer is None else as_text(answer))

    def _read_fields(self, answer: JsonObject) -> AgentOutput:
        text, metadata = answer.get("text"), answer.get("metadata")
        output = AgentOutput(
            text=None if text is None else as_text(text),
            structured=answer.get("structured"),
            trace=listed(answer.get("trace")),
            metadata=dict(metadata) if isinstance(metadata, dict) else {},
        )
        if (calls := answer.get("tool_calls")) and not self._mapping.locates_tool_calls:
            output.tool_calls = [read_tool_call(call) for call in listed(calls)]
        if retrieved := answer.get("retrieved"):
            output.retrieved = [_read_retrieved(item) for item in listed(retrieved)]
        if reasoning := answer.get("reasoning"):
            output.metadata["reasoning"] = reasoning
        if reported_error(answer) and not (_has_answer(output) or self._mapping.locates_tool_calls):
            raise_if_out_of_quota(answer)
            raise CallError("bad_reply", _NO_ANSWER)
        return output

    def _read_text(self, text: str, output: AgentOutput) -> None:
        if thinking := _THINKING.match(text):
            if reasoning := thinking[1].strip():
                output.metadata.setdefault("reasoning", reasoning)
            text = text[thinking.end() :].lstrip()
            output.text = text or None
        if output.structured is None:
            if self._unwrap_fences and (fenced := _FENCED.fullmatch(text.strip())):
                text = fenced[2]
            # Most prose is turned away by its first letter, which is far cheaper than an exception.
            if _JSON_START.match(text):
                with suppress(ValueError):
                    output.structured = parse(text)


def _read_retrieved(item: Json) -> Retrieved:
    if not isinstance(item, dict):
        return {"id": item, "text": None}
    return {"id": item.get("id"), "text": None if item.get("text") is None else as_text(item["text"])}


def _has_answer(output: AgentOutput) -> bool:
    # `structured: $` finds something in every body, so it takes more than the `error` itself.
    found = output.structured
    is_only_the_error = found is not None and found is output.raw and len(found) == 1
    return bool(output.text or output.tool_calls) or not (is_only_the_error or found in (None, {}, []))
