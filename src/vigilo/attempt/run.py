"""One try at a case: its calls, inside its environment, and the record of how it went."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from vigilo.attempt.conversation import Conversation, User
from vigilo.attempt.failures import as_call_error, record_failure
from vigilo.model.attempt import Attempt, Usage
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Pricing
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Reply, Target, TokenCounts, Turn
from vigilo.targets.replies.reader import token_count
from vigilo.targets.replies.text import answer_of, set_turns


class Session(Protocol):
    """An environment, set up for one attempt."""

    async def add_evidence(self, output: AgentOutput) -> None:
        """Adds what the agent did to its reply, to be stored with it. Raises CallError."""


class Environment(Protocol):
    """What an agent acts on, or is observed through."""

    def open(self, turn: Turn) -> AbstractAsyncContextManager[Session]:
        """Sets up on entry, and tears down on exit however the attempt ends. Raises CallError.

        `turn` is the attempt's first, and gets its `setup` here.
        """


@dataclass(frozen=True, slots=True)
class AttemptSettings:
    secrets: Secrets
    pricing: Pricing | None = None
    max_steps: int = 1
    """A conversation may make this many calls."""


class AttemptResult(NamedTuple):
    attempt: Attempt
    output: AgentOutput | None
    """This is None if the attempt failed."""


async def run_attempt(
    target: Target,
    user: User | None,
    environment: Environment | None,
    first: Turn,
    settings: AttemptSettings,
) -> AttemptResult:
    """Makes one call, or with a `user` holds a conversation. It never retries, and raises only cancellation."""
    calls = _Calls(target, first)
    attempt = Attempt(attempt_id=first.ids.attempt_id, status="completed", latency_ms=0.0)
    output: AgentOutput | None
    try:
        if environment is None:
            output = await calls.make(user, settings.max_steps)
        else:
            async with environment.open(first) as session:
                output = await calls.make(user, settings.max_steps)
                await session.add_evidence(output)
    except Exception as error:  # Whatever one case or reply sets off must cost that case alone.
        output, failure = None, as_call_error(error, calls.meter)

    meter = calls.meter
    attempt.latency_ms, attempt.throttled_count = meter.latency_ms if meter.is_timed else None, meter.throttled_count
    attempt.http_status, attempt.is_web_page = meter.http_status, meter.is_web_page
    attempt.usage, attempt.empty_paths = usage_of(meter.tokens, settings.pricing), calls.empty_paths
    if output:
        attempt.first_token_ms = calls.first_token_ms
        add_figures(output, attempt)
    else:
        record_failure(attempt, failure, settings.secrets)
    return AttemptResult(attempt, output)


class _Calls:
    """The calls of one attempt."""

    def __init__(self, target: Target, first: Turn) -> None:
        self.meter = first.meter
        self.empty_paths: list[str] = []
        self.first_token_ms: float | None = None
        self._target, self._first = target, first

    async def make(self, user: User | None, max_steps: int) -> AgentOutput:
        if user is None:
            return (await self._call(self._first)).output
        conversation = Conversation(self._target.message_format, self._first)
        while True:
            text = None
            if not conversation.is_agents_move and (text := await user.next_message(conversation.said)) is None:
                return conversation.output(is_over=True)
            if self.meter.answered_calls == max_steps:
                return conversation.output(is_over=False)
            if text is not None:
                conversation.say(text)
            conversation.hear(await self._call(conversation.turn))

    async def _call(self, turn: Turn) -> Reply:
        reply, meter = await self._target.call(turn), self.meter
        if not reply.output.turns:
            # A check that forbids something in any turn must not find none to search.
            set_turns(reply.output, [(answer_of(reply.output), "")])
        self.empty_paths = [key for key in reply.empty_paths if key in self.empty_paths or not meter.answered_calls]
        if reply.first_token_ms is not None:
            self.first_token_ms = max(self.first_token_ms or 0.0, reply.first_token_ms)
        meter.tokens.append(reply.tokens)
        meter.answered_calls += 1
        return reply


def usage_of(reports: list[TokenCounts], pricing: Pricing | None) -> Usage:
    total = Usage()
    for input_tokens, output_tokens in reports:
        usage = Usage(input_tokens, output_tokens, None)
        if pricing and input_tokens is not None and output_tokens is not None:
            usage.cost = pricing.cost(input_tokens, output_tokens)
        total += usage
    return Usage(token_count(total.input_tokens), token_count(total.output_tokens), total.cost)


def add_figures(output: AgentOutput, attempt: Attempt) -> None:
    usage, metadata = attempt.usage, output.metadata
    metadata.setdefault("finish_reason", None)
    metadata["usage"] = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    if type(metadata.get("latency_ms")) not in (int, float) or metadata["latency_ms"] < 0:
        metadata["latency_ms"] = attempt.latency_ms
    if attempt.first_token_ms is not None:
        metadata["first_token_ms"] = attempt.first_token_ms
