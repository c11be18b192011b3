"""From the body of a successful call to the one shape that evaluators see, guided by `agent.response`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

from vigilo.model.errors import KeyPath, Problem
from vigilo.model.jsonvalue import Json, JsonObject, as_text, dump, parse
from vigilo.model.output import AgentOutput, Retrieved
from vigilo.model.profile import ResponseMapping
from vigilo.support.json_diff import matches
from vigilo.support.jsonpath import MISSING, JsonPath
from vigilo.targets.base import CallError, Reply, TokenCounts
from vigilo.targets.replies import failures
from vigilo.targets.replies.failures import REPORT_KEYS, is_web_page, raise_if_out_of_quota, reported_error
from vigilo.targets.replies.text import answer_of, listed, set_turns, split_thinking, unfenced
from vigilo.targets.replies.tool_calls import find_calls, read_calls, selected_calls

PATH_KEYS = ("text", "structured", "tool_calls", "input_tokens", "output_tokens")

# Far above any model's window, and low enough that a run's total fits 64 bits.
MAX_TOKENS = 2**31 - 1

_CACHED_INPUT = ("cache_creation_input_tokens", "cache_read_input_tokens")

_FIELDS = frozenset({"text", "structured", "tool_calls", "trace"})
_NO_ANSWER = "the reply holds an `error` and no answer"
_CUT_OFF = ("length", "max_tokens", "MAX_TOKENS", "model_length", "model_context_window_exceeded", "pause_turn")
_JSON_START = re.compile(r'\s*(?:[-{\["\d]|true|false)')

Shape: TypeAlias = Callable[[JsonObject], Reply | None]
"""Reads a body that has one protocol's shape, and gives None for any other. Raises CallError."""


class ReplyMapping:
    def __init__(self, response: ResponseMapping) -> None:
        self._paths = {key: JsonPath(path) for key in PATH_KEYS if (path := getattr(response, key))}
        if retrieved := response.retrieved:
            self._paths["retrieved"] = JsonPath(retrieved.path)
            self._retrieved_id, self._retrieved_text = JsonPath(retrieved.id), JsonPath(retrieved.text)
        self._conditions = [(JsonPath(path), value) for path, value in response.ok_when.items()]
        self.locates_answer = "text" in self._paths or "structured" in self._paths
        self.locates_tool_calls = "tool_calls" in self._paths

    def raise_unless_ok(self, body: Json) -> None:
        for path, wanted in self._conditions:
            found = path.find(body)
            each_holds = not path.singular and found and all(matches(match, wanted) for match in found)
            if not (each_holds or matches(found, wanted)):
                message = f"the reply's `{path.expression}` is not {dump(wanted)}, which `response.ok_when` requires"
                raise CallError("bad_reply", message)

    def apply(self, body: Json, reply: Reply) -> None:
        """A path that finds nothing leaves its part absent: nothing else is taken in its place."""
        output, paths = reply.output, self._paths
        if path := paths.get("text"):
            said, output.text = output.text, _text(path, body)
            if said and said != output.text:
                # It is not the answer, but the agent said it.
                reply.earlier_messages.append((len(output.tool_calls), said))
        if path := paths.get("structured"):
            output.structured = _value(path, body)
        if path := paths.get("tool_calls"):
            output.tool_calls = reply.requests = selected_calls(path, body, output.text)
            output.unread = {}
        if path := paths.get("retrieved"):
            output.retrieved = [self._read_retrieved(item) for item in listed(_value(path, body))]

    def lists_no_calls(self, body: Json) -> bool:
        """Whether the agent says, in the very place that the profile names, that it made no call."""
        path = self._paths.get("tool_calls")
        return path is not None and path.find_stem(body) == []

    def tokens(self, body: Json, reported: TokenCounts) -> TokenCounts:
        """A mapped count takes the place of the one that the protocol `reported`."""
        input_tokens, output_tokens = reported
        if path := self._paths.get("input_tokens"):
            input_tokens = _tokens(path, body)
        if path := self._paths.get("output_tokens"):
            output_tokens = _tokens(path, body)
        return input_tokens, output_tokens

    def empty_paths(self, body: Json) -> list[str]:
        return [key for key, path in self._paths.items() if not finds_something(path, body, key)]

    def _read_retrieved(self, item: Json) -> Retrieved:
        is_bare_id = not isinstance(item, dict | list) and self._retrieved_id.steps == ("id",)
        return {
            "id": item if is_bare_id else _value(self._retrieved_id, item),
            "text": _text(self._retrieved_text, item),
        }


def mapping_problems(response: ResponseMapping) -> Iterator[Problem]:
    """Gives paths relative to the `response` block."""
    paths: dict[KeyPath, str] = {(key,): path for key in PATH_KEYS if (path := getattr(response, key))}
    paths |= {("retrieved", key): path for key, path in response.retrieved or ()}
    paths |= {("ok_when", path): path for path in response.ok_when}
    paths |= {("stream", key): path for key, path in response.stream or () if path}
    if response.stream and response.text:
        yield Problem("`text` and `stream.text` each say where the answer is", "Keep one of the two.", ("text",))
    for place, path in paths.items():
        try:
            JsonPath(path)
        except ValueError as error:
            yield Problem(str(error), "Write a path into the reply, such as `$.answer.text`.", place)


