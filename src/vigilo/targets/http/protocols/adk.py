"""`adk`: an app on the API server of Google's Agent Development Kit."""

from collections.abc import Iterator
from urllib.parse import quote

from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.output import NO_PLACE
from vigilo.model.profile import Agent
from vigilo.targets.base import CallError, Reply, Turn
from vigilo.targets.http.agent_protocol import AgentProtocol, required_text_problems, thread_id
from vigilo.targets.http.wire import Exchange, HttpRequest
from vigilo.targets.replies.failures import SEE_LOG
from vigilo.targets.replies.steps import Steps


class Adk(AgentProtocol):
    config_keys = ("app_name",)
    takes_history = False

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        yield from super().problems(agent)
        yield from required_text_problems(agent, "app_name", "Add the name of the agent's folder.")

    async def call(self, turn: Turn, exchange: Exchange) -> Reply:
        if "session_id" not in turn.state:
            path = f"/apps/{quote(self.agent.config['app_name'], safe='')}/users/{thread_id(turn)}/sessions"
            session, _ = (await exchange.send(HttpRequest({}, path))).parsed()
            turn.state["session_id"] = session["id"]
        return await super().call(turn, exchange)

    def encode(self, turn: Turn) -> HttpRequest:
        body = {
            "appName": self.agent.config["app_name"],
            # A user's state and memories outlast a session, so each attempt is a new user too.
            "userId": thread_id(turn),
            "sessionId": turn.state.get("session_id"),
            "newMessage": {"role": "user", "parts": [{"text": self.history(turn)[-1]["content"]}]},
        }
        # `/run_sse` has no terminal event, so a stream that broke off would look whole.
        return HttpRequest(body, "/run")

    def read(self, body: Json, steps: Steps) -> None:
        if body == []:
            raise CallError("bad_reply", "the ADK run has no events")
        for event in body:
            # A later event repeats the pieces whole.
            if not event.get("partial"):
                _read_event(event, steps)
            if event.get("errorCode") or event.get("errorMessage") or event.get("error"):
                raise CallError("bad_reply", f"an ADK event reports an error: {SEE_LOG}")


def _read_event(event: JsonObject, steps: Steps) -> None:
    content, usage = event.get("content") or {}, event.get("usageMetadata")
    parts, is_models = content.get("parts") or [], content.get("role") != "user"
    _read_grounding(event.get("groundingMetadata") or {}, steps)
    if is_models:
        steps.think("".join(part.get("text") or "" for part in parts if part.get("thought")))
        steps.say("".join(part.get("text") or "" for part in parts if not part.get("thought")))
    for part in parts:
        if call := part.get("functionCall"):
            steps.call(call.get("id") or call["name"], call)
        elif result := part.get("functionResponse"):
            steps.answer(result.get("id") or result["name"], result.get("response"))
        elif code := part.get("executableCode"):
            steps.call(None, {"name": "code_execution", "arguments": code})
        elif outcome := part.get("codeExecutionResult"):
            steps.answer(None, outcome)
    if usage:
        # Thinking is billed as output, and counted apart.
        written = usage.get("candidatesTokenCount", 0) + (usage.get("thoughtsTokenCount") or 0)
        steps.spend(usage.get("promptTokenCount"), written)
    elif parts and is_models:
        steps.spend(None, None)
    if event.get("finishReason"):
        steps.output.metadata["finish_reason"] = event["finishReason"]


def _read_grounding(grounding: JsonObject, steps: Steps) -> None:
    """Gemini runs its built-in tools itself, and this is all that it reports of them."""
    if queries := grounding.get("webSearchQueries"):
        steps.call("groundingMetadata", {"name": "google_search", "arguments": {"queries": queries}})
    if grounding.get("retrievalQueries") or (grounding.get("groundingChunks") and not queries):
        steps.output.unread = {"tool_calls": NO_PLACE}


PROTOCOL = Adk
