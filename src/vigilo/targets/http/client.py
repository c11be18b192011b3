"""Attempts at a case: the calls, the waits that back-pressure asks for, and the record of both."""

import asyncio
from dataclasses import dataclass
from time import perf_counter
from typing import Self

from vigilo.attempt.conversation import Conversation, max_steps
from vigilo.model.agent import Agent
from vigilo.model.attempt import Attempt, Usage
from vigilo.model.case import AttemptIds, Case
from vigilo.model.jsonvalue import Json, as_text, dump, shorten
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Defaults
from vigilo.support.secrets import Secrets
from vigilo.targets import failures
from vigilo.targets.failures import CallError
from vigilo.targets.http.bodies import error_body, is_web_page, parse_body
from vigilo.targets.http.endpoint import Endpoint
from vigilo.targets.http.pacing import Pacer, throttle_wait
from vigilo.targets.http.protocols import request_format
from vigilo.targets.http.protocols.chat import ChatFormat
from vigilo.targets.http.transport import Response, Transport
from vigilo.targets.replies.reading import Reader
from vigilo.targets.replies.reply import Reply
from vigilo.targets.replies.tokens import token_count
from vigilo.targets.variables import RequestError, Scope

MAX_ERROR_BODY_CHARS = 4000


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
        self._knows_when_done = bool(agent.response.ok_when)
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
                refusal = self._secrets.scrub(error_body(response.text, response.content_type))
                self._count_failed_call(refusal, attempt)
                _raise_unless_back_pressure(response, refusal)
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
        attempt.is_web_page |= is_web_page(response.text)
        try:
            reply = self._read(response)
        except CallError as error:
            self._count_failed_call(error.body, attempt)
            raise
        self._count_answer(reply.output.raw, progress)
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
        scrub = self._secrets.scrub
        try:
            if cause := failures.why_no_answer(response.status, knows_when_done=self._knows_when_done):
                raise CallError("bad_reply", cause, error_body(response.text, response.content_type))
            body, text = parse_body(response.text, response.content_type)
        except CallError as error:
            error.body = scrub(error.body)
            raise
        body, text = scrub(body), scrub(text)
        try:
            return self._reader.read(body, text)
        except CallError as error:
            error.body = body
            raise

    def _count_answer(self, body: Json, progress: _Progress) -> None:
        attempt, mapping = progress.attempt, self._reader.mapping
        self._count_tokens(*mapping.tokens(body), attempt)
        empty = mapping.empty_paths(body)
        attempt.empty_paths = [key for key in empty if key in attempt.empty_paths or not progress.answered_calls]
        progress.answered_calls += 1

    def _count_failed_call(self, body: Json, attempt: Attempt) -> None:
        """What a failed call does not report counts as zero. A stream's events report running totals."""
        parts = [body, *body] if isinstance(body, list) else [body]
        reports = [self._reader.mapping.tokens(part) for part in parts]
        input_tokens, output_tokens = (max(count or 0 for count in counts) for counts in zip(*reports, strict=True))
        if input_tokens or output_tokens:
            self._count_tokens(input_tokens, output_tokens, attempt)

    def _count_tokens(self, input_tokens: int | None, output_tokens: int | None, attempt: Attempt) -> None:
        usage = Usage(input_tokens, output_tokens, None)
        if self._pricing and input_tokens is not None and output_tokens is not None:
            usage.cost = self._pricing.cost(input_tokens, output_tokens)
        usage += attempt.usage
        attempt.usage = Usage(token_count(usage.input_tokens), token_count(usage.output_tokens), usage.cost)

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


def _raise_unless_back_pressure(response: Response, body: Json) -> None:
    failures.raise_if_out_of_quota(body, response.status)
    if not failures.is_back_pressure(response.status, response.headers, body):
        raise failures.status_error(response.status, body)
