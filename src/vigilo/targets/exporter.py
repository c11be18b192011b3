"""The settings of OpenTelemetry's exporter in an agent that Vigilo starts, and the wait that follows from them."""

import os
from contextlib import suppress

from vigilo.model.profile import Traces

_ENDPOINT, _TRACES_ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
_DELAY = "OTEL_BSP_SCHEDULE_DELAY"
_USUAL_DELAY_MS, _SHORT_DELAY_MS = 5000, 100
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def exporter_variables(traces: Traces | None) -> dict[str, str]:
    """Gives those that are not set already."""
    if traces is None:
        return {}
    wanted = {_DELAY: str(_SHORT_DELAY_MS)}
    if not (os.environ.get(_ENDPOINT) or os.environ.get(_TRACES_ENDPOINT)):
        host = _ANY_ADDRESS.get(traces.host, traces.host)
        origin = f"http://{f'[{host}]' if ':' in host else host}:{traces.port}"
        wanted |= {_ENDPOINT: origin, _TRACES_ENDPOINT: f"{origin}/v1/traces"}
        wanted["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/protobuf"
    return {name: value for name, value in wanted.items() if not os.environ.get(name)}


def quiet_secs(traces: Traces, *, is_started: bool) -> float:
    """The wait must outlast the exporter's delay between batches. `is_started` says that Vigilo started the agent."""
    delay_ms = _USUAL_DELAY_MS
    if is_started:
        with suppress(ValueError):
            delay_ms = int(os.environ.get(_DELAY) or _SHORT_DELAY_MS)
    return traces.quiet_secs or max(1.0, delay_ms * 1.2 / 1000)
