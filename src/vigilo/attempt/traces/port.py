"""Whether the receiver's port can be had. Nothing heavy is imported here, since every run's checks use it."""

import os
import socket
from collections.abc import Iterator

from vigilo.model.errors import Problem
from vigilo.model.profile import Traces


def listen(traces: Traces) -> socket.socket:
    """Raises OSError."""
    family = socket.AF_INET6 if ":" in traces.host else socket.AF_INET
    return socket.create_server((traces.host, traces.port), family=family, backlog=1024)


def port_problems(traces: Traces) -> Iterator[Problem]:
    try:
        listen(traces).close()
    except OSError as error:
        yield cannot_listen(traces, error)


def cannot_listen(traces: Traces, error: OSError) -> Problem:
    cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "the host is not known"
    remedy = "Stop the collector or the other run that has it, or choose another `port` or `host`."
    return Problem(f"spans cannot be received on {traces.host}, port {traces.port}: {cause}", remedy, ("traces",))
