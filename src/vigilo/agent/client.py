"""Attempts at a case: the calls, the waits that back-pressure asks for, and the record of both."""

import asyncio
import re
from dataclasses import dataclass
from time import perf_counter
from typing import Self

from vigilo.agent import failures
from vigilo.agent.conversation import Conversation, max_steps
from vigilo.agent.endpoint import Endpoint
from vigilo.agent.failures import CallError
from vigilo.agent.formats import request_format
from vigilo.agent.formats.chat import ChatFormat
from vigilo.agent.pacing import Pacer, throttle_wait
from vigilo.agent.reading import Reader
from vigilo.agent.reply import Reply, token_count
from vigilo.agent.secrets import Secrets
from vigilo.agent.transport import Response, Transport
from vigilo.agent.variables import RequestError, Scope
from vigilo.model.agent import Agent
from vigilo.model.attempt import Attempt
from vigilo.model.case import AttemptIds, Case
from vigilo.model.jsonvalue import Json, NestingError, as_text, dump, parse, shorten
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Defaults
from vigilo.model.usage import Usage

MAX_ERROR_BODY_CHARS = 4000

_JSON_TYPE = re.compile(r"\s*application/([\w.-]+\+)?json\s*(;|$)", re.IGNORECASE)


@dataclass(slots=True)
class _Progress:
    attempt: Attempt
    patience_secs: float
    """How much longer this attempt will wait out back-pressure."""
    answered_calls: int = 0