def _value(path: JsonPath, document: Json) -> Json:
    """`$.rows[*]` is an empty list only where there is a `rows`."""
    return None if path.find_stem(document) is MISSING else path.find(document)


def finds_something(path: JsonPath, body: Json, key: str) -> bool:
    stem = path.find_stem(body)
    # Null is how many agents say that they made no calls, or retrieved nothing.
    if stem == [] or (stem is None and body is not None and key in ("tool_calls", "retrieved")) or path.matches(body):
        return True
    return path.expression.endswith("[*]") and [] in JsonPath(path.expression.removesuffix("[*]")).matches(body)


def _text(path: JsonPath, document: Json) -> str | None:
    parts = path.matches(document)
    return "".join(map(as_text, parts)) if parts else None


def _tokens(path: JsonPath, document: Json) -> int | None:
    return token_count(_total([token_count(match) for match in path.matches(document)]))


def total_tokens(calls: Sequence[TokenCounts]) -> TokenCounts:
    """Adds up several calls to a model. If there are none, or one lacks a count, so does the total."""
    return _total([each[0] for each in calls]), _total([each[1] for each in calls])


def _total(counts: list[int | None]) -> int | None:
    return sum(filter(None, counts)) if counts and None not in counts else None


def token_count(value: Json) -> int | None:
    """Gives None for anything that cannot be a count, so that cost is undefined and not wrong."""
    is_count = type(value) in (int, float) and 0 <= value <= MAX_TOKENS and value == int(value)
    return int(value) if is_count else None


def reported_tokens(body: Json) -> TokenCounts:
    match body:
        case (
            {"actual": {"metadata": {"usage": dict(usage)}}}
            | {"output": {"metadata": {"usage": dict(usage)}}}
            | {"metadata": {"usage": dict(usage)}}
        ) if usage and "choices" not in body:
            return _counts(usage)
        case (
            {"usage": dict(usage)}
            | {"type": str(), "response": {"usage": dict(usage)}}
            | {"type": "message_start", "message": {"usage": dict(usage)}}
        ):
            return _counts(usage)
    return None, None


def _counts(usage: JsonObject) -> TokenCounts:
    input_tokens = token_count(usage.get("prompt_tokens", usage.get("input_tokens")))
    output_tokens = token_count(usage.get("completion_tokens", usage.get("output_tokens")))
    if input_tokens is None:
        return None, output_tokens
    if "prompt_tokens" not in usage:
        # Anthropic's `input_tokens` leaves out what went to or came from the cache. OpenAI's count includes it.
        input_tokens += sum(token_count(usage.get(key)) or 0 for key in _CACHED_INPUT)
    # Gemini bills thinking as output, but counts it only in the total.
    rest = (token_count(usage.get("total_tokens")) or 0) - input_tokens
    if rest > (output_tokens or 0):
        output_tokens = rest
    return token_count(input_tokens), output_tokens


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
        reply.tokens = reported_tokens(body)
        self._account_for_calls(body, output)
        return self._finish(reply, body)

    def complete(self, reply: Reply, body: Json, new_part: Json = None) -> Reply:
        """Does the rest for a protocol that has read its messages, calls and tokens from `body`. Raises CallError.

        If `body` repeats the calls of earlier turns, `new_part` is the same without them.
        """
        self.mapping.raise_unless_ok(body)
        reply.output.raw = body
        self.mapping.apply(body, reply)
        self._account_for_calls(new_part or body, reply.output)
        return self._finish(reply, body)

    def tokens_in(self, body: Json) -> TokenCounts:
        """Gives the tokens that a body reports, even one that is no answer."""
        return self.mapping.tokens(body, reported_tokens(body))

    def _finish(self, reply: Reply, body: Json) -> Reply:
        output, unopened = reply.output, ""
        earlier = [split_thinking(text) for _, text in reply.earlier_messages]
        if output.text:
            unopened = self._read_text(output.text, output)
        set_turns(output, [*((each.answer, each.unopened) for each in earlier), (answer_of(output), unopened)])
        if output.metadata.get("finish_reason") in _CUT_OFF or failures.is_cut_off(body):
            output.metadata["truncated"] = True
        reply.tokens, reply.empty_paths = self.mapping.tokens(body, reply.tokens), self.mapping.empty_paths(body)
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

    def _read_text(self, text: str, output: AgentOutput) -> str:
        """Gives what came before a `</think>` that no tag opened."""
        output.text, reasoning, unopened = split_thinking(text)
        if reasoning:
            output.metadata.setdefault("reasoning", reasoning)
        if output.text and output.structured is None:
            text = unfenced(output.text) if self._unwrap_fences else output.text
            # Most prose is turned away by its first letter, which is far cheaper than an exception.
            if _JSON_START.match(text):
                with suppress(ValueError):
                    output.structured = parse(text)
        return unopened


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
