"""Completes an attempt with its trace."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from vigilo.attempt.failures import record_failure
from vigilo.attempt.run import AttemptResult, AttemptSettings, add_figures, usage_of
from vigilo.attempt.traces.evidence import TraceEvidence
from vigilo.attempt.traces.receiver import Receiver, open_receiver
from vigilo.attempt.traces.trace import Trace
from vigilo.model.profile import Traces
from vigilo.targets.base import CallError
from vigilo.targets.exporter import quiet_secs


@dataclass(frozen=True, slots=True)
class Tracing:
    receiver: Receiver
    quiet_secs: float
    timeout_secs: float

    async def complete(
        self, result: AttemptResult, trace: Trace, call_count: int, settings: AttemptSettings
    ) -> AttemptResult:
        """Takes an attempt that got its reply in `call_count` calls. It fails if its trace does not come whole."""
        attempt, output = result
        assert output
        try:
            await trace.wait_until_whole(self.quiet_secs, self.timeout_secs)
        except CallError as error:
            record_failure(attempt, error, settings.secrets)
            return AttemptResult(attempt, None)
        # Each span is scrubbed by itself, since a secret does not run on from one to another.
        evidence = TraceEvidence(map(settings.secrets.scrub_inherited_too, trace.spans.values()))
        evidence.add_to(output, call_count)
        usage, (input_tokens, output_tokens) = attempt.usage, evidence.tokens()
        if usage.input_tokens is None or usage.output_tokens is None:
            counts = (
                input_tokens if usage.input_tokens is None else usage.input_tokens,
                output_tokens if usage.output_tokens is None else usage.output_tokens,
            )
            attempt.usage = usage_of([counts], settings.pricing)
            add_figures(output, attempt)
        return result


@asynccontextmanager
async def open_tracing(traces: Traces, *, is_started: bool) -> AsyncIterator[Tracing]:
    """`is_started` says that Vigilo started the agent. Raises InputError if the port cannot be had."""
    async with open_receiver(traces) as receiver:
        yield Tracing(receiver, quiet_secs(traces, is_started=is_started), traces.timeout_secs)
