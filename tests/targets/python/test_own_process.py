"""A function that is passed to `run_test`."""

import asyncio
import sys
import threading
from contextvars import ContextVar

import pytest

import vigilo
from tests.helpers.functions import function_profile
from tests.helpers.project import case, cases, dataset, echo, profile
from tests.helpers.waiting import until

NO_AGENT = {key: value for key, value in function_profile().items() if key != "agent"}


def run_with(project, agent, listed=None, written=NO_AGENT, **options):
    return vigilo.run_test(
        written, dataset(listed or cases(4)), agent=agent, database_url=project.database_url, **options
    )


def test_a_closure_has_its_calls_under_way_at_once_and_sees_the_callers_context(project):
    tenant, met, seen = ContextVar("tenant"), threading.Barrier(4), []
    tenant.set("acme")

    def answer(question):
        met.wait()
        seen.append(tenant.get())
        return question

    run = run_with(project, answer, concurrency=4)

    assert (run.passed, run.agent.name, seen) == (True, "answer", ["acme"] * 4)


def test_it_answers_in_place_of_the_profiles_agent(project, serve):
    server = serve(echo)

    assert not run_with(project, lambda question: "wrong", written=profile(server.url)).passed
    assert (project.verdicts(), server.received) == (["failed"] * 4, [])


async def test_an_async_function_runs_on_the_callers_loop(project):
    loops = set()

    async def answer(question):
        loops.add(asyncio.get_running_loop())
        yield question

    assert await vigilo.run_test_async(NO_AGENT, dataset(cases(4)), agent=answer, database_url=project.database_url)
    assert loops == {asyncio.get_running_loop()}
    # As in a notebook, this blocks the caller's loop, so the function needs another.
    assert run_with(project, answer)
    assert len(loops) == 2


def test_it_cannot_change_what_is_checked(project):
    def answer(question):
        question["a"] = "changed"
        return {"structured": question}

    check = {"ref": "core/json-match:1.0.0", "dimension": "d", "config": {"expected_path": "$.input"}}
    run_with(project, answer, [case(0, input={"a": "kept"})], function_profile(None, [check]))

    assert project.verdicts() == ["failed"]


def test_a_fault_costs_only_its_case_and_no_thread_is_left(project):
    released = threading.Event()
    does = {"raise": lambda: 1 / 0, "exit": sys.exit, "hang": released.wait, "object": object, "ok": lambda: "ok"}
    listed = [case(number, input=name, expected="ok") for number, name in enumerate(does)]
    written = NO_AGENT | {"defaults": {"max_attempts": 1, "request_timeout_secs": 1}}

    run = run_with(project, lambda name: does[name](), listed, written)
    released.set()

    kinds = [[attempt.error_kind for attempt in each.attempts] for each in run.executions()]
    assert kinds == [["exception"], ["exception"], ["timeout"], ["bad_reply"], [None]]
    until(lambda: not any(thread.name == "vigilo-function" for thread in threading.enumerate()))


def test_the_run_can_be_rescored_but_not_retried(project):
    run_with(project, lambda question: question if question != "text 0" else None, label="first")
    project.write(NO_AGENT)

    assert project.vigilo("run", "rescore", "first", "--profile-file", "profile.json").code == 3
    assert project.verdicts() == ["error", "passed", "passed", "passed"]
    assert "run retry" not in project.vigilo("run", "status", "first").out
    outcome = project.vigilo("run", "retry", "first")
    assert outcome.code == 2
    assert "passed to `run_test`" in " ".join(outcome.err.split())


async def test_a_cancelled_run_cancels_its_calls_and_cannot_be_resumed(project):
    began, cancelled = asyncio.Event(), asyncio.Event()

    async def answer(question):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    running = asyncio.create_task(
        vigilo.run_test_async(NO_AGENT, dataset(cases(1)), agent=answer, database_url=project.database_url)
    )
    await began.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await cancelled.wait()

    outcome = project.vigilo("run", "resume", "latest")
    assert outcome.code == 2
    assert "passed to `run_test`" in " ".join(outcome.err.split())


@pytest.mark.parametrize(
    ("agent", "message"), [("app.py:answer", "agent.python"), (lambda question, expected: expected, "never sees")]
)
def test_what_cannot_be_called_is_bad_input(project, agent, message):
    with pytest.raises(vigilo.InputError, match=message):
        run_with(project, agent)
