"""Failed attempts, retries and the early stop."""

from collections import Counter

import pytest

from tests.helpers.agents import Held, calls_by_case, number_of, status
from tests.helpers.project import FILES, cases, echo, ended, profile, python_evaluator
from tests.helpers.server import free_port
from tests.helpers.waiting import until

ONE_ATTEMPT = {"max_attempts": 1}


def test_a_failed_attempt_is_retried_and_both_are_stored(project, serve, database_url):
    server = serve(lambda received: status(500) if len(server.received) == 1 else echo(received))
    project.write(profile(server.url), cases(1))

    assert project.test().code == 0
    [execution] = project.executions()
    assert [(each["number"], each["status"], each["http_status"]) for each in execution["attempts"]] == [
        (1, "failed", 500),
        (2, "completed", 200),
    ]
    sent = [received.body for received in server.received]
    assert [body["attempt_id"] for body in sent] == [each["attempt_id"] for each in execution["attempts"]]
    assert len({body["attempt_id"] for body in sent}) == 2
    assert {body["execution_id"] for body in sent} == {execution["execution_id"]}


def test_max_attempts_is_a_hard_limit_and_an_error_is_never_evaluated(project, serve):
    server = serve(lambda received: status(500, message="internal error") if number_of(received) else "no error")
    check = {"ref": "core/regex:1.0.0", "dimension": "quality", "config": {"pattern": "error"}}
    project.write(profile(server.url, [check], defaults={"max_attempts": 3}), cases(2))

    outcome = project.test("--json")

    assert (outcome.code, outcome.json["status"], outcome.json["gate_status"]) == (3, "completed", "fail")
    assert calls_by_case(server) == {0: 1, 1: 3}
    good, bad = project.executions()
    assert (good["verdict"], bad["verdict"], bad["status"], bad["evaluator_results"]) == (
        "passed",
        "error",
        "failed",
        [],
    )


def test_neither_a_low_score_nor_an_evaluator_error_is_retried(project, serve):
    server = serve(echo)
    check = python_evaluator(project, "return Finding.check(1 / int(case.input[-1]) > 1)")
    project.write(profile(server.url, [check], evaluator_paths=["checks.py"]), cases(2))

    assert project.test().code == 3
    assert project.verdicts() == ["error", "failed"]
    assert calls_by_case(server) == {0: 1, 1: 1}


def test_an_execution_in_backoff_frees_its_slot(project, serve):
    server = serve(lambda received: status(500) if len(server.received) == 1 else echo(received))
    project.write(profile(server.url), cases(2))

    assert project.test("--concurrency", 1).code == 0
    assert [number_of(each) for each in server.received] == [0, 1, 0]


def test_only_a_few_executions_a_slot_wait_in_backoff(project, serve):
    server = serve(lambda _: status(500))
    project.write(profile(server.url), cases(6))

    project.test("--concurrency", 1)

    order = [number_of(each) for each in server.received]
    first_retry = next(index for index, number in enumerate(order) if number in order[:index])
    assert first_retry <= 4


def test_concurrency_is_used_and_not_exceeded(project, serve):
    agent = Held()
    server = serve(agent)
    project.write(profile(server.url), cases(30))
    run = project.start("run", "test", *FILES, "--concurrency", 5)

    for answered in (0, 3, 6):
        until(lambda answered=answered: len(server.received) >= answered + 5)
        assert project.status()["passed_execution_count"] == answered
        assert len(server.received) == answered + 5
        agent.release(3)
    agent.release()
    assert ended(run).code == 0


@pytest.mark.parametrize("code", [401, 403, 404, None])
def test_twenty_hopeless_executions_in_a_row_stop_the_run(project, serve, code):
    url = serve(lambda _: status(code)).url if code else f"http://127.0.0.1:{free_port()}/"
    project.write(profile(url, defaults=ONE_ATTEMPT), cases(200))

    outcome = project.test("--concurrency", 1)

    run = project.status()
    assert (outcome.code, run["status"], run["gate_status"], run["errored_execution_count"]) == (
        3,
        "failed",
        "fail",
        20,
    )
    assert "20 executions in a row" in outcome.out
    assert f"vigilo run retry {run['run_id'][:8]}" in outcome.out
    assert Counter(each["status"] for each in project.executions()) == {"failed": 20, "cancelled": 180}


def test_a_reply_or_another_failure_breaks_the_streak(project, serve):
    def agent(received):
        return {19: echo(received), 39: status(500)}.get(number_of(received), status(404))

    project.write(profile(serve(agent).url, defaults=ONE_ATTEMPT), cases(59))

    assert project.test("--concurrency", 1, "--json").json["status"] == "completed"


def test_an_exhausted_quota_stops_the_run_without_a_retry(project, serve):
    server = serve(lambda got: echo(got) if number_of(got) < 3 else status(429, error={"type": "insufficient_quota"}))
    project.write(profile(server.url), cases(100))

    outcome = project.test("--concurrency", 1, "--json")

    assert (outcome.code, outcome.json["status"], outcome.json["passed_execution_count"]) == (3, "failed", 3)
    assert "insufficient_quota" in outcome.json["stop_reason"]
    assert len(server.received) == 4
