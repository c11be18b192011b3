"""The OTLP server that hands each span to its attempt's trace."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web

from vigilo.attempt.traces.otlp import exported_spans
from vigilo.attempt.traces.port import cannot_listen, listen
from vigilo.attempt.traces.trace import Trace
from vigilo.model.errors import InputError
from vigilo.model.limits import MAX_TRACE_BYTES, MIB
from vigilo.model.profile import Traces
from vigilo.targets.base import CallError
from vigilo.targets.http.compression import decompressed

_UNREADABLE = (
    "an export of spans could not be read: "
    f"have the agent send OTLP as protobuf or JSON, in batches of at most {MAX_TRACE_BYTES // MIB} MiB"
)


class Receiver:
    def __init__(self) -> None:
        self._open: dict[bytes, Trace] = {}

    @contextmanager
    def new_trace(self) -> Iterator[Trace]:
        trace = Trace()
        self._open[trace.id] = trace
        try:
            yield trace
        finally:
            del self._open[trace.id]

    async def receive(self, request: web.Request) -> web.Response:
        is_json = request.content_type == "application/json"
        # An exporter that is given one endpoint sends its metrics and logs there too.
        if request.match_info["signal"] == "traces":
            try:
                body = decompressed(await request.read(), request.headers.get("Content-Encoding", ""))
                spans = exported_spans(body, is_json=is_json)
            except (ValueError, CallError, ConnectionError, web.HTTPRequestEntityTooLarge, web.RequestPayloadError):
                return self._refuse()
            for span in spans:
                if trace := self._open.get(span.trace_id):
                    trace.add(span)
        return web.json_response({}) if is_json else web.Response(content_type="application/x-protobuf")

    def _refuse(self) -> web.Response:
        """The export may have held spans of any open trace, which would look whole without them."""
        for trace in self._open.values():
            trace.spoil(_UNREADABLE)
        return web.Response(status=400, text=_UNREADABLE)


@asynccontextmanager
async def open_receiver(settings: Traces) -> AsyncIterator[Receiver]:
    """Raises InputError if the port cannot be had."""
    receiver, app = Receiver(), web.Application(client_max_size=MAX_TRACE_BYTES)
    app.router.add_post("/v1/{signal:traces|metrics|logs}", receiver.receive)
    runner = web.AppRunner(app, access_log=None, auto_decompress=False, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.SockSite(runner, listen(settings), backlog=1024).start()
        except OSError as error:
            raise InputError(cannot_listen(settings, error)) from None
        yield receiver
    finally:
        await runner.cleanup()
