"""`a2a`: the Agent2Agent protocol over JSON-RPC, in its versions 1.0 and 0.3."""

from collections.abc import Iterator
from dataclasses import replace
from uuid import uuid4

from vigilo.model.config import quote
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject, canonical, dump
from vigilo.model.output import NO_PLACE, UNREAD_TURNS
from vigilo.model.profile import Agent
from vigilo.support.timings import TIMINGS
from vigilo.targets.base import CallError, Reply, Turn
from vigilo.targets.http.agent_protocol import AgentProtocol, checked_body
from vigilo.targets.http.message_protocol import stream_problems
from vigilo.targets.http.streams import STREAM_HEADERS, Reducer, error_event
from vigilo.targets.http.wire import Exchange, HttpRequest
from vigilo.targets.replies.failures import FAILED, a2a_state
from vigilo.targets.replies.steps import Steps

# The methods that send a message, stream one, and fetch a task.
_METHODS = {
    "1.0": ("SendMessage", "SendStreamingMessage", "GetTask"),
    "0.3": ("message/send", "message/stream", "tasks/get"),
}
_KINDS = {"task": "task", "message": "message", "statusUpdate": "status-update", "artifactUpdate": "artifact-update"}
_UNDER_WAY = ("submitted", "working")
_BETWEEN_ARTIFACTS = {"text": "\n"}


def _unwrap(result: JsonObject) -> tuple[str, JsonObject]:
    """Version 1.0 puts a result under the name of its kind, and 0.3 gives it a `kind`."""
    for key, kind in _KINDS.items():
        if key in result:
            return kind, result[key]
    return result.get("kind") or ("task" if "status" in result else ""), result


def _is_under_way(body: Json) -> bool:
    if not isinstance(body.get("result"), dict):
        return False
    kind, task = _unwrap(body["result"])
    return kind == "task" and a2a_state(task["status"]["state"]) in _UNDER_WAY


def _text(parts: list[JsonObject]) -> str:
    return "".join(part.get("text") or "" for part in parts)


def _envelope(version: str, kind: str, content: JsonObject) -> JsonObject:
    return {"jsonrpc": "2.0", "result": {kind: content} if version == "1.0" else content | {"kind": kind}}


class TaskEvents(Reducer):
    """Builds the reply that a blocking call would have given."""

    end = "the task did"
    may_come_whole = True

    def __init__(self, version: str, earlier: JsonObject) -> None:
        """`earlier` is the task as the last turn left it, if this turn takes it up again."""
        self._version = version
        self._earlier = earlier
        self._task: JsonObject = {}
        self._artifacts: dict[Json, JsonObject] = {}
        self._messages: list[JsonObject] = []

    def on_object(self, event: JsonObject) -> None:
        if event.get("error"):
            raise error_event(event)
        kind, content = _unwrap(event["result"])
        if kind == "message":
            self._messages.append(content)
            self.has_output = True
            self.is_done |= not self._task
        elif kind == "artifact-update":
            self._add_artifact(content["artifact"], appends=bool(content.get("append")))
            self.has_output = True
        elif kind == "status-update":
            self._task |= {"id": content["taskId"], "contextId": content.get("contextId")}
            self._set_status(content["status"])
            self.is_done |= bool(content.get("final"))
        elif kind == "task":
            self._task |= content
            self._messages += content.get("history") or ()
            for artifact in content.get("artifacts") or ():
                self._add_artifact(artifact, appends=False)
            # A task that is taken up again is first shown as the last turn left it.
            if content["status"] != self._earlier.get("status"):
                self._set_status(content["status"])

    def body(self) -> Json:
        if self._task or not self._messages:
            task = self._task | {"history": self._messages, "artifacts": list(self._artifacts.values())}
            return _envelope(self._version, "task", task)
        return _envelope(self._version, "message", self._messages[-1] | {"history": self._messages[:-1]})

    def _set_status(self, status: JsonObject) -> None:
        if (state := a2a_state(status["state"])) in FAILED:
            raise error_event(status)
        self._task["status"] = status
        self.is_done = state not in _UNDER_WAY
        if status.get("message"):
            self._messages.append(status["message"])
            self.has_output = True

    def _add_artifact(self, artifact: JsonObject, *, appends: bool) -> None:
        begun = self._artifacts.get(artifact["artifactId"])
        if begun and appends:
            begun["parts"] += artifact["parts"]
            return
        is_from_earlier = begun in self._earlier.get("artifacts", ())
        if begun and not (is_from_earlier or _text(artifact["parts"]).startswith(_text(begun["parts"]))):
            # The user saw what is now replaced, so it counts as a message.
            self._messages.append({"role": "ROLE_AGENT", "parts": begun["parts"]})
        self._artifacts[artifact["artifactId"]] = artifact


