"""From the body of a successful call to the one shape that evaluators see."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

from vigilo.model.agent import ResponseMapping
from vigilo.model.jsonvalue import Json, JsonObject, as_text, parse
from vigilo.model.output import AgentOutput, Retrieved
from vigilo.targets.base import CallError, Reply
from vigilo.targets.replies import failures
from vigilo.targets.replies.failures import REPORT_KEYS, is_web_page, raise_if_out_of_quota, reported_error
from vigilo.targets.replies.mapping import ReplyMapping
from vigilo.targets.replies.text import answer_of, listed, set_turns, split_thinking, unfenced
from vigilo.targets.replies.tool_calls import find_calls, read_calls

_FIELDS = frozenset({"text", "structured", "tool_calls", "trace"})
_NO_ANSWER = "the reply holds an `error` and no answer"
_CUT_OFF = ("length", "max_tokens", "MAX_TOKENS", "model_length", "model_context_window_exceeded", "pause_turn")
_JSON_START = re.compile(r'\s*(?:[-{\["\d]|true|false)')

Shape: TypeAlias = Callable[[JsonObject], Reply | None]
"""Reads a body that has one protocol's shape, and gives None for any other. Raises CallError."""


class BodyReader:
    """Reads a body by `agent.response`, as one of `shapes`, or else as Vigilo's own shape of answer."""

    def __init__(self, response: ResponseMapping, shapes: Sequence[Shape], *, if_shapeless: str | None = None) -> None:
        """With `if_shapeless`, a body that is bare data, empty or a web page is a failure with that message."""
        self.mapping = ReplyMapping(response)
        self._unwrap_fences = response.unwrap_fences
        self._shapes = shapes
        self._if_shapeless = if_shapeless

    def read(self, body: Json, text: str | None) -> Reply:
        """`body` is the parsed reply. `text` is given where it is no object or array. Raises CallError."""
        failures.raise_if_failed(body)
        self.mapping.raise_unless_ok(body)
        is_empty = body is None or (isinstance(body, str) and not body.strip())
        reply, is_plain_data = (Reply(AgentOutput()), False) if is_empty else self._read_shape(body, text)
        output = reply.output
        output.raw = body
        if not is_empty:
            self.mapping.apply(body, reply)
        if reported_error(body) and (is_plain_data or not _has_answer(output)):
            raise_if_out_of_quota(body)
            may_be_answer = is_plain_data and isinstance(body, dict) and not body.keys() <= REPORT_KEYS
            remedy = " (if its other fields are the answer, set `response.structured: $`)" if may_be_answer else ""
            raise CallError("bad_reply", _NO_ANSWER + remedy)
        if self._if_shapeless and (is_plain_data or is_empty or is_web_page(text or "")):
            raise CallError("bad_reply", self._if_shapeless)
        if output.text:
            self._read_text(output.text, reply)
        self._account_for_calls(body, output)
        set_turns(output, [(answer_of(output), reply.unopened_thinking)])
        if output.metadata.get("finish_reason") in _CUT_OFF or failures.is_cut_off(body):
            output.metadata["truncated"] = True
        reply.tokens, reply.empty_paths = self.mapping.tokens(body), self.mapping.empty_paths(body)
        return reply

    def _read_shape(self, body: Json, text: str | None) -> tuple[Reply, bool]:
        """The reply, and whether the body was taken as data for want of any shape that we know."""
        for read_shape in self._shapes if isinstance(body, dict) else ():
            if reply := read_shape(body):
                return reply, False
        is_plain_data = False
        if self.mapping.locates_answer:
            output = AgentOutput()
        elif text is not None:
            output = AgentOutput(text=text)
        elif isinstance(body, dict) and ("actual" in body or "output" in body):
            output = self._read_answer(body.get("output") if body.get("actual") is None else body["actual"])
            output.retrieved = output.retrieved or _read_retrieved(body)
        else:
            output = self._read_answer(body)
            is_plain_data = output.structured is body
        return Reply(output, requests=output.tool_calls), is_plain_data

    def _account_for_calls(self, body: Json, output: AgentOutput) -> None:
        """Adds the calls that the agent lists beside its answer, and notes any that remain unknown."""
        beside = body.get("tool_calls") if isinstance(body, dict) and not self.mapping.locates_tool_calls else None
        if beside:
            try:
                calls = read_calls(beside)
            except CallError:
                # The answer is still good for the checks that read no calls.
                output.unread = {"tool_calls": "$.tool_calls"}
                return
            if calls != output.tool_calls:
                output.tool_calls = output.tool_calls + [call for call in calls if call not in output.tool_calls]
        if not output.tool_calls and (path := find_calls(body, only_marked=self.mapping.lists_no_calls(body))):
            output.unread = {"tool_calls": path}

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
            retrieved=_read_retrieved(answer),
            metadata=dict(metadata) if isinstance(metadata, dict) else {},
        )
        if (calls := answer.get("tool_calls")) and not self.mapping.locates_tool_calls:
            output.tool_calls = read_calls(calls)
        if reasoning := answer.get("reasoning"):
            output.metadata["reasoning"] = reasoning
        if reported_error(answer) and not (_has_answer(output) or self.mapping.locates_tool_calls):
            raise_if_out_of_quota(answer)
            raise CallError("bad_reply", _NO_ANSWER)
        return output

    def _read_text(self, text: str, reply: Reply) -> None:
        output = reply.output
        output.text, reasoning, reply.unopened_thinking = split_thinking(text)
        if reasoning:
            output.metadata.setdefault("reasoning", reasoning)
        if output.text and output.structured is None:
            text = unfenced(output.text) if self._unwrap_fences else output.text
            # Most prose is turned away by its first letter, which is far cheaper than an exception.
            if _JSON_START.match(text):
                with suppress(ValueError):
                    output.structured = parse(text)


def _read_retrieved(fields: JsonObject) -> list[Retrieved]:
    return [_read_document(item) for item in listed(fields.get("retrieved") or None)]


def _read_document(item: Json) -> Retrieved:
    if not isinstance(item, dict):
        return {"id": item, "text": None}
    return {"id": item.get("id"), "text": None if item.get("text") is None else as_text(item["text"])}


def _has_answer(output: AgentOutput) -> bool:
    # `structured: $` finds something in every body, so it takes more than the `error` itself.
    found = output.structured
    is_only_the_error = found is not None and found is output.raw and len(found) == 1
    return bool(output.text or output.tool_calls) or not (is_only_the_error or found in (None, {}, []))