class AgentClient:
    """Calls an agent or a judge that has passed `check_agent`. Raises InputError if a variable cannot be read."""

    def __init__(self, agent: Agent, defaults: Defaults, secrets: Secrets, *, concurrency: int) -> None:
        http = agent.http
        self._secrets = secrets
        self._pricing = agent.pricing
        self._max_steps = max_steps(agent)
        self._max_throttled_secs = defaults.max_throttled_secs
        self._max_attempts = defaults.max_attempts
        self._timeout_secs = http.timeout_secs or defaults.request_timeout_secs
        self._format = request_format(agent)
        self._endpoint = Endpoint(http, self._format.headers, secrets)
        self._reader = Reader(agent.response, expects_chat=isinstance(self._format, ChatFormat))
        self._pacer = Pacer(min(concurrency, http.max_concurrency or concurrency), http.requests_per_minute)

    async def __aenter__(self) -> Self:
        self._transport = Transport(self._endpoint, self._timeout_secs)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()

    async def attempt(self, case: Case, ids: AttemptIds) -> tuple[Attempt, AgentOutput | None]:
        """One try, with no retry. Only cancellation is raised, and nothing returned holds a secret."""
        attempt = Attempt(attempt_id=ids.attempt_id, status="failed", latency_ms=0.0)
        progress = _Progress(attempt, self._max_throttled_secs)
        try:
            if self._max_steps is None:
                output = (await self._call(Scope(case, ids), progress)).output
            else:
                output = await self._converse(Conversation(self._format, case, ids, self._max_steps), progress)
        except Exception as error:  # whatever one case or reply sets off must cost that case alone
            self._record_failure(attempt, error)
            return attempt, None
        attempt.status = "completed"
        usage, metadata = attempt.usage, output.metadata
        metadata.setdefault("finish_reason", None)
        metadata["usage"] = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        if type(metadata.get("latency_ms")) not in (int, float) or metadata["latency_ms"] < 0:
            metadata["latency_ms"] = attempt.latency_ms
        return attempt, output

    async def _converse(self, conversation: Conversation, progress: _Progress) -> AgentOutput:
        while scope := conversation.next_call():
            conversation.hear(await self._call(scope, progress))
        return conversation.output()

    async def _call(self, scope: Scope, progress: _Progress) -> Reply:
        body, headers = dump(self._format.body(scope)).encode(), self._endpoint.case_headers(scope)
        attempt, pacer, resends = progress.attempt, self._pacer, 0
        while True:
            ticket = await pacer.enter(urgent=bool(resends or progress.answered_calls))
            attempt.http_status, earlier_ms, started = None, attempt.latency_ms, perf_counter()
            try:
                response = await self._transport.send(body, headers)
                attempt.http_status = status = response.status
                if 200 <= status < 300:
                    pacer.speed_up()
                    break
                refusal = _back_pressure(response)
                pacer.slow_down(ticket)
            finally:
                elapsed = perf_counter() - started
                attempt.latency_ms = round(earlier_ms + elapsed * 1000, 3)
                pacer.leave()
            resends += 1
            progress.patience_secs -= elapsed
            requested = failures.requested_wait(response.headers)
            if cause := self._why_not_wait(requested, progress.patience_secs):
                raise CallError("throttled", f"{failures.status_name(status)} {cause}", refusal)
            wait = throttle_wait(requested, resends, progress.patience_secs)
            attempt.latency_ms = earlier_ms
            attempt.throttled_count += 1
            progress.patience_secs -= wait
            await asyncio.sleep(wait)
        reply = self._read(response)
        self._count_usage(reply, progress)
        return reply

    def _why_not_wait(self, requested: float | None, patience_secs: float) -> str | None:
        limit = f"`defaults.max_throttled_secs` ({self._max_throttled_secs:g} s)"
        if patience_secs <= 0:
            return f"for longer than {limit}"
        # A wait that outlasts this attempt is still worth sitting out, if a later attempt can reach its end.
        if requested and requested > self._max_throttled_secs * self._max_attempts:
            return f"with a `Retry-After` far beyond {limit}: try later, or raise that limit"
        return None

    def _read(self, response: Response) -> Reply:
        body, text = _parse_body(response)
        body, text = self._secrets.scrub(body), self._secrets.scrub(text)
        try:
            return self._reader.read(body, text)
        except CallError as error:
            error.body = body
            raise

    def _count_usage(self, reply: Reply, progress: _Progress) -> None:
        usage = Usage(reply.input_tokens, reply.output_tokens, None)
        if self._pricing and reply.input_tokens is not None and reply.output_tokens is not None:
            usage.cost = self._pricing.cost(reply.input_tokens, reply.output_tokens)
        if progress.answered_calls:
            usage += progress.attempt.usage
            usage.input_tokens, usage.output_tokens = token_count(usage.input_tokens), token_count(usage.output_tokens)
        progress.attempt.usage = usage
        progress.answered_calls += 1

    def _record_failure(self, attempt: Attempt, error: Exception) -> None:
        if isinstance(error, RequestError):
            error = CallError("bad_request", str(error), error.detail)
        elif not isinstance(error, CallError):
            message = f"the call went wrong in an unforeseen way ({type(error).__name__})"
            error = CallError("bad_reply" if attempt.http_status else "bad_request", message, str(error))
        # Scrubbed before it is shortened, or the cut could leave half a secret.
        body = self._secrets.scrub_error(error.body)
        if len(text := as_text(body)) > MAX_ERROR_BODY_CHARS:
            body = shorten(text, MAX_ERROR_BODY_CHARS)
        attempt.error_kind, attempt.error, attempt.error_body = error.kind, str(error), body


def _parse_body(response: Response) -> tuple[Json, str | None]:
    """The parsed body and, unless that is an object or an array, its text."""
    try:
        body = parse(response.text)
    except NestingError as error:
        raise CallError("bad_reply", f"the reply is {error}") from None
    except ValueError:
        if _JSON_TYPE.match(response.headers.get("Content-Type", "")):
            raise CallError(
                "bad_reply", "the reply is labelled as JSON, but is not valid JSON", response.text
            ) from None
        return response.text, response.text
    if isinstance(body, dict | list):
        return body, None
    return body, body if isinstance(body, str) else response.text.strip()


def _back_pressure(response: Response) -> Json:
    """The body of a refusal that only asks us to slow down. Any other is raised."""
    try:
        body = parse(response.text)
    except ValueError:
        body = response.text or None
    failures.raise_if_out_of_quota(body, response.status)
    if not failures.is_back_pressure(response.status, response.headers, body):
        raise failures.status_error(response.status, body)
    return body
