"""A conversation: who speaks for the user, its history and transcript, and the answers to a model's tool calls."""

from collections import deque
from dataclasses import replace
from typing import Protocol

from vigilo.model.case import Case
from vigilo.model.config import ConfigModel, PositiveCount
from vigilo.model.jsonvalue import Json, JsonObject, as_text
from vigilo.model.output import UNREAD_TURNS, UNSENT_TURNS, AgentOutput, ToolCall
from vigilo.model.profile import Agent
from vigilo.support.json_diff import matches
from vigilo.targets.base import MessageFormat, Reply, ToolAnswer, Turn, input_field, opening_text
from vigilo.targets.replies.text import listed, message_text, set_turns, turns_of


class ConversationSettings(ConfigModel):
    max_steps: PositiveCount


def max_steps(agent: Agent) -> int | None:
    """Gives how many calls an attempt may make, or None if the agent holds no conversations."""
    settings = agent.config.get("conversation")
    return None if settings is None else ConversationSettings.model_validate(settings).max_steps


class User(Protocol):
    """Speaks for the user in one attempt."""

    async def next_message(self, said: list[JsonObject]) -> str | None:
        """Gives what the user says after these `{role, content}` turns, or None to end. Raises CallError."""


class ScriptedUser:
    """Says the case's `input.turns` in order."""

    def __init__(self, case: Case) -> None:
        self._turns = deque(scripted_turns(case))

    async def next_message(self, said: list[JsonObject]) -> str | None:
        return self._turns.popleft() if self._turns else None


def scripted_turns(case: Case) -> list[str]:
    return [as_text(turn) for turn in input_field(case, "turns") or ()]


class Conversation:
    """Keeps the state of one conversation, and does no I/O. Making one, and `say`, may raise RequestError."""

    def __init__(self, message_format: MessageFormat, first: Turn) -> None:
        """`first` is the call that would be made outside a conversation."""
        case = first.case
        self.transcript: list[Json] = []
        self.said: list[JsonObject] = []
        """These are the turns as the user saw them: with no tool traffic, and nothing that a template added.

        A turn's `content` is None if it is not known which part of the reply the user would see.
        """
        self.is_agents_move = not input_field(case, "turns")
        self._format, self._case = message_format, case
        self._tool_calls: list[ToolCall] = []
        self._answers: list[tuple[Json, str]] = []
        self._unread: dict[str, str] = {}
        self._unread_turns: list[Json] = []
        self._unsent_count = len(scripted_turns(case))
        self._last = AgentOutput()

        history = message_format.opening(first) if self.is_agents_move else input_field(case, "messages")
        self._messages = list(history) if isinstance(history, list) else []
        self.turn = replace(first, messages=self._messages, text=opening_text(case))
        """The next call is built from this."""
        for message in self._messages:
            if isinstance(message, dict) and (role := message.get("role")) in ("user", "assistant"):
                self._note(role, text := message_text(message.get("content")) or "")
                if role == "user" and input_field(case, "messages"):
                    self.turn.text = text
        for message in MessageFormat().opening(first) if self.is_agents_move else self._messages:
            if isinstance(message, dict) and message.get("role") in ("user", "assistant"):
                self._tell(message["role"], message_text(message.get("content")))

    def say(self, text: str) -> None:
        self.turn.text, self.is_agents_move = text, True
        self._unsent_count -= 1
        self._messages.append(message := self._format.user_message(self.turn))
        self._note("user", message["content"])
        self._tell("user", text)

    def hear(self, reply: Reply) -> None:
        self._last = output = reply.output
        given_ids = reply.call_ids if len(reply.call_ids) == len(reply.requests) else [None] * len(reply.requests)
        reply.call_ids = [given or f"call_{n}" for n, given in enumerate(given_ids, len(self._tool_calls) + 1)]
        self._tool_calls += output.tool_calls
        self._answers += turns_of(output)
        if _is_bare_data(output):
            self.said.append({"role": "assistant", "content": None})
        else:
            for text in output.turns:
                self._tell("assistant", text)
        self.turn.previous = output.raw
        self._unread_turns += listed(output.metadata.get(UNREAD_TURNS))
        if {"text", "stream.text"} & {*reply.empty_paths} and not (output.turns or output.tool_calls) and output.raw:
            self._unread_turns.append(output.raw)
        if (path := output.unread.get("tool_calls")) is not None and not self._unread.get("tool_calls"):
            # The transcript lacks those calls too.
            self._unread = {"tool_calls": path, "trace": path}
        self._messages += self._format.assistant_messages(reply)
        self.is_agents_move = False
        if self._format.answers_tools and reply.requests:
            answers = [self._answer(*pair) for pair in zip(reply.call_ids, reply.requests, strict=True)]
            self._messages += self._format.tool_messages(answers)
            self.is_agents_move = True
        self._transcribe(reply)

    def output(self, *, is_over: bool) -> AgentOutput:
        output = self._last
        output.trace, output.tool_calls, output.unread = self.transcript, self._tool_calls, self._unread
        set_turns(output, self._answers)
        if self._unread_turns:
            output.metadata[UNREAD_TURNS] = self._unread_turns
        # The last call's own figure is not the conversation's.
        output.metadata.pop("latency_ms", None)
        if not is_over:
            output.text = output.structured = None
            output.metadata["finish_reason"] = "max_steps"
            if self._unsent_count > 0:
                output.metadata[UNSENT_TURNS] = self._unsent_count
        return output

    def _transcribe(self, reply: Reply) -> None:
        output, texts, noted = reply.output, list(reply.earlier_messages), 0
        if self.is_agents_move and output.text:
            texts.append((len(output.tool_calls) - len(reply.requests), output.text))
        # A service that runs its own tools may report its own account of the turn.
        calls = [] if output.trace else output.tool_calls
        for call_count, text in [*texts, (len(calls), "")]:
            for call in calls[noted:call_count]:
                self._note("tool_call", call["arguments"], call["name"])
                self._note("tool_result", call["result"], call["name"])
            noted = max(noted, call_count)
            if text:
                self._note("assistant", text)
        self.transcript += output.trace
        if not self.is_agents_move:
            self._note("assistant", output.structured if output.text is None else output.text)

    def _tell(self, role: str, text: str | None) -> None:
        if text:
            self.said.append({"role": role, "content": text})

    def _note(self, kind: str, payload: Json, name: str | None = None) -> None:
        self.transcript.append({"kind": kind, "name": name, "payload": payload})

    def _answer(self, call_id: str, call: ToolCall) -> ToolAnswer:
        for entry in tool_results(self._case) or ():
            if entry["name"] == call["name"] and matches(entry.get("arguments") or {}, call["arguments"], partial=True):
                call["result"] = entry["result"]
                return ToolAnswer(call_id, as_text(entry["result"]), is_error=False)
        is_readable = isinstance(call["arguments"], dict)
        cause = "has no result for these arguments" if is_readable else "takes a JSON object as its arguments"
        call["result"] = {"error": f"{call['name']} {cause}"}
        return ToolAnswer(call_id, as_text(call["result"]), is_error=True)


def _is_bare_data(output: AgentOutput) -> bool:
    """A body of no known shape is taken whole as the answer, with any tool traffic that it holds."""
    body = output.raw
    wholes = (body, body.get("actual"), body.get("output")) if isinstance(body, dict) else (body,)
    return not output.text and bool(output.structured) and any(output.structured is whole for whole in wholes)


def tool_results(case: Case) -> Json:
    return case.context.get("tool_results") if isinstance(case.context, dict) else None
