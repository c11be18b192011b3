"""Rate caps hold for the run as a whole."""

import asyncio

import pytest

from tests.cluster.agents import Metered
from tests.helpers.project import EXACT_MATCH, cases, echo, profile
from tests.helpers.waiting import until
from vigilo.cluster.activities import ChunkActivity
from vigilo.cluster.scheduler import Permissions
from vigilo.cluster.workflow import Chunk
from vigilo.cluster.workload import Workload
from vigilo.store.engine.database import Store


def two_workers(cluster):
    for worker in [cluster.worker(), cluster.worker()]:
        cluster.await_log(worker, "Joined")


def test_max_concurrency_is_not_multiplied_by_the_workers(cluster, serve):
    agent, most = Metered(allowed=0), 0
    url = serve(agent).url
    cluster.write(profile(url, agent={"http": {"url": url, "max_concurrency": 2}}), cases(12))
    cluster.queue(chunk_size=4)
    two_workers(cluster)
    for _ in range(6):
        agent.await_waiting(2)
        most = max(most, agent.waiting.total())
        agent.answer(2)
    assert (cluster.watch().code, most) == (0, 2)


def paced(cluster, serve, agent, requests_per_minute):
    """The id of a run of six chunks, with one case in each."""
    url = serve(agent).url
    cluster.write(profile(url, agent={"http": {"url": url, "requests_per_minute": requests_per_minute}}), cases(6))
    return cluster.queue(chunk_size=1)


def test_requests_per_minute_holds_across_chunks_and_workers(cluster, serve):
    agent = Metered(allowed=0)
    run_id = paced(cluster, serve, agent, requests_per_minute=0.01)
    two_workers(cluster)
    first = until(lambda: cluster.temporal.heartbeating(run_id))
    agent.open()

    # The next call is not due for 100 minutes, so the worker that has the second chunk holds it without starting it.
    until(lambda: cluster.temporal.heartbeating(run_id) not in ([], first))
    chunks = cluster.query("SELECT status, strikes FROM chunks ORDER BY number")
    assert (chunks, agent.calls.total()) == ([("completed", 0)] + [("pending", 0)] * 5, 1)


def test_a_paced_run_goes_from_chunk_to_chunk_until_it_ends(cluster, serve):
    agent = Metered(allowed=0)
    paced(cluster, serve, agent, requests_per_minute=1200)
    two_workers(cluster)
    agent.open()
    assert (cluster.watch().code, agent.calls.total()) == (0, 6)


@pytest.mark.parametrize(("orphans", "pauses"), [(False, [0, 0.5, 0.5]), (True, [3.5] * 3)])
def test_a_chunk_waits_out_the_interval_and_the_worker_that_lost_it(cluster, serve, real_timings, orphans, pauses):
    run_id = paced(cluster, serve, echo, requests_per_minute=120)

    async def asked(store, bound):
        work = ChunkActivity(store, bound, None, None, Workload(1), print, orphans)
        return [work.pause_before(Chunk(number, number, number + 1)) for number in range(3)]

    with Store(cluster.database_url) as store:
        assert asyncio.run(asked(store, Permissions([], []).bound(store, run_id))) == pauses


@pytest.mark.parametrize(("cap", "offered"), [({"max_concurrency": 1}, 1), ({}, 3)])
def test_a_judges_cap_also_keeps_the_run_to_one_chunk_at_a_time(cluster, serve, cap, offered):
    agent = Metered(allowed=0)
    judge = {"provider": "local", "name": "judge", "http": {"url": serve(echo).url, **cap}}
    binding = {"ref": "core/llm-judge:1.0.0", "dimension": "quality", "config": {"judge": judge, "preset": "relevance"}}
    cluster.write(profile(serve(agent).url, [EXACT_MATCH, binding]), cases(3))
    run_id = cluster.queue(chunk_size=1)
    cluster.worker()
    agent.await_waiting(offered)
    events = cluster.temporal.histories(run_id)[0].events
    names = [event.activity_task_scheduled_event_attributes.activity_type.name for event in events]
    assert names.count("execute_chunk") == offered
