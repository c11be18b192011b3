"""Reads what a function answered as a reply's body is read, under the same rules on evidence."""

from vigilo.model.jsonvalue import Json, JsonObject, as_data
from vigilo.model.profile import ResponseMapping
from vigilo.support.secrets import Secrets
from vigilo.targets.base import CallError, Reply, Turn
from vigilo.targets.http.bodies import parse_body
from vigilo.targets.http.json_protocol import body_reader
from vigilo.targets.python.invoking import Answer
from vigilo.targets.replies.failures import is_web_page, refuse_stream
from vigilo.targets.replies.messages import note_unread_turns
from vigilo.targets.replies.own_calls import read_own_calls
from vigilo.targets.replies.text import listed, set_turns, turns_of

_STREAM_REMEDY = "have the function yield only the text in each, or return the whole reply"
_FAILURE_AS_TEXT = "the function's text is JSON that reports a failure: if it is the answer, return it under `output`"


class AnswerReader:
    def __init__(self, response: ResponseMapping, secrets: Secrets) -> None:
        self._reader, self._secrets = body_reader(response), secrets
        self._unmapped_reader = body_reader(ResponseMapping())

    def read(self, answer: Answer, turn: Turn) -> Reply:
        """Raises CallError."""
        body, text = map(self._secrets.scrub_inherited_too, parse_body(answer.json.decode()))
        if body is None:
            raise CallError("bad_reply", "the function returned None: have it return its reply")
        try:
            if isinstance(body, str):
                refuse_stream(body, remedy=_STREAM_REMEDY)
                self._refuse_failure_in(body)
            reply = self._read_output(body) if answer.is_agent_output else self._reader.read(body, text)
        except CallError as error:
            error.body = body
            turn.meter.count_failed_call(self._reader.tokens_in(body))
            raise
        note_unread_turns(reply.output, turn.chat)
        read_own_calls(reply, turn, self._reader)
        turn.meter.is_web_page |= is_web_page(reply.output.text or "")
        reply.first_token_ms = answer.first_token_ms
        return reply

    def _refuse_failure_in(self, text: str) -> None:
        """A function may hand on a server's body unparsed, and a failure in it would be graded as prose."""
        if (data := as_data(text)) is text:
            return
        try:
            self._unmapped_reader.read(data, None)
        except CallError as error:
            raise error if error.kind == "quota" else CallError("bad_reply", _FAILURE_AS_TEXT) from None

    def _read_output(self, given: JsonObject) -> Reply:
        """An AgentOutput is read as any body is. Its `turns` and `unread` can add to what that finds, and hide none."""
        unread = given.get("unread") or {}
        if not (isinstance(unread, dict) and all(_is_unread_entry(*entry) for entry in unread.items())):
            raise CallError("bad_reply", "the AgentOutput's `unread` may only give a path for `tool_calls` or `trace`")
        body = {key: value for key, value in given.items() if key != "unread" and value not in (None, [], {})}
        reply = self._reader.read({"text": None} | body, None)
        output = reply.output
        output.unread = unread | output.unread
        if turns := listed(body.get("turns")):
            earlier = turns[:-1] if turns[-1] in (body.get("text"), *output.turns) else turns
            set_turns(output, [*((turn, "") for turn in earlier), *turns_of(output)])
        return reply


def _is_unread_entry(field: str, path: Json) -> bool:
    return field in ("tool_calls", "trace") and isinstance(path, str)
