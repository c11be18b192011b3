"""`langgraph`: a graph on a LangGraph server, whose state has `messages`."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject, dump
from vigilo.model.profile import Agent
from vigilo.targets.base import CallError, Reply, Turn
from vigilo.targets.http.agent_protocol import AgentProtocol, checked_body, required_text_problems, thread_id
from vigilo.targets.http.wire import Exchange, HttpRequest
from vigilo.targets.replies.steps import Steps
from vigilo.targets.replies.text import listed, message_text

_KINDS = {"user": "human", "assistant": "ai", "AIMessageChunk": "ai"}
_STRUCTURED = "structured_response"
# Each checkpoint holds the whole state, so only a run's last steps are asked for.
_MAX_CHECKPOINTS = 25


class LangGraph(AgentProtocol):
    config_keys = ("assistant_id",)

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        yield from super().problems(agent)
        yield from required_text_problems(agent, "assistant_id", "Add the graph's name, as `langgraph.json` has it.")

    def encode(self, turn: Turn) -> HttpRequest:
        # The thread holds all but the latest message, once it exists.
        messages = self.history(turn)[-1:] if "seen" in turn.state else self.history(turn)
        body = {"assistant_id": self.agent.config["assistant_id"], "input": {"messages": messages}}
        # The stream of a run has no terminal event, so one that broke off would look whole.
        return HttpRequest(body | {"if_not_exists": "create"}, f"/threads/{thread_id(turn)}/runs/wait")

    async def call(self, turn: Turn, exchange: Exchange) -> Reply:
        response = await exchange.send(request := self.encode(turn))
        state = checked_body(response)
        thread, sent = state.get("messages") or [], response.scrub(request.body["input"]["messages"])
        new = _new_messages(thread, turn.state.get("seen", ()), sent)
        turn.state["seen"] = [_identity(message) for message in thread]
        body, earlier = state | {"messages": new}, turn.state.get(_STRUCTURED)
        turn.state[_STRUCTURED] = state.get(_STRUCTURED)
        is_repeated = earlier is not None and earlier == state.get(_STRUCTURED)
        # The state shows neither a static interrupt, nor whether this run set a key again.
        if is_repeated or _ends_at_a_call(new):
            checkpoints = await self._checkpoints(turn, exchange, body, _MAX_CHECKPOINTS if is_repeated else 1)
            if checkpoints[0]["next"]:
                cause = "stopped at an `interrupt_before` or `interrupt_after`, which Vigilo does not answer"
                raise CallError("bad_reply", f"the LangGraph run {cause}", body)
            if is_repeated and not _sets_structured(checkpoints):
                del body[_STRUCTURED]
        return self.reply_from(body)

    async def _checkpoints(self, turn: Turn, exchange: Exchange, body: Json, limit: int) -> Json:
        """Gives the thread's latest checkpoints, newest first. If that fails, the run in `body` is still paid for."""
        try:
            return checked_body(
                await exchange.send(HttpRequest({"limit": limit}, f"/threads/{thread_id(turn)}/history"))
            )
        except CallError as error:
            turn.meter.count_failed_call(self.tokens_in(body))
            raise CallError(
                error.kind, f"the LangGraph thread's history could not be read: {error}", error.body
            ) from None

    def read(self, body: Json, steps: Steps) -> None:
        for message in body["messages"]:
            if _kind(message) == "ai":
                steps.say(message_text(message.get("content")))
                for call in (*listed(message.get("tool_calls")), *listed(message.get("invalid_tool_calls"))):
                    steps.call(call.get("id"), call)
                usage = message.get("usage_metadata") or {}
                steps.spend(usage.get("input_tokens"), usage.get("output_tokens"))
                ending = message.get("response_metadata") or {}
                steps.output.metadata["finish_reason"] = ending.get("finish_reason") or ending.get("stop_reason")
            elif _kind(message) == "tool":
                steps.answer(message.get("tool_call_id"), message.get("content"))
        if body["messages"]:
            steps.output.structured = body.get(_STRUCTURED)
        elif not (self.agent.response.text or self.agent.response.structured):
            message = "the graph added nothing to `messages`: if it answers in another key, set `response.text`"
            raise CallError("bad_reply", message)


def _kind(message: JsonObject) -> str:
    """A graph without a reducer for its messages gives them back as they were written, with a `role`."""
    kind = message.get("role") or message["type"]
    return _KINDS.get(kind, str(kind))


def _ends_at_a_call(messages: list[JsonObject]) -> bool:
    return bool(messages) and (_kind(messages[-1]) == "tool" or bool(messages[-1].get("tool_calls")))


def _sets_structured(checkpoints: list[JsonObject]) -> bool:
    """Whether a node of the latest run wrote the key. Each run begins with a checkpoint for its input."""
    this_run = takewhile(lambda checkpoint: checkpoint["metadata"]["source"] != "input", checkpoints)
    return any(_STRUCTURED in (task.get("result") or ()) for checkpoint in this_run for task in checkpoint["tasks"])


def _identity(message: JsonObject) -> str:
    return dump([message.get("id"), _kind(message), message.get("content"), message.get("tool_calls") or None])


def _new_messages(thread: list[JsonObject], seen: list[str], sent: list[JsonObject]) -> list[JsonObject]:
    """A graph may remove or sum up old messages, so the new ones cannot be found by counting."""
    old, supplied = Counter(seen), Counter(map(_as_supplied, sent))
    new = []
    for message in thread:
        if old[identity := _identity(message)]:
            old[identity] -= 1
        elif supplied[said := _as_supplied(message)]:
            supplied[said] -= 1
        else:
            new.append(message)
    return new


def _as_supplied(message: JsonObject) -> tuple[str, str, str]:
    """The server gives what it was sent an id, and writes it in its own form."""
    call_ids = [call.get("id") for call in listed(message.get("tool_calls"))]
    return _kind(message), message_text(message.get("content")) or "", dump(call_ids)


PROTOCOL = LangGraph
