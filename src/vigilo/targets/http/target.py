"""An agent behind a URL: its checks, its calls, and the waits that back-pressure asks for."""

import asyncio
import difflib
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import cached_property
from itertools import chain
from time import perf_counter
from typing import TYPE_CHECKING

from vigilo.model.case import Case
from vigilo.model.config import quote
from vigilo.model.errors import Problem, suggest
from vigilo.model.jsonvalue import Json, as_text, dump
from vigilo.model.profile import Agent, Defaults, ResponseMapping
from vigilo.support.secrets import REFERENCE, Secrets
from vigilo.targets.base import (
    OWN_CONFIG_KEYS,
    CallError,
    Fingerprint,
    MessageFormat,
    Meter,
    Reply,
    Target,
    TargetSpec,
    Turn,
)
from vigilo.targets.http import statuses
from vigilo.targets.http.credentials import learn_credentials
from vigilo.targets.http.endpoint import (
    Endpoint,
    HeaderTemplate,
    endpoint_problems,
    endpoint_warnings,
    header_problems,
    header_templates,
    origin_hash,
)
from vigilo.targets.http.pacing import Pacer, throttle_wait
from vigilo.targets.http.wire import HttpResponse, WireProtocol, error_body, protocol_class, protocol_names
from vigilo.targets.replies.failures import is_web_page, raise_if_out_of_quota

if TYPE_CHECKING:
    from vigilo.targets.http.transport import Transport


class HttpSpec(TargetSpec):
    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        assert agent.http
        self._http = agent.http
        written = agent.config.get("request_format")
        self._format = "vigilo_case" if written is None else written

    @asynccontextmanager
    async def open(self, defaults: Defaults, secrets: Secrets, concurrency: int) -> AsyncIterator[Target]:
        # Commands that only read runs are spared the import of aiohttp.
        from vigilo.targets.http.transport import Transport

        http = self._http
        endpoint = Endpoint(http, self._protocol.headers, secrets)
        transport = Transport(endpoint, http.timeout_secs or defaults.request_timeout_secs, secrets)
        pacer = Pacer(min(concurrency, http.max_concurrency or concurrency), self.agent.min_secs_between_calls)
        try:
            yield HttpTarget(self._protocol, endpoint, transport, pacer, defaults)
        finally:
            await transport.close()

    def fingerprint(self, secrets: Secrets) -> Fingerprint:
        """A run stays on the server that it began with, whatever its variables say later."""
        moved = Problem(
            f"the URL of `{self.agent.name}` now resolves to another origin than when the run began",
            "Set the variables in its `http.url` as they were, or start a new run.",
        )
        return Fingerprint(self._http.url, origin_hash(self._http, secrets), moved)

    def problems(self, secrets: Secrets | None) -> Iterator[Problem]:
        yield from endpoint_problems(self._http, self.agent.holds_conversations, secrets)
        yield from self._protocol_problems()

    def warnings(self) -> Iterator[Problem]:
        config = self.agent.config
        yield from endpoint_warnings(self._http)
        for key, value in config.items():
            place = ("config", key)
            if key not in OWN_CONFIG_KEYS and (meant := difflib.get_close_matches(key, OWN_CONFIG_KEYS, 1, 0.85)):
                yield Problem(f"`{key}` is passed on to the agent as it is", f"Did you mean `{meant[0]}`?", place)
            if key not in ("system_prompt", "user_template") and (reference := REFERENCE.search(dump(value))):
                remedy = "Variables are read only in `http.url` and `http.headers`. For other values, use `--set`."
                yield Problem(f"`{reference[0]}` is sent as written", remedy, place)
        if "body" in config and "request_format" not in config:
            remedy = "Add `request_format: template`."
            yield Problem("`body` is not used as the request's body", remedy, ("config", "body"))
        if self._format in protocol_names():
            yield from protocol_class(self._format).warnings(self.agent)

    def learn_secrets(self, secrets: Secrets) -> None:
        learn_credentials(self._http, secrets)

    def message_format(self) -> MessageFormat | None:
        faults = chain(self._protocol_problems(), header_problems(self._http, self.agent.holds_conversations, None))
        return None if any(faults) else self._protocol

    def case_problems(self, case: Case) -> Iterable[Problem]:
        return self._protocol.case_problems(case)

    def rehearse(self, turns: Iterable[Turn]) -> None:
        for turn in turns if self._headers or self._protocol.has_templates else ():
            self._protocol.encode(turn)
            for header in self._headers:
                header.render(turn, {})

    @cached_property
    def _protocol(self) -> WireProtocol:
        return protocol_class(self._format)(self.agent)

    @cached_property
    def _headers(self) -> list[HeaderTemplate]:
        return list(header_templates(self._http).values())

    def _protocol_problems(self) -> Iterable[Problem]:
        if self._format in protocol_names():
            protocol = protocol_class(self._format)
            if self.agent.response != ResponseMapping() and not protocol.reads_mapping:
                return [Problem(f"`{self._format}` reads its replies by itself", "Remove `response`.", ("response",))]
            return protocol.problems(self.agent)
        name = as_text(self._format)
        containing = [known for known in protocol_names() if name and name.lower() in known]
        remedy = f"Did you mean `{containing[0]}`?" if len(containing) == 1 else suggest(name, protocol_names())
        return [Problem(f"unknown request format {quote(self._format)}", remedy, ("config", "request_format"))]


