"""How often Vigilo polls, and how long it waits, in seconds. They are in one place so that tests can shorten them."""

from dataclasses import dataclass
from datetime import UTC, datetime


def now() -> str:
    """Gives the time as runs record it."""
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass(slots=True)
class Timings:
    first_backoff: float = 0.5
    """The wait after a first failed attempt. Each later one is twice the last."""
    cancel_poll: float = 0.5
    watch_poll: float = 0.25
    watch_outage_patience: float = 60.0
    """`run watch` waits this long for PostgreSQL or Temporal to come back."""
    store_retry: float = 0.5
    local_outage_patience: float = 10.0
    """Long enough for PostgreSQL to restart. After that the run is better resumed than left hanging in CI."""
    stop_grace: float = 5.0
    """After an early stop, calls that are under way get this long to bring in what they were paid for."""
    stream_close: float = 0.5
    """After a stream's terminal event, a server gets this long to close it. What it sends meanwhile still counts."""
    first_task_poll: float = 0.05
    """The wait before asking after an agent's unfinished task. Each later one is half as long again."""
    longest_task_poll: float = 1.0

    # The store.
    store_silence: float = 5.0
    """Once a command's time is up, or it is interrupted, it gives up on PostgreSQL after a silence this long."""
    statement_cancel: float = 1.0
    idle_writer: float = 10.0
    """This is below `heartbeat_timeout`, so that a frozen worker has lost its locks by the time its chunks move."""
    owner_patience: float = 1.0
    """Taking a run outlasts a passing `is_owned`, and the moment that PostgreSQL takes to notice a dead client."""
    owner_poll: float = 0.5
    owner_retake: float = 3.0
    """A restart of PostgreSQL frees every lock. A live owner has its own back within this time."""
    worker_report: float = 2.0
    worker_absent: float = 10.0
    """A worker whose last report is older than this no longer counts as serving a run."""

    # Temporal.
    temporal_patience: float = 10.0
    heartbeat: float = 1.0
    heartbeat_timeout: float = 15.0
    first_activity_retry: float = 0.5
    longest_activity_retry: float = 3.0
    workflow_task_timeout: float = 10.0
    """A worker that dies while it steps a workflow holds the whole run up for this long."""
    sticky_timeout: float = 3.0
    """A workflow's next step waits this long for the worker that took its last one."""
    workflow_poll: float = 5.0

    # Workers.
    queue_poll: float = 0.25
    chunk_turn: float = 0.1
    """One run's poll gets this long to bring in a chunk before another run's may start."""
    slow_loading: float = 2.0
    no_worker_notice: float = 3.0
    """`run watch` gives a running worker this long to notice a new run."""
    outage_retry: float = 2.0
    refusal_retry: float = 30.0
    """A worker looks again at a run that it refused, since an evaluator's file may have been put back."""
    drain: float = 20.0
    """Calls under way get this long when a worker is told to stop. Kubernetes waits 30 s by default."""
    poller_shutdown: float = 2.0
    """All that is left after a drain is to tell Temporal, which finds out anyway when the heartbeats stop."""

    @property
    def worker_exit(self) -> float:
        """The longest that a worker takes to stop: it drains, and then shuts down a run's two pollers and its own."""
        return self.drain + 3 * self.poller_shutdown + 1


TIMINGS = Timings()
