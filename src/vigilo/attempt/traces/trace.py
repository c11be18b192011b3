"""The spans of one attempt as they come in, and when they are whole."""

import asyncio
import secrets
from contextlib import suppress
from time import monotonic

from opentelemetry.proto.trace.v1.trace_pb2 import Span as WireSpan

from vigilo.attempt.traces.otlp import Span, read_span
from vigilo.model.limits import MAX_TRACE_BYTES, MAX_TRACE_SPANS, MIB
from vigilo.targets.base import CallError

_NO_SPAN = (
    "no span of the attempt's trace came: have the agent export OTLP over HTTP to `agent.traces`, "
    "and continue the `traceparent` that it is sent"
)


class Trace:
    def __init__(self) -> None:
        self.id = secrets.token_bytes(16)
        self.spans: dict[str, Span] = {}
        self._root_id = secrets.token_hex(8)
        self.traceparent = f"00-{self.id.hex()}-{self._root_id}-01"
        self._size = 0
        self._flaw: str | None = None
        self._changed_at = 0.0
        self._changed = asyncio.Event()

    def add(self, exported: WireSpan) -> None:
        """An exporter that got no answer sends its spans again."""
        if self._flaw or (span := read_span(exported)) == self.spans.get(span.id):
            return None
        if span.id in self.spans or span.id == self._root_id:
            return self.spoil("two spans of the trace have the same id: have the agent give each a random one")
        self._size += exported.ByteSize()
        if len(self.spans) == MAX_TRACE_SPANS or self._size > MAX_TRACE_BYTES:
            return self.spoil(f"the trace has more than {MAX_TRACE_SPANS:,} spans, or {MAX_TRACE_BYTES // MIB} MiB")
        self.spans[span.id] = span
        self._changed_at = monotonic()
        return self._changed.set()

    def spoil(self, flaw: str) -> None:
        self._flaw = self._flaw or flaw
        self._changed.set()

    async def wait_until_whole(self, quiet_secs: float, timeout_secs: float) -> None:
        """Waits, once the reply is in, until no span is missing and none has come for a while. Raises CallError."""
        # Spans that came early say nothing of those that the exporter still holds.
        self._changed_at = monotonic()
        deadline = self._changed_at + timeout_secs
        while not self._flaw:
            lack, now = self._lack(), monotonic()
            quiet_at = self._changed_at + quiet_secs
            if not lack and now >= quiet_at:
                return
            if now >= deadline and (lack or self._changed_at > deadline):
                raise CallError("trace", lack or "spans of the trace were still coming at `traces.timeout_secs`")
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), (deadline if lack else quiet_at) - now)
        raise CallError("trace", self._flaw)

    def _lack(self) -> str | None:
        if not self.spans:
            return _NO_SPAN
        children: dict[str, list[str]] = {}
        for span in self.spans.values():
            children.setdefault(span.parent_id, []).append(span.id)
        # Walking down from the top also leaves out spans that name each other as parents.
        pending = [self._root_id]
        while pending:
            pending += children.pop(pending.pop(), ())
        return "the trace is not whole: the parent of one of its spans never came" if children else None
