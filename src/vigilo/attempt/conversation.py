"""One attempt of several calls: the user's turns in order, and a model's tool calls answered from the case."""

from collections import deque
from collections.abc import Iterator

from vigilo.model.agent import Agent
from vigilo.model.case import AttemptIds, Case
from vigilo.model.config import ConfigModel, PositiveCount, is_ignored_key, quote
from vigilo.model.errors import Problem, suggest
from vigilo.model.jsonvalue import Json, JsonObject, as_text
from vigilo.model.output import AgentOutput, ToolCall
from vigilo.targets.http.protocols.base import RequestFormat, input_field, user_text
from vigilo.targets.http.protocols.chat import ChatFormat, ToolAnswer
from vigilo.targets.replies.reply import Reply, answer_of, said, set_turns
from vigilo.targets.variables import Scope, Turn

_RESULT_KEYS = ("name", "arguments", "result")


class ConversationSettings(ConfigModel):
    max_steps: PositiveCount


def max_steps(agent: Agent) -> int | None:
    """How many calls an attempt may make, or None if the agent holds no conversations."""
    settings = agent.config.get("conversation")
    return None if settings is None else ConversationSettings.model_validate(settings).max_steps


class Conversation:
    """Does no I/O: send what `next_call` gives, and hand the reply to `hear`. Both may raise RequestError."""

    def __init__(self, request_format: RequestFormat, case: Case, ids: AttemptIds, max_steps: int) -> None:
        self._format, self._case, self._ids = request_format, case, ids
        self._steps_left = max_steps
        self._turns = deque(map(as_text, input_field(case, "turns") or ()))
        self._trace: list[Json] = []
        self._tool_calls: list[ToolCall] = []
        self._answers: list[tuple[Json, str]] = []
        self._unread: dict[str, str] = {}
        self._last = AgentOutput()
        self._is_agents_move = not self._turns
        history = input_field(case, "messages") if self._turns else request_format.opening(Scope(case, ids))
        self._turn = Turn(user_text(case), list(history) if isinstance(history, list) else [])
        for message in self._turn.messages:
            if isinstance(message, dict) and (role := message.get("role")) in ("user", "assistant"):
                self._note(role, text := said(message.get("content")) or "")
                if role == "user" and input_field(case, "messages"):
                    self._turn.text = text

    def next_call(self) -> Scope | None:
        if not self._steps_left or self._is_over:
            return None
        self._steps_left -= 1
        scope = Scope(self._case, self._ids, self._turn)
        if not self._is_agents_move:
            self._turn.text = self._turns.popleft()
            self._turn.messages.append(message := self._format.user_message(scope))
            self._note("user", message["content"])
        return scope

    def hear(self, reply: Reply) -> None:
        self._last = output = reply.output
        given_ids = reply.call_ids if len(reply.call_ids) == len(reply.requests) else [None] * len(reply.requests)
        reply.call_ids = [given or f"call_{n}" for n, given in enumerate(given_ids, len(self._tool_calls) + 1)]
        self._tool_calls += output.tool_calls
        self._answers.append((answer_of(output), reply.unopened_thinking))
        if path := output.unread.get("tool_calls"):
            # The transcript lacks those calls too.
            self._unread = self._unread or {"tool_calls": path, "trace": path}
        self._turn.messages += self._format.assistant_messages(reply)
        self._is_agents_move = False
        if isinstance(self._format, ChatFormat) and reply.requests:
            answers = [self._answer(*pair) for pair in zip(reply.call_ids, reply.requests, strict=True)]
            self._turn.messages += self._format.tool_messages(answers)
            self._is_agents_move = True
            if output.text:
                self._note("assistant", output.text)
        # A service that runs its own tools may report its own account of the turn.
        self._trace += output.trace
        for call in () if output.trace else output.tool_calls:
            self._note("tool_call", call["arguments"], call["name"])
            self._note("tool_result", call["result"], call["name"])
        if not self._is_agents_move:
            self._note("assistant", output.structured if output.text is None else output.text)

    def output(self) -> AgentOutput:
        output = self._last
        output.trace, output.tool_calls, output.unread = self._trace, self._tool_calls, self._unread
        set_turns(output, self._answers)
        # The last call's own figure is not the conversation's.
        output.metadata.pop("latency_ms", None)
        if not self._is_over:
            output.text = output.structured = None
            output.metadata["finish_reason"] = "max_steps"
        return output

    @property
    def _is_over(self) -> bool:
        return not self._is_agents_move and not self._turns

    def _note(self, kind: str, payload: Json, name: str | None = None) -> None:
        self._trace.append({"kind": kind, "name": name, "payload": payload})

    def _answer(self, call_id: str, call: ToolCall) -> ToolAnswer:
        for entry in _tool_results(self._case) or ():
            if entry["name"] == call["name"] and _is_subset(entry.get("arguments") or {}, call["arguments"]):
                call["result"] = entry["result"]
                return ToolAnswer(call_id, as_text(entry["result"]), is_error=False)
        is_readable = isinstance(call["arguments"], dict)
        cause = "has no result for these arguments" if is_readable else "takes a JSON object as its arguments"
        call["result"] = {"error": f"{call['name']} {cause}"}
        return ToolAnswer(call_id, as_text(call["result"]), is_error=True)


