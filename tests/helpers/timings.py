"""The timings that tests run with, in this process and in those that `Project.start` starts."""

from dataclasses import asdict

from vigilo.support.timings import Timings

REAL = asdict(Timings())

# Only polls and pauses are shortened. A limit that a slow machine could overrun keeps its real value.
SHORT = {
    "first_backoff": 0.01,
    "first_task_poll": 0.01,
    "cancel_poll": 0.1,
    "watch_poll": 0.05,
    "store_retry": 0.1,
    "owner_poll": 0.1,
    "heartbeat": 0.25,
    "longest_activity_retry": 0.5,
    "queue_poll": 0.1,
    "slow_loading": 0.5,
    "no_worker_notice": 0.5,
    "outage_retry": 0.25,
    # Overrunning these two only makes Temporal offer the workflow's step again.
    "workflow_task_timeout": 3.0,
    "sticky_timeout": 1.0,
}
