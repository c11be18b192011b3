"""Rate caps hold for the run as a whole."""

import pytest

from tests.cluster.agents import Metered
from tests.helpers.project import EXACT_MATCH, cases, echo, profile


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


def test_requests_per_minute_holds_across_chunks_and_workers(cluster, serve):
    agent = Metered(allowed=0)
    url = serve(agent).url
    cluster.write(profile(url, agent={"http": {"url": url, "requests_per_minute": 120}}), cases(6))
    cluster.queue(chunk_size=1)
    two_workers(cluster)
    agent.open()
    assert cluster.watch().code == 0
    assert min(later - earlier for earlier, later in zip(agent.times, agent.times[1:], strict=False)) >= 0.49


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
