"""A worker that froze for so long that its chunks moved, and then goes on."""

import signal

import pytest

from tests.cluster.agents import Metered, named_worker, naming_workers
from tests.helpers.project import cases, profile
from tests.helpers.waiting import until

CONCURRENCY = 8


@pytest.fixture
def agent(cluster, serve, timings, monkeypatch):
    """Holds the calls of a queued run of one chunk."""
    timings(heartbeat=1, heartbeat_timeout=5, idle_writer=3)
    monkeypatch.setenv("WORKER", "creator")
    agent = Metered(allowed=0)
    url = serve(agent).url
    cluster.write(profile(url, agent=naming_workers(url), defaults={"request_timeout_secs": 280}), cases(100))
    cluster.create()
    return agent


def frozen_worker(cluster, agent):
    worker = named_worker(cluster, "frozen", "--concurrency", CONCURRENCY)
    agent.await_waiting(CONCURRENCY)
    worker.send_signal(signal.SIGSTOP)
    return worker


def test_only_the_calls_that_were_under_way_are_repeated(cluster, agent):
    frozen = frozen_worker(cluster, agent)
    agent.answer(CONCURRENCY)
    named_worker(cluster, "steady", "--concurrency", CONCURRENCY)
    agent.answer(60)
    until(lambda: cluster.status()["passed_execution_count"] == 60)

    frozen.send_signal(signal.SIGCONT)
    agent.open()

    assert cluster.watch().code == 0
    cluster.await_log(frozen, "Left run")
    assert agent.calls.total() == 100 + CONCURRENCY


def test_it_goes_on_with_a_run_that_nobody_else_took(cluster, agent):
    frozen = frozen_worker(cluster, agent)
    run_id = cluster.status()["run_id"]
    until(lambda: "TIMEOUT_TYPE_HEARTBEAT" in cluster.temporal.histories(run_id)[0].to_json())

    frozen.send_signal(signal.SIGCONT)
    agent.open()

    assert cluster.watch().code == 0
    assert agent.calls.total() <= 100 + CONCURRENCY
    assert "froze" in cluster.log(frozen)
