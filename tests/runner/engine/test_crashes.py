"""No crash loses a finished result or turns into a pass."""

import random
import resource
import signal
import time

import pytest

from tests.helpers.agents import Held, calls_by_case, number_of
from tests.helpers.postgres import PASSWORD
from tests.helpers.project import FILES, Project, cases, echo, ended, profile, python_evaluator
from tests.helpers.waiting import until


def one_wrong(received):
    return "wrong" if number_of(received) == 137 else echo(received)


def held_run(project, serve, *options, answered=5, count=20, fresh=False, **profile_fields):
    """A real process, once it has stored some results and is waiting for more."""
    agent = Held(answered)
    server = serve(agent)
    project.write(profile(server.url, **profile_fields), cases(count))
    run = project.start("run", "test", *FILES, "--concurrency", 4, *options, fresh=fresh)
    until(lambda: len(server.received) == answered + 4)
    return run, agent, server


def test_a_run_killed_at_random_moments_ends_as_an_undisturbed_one(project, serve, database_url, timings):
    timings(owner_retake=0.1)
    chance, server, concurrency = random.Random(5), serve(Held(0, one_wrong)), 8
    project.write(profile(server.url), cases(400))
    command = ("run", "test", *FILES)

    for kills in range(1, 6):
        moment = len(server.received) + chance.randint(1, 60)
        server.handler.allowance = moment + 12 - len(server.received)
        process = project.start(*command, "--concurrency", concurrency)
        until(lambda moment=moment: len(server.received) >= moment)
        time.sleep(chance.random() / 200)
        process.kill()
        ended(process)
        run = project.status()
        assert (run["status"], run["gate_status"]) == ("running", "unknown")
        assert (
            len(server.received) - run["passed_execution_count"] - run["failed_execution_count"] <= kills * concurrency
        )
        assert "\nINTERRUPTED" in project.vigilo("run", "status", "latest").out
        assert " interrupted " in project.vigilo("run", "list").out
        assert project.vigilo("run", "watch", "latest").code == 3
        command = ("run", "resume", "latest")
    server.handler.release()
    outcome = project.vigilo(*command, "--json")

    assert (outcome.code, outcome.json["passed_execution_count"], outcome.json["failed_execution_count"]) == (1, 399, 1)
    assert len(server.received) <= 400 + 5 * concurrency
    assert {len(each["attempts"]) for each in project.executions()} == {1}
    resumed = project.verdicts()
    project.test()
    assert resumed == project.verdicts()


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stores_what_has_finished_and_prints_the_resume_command(project, serve, stop, code):
    run, agent, server = held_run(project, serve, "--junit", "junit.xml", fresh=True)

    run.send_signal(stop)
    outcome = ended(run)

    stored = project.status()
    assert (outcome.code, stored["status"], stored["passed_execution_count"]) == (code, "running", 5)
    assert f"vigilo run resume {stored['run_id'][:8]}" in outcome.out
    assert "Traceback" not in outcome.err
    assert "<error" in (project.folder / "junit.xml").read_text()
    agent.release()
    assert project.vigilo("run", "resume", stored["run_id"][:8]).code == 0
    assert len(server.received) == 20 + 4


def test_an_interrupted_json_command_prints_one_document(project, serve):
    run, _, _ = held_run(project, serve, "--json")

    run.terminate()
    outcome = ended(run)

    assert (outcome.json["gate_status"], outcome.json["exit_code"]) == ("unknown", 143)
    assert "vigilo run resume" in outcome.err


def test_resume_refuses_a_run_whose_process_is_alive(project, serve, database_url):
    run, agent, server = held_run(project, serve)

    refusal = project.vigilo("run", "resume", "latest")

    assert refusal.code == 2
    assert "live process" in refusal.err
    agent.release()
    assert ended(run).code == 0
    assert set(calls_by_case(server).values()) == {1}


def test_resuming_a_finished_run_gives_its_gate_and_calls_nothing(project, serve):
    server = serve(lambda _: "wrong")
    project.write(profile(server.url), cases(2))
    first = project.test("--json")

    again = project.vigilo("run", "resume", "latest", "--json")

    assert (again.code, again.json, len(server.received)) == (1, first.json, 2)


