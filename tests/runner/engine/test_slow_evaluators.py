"""A slow evaluator holds up no agent call, and loses no reply."""

import signal

import pytest

from tests.helpers.agents import Held
from tests.helpers.project import FILES, cases, echo, ended, profile, python_evaluator
from tests.helpers.waiting import until
from vigilo.runner.engine.capacity import MIN_BACKLOG


def judged_by(server):
    judge = {"provider": "local", "name": "judge", "http": {"url": server.url}}
    return {"ref": "core/llm-judge:1.0.0", "dimension": "quality", "config": {"judge": judge, "rubric": "Is it good?"}}


def approve(_received):
    return {"reason": "Good.", "choice": "pass"}


def stored_replies(project):
    return sum(each["actual"] is not None for each in project.executions())


def test_every_agent_call_is_made_while_the_judge_has_answered_none(project, serve):
    count, judge, agent = MIN_BACKLOG + 40, Held(answer=approve), serve(echo)
    judge_server = serve(judge)
    project.write(profile(agent.url, [judged_by(judge_server)]), cases(count))
    run = project.start("run", "test", *FILES, "--json")

    until(lambda: len(agent.received) == count)
    judge.release()

    assert ended(run).json["passed_execution_count"] == count
    assert (len(agent.received), len(judge_server.received)) == (count, count)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_replies_that_wait_for_an_evaluator_are_not_asked_for_again(project, serve, stop):
    agent = serve(echo)
    body = "return any(os.path.exists('go') or time.sleep(0.02) for _ in range(9999)) and Finding.check(True)"
    check = python_evaluator(project, body, imports="import os, time")
    project.write(profile(agent.url, [check], evaluator_paths=["checks.py"]), cases(12))
    run = project.start("run", "test", *FILES, "--concurrency", 2)
    until(lambda: len(agent.received) == 12 and stored_replies(project) == 12)

    run.send_signal(stop)
    ended(run)
    assert project.verdicts() == [None] * 12
    project.save("go", "")

    assert project.vigilo("run", "resume", "latest").code == 0
    assert len(agent.received) == 12


def test_in_summary_mode_a_reply_keeps_its_slot_until_its_verdict_is_stored(project, serve):
    judge, agent = Held(answer=approve), serve(echo)
    project.write(profile(agent.url, [judged_by(serve(judge))], persistence={"mode": "summary"}), cases(10))
    run = project.start("run", "test", *FILES, "--concurrency", 2)

    until(lambda: judge.waiting == 2)
    assert (stored_replies(project), len(agent.received)) == (0, 2)
    judge.release()
    assert ended(run).code == 0
