"""Workers that die or freeze, and servers that restart."""

import signal

import pytest
from temporalio.api.enums.v1 import EventType, TimeoutType

from tests.cluster.agents import Metered, named_worker, naming_workers
from tests.helpers.cluster import Cluster, TemporalServer
from tests.helpers.project import case, case_id, cases, echo, ended, profile
from tests.helpers.waiting import until
from vigilo.runner.prepare.new_run import prepare_test
from vigilo.runner.prepare.request import Observer, Request
from vigilo.store.engine.database import Store
from vigilo.support.timings import TIMINGS

TIMED_OUT = EventType.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT

POISON = """
import os, signal
from vigilo import Evaluator, Finding

# It is read now, since an orphan's parent is a process that the test did not start.
WORKER = os.getppid()

class Poison(Evaluator, ref="acme/poison:1.0.0"):
    def evaluate(self, case, actual):
        if case.input == "poison":
            os.kill(WORKER, signal.SIGKILL)
        return Finding.check(True)
"""


@pytest.fixture
def fragile(tmp_path, own_postgres):
    """With servers of its own, which the test may stop."""
    with TemporalServer() as temporal:
        cluster = Cluster(tmp_path, own_postgres.new_store(), temporal)
        cluster.postgres = own_postgres
        yield cluster
        cluster.close()
        cluster.print_logs()


def test_three_workers_finish_through_a_kill_a_freeze_and_a_restart_of_each_server(fragile, serve, monkeypatch):
    monkeypatch.setenv("WORKER", "creator")
    agent = Metered(allowed=0)
    url = serve(agent).url
    listed = [case(number, expected="wrong") if number % 50 == 7 else case(number) for number in range(300)]
    fragile.write(profile(url, agent=naming_workers(url), defaults={"request_timeout_secs": 280}), listed)
    run_id = fragile.queue(chunk_size=20, heartbeat_timeout_secs=5)
    killed, frozen, steady = (named_worker(fragile, name, "--concurrency", 4) for name in "abc")
    watching = fragile.start("run", "watch", run_id, *fragile.address, "--json")
    agent.await_waiting(12)
    assert any(" done" in line for line in watching.stderr)

    agent.answer(20)
    until(lambda: agent.waiting["a"] and agent.waiting["b"])
    killed.kill()
    frozen.send_signal(signal.SIGSTOP)
    agent.answer(40)

    until(lambda: agent.waiting["c"] == 4)
    fragile.postgres.stop()
    agent.allowed += 2
    fragile.await_log(steady, "Waiting, since the store")
    fragile.postgres.start()
    agent.answer(40)

    fragile.temporal.stop()
    fragile.temporal.start()
    agent.answer(120)
    frozen.send_signal(signal.SIGCONT)
    agent.open()

    watched = ended(watching)
    counts = [watched.json[f"{name}_execution_count"] for name in ("passed", "failed", "errored")]
    assert (watched.code, watched.json["status"], counts) == (1, "completed", [294, 6, 0])
    for table in ("attempts", "evaluator_results"):
        assert fragile.query(f"SELECT count(*), count(DISTINCT position) FROM {table}") == [(300, 300)]
    assert (frozen.poll(), steady.poll()) == (None, None)


def test_replies_outlast_a_store_outage_and_a_run_outlasts_its_workflow(fragile, serve, timings):
    timings(workflow_poll=1)
    agent = Metered(allowed=0)
    fragile.write(profile(serve(agent).url, defaults={"request_timeout_secs": 280}), cases(12))
    fragile.queue(chunk_size=12)
    worker = fragile.worker("--concurrency", 4)
    agent.await_waiting(4)

    fragile.postgres.stop()
    agent.answer(4)
    fragile.await_log(worker, "Waiting, since the store")
    fragile.postgres.start()
    agent.await_waiting(4)
    assert (fragile.status()["passed_execution_count"], set(agent.calls.values())) == (4, {1})

    fragile.temporal.stop()
    fragile.temporal.start(forgetting=True)
    agent.open()
    until(lambda: fragile.status()["gate_status"] == "pass")

    fragile.temporal.stop()
    worker.terminate()
    assert ended(worker).code == 0


def test_a_dead_workers_chunk_moves_in_30_s_even_to_a_busy_worker_and_repeats_only_its_calls_under_way(
    cluster, serve, real_timings
):
    agent = Metered(allowed=3)
    cluster.write(profile(serve(agent).url, defaults={"request_timeout_secs": 280}), cases(100))
    run_id = cluster.queue(chunk_size=10)
    first = cluster.worker("--concurrency", 2)
    agent.await_waiting(2)
    cluster.worker("--concurrency", 2)
    agent.await_waiting(4)
    first.kill()
    # A strike stands for each chunk in hand: the second worker's own, and the one that it took over.
    in_hand = "SELECT count(*), max(progress) FROM chunks WHERE strikes > 0"
    until(lambda: cluster.query(in_hand) == [(2, 6)])
    agent.open()

    assert cluster.watch().code == 0
    assert agent.calls.total() == 102
    # It moved as soon as its heartbeats were missed, which at worst a step of the workflow delays.
    events = cluster.temporal.histories(run_id)[0].events
    (lost,) = (each.activity_task_timed_out_event_attributes for each in events if each.event_type == TIMED_OUT)
    assert lost.failure.timeout_failure_info.timeout_type == TimeoutType.TIMEOUT_TYPE_HEARTBEAT
    silence = events[lost.scheduled_event_id - 1].activity_task_scheduled_event_attributes.heartbeat_timeout.seconds
    assert silence == 15
    assert TIMINGS.idle_writer < silence <= 30 - TIMINGS.sticky_timeout - TIMINGS.workflow_task_timeout