def test_resume_refuses_other_evaluator_code(project, serve):
    check = python_evaluator(project, "return Finding.check(False)")
    run, agent, _ = held_run(project, serve, answered=0, evaluators=[check], evaluator_paths=["checks.py"])
    run.kill()
    agent.release()

    python_evaluator(project, "return Finding.check(True)")
    refusal = project.vigilo("run", "resume", "latest")
    assert refusal.code == 2
    assert "the code of `tests/check:1`" in refusal.err

    python_evaluator(project, "return Finding.check(False)")
    assert project.vigilo("run", "resume", "latest").code == 1


def test_resume_and_retry_refuse_another_origin(project, serve, monkeypatch):
    agent, elsewhere = Held(), serve(echo)
    server = serve(agent)
    project.write(profile("${AGENT_URL}"), cases(2))
    run = project.start("run", "test", *FILES, env={"AGENT_URL": server.url})
    until(lambda: server.received)
    run.kill()
    monkeypatch.setenv("AGENT_URL", elsewhere.url)

    resumed = project.vigilo("run", "resume", "latest")
    project.vigilo("run", "cancel", "latest")
    retried = project.vigilo("run", "retry", "latest")

    assert (resumed.code, retried.code, elsewhere.received) == (2, 2, [])
    assert "another origin" in resumed.err
    assert "another origin" in retried.err
    agent.release()
    monkeypatch.setenv("AGENT_URL", f"{server.url}another/path")
    assert project.vigilo("run", "retry", "latest").code == 0


def test_cancel_ends_the_run_and_keeps_its_results(project, serve, database_url):
    run, agent, server = held_run(project, serve)

    cancelled = project.vigilo("run", "cancel", "latest", "--json")
    outcome = ended(run)
    agent.release()

    assert (cancelled.code, outcome.code, len(server.received)) == (0, 3, 9)
    assert (cancelled.json["status"], cancelled.json["gate_status"]) == ("cancelled", "fail")
    assert project.status() == cancelled.json
    assert sorted(each["status"] for each in project.executions()) == ["cancelled"] * 15 + ["completed"] * 5
    assert project.vigilo("run", "resume", "latest").code == 3
    assert project.vigilo("run", "retry", "latest").code == 0
    assert len(server.received) == 9 + 15


def test_a_finished_run_is_not_changed_by_cancel(project, serve):
    project.write(profile(serve(echo).url), cases(1))
    passed = project.test("--json").json

    assert "ended already" in project.vigilo("run", "cancel", "latest").err
    assert project.status() == passed


def test_a_full_disk_is_exit_3_and_the_run_can_be_resumed(project, serve):
    project.write(profile(serve(lambda got: {**echo(got), "trace": ["x" * 20_000]}).url), cases(100))

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    outcome = ended(project.start("run", "test", *FILES, preexec_fn=fill_disk))

    assert outcome.code == 3
    assert "the store" in outcome.err
    assert "Traceback" not in outcome.err
    assert "vigilo run resume" in outcome.out
    assert 0 < project.status()["passed_execution_count"] < 100
    assert project.vigilo("run", "resume", "latest", "--json").json["passed_execution_count"] == 100


def test_a_database_restart_is_ridden_out_and_a_lost_one_is_exit_3(tmp_path, serve, own_postgres, real_timings):
    project = Project(tmp_path, own_postgres.new_store())
    run, agent, server = held_run(project, serve)

    own_postgres.stop()
    agent.release(4)
    until(lambda: agent.waiting == 0)
    own_postgres.start()
    until(lambda: agent.waiting == 4)
    assert project.status()["passed_execution_count"] == 9

    own_postgres.stop()
    outcome = ended(run)
    assert outcome.code == 3
    assert "vigilo run resume" in outcome.out
    assert PASSWORD not in outcome.out + outcome.err

    own_postgres.start()
    agent.release()
    assert project.vigilo("run", "resume", "latest").code == 0
    assert len(server.received) == 20 + 4


def test_two_runs_at_once_on_a_new_store_both_finish(project, serve, database_url):
    project.write(profile(serve(echo).url), cases(300))

    both = [project.start("run", "test", *FILES, "--json") for _ in range(2)]

    assert [ended(each).json["passed_execution_count"] for each in both] == [300, 300]
