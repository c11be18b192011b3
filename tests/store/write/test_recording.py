"""An execution is recorded once, and only while its run is unfinished."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import func, select

from tests.helpers.project import cases, dataset, profile
from vigilo.model.attempt import Attempt, Usage
from vigilo.policy.scoring.verdict import Score
from vigilo.runner.engine.finishing import cancel, finish
from vigilo.runner.prepare.new_run import prepare_test
from vigilo.runner.prepare.request import Observer, Request
from vigilo.store.engine import tables
from vigilo.store.engine.database import Store
from vigilo.store.read import records
from vigilo.store.write.recording import ExecutionUpdate, record

COUNT = 40


@pytest.fixture
def store(database_url):
    with Store(database_url) as opened:
        yield opened


@pytest.fixture
def run_id(store):
    new = prepare_test(
        store, Request(profile=profile("http://127.0.0.1:9/"), dataset=dataset(cases(COUNT))), Observer()
    )
    new.queue(store)
    return new.document.run_id


def failure(position, writer, *, final=True):
    attempts = [Attempt(attempt_id=writer, status="failed", latency_ms=1.0, error=writer)]
    unanswered = {"usage": Usage(), "latency_ms": None, "actual": None, "reply_preview": None}
    score = Score("error", writer, None, {}, [], False, 0, []) if final else None
    return ExecutionUpdate(position=position, earlier_attempt_count=0, attempts=attempts, score=score, **unanswered)


def commit(store, run_id, *steps):
    with store.writing() as db:
        return record(db, run_id, steps)


def test_of_two_connections_that_commit_one_execution_exactly_one_is_taken(store, run_id):
    together = Barrier(2)

    def write(writer):
        taken = []
        for position in range(COUNT):
            together.wait()
            taken += commit(store, run_id, failure(position, writer))
        return taken

    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(write, ("first", "second"))

    assert [one + other for one, other in zip(first, second, strict=True)] == [1] * COUNT
    stored = [(each.cause, [attempt.attempt_id for attempt in each.attempts]) for each in records.scan(store, run_id)]
    assert stored == [("first", ["first"]) if won else ("second", ["second"]) for won in first]


def test_a_step_that_missed_another_writers_attempt_is_refused(store, run_id):
    assert commit(store, run_id, failure(0, "first", final=False)) == [True]
    assert commit(store, run_id, failure(0, "late"), failure(1, "late")) == [False, True]


def test_nothing_is_recorded_once_the_run_has_ended(store, run_id):
    cancelled = cancel(store, run_id)

    assert commit(store, run_id, failure(0, "late")) == [False]
    assert finish(store, run_id) == cancelled
    with store.reading() as db:
        assert db.scalar(select(func.count()).select_from(tables.attempts)) == 0


def test_a_run_that_is_finished_with_executions_missing_does_not_pass(store, run_id):
    run = finish(store, run_id)

    assert (run.gate_status, run.exit_code) == ("fail", 3)
