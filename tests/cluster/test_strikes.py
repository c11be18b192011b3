"""Whose fault it is when a worker dies, and what a frozen one leaves behind."""

import asyncio

import psycopg
import pytest

from tests.helpers.project import cases, dataset, profile
from tests.helpers.waiting import until
from vigilo.cluster.activities import supervised
from vigilo.cluster.workload import Workload
from vigilo.runner.engine.finishing import cancel
from vigilo.runner.prepare.new_run import prepare_test
from vigilo.runner.prepare.request import Observer, Request
from vigilo.store import workers
from vigilo.store.engine import locks
from vigilo.store.engine.database import Store


class Queued:
    def __init__(self, store):
        request = Request(profile=profile("http://127.0.0.1:1/"), dataset=dataset(cases(4)))
        new = prepare_test(store, request, Observer(), chunk_size=2)
        new.queue(store)
        self.store, self.run_id = store, new.document.run_id

    def take(self, alone=True):
        with self.store.writing() as db:
            return workers.take(db, self.run_id, 0, alone=alone)

    def let_go(self, completed=False):
        with self.store.writing() as db:
            workers.let_go(db, self.run_id, 0, completed=completed)

    def advance(self, position):
        with self.store.writing() as db:
            db.exec_driver_sql(f"UPDATE executions SET attempt_count = attempt_count + 1 WHERE position = {position}")


@pytest.fixture
def queued(postgres):
    with Store(postgres.new_store()) as store:
        yield Queued(store)


def test_three_deaths_without_progress_fail_a_chunk_for_good(queued):
    assert [queued.take() for _ in range(4)] == ["taken", "taken", "taken", "failed"]
    queued.let_go()
    assert queued.take() == "failed"


def test_after_one_such_death_a_chunk_is_only_taken_alone(queued):
    assert [queued.take(alone=False) for _ in range(5)] == ["taken"] + ["suspect"] * 4
    assert queued.take() == "taken"


def test_progress_in_the_chunk_itself_clears_its_strikes(queued):
    for _ in range(3):
        queued.take()
    queued.advance(1)
    assert [queued.take(alone=False), queued.take(), queued.take()] == ["taken"] * 3
    queued.advance(2)
    assert queued.take() == "failed"


def test_a_worker_that_was_given_up_for_dead_takes_its_strike_back(queued):
    queued.take()
    for _ in range(5):
        assert queued.take() == "taken"
        queued.let_go()


def test_nobody_needs_a_completed_chunk(queued):
    queued.take()
    queued.let_go(completed=True)
    assert queued.take() == "needless"
    with queued.store.reading() as db:
        assert workers.unfinished(db, queued.run_id, 10) == [(1, 2, 4)]


def test_the_chunks_of_a_finished_run_never_change(queued):
    queued.take()
    cancel(queued.store, queued.run_id)
    queued.let_go(completed=True)
    assert queued.take() == "needless"
    with queued.store.reading() as db:
        assert db.exec_driver_sql("SELECT DISTINCT status FROM chunks").all() == [("cancelled",)]


async def test_a_suspect_chunk_shares_its_worker_with_no_other():
    workload, inside, company = Workload(8), set(), {}

    async def work(name, alone):
        async with workload.working(alone=alone):
            inside.add(name)
            for _ in range(5):
                await asyncio.sleep(0)
                company.setdefault(name, set()).update(inside - {name})
            inside.remove(name)

    await asyncio.gather(work("a", False), work("b", False), work("x", True), work("y", True), work("c", False))
    assert company == {"a": {"b"}, "b": {"a"}, "x": set(), "y": set(), "c": set()}


async def test_the_text_of_an_internal_error_goes_to_the_log_and_not_to_temporal():
    from temporalio.api.failure.v1 import Failure
    from temporalio.converter import default
    from temporalio.exceptions import ApplicationError

    logged, failure, quoted = [], Failure(), "confidential"
    with pytest.raises(ApplicationError) as raised:
        async with supervised(logged.append):
            raise ValueError(quoted)
    await default().encode_failure(raised.value, failure)
    assert "ValueError" in failure.message
    assert quoted not in str(failure)
    assert quoted in logged[0]


def test_a_writer_that_froze_in_the_middle_of_a_batch_loses_its_locks(queued):
    url = queued.store.url.render_as_string(hide_password=False)
    frozen, bystander = psycopg.connect(url), psycopg.connect(url)
    bystander.execute("SELECT pg_advisory_xact_lock_shared(%s)", [locks.advisory_key("another run")])
    frozen.execute("SELECT pg_advisory_xact_lock_shared(%s)", [locks.advisory_key(queued.run_id)])
    frozen.pgconn.enter_pipeline_mode()
    frozen.pgconn.send_query_params(b"UPDATE executions SET attempt_count = 1", [])
    frozen.pgconn.send_flush_request()
    frozen.pgconn.flush()

    def is_alive_after_eviction(secs):
        with queued.store.writing() as db:
            locks.evict_frozen_holders(db, queued.run_id, secs)
            state = f"SELECT state FROM pg_stat_activity WHERE pid = {frozen.pgconn.backend_pid}"
            return db.exec_driver_sql(state).scalar()

    until(lambda: is_alive_after_eviction(3600) == "active")
    until(lambda: not is_alive_after_eviction(0.01))
    assert cancel(queued.store, queued.run_id).status == "cancelled"
    assert bystander.execute("SELECT 1").fetchall() == [(1,)]
    for connection in (frozen, bystander):
        connection.close()