def test_a_chunk_that_kills_every_worker_fails_the_run_and_no_other_is_blamed(cluster, serve):
    cluster.save("poison.py", POISON)
    binding, url = {"ref": "acme/poison:1.0.0", "dimension": "quality"}, serve(echo).url
    cluster.write(profile(url, [binding], evaluator_paths=["poison.py"]), [case(0, input="poison")])
    poisoned = cluster.queue(chunk_size=1, heartbeat_timeout_secs=3)
    cluster.write(listed=cases(2))
    innocent = cluster.queue(chunk_size=1, heartbeat_timeout_secs=3)

    def is_over():
        return not cluster.query("SELECT 1 FROM runs WHERE gate_status = 'unknown'")

    deaths = 0
    while not is_over():
        worker = cluster.worker("--evaluator-path", "poison.py")
        until(lambda worker=worker: worker.poll() is not None or is_over())
        deaths += worker.poll() is not None

    # A death is not counted if the agent's reply was stored before it.
    assert deaths >= 3
    watched = cluster.watch(poisoned, "--json")
    assert (watched.code, watched.json["status"]) == (3, "failed")
    assert "chunk 0 took its worker down 3 times" in watched.json["stop_reason"]
    assert case_id(0) in watched.json["stop_reason"]
    assert cluster.query("SELECT status FROM chunks WHERE run_id = %s", poisoned) == [("failed",)]
    assert cluster.watch(innocent).code == 0


def test_a_chunk_that_can_never_be_stored_is_not_tried_for_ever(cluster, serve):
    agent = serve(echo)
    cluster.write(profile(agent.url), cases(1))
    with Store(cluster.database_url) as store, store.writing() as db:
        db.exec_driver_sql("ALTER TABLE attempts ADD CONSTRAINT confidential CHECK (false)")
    run_id = cluster.create()
    worker = cluster.worker()
    assert (cluster.watch().code, cluster.status()["status"], len(agent.received)) == (3, "failed", 3)
    assert "confidential" in cluster.log(worker)
    assert "confidential" not in cluster.temporal.histories(run_id)[0].to_json()


def test_a_gate_that_can_never_be_decided_ends_the_run(cluster, serve):
    cluster.write(profile(serve(echo).url), cases(2))
    with Store(cluster.database_url) as store, store.writing() as db:
        db.exec_driver_sql("ALTER TABLE runs ADD CONSTRAINT confidential CHECK (status != 'completed')")
    cluster.create()
    worker = cluster.worker()

    watched = cluster.watch("latest", "--json")

    assert (watched.code, watched.json["status"], watched.json["passed_execution_count"]) == (3, "failed", 2)
    assert "see their logs" in cluster.vigilo("run", "status", "latest").out.replace("\n", " ")
    assert "confidential" in cluster.log(worker)


def test_a_store_that_went_back_to_a_backup_has_its_lost_chunks_done_again(cluster, serve, timings):
    timings(workflow_poll=1)
    agent = Metered(allowed=1)
    cluster.write(profile(serve(agent).url, defaults={"request_timeout_secs": 280}), cases(2))
    cluster.queue(chunk_size=1)
    with Store(cluster.database_url) as store:
        with store.writing() as db:
            db.exec_driver_sql("CREATE TABLE backup AS TABLE executions")
        cluster.worker()
        ((lost,),) = until(lambda: cluster.query("SELECT number FROM chunks WHERE status = 'completed'"))
        with store.writing() as db:
            for table in ("attempts", "evaluator_results", "executions"):
                db.exec_driver_sql(f"DELETE FROM {table} WHERE position = {lost}")
            db.exec_driver_sql(f"INSERT INTO executions SELECT * FROM backup WHERE position = {lost}")
            db.exec_driver_sql(f"UPDATE chunks SET status = 'pending' WHERE number = {lost}")
    agent.open()

    assert (cluster.watch().code, agent.calls.total()) == (0, 3)


def test_a_crash_between_storing_a_run_and_starting_its_workflow_loses_nothing(cluster, serve):
    request = Request(profile=profile(serve(echo).url), dataset={"dataset_id": case_id(0), "cases": cases(3)})
    with Store(cluster.database_url) as store:
        watched, unwatched = (prepare_test(store, request, Observer()) for _ in range(2))
        for new in (watched, unwatched):
            new.queue(store)

    assert cluster.watch(watched.document.run_id, "--timeout", 0).code == 3
    assert cluster.temporal.workflow_status(watched.document.run_id) == "RUNNING"
    cluster.worker()
    until(lambda: cluster.query("SELECT gate_status FROM runs") == [("pass",)] * 2)
