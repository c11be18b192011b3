"""Replies that exist already: each case's `reply` is read as a body would be, and nothing is called."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from vigilo.model.case import Case, RecordedCase
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, as_text, dump, load
from vigilo.model.profile import Agent, Defaults, Profile, ResponseMapping
from vigilo.support.secrets import Secrets
from vigilo.targets.base import CallError, Fingerprint, MessageFormat, Reply, Target, TargetSpec, Turn, input_field
from vigilo.targets.http.bodies import parse_body
from vigilo.targets.http.json_protocol import body_reader
from vigilo.targets.replies.failures import is_web_page
from vigilo.targets.replies.messages import Transcript, listed_messages, note_unread_turns
from vigilo.targets.replies.own_calls import read_own_calls

_NO_REPLY = Problem(
    "the case has no `reply`, which `agent.recorded` needs",
    "Add it, or say where it is with `--map reply=COLUMN`. An empty cell or a null is no reply: "
    'for an agent that said nothing, write `""`.',
    ("reply",),
)


class RecordedSpec(TargetSpec):
    def open(self, defaults: Defaults, secrets: Secrets, concurrency: int) -> AbstractAsyncContextManager[Target]:
        return nullcontext(RecordedTarget(self.agent, secrets))

    def fingerprint(self, secrets: Secrets) -> Fingerprint:
        """The replies are stored with the run, so nothing can change under it."""
        return Fingerprint("recorded", "", Problem("the recorded replies have changed", "Start a new run."))

    def problems(self, secrets: Secrets | None) -> list[Problem]:
        return []

    def case_problems(self, case: Case) -> list[Problem]:
        return [] if isinstance(case, RecordedCase) else [_NO_REPLY]


def trial_problems(profile: Profile) -> Iterator[Problem]:
    if profile.agent.recorded and (trials := profile.defaults.trials) != 1:
        message = f"a case has one recorded reply, so it cannot have {trials} trials"
        remedy = "Set `defaults.trials` or `--trials` to 1, and give each further reply a case of its own."
        yield Problem(message, remedy, ("defaults", "trials"))


def reply_to_store(case: Case, agent: Agent, secrets: Secrets) -> str | None:
    """Gives the case's reply as JSON, or None in a run that has no use for it."""
    return dump(secrets.scrub(case.reply)) if agent.recorded and isinstance(case, RecordedCase) else None


def was_read_from(raw: Json, stored_reply: str) -> bool:
    """Whether an output with this `raw` is of the reply that `reply_to_store` gave."""
    body = load(stored_reply)
    with suppress(CallError):
        return bool(raw == (body if isinstance(body, dict | list) else parse_body(as_text(body))[0]))
    return False


class RecordedTarget:
    message_format = MessageFormat()

    def __init__(self, agent: Agent, secrets: Secrets) -> None:
        self._secrets = secrets
        self._holds_conversations = agent.holds_conversations
        self._reader = body_reader(agent.response)
        self._message_reader = body_reader(ResponseMapping(unwrap_fences=agent.response.unwrap_fences))

    async def call(self, turn: Turn) -> Reply:
        case, meter = turn.case, turn.meter
        assert isinstance(case, RecordedCase)
        meter.is_timed = False
        body, text = case.reply, None
        try:
            # Text is a body too, or a failure that was logged as JSON would be graded as prose.
            if not isinstance(body, dict | list):
                meter.is_web_page = is_web_page(as_text(body))
                body, text = map(self._secrets.scrub, parse_body(as_text(body)))
            return self._read(turn, body, text)
        except CallError as error:
            error.body = body
            meter.count_failed_call(self._reader.tokens_in(body))
            raise

    def _read(self, turn: Turn, body: Json, text: str | None) -> Reply:
        case, reply, answer_count = turn.case, self._reader.read(body, text), 1
        if self._holds_conversations and (messages := listed_messages(body)):
            transcript = Transcript(messages, input_field(case, "messages"), self._message_reader)
            transcript.complete(reply.output, self._reader.mapping)
            answer_count = transcript.answer_count
        else:
            read_own_calls(reply, turn, self._reader)
        note_unread_turns(reply.output)
        if answer_count < len(input_field(case, "turns") or ()):
            message = "the reply does not answer each of the case's `turns`: record the conversation's list of messages"
            raise CallError("bad_reply", message)
        return reply