def _tool_results(case: Case) -> Json:
    return case.context.get("tool_results") if isinstance(case.context, dict) else None


def _is_subset(part: Json, whole: Json) -> bool:
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(key in whole and _is_subset(part[key], whole[key]) for key in part)
    if isinstance(part, list):
        return isinstance(whole, list) and len(part) == len(whole) and all(map(_is_subset, part, whole))
    return bool(part == whole) and isinstance(part, bool) == isinstance(whole, bool)


def turn_problems(case: Case, max_steps: int | None) -> Iterator[Problem]:
    turns, place = input_field(case, "turns"), ("input", "turns")
    if turns is None:
        return
    if max_steps is None:
        remedy = "Add `conversation: {max_steps: 8}` to `agent.config`, or give this field another name."
        yield Problem("the case has turns, but the agent holds no conversations", remedy, place)
    elif not isinstance(turns, list) or not turns:
        remedy = "Write what the user says, as in `[Hello, Goodbye]`. In a table, end the header in `:json`."
        yield Problem(f"{quote(turns)} is not a list of turns", remedy, place)
    elif len(turns) > max_steps:
        remedy = "Raise `agent.config.conversation.max_steps`: each turn and each round of tool calls takes a step."
        yield Problem(f"{len(turns)} turns cannot be sent in `max_steps: {max_steps}`", remedy, place)
    else:
        for index, turn in enumerate(turns):
            if not isinstance(turn, str):
                yield Problem(f"{quote(turn)} is not text", "Write what the user says, in quotes.", (*place, index))


def tool_result_problems(case: Case) -> Iterator[Problem]:
    entries, place = _tool_results(case), ("context", "tool_results")
    shape = "Write a list such as `[{name: get_weather, arguments: {city: Oslo}, result: rain}]`."
    if not isinstance(entries, list | None):
        yield Problem(f"{quote(entries)} is not a list", shape, place)
        return
    for index, entry in enumerate(entries or ()):
        if isinstance(entry, dict) and (unknown := _unknown_key(entry)):
            yield Problem(f"unknown key `{unknown}`", suggest(unknown, _RESULT_KEYS), (*place, index, unknown))
        elif not (isinstance(entry, dict) and isinstance(entry.get("name"), str) and "result" in entry):
            yield Problem(f"{quote(entry)} needs a `name` and a `result`", shape, (*place, index))
        elif not isinstance(entry.get("arguments"), dict | None):
            yield Problem(f"{quote(entry['arguments'])} is not a mapping", shape, (*place, index, "arguments"))


def _unknown_key(entry: JsonObject) -> str | None:
    return next((key for key in entry if key not in _RESULT_KEYS and not is_ignored_key(key)), None)
