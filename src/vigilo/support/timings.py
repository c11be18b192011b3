"""How often Vigilo polls, and how long it waits, in seconds. They are in one place so that tests can shorten them."""

from dataclasses import dataclass


@dataclass(slots=True)
class Timings:
    first_backoff: float = 0.5
    """The wait after a first failed attempt. Each later one is twice the last."""
    cancel_poll: float = 0.5
    watch_poll: float = 0.25
    store_retry: float = 0.5
    local_outage_patience: float = 10.0
    """Long enough for PostgreSQL to restart. After that the run is better resumed than left hanging in CI."""
    stop_grace: float = 5.0
    """After an early stop, calls that are under way get this long to bring in what they were paid for."""


TIMINGS = Timings()
