"""Cancelling a run, stopping it early, and draining a worker."""

import pytest
from aiohttp import web

from tests.cluster.agents import Metered
from tests.helpers.project import FILES, cases, echo, ended, profile
from tests.helpers.waiting import until
from vigilo.support.timings import TIMINGS


def test_cancel_ends_the_calls_and_the_workflow_and_leaves_the_worker_fit(cluster, serve):
    agent = Metered(allowed=5)
    cluster.write(profile(serve(agent).url), cases(40))
    run_id = cluster.queue(chunk_size=10)
    worker = cluster.worker("--concurrency", 2)
    agent.await_waiting(2)

    assert cluster.vigilo("run", "cancel", run_id).code == 0
    until(lambda: not agent.waiting.total())
    agent.open()
    until(lambda: cluster.temporal.workflow_status(run_id) == "COMPLETED")
    watched = cluster.watch(run_id, "--json")
    assert (watched.code, watched.json["status"], watched.json["passed_execution_count"]) == (3, "cancelled", 5)
    assert agent.calls.total() == 7
    assert cluster.query("SELECT DISTINCT status FROM chunks") == [("cancelled",)]

    assert cluster.vigilo("run", "delete", run_id).code == 0
    assert cluster.watch(cluster.create()).code == 0
    assert "Traceback" not in cluster.log(worker)


@pytest.mark.parametrize("queued", [False, True])
def test_no_call_starts_two_seconds_after_cancel(cluster, serve, real_timings, queued):
    agent = Metered(allowed=0)
    cluster.write(profile(serve(agent).url, defaults={"request_timeout_secs": 280}), cases(200))
    executing = cluster.worker("--run", cluster.create()) if queued else cluster.start("run", "test", *FILES)
    agent.await_waiting(8)

    assert cluster.vigilo("run", "cancel", "latest").code == 0
    # Until its next poll it may replace the calls that are answered. It must then stop without another reply.
    agent.allowed += 8
    assert ended(executing).code == (0 if queued else 3)
    assert agent.calls.total() <= 8 + 8
    assert TIMINGS.cancel_poll + TIMINGS.queue_poll < 2


def test_the_workflow_of_a_run_that_no_worker_would_take_ends_with_it(cluster, serve, monkeypatch):
    monkeypatch.setenv("AGENT_URL", serve(echo).url)
    cluster.write(profile("${AGENT_URL}"), cases(2))
    run_id = cluster.create()
    cluster.worker()
    until(lambda: "execute_chunk" in cluster.temporal.histories(run_id)[0].to_json())
    cluster.vigilo("run", "cancel", run_id)
    cluster.vigilo("run", "delete", run_id)
    until(lambda: cluster.temporal.workflow_status(run_id) == "COMPLETED")


def test_an_exhausted_quota_stops_the_run_and_retry_finishes_it(cluster, serve):
    agent = serve(lambda _: web.json_response({"error": {"code": "insufficient_quota"}}, status=429))
    cluster.write(profile(agent.url), cases(50))
    run_id = cluster.queue(chunk_size=5)
    worker = cluster.worker("--run", run_id, "--concurrency", 1)
    watched = cluster.watch(run_id)
    assert (watched.code, cluster.status()["status"], ended(worker).code) == (3, "failed", 0)
    assert "vigilo run retry" in watched.out
    assert len(agent.received) == 1

    agent.handler = echo
    assert cluster.vigilo("run", "retry", run_id).code == 0


def test_a_draining_worker_finishes_its_calls_starts_no_more_and_costs_no_strike(cluster, serve):
    agent = Metered(allowed=0)
    cluster.write(profile(serve(agent).url), cases(10))
    run_id = cluster.create()
    worker = cluster.worker("--concurrency", 3, fresh=True)
    agent.await_waiting(3)
    worker.terminate()
    cluster.await_log(worker, "Draining")
    agent.open()
    assert ended(worker).code == 0
    assert (cluster.status()["passed_execution_count"], agent.calls.total()) == (3, 3)
    assert cluster.query("SELECT status, strikes FROM chunks") == [("pending", 0)]
    assert cluster.query("SELECT worker FROM attendance") == []

    cluster.worker()
    assert cluster.vigilo("run", "resume", run_id, *cluster.address).code == 0
    assert set(agent.calls.values()) == {1}