class A2a(AgentProtocol):
    config_keys = ("protocol_version", "stream")
    takes_history = False
    carries_tool_calls = False

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._version, self._streams = _version(agent), bool(agent.config.get("stream"))
        if self._version == "1.0":
            self.headers["A2A-Version"] = self._version
        if self._streams:
            self.headers |= STREAM_HEADERS | {"Accept": "text/event-stream, application/json"}

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        yield from super().problems(agent)
        yield from stream_problems(agent)
        if _version(agent) not in _METHODS:
            message = f"{quote(agent.config['protocol_version'])} is not a version that Vigilo speaks"
            yield Problem(message, 'Write "1.0" or "0.3".', ("config", "protocol_version"))

    def encode(self, turn: Turn) -> HttpRequest:
        text, task = self.history(turn)[-1]["content"], turn.state.get("task", {})
        message: JsonObject = {"role": "ROLE_USER", "parts": [{"text": text}]}
        if self._version == "0.3":
            message = {"kind": "message", "role": "user", "parts": [{"kind": "text", "text": text}]}
        message |= {"messageId": str(uuid4()), **turn.state.get("ids", {})}
        request = _rpc(_METHODS[self._version][self._streams], {"message": message})
        return replace(request, reducer=TaskEvents(self._version, task)) if self._streams else request

    async def call(self, turn: Turn, exchange: Exchange) -> Reply:
        response, wait_secs = await exchange.send(self.encode(turn)), TIMINGS.first_task_poll
        while _is_under_way(body := response.parsed()[0]):
            await exchange.pause(wait_secs)
            response = await exchange.send(_rpc(_METHODS[self._version][2], {"id": _unwrap(body["result"])[1]["id"]}))
            wait_secs = min(wait_secs * 1.5, TIMINGS.longest_task_poll)
        kind, content = _unwrap(checked_body(response)["result"])
        this_turn = _since_last_turn(turn.state, content)
        ids = turn.state.setdefault("ids", {})
        ids.pop("taskId", None)
        if content.get("contextId"):
            ids["contextId"] = content["contextId"]
        # A task that has ended takes no more messages, so the next begins another in the same context.
        if kind == "task" and a2a_state(content["status"]["state"]) == "input_required":
            ids["taskId"] = content["id"]
        turn.state["task"] = content if "taskId" in ids else {}
        # Only now are the messages in their order, in which a secret may run from one into the next.
        return self.reply_from(response.scrub(body | _envelope(self._version, kind, this_turn)))

    def read(self, body: Json, steps: Steps) -> None:
        steps.output.unread = {"tool_calls": NO_PLACE}
        kind, content = _unwrap(body["result"])
        messages = [message["parts"] for message in content.get("history", ())]
        if kind == "message":
            messages.append(content["parts"])
        elif (state := a2a_state(content["status"]["state"])) not in ("completed", "input_required"):
            raise CallError("bad_reply", "the A2A task is in a state that Vigilo does not know")
        else:
            status = [content["status"]["message"]["parts"]] if content["status"].get("message") else []
            made = [part for each in content["artifacts"] for part in (_BETWEEN_ARTIFACTS, *each["parts"])][1:]
            messages += [*status, made] if state == "completed" else [made, *status]
            steps.output.metadata["finish_reason"] = content["status"]["state"]
        texts = [text for parts in messages if (text := _text(parts))]
        for text in texts:
            steps.say(text)
        # Some servers send each token as a status message or an artifact, and the client joins them.
        run_together = _text([part for parts in messages for part in parts if part is not _BETWEEN_ARTIFACTS])
        if joined := [text for text in (run_together, "\n".join(texts)) if text and text not in texts]:
            steps.output.metadata[UNREAD_TURNS] = joined
        answer: list[JsonObject] = next((parts for parts in reversed(messages) if parts), [])
        if data := [part["data"] for part in answer if "data" in part]:
            steps.output.structured = data[0] if len(data) == 1 else data
            if not _text(answer).strip():
                # A note on progress would otherwise stand as the answer.
                steps.say(dump(steps.output.structured))


def _version(agent: Agent) -> str:
    """YAML reads a version without quotes as a number."""
    return str(agent.config.get("protocol_version") or "1.0")


def _rpc(method: str, params: JsonObject) -> HttpRequest:
    return HttpRequest({"jsonrpc": "2.0", "id": str(uuid4()), "method": method, "params": params})


def _since_last_turn(state: JsonObject, content: JsonObject) -> JsonObject:
    """A task holds all of its turns. This gives it with only what the agent has added, and notes what that was."""
    seen, status = state.setdefault("seen", set()), content.get("status")
    seen.add(canonical(status.get("message") if status else content))
    history = []
    for message in content.get("history") or ():
        if message["role"] in ("agent", "ROLE_AGENT") and (written := canonical(message)) not in seen:
            history.append(message)
            seen.add(written)
    if not status:
        return content | {"history": history} if history else content
    earlier = state.get("task", {})
    if earlier and status.get("message") == earlier["status"].get("message"):
        status = {key: value for key, value in status.items() if key != "message"}
    artifacts = [each for each in content.get("artifacts") or () if each not in earlier.get("artifacts", ())]
    return {"history": []} | content | {"status": status, "history": history, "artifacts": artifacts}


PROTOCOL = A2a