class HttpTarget:
    def __init__(
        self, protocol: WireProtocol, endpoint: Endpoint, transport: "Transport", pacer: Pacer, defaults: Defaults
    ) -> None:
        self.message_format: MessageFormat = protocol
        self._protocol = protocol
        self._endpoint = endpoint
        self._transport = transport
        self._pacer = pacer
        self._defaults = defaults

    async def call(self, turn: Turn) -> Reply:
        body = dump(self._protocol.encode(turn).body).encode()
        response = await self._send(body, self._endpoint.case_headers(turn), turn.meter)
        turn.meter.is_web_page |= is_web_page(response.text)
        try:
            knows_when_done = bool(self._protocol.agent.response.ok_when)
            if cause := statuses.why_no_answer(response.status, knows_when_done=knows_when_done):
                raise CallError("bad_reply", cause, error_body(response.text, response.content_type))
            return await self._protocol.decode(response)
        except CallError as error:
            self._count_failed_call(error.body, turn.meter)
            raise

    async def _send(self, body: bytes, headers: dict[str, str] | None, meter: Meter) -> HttpResponse:
        """Gives a response with a status of success, sending again while back-pressure is worth waiting out."""
        pacer, resends = self._pacer, 0
        while True:
            ticket = await pacer.enter(urgent=bool(resends or meter.answered_calls))
            meter.http_status, earlier_ms, started = None, meter.latency_ms, perf_counter()
            try:
                response = await self._transport.send(body, headers)
                meter.http_status = status = response.status
                if 200 <= status < 300:
                    pacer.speed_up()
                    return response
                refusal = error_body(response.text, response.content_type)
                self._count_failed_call(refusal, meter)
                raise_if_out_of_quota(refusal, status)
                if not statuses.is_back_pressure(status, response.headers, refusal):
                    raise statuses.status_error(status, refusal)
                pacer.slow_down(ticket)
            finally:
                elapsed = perf_counter() - started
                meter.latency_ms = round(earlier_ms + elapsed * 1000, 3)
                pacer.leave()

            resends += 1
            meter.throttled_secs += elapsed
            patience_secs = self._defaults.max_throttled_secs - meter.throttled_secs
            requested = statuses.requested_wait(response.headers)
            if cause := self._why_not_wait(requested, patience_secs):
                raise CallError("throttled", f"{statuses.status_name(status)} {cause}", refusal)
            wait = throttle_wait(requested, resends, patience_secs)
            meter.latency_ms = earlier_ms
            meter.throttled_count += 1
            meter.throttled_secs += wait
            await asyncio.sleep(wait)

    def _why_not_wait(self, requested: float | None, patience_secs: float) -> str | None:
        limit_secs = self._defaults.max_throttled_secs
        limit = f"`defaults.max_throttled_secs` ({limit_secs:g} s)"
        if patience_secs <= 0:
            return f"for longer than {limit}"
        # A wait that outlasts this attempt is still worth sitting out, if a later attempt can reach its end.
        if requested and requested > limit_secs * self._defaults.max_attempts:
            return f"with a `Retry-After` far beyond {limit}: try later, or raise that limit"
        return None

    def _count_failed_call(self, body: Json, meter: Meter) -> None:
        """What a failed call does not report counts as zero. A stream's events report running totals."""
        reports = map(self._protocol.tokens_in, [body, *body] if isinstance(body, list) else [body])
        input_tokens, output_tokens = (max(count or 0 for count in counts) for counts in zip(*reports, strict=True))
        if input_tokens or output_tokens:
            meter.tokens.append((input_tokens, output_tokens))
