"""A worker whose PostgreSQL server keeps its connections open, and answers none."""

from tests.cluster.agents import Metered
from tests.helpers.cluster import Cluster
from tests.helpers.freezing import frozen
from tests.helpers.project import cases, ended, profile


def test_a_worker_that_is_told_to_stop_ends_and_another_finishes_the_run(
    tmp_path, own_postgres, temporal, serve, timings, request
):
    timings(drain=1, store_silence=2, heartbeat_timeout=5)
    cluster = Cluster(tmp_path, own_postgres.new_store(), temporal)
    request.addfinalizer(cluster.close)
    agent = Metered(allowed=0)
    cluster.write(profile(serve(agent).url, defaults={"request_timeout_secs": 280}), cases(4))
    cluster.create()
    worker = cluster.worker("--concurrency", 2, fresh=True)
    agent.await_waiting(2)

    with frozen(own_postgres):
        agent.answer(2)
        worker.terminate()
        assert ended(worker).code == 3
    assert "could not drain" in cluster.log(worker)
    assert "Traceback" not in cluster.log(worker)

    agent.open()
    cluster.worker()
    assert (cluster.watch().code, agent.calls.total()) == (0, 6)
