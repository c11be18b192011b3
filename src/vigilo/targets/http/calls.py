"""One call to an agent behind a URL: its requests, its time, and the waits that back-pressure asks for."""

import asyncio
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING

from vigilo.model.jsonvalue import Json, dump
from vigilo.model.profile import Defaults
from vigilo.targets.base import CallError, MessageFormat, Reply, Turn
from vigilo.targets.http import statuses
from vigilo.targets.http.bodies import error_body
from vigilo.targets.http.endpoint import Endpoint
from vigilo.targets.http.pacing import Pacer, throttle_wait
from vigilo.targets.http.streams import StreamReader
from vigilo.targets.http.wire import MALFORMED, HttpRequest, HttpResponse, WireProtocol
from vigilo.targets.replies.failures import is_web_page

if TYPE_CHECKING:
    from vigilo.targets.http.transport import Transport


@dataclass
class HttpTarget:
    protocol: WireProtocol
    endpoint: Endpoint
    transport: "Transport"
    pacer: Pacer
    defaults: Defaults

    def __post_init__(self) -> None:
        self.message_format: MessageFormat = self.protocol

    async def call(self, turn: Turn) -> Reply:
        exchange = _Exchange(self, turn)
        try:
            reply = await self.protocol.call(turn, exchange)
        except CallError as error:
            exchange.count_failed_call(error.body)
            raise
        except MALFORMED as error:
            name = self.protocol.agent.config.get("request_format")
            message = f"the reply is not as `{name}` has it: check `request_format`, and the path in `http.url`"
            raise CallError("bad_reply", message, exchange.last_body or repr(error)) from None
        finally:
            exchange.leave()
        reply.first_token_ms = exchange.first_token_ms
        return reply


class _Exchange:
    """Keeps its place among the calls in flight from its first request to its last, unless it is told to wait."""

    def __init__(self, target: HttpTarget, turn: Turn) -> None:
        self.first_token_ms: float | None = None
        self._target, self._turn, self._meter = target, turn, turn.meter
        self._ticket: int | None = None
        self._spent_secs = 0.0
        self._stream: StreamReader | None = None
        self._response: HttpResponse | None = None

    @property
    def last_body(self) -> Json:
        if self._stream and (event := self._stream.last_event):
            return event
        return self._response and error_body(self._response.text, self._response.content_type)

    async def send(self, request: HttpRequest) -> HttpResponse:
        endpoint, pacer, meter = self._target.endpoint, self._target.pacer, self._meter
        url, headers = endpoint.case_url(self._turn, request.path), endpoint.case_headers(self._turn)
        if self._turn.traceparent and self._target.protocol.sends_traceparent:
            headers = (headers or {}) | {"traceparent": self._turn.traceparent}
        body, resends = None if request.body is None else dump(request.body).encode(), 0
        while True:
            if self._ticket is None:
                self._ticket = await pacer.enter(urgent=bool(resends or meter.answered_calls))
                if self._turn.before_sending:
                    await self._turn.before_sending()
            earlier_secs = self._spent_secs
            self._stream = StreamReader(request.reducer) if request.reducer else None
            response = await self._timed_send(url, body, headers)
            if 200 <= (status := response.status) < 300:
                pacer.speed_up()
                meter.is_web_page |= is_web_page(response.text)
                if cause := statuses.why_no_answer(status, knows_when_done=self._target.protocol.takes_202):
                    raise CallError("bad_reply", cause, self.last_body)
                return response
            said = self.last_body
            if self._target.protocol.takes_filtered and statuses.is_filtered(status, said):
                return response
            statuses.raise_unless_back_pressure(status, response.headers, said)
            pacer.slow_down(self._ticket)
            self.leave()
            await self._wait_after_refusal(response, said, self._spent_secs - earlier_secs, resends := resends + 1)

    async def pause(self, secs: float) -> None:
        started = perf_counter()
        await asyncio.sleep(min(secs, self._secs_left()))
        self._spend(perf_counter() - started)

    def leave(self) -> None:
        if self._ticket is not None:
            self._ticket = None
            self._target.pacer.leave()

    def count_failed_call(self, body: Json) -> None:
        bodies = [body, *body] if isinstance(body, list) else [body]
        if self._stream:
            bodies.append(self._stream.reducer.body())
        self._meter.count_failed_call(*map(self._target.protocol.tokens_in, bodies))

    async def _timed_send(self, url: str, body: bytes | None, headers: dict[str, str] | None) -> HttpResponse:
        stream, secs_left = self._stream, self._secs_left()
        self._response, started = None, perf_counter()
        try:
            self._response = response = await self._target.transport.send(url, body, headers, secs_left, stream)
        finally:
            ended = (stream and stream.done_at) or perf_counter()
            self._meter.http_status = self._response.status if self._response else stream.status if stream else None
            self._spend(ended - started)
        if stream and response.reducer:
            before_end = max(0.0, ended - (stream.first_output_at or ended))
            self.first_token_ms = round((self._spent_secs - before_end) * 1000, 3)
        return response

    async def _wait_after_refusal(
        self, refusal: HttpResponse, said: Json, refused_after_secs: float, resends: int
    ) -> None:
        meter, defaults = self._meter, self._target.defaults
        meter.throttled_secs += refused_after_secs
        patience_secs = defaults.max_throttled_secs - meter.throttled_secs
        requested = statuses.requested_wait(refusal.headers, said)
        if cause := _why_not_wait(requested, patience_secs, defaults):
            raise CallError("throttled", f"{statuses.status_name(refusal.status)} {cause}", said)
        self.count_failed_call(said)
        wait = throttle_wait(requested, resends, patience_secs)
        self._spend(-refused_after_secs)
        meter.throttled_count += 1
        meter.throttled_secs += wait
        await asyncio.sleep(wait)

    def _secs_left(self) -> float:
        transport = self._target.transport
        if (left := transport.timeout_secs - self._spent_secs) <= 0:
            raise transport.too_late()
        return left

    def _spend(self, secs: float) -> None:
        self._spent_secs += secs
        self._meter.latency_ms = round(self._meter.latency_ms + secs * 1000, 3)


def _why_not_wait(requested: float | None, patience_secs: float, defaults: Defaults) -> str | None:
    limit = f"`defaults.max_throttled_secs` ({defaults.max_throttled_secs:g} s)"
    if patience_secs <= 0:
        return f"for longer than {limit}"
    # A wait that outlasts this attempt is still worth sitting out, if a later attempt can reach its end.
    if requested and requested > defaults.max_throttled_secs * defaults.max_attempts:
        return f"with a `Retry-After` far beyond {limit}: try later, or raise that limit"
    return None
