"""Evaluators of the caller's own process, `assert_passed` in pytest, and a run in a notebook."""

import asyncio
import subprocess
import sys
import threading

import nbclient
import nbformat
import pytest

import vigilo
from tests.helpers.checks import RECORDED, checked, write_suite
from tests.helpers.docs import blocks
from vigilo import Evaluator, Finding

REF = "tests/given:1"
PROFILE = RECORDED | {"checks": [{"ref": REF}]}


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("VIGILO_DATABASE_URL", project.database_url)


def evaluator(function, ref=REF):
    class Given(Evaluator, ref=ref):
        evaluate = function

    return Given


def passes(self, case, actual):
    return Finding.check(True)


def executions(function, *replies, profile=PROFILE):
    run = vigilo.run_test(profile, [checked(reply) for reply in replies], evaluators=[evaluator(function)])
    return list(run.executions())


def test_a_class_can_use_what_it_closes_over_and_cannot_change_what_is_stored():
    seen = []

    def evaluate(self, case, actual):
        seen.append(text := actual.text)
        actual.text = "changed"
        return Finding.check(text == "good")

    found = executions(evaluate, "good", "bad")
    assert [(each.verdict, each.actual["text"]) for each in found] == [("passed", "good"), ("failed", "bad")]
    assert sorted(seen) == ["bad", "good"]


def test_whatever_goes_wrong_in_a_class_is_an_error_of_that_case_alone():
    released = threading.Event()

    def evaluate(self, case, actual):
        faults = {"raises": lambda: 1 / 0, "exits": sys.exit, "hangs": released.wait, "forgets": lambda: None}
        if actual.text in faults:
            return faults[actual.text]()
        return Finding.check(not getattr(actual, "tool_calls", None))

    unmapped = {"text": "Hi", "steps": [{"tool": "pay", "arguments": {}}]}
    profile = PROFILE | {"defaults": {"evaluator_timeout_secs": 0.5}}
    found = executions(evaluate, "raises", "exits", "hangs", "forgets", unmapped, "fine", profile=profile)
    released.set()

    assert [each.verdict for each in found] == ["error"] * 5 + ["passed"]
    causes = ("ZeroDivisionError", "SystemExit", "timed out", "no findings", "calls are unknown")
    assert all(cause in each.cause for cause, each in zip(causes, found, strict=False))


def test_an_async_class_runs_on_the_callers_loop():
    async def main():
        loop = asyncio.get_running_loop()

        async def evaluate(self, case, actual):
            return Finding.check(asyncio.get_running_loop() is loop)

        return await vigilo.run_test_async(PROFILE, [checked("Hi")], evaluators=[evaluator(evaluate)])

    assert asyncio.run(main()).passed


def test_a_classs_code_is_part_of_the_plan_and_its_place_is_not():
    first = executions(lambda self, case, actual: Finding.check("a" in actual.text), "a")
    same = executions(lambda self, case, actual: Finding.check("a" in actual.text), "a")
    edited = executions(lambda self, case, actual: Finding.check("" in actual.text), "a")
    assert first[0].plan_hash == same[0].plan_hash != edited[0].plan_hash


def test_such_a_run_is_not_retried(project):
    executions(lambda self, case, actual: None, "Hi")
    refused = project.vigilo("run", "retry", "latest")
    assert (refused.code, "a class passed to `run_test`" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("classes", "said"),
    [
        (lambda: [evaluator(passes), evaluator(passes, "tests/other:1")], "does not bind tests/other:1"),
        (lambda: [evaluator(passes), evaluator(passes)], "given twice"),
        (lambda: [evaluator(passes)()], "not an evaluator class"),
        (lambda: [evaluator(passes, "core/mine:1")], "kept for built-ins"),
        (lambda: [evaluator(Evaluator.evaluate)], "does not define `evaluate`"),
        (lambda: evaluator(passes), "a list of classes"),
    ],
)
def test_classes_that_could_not_do_their_job_are_refused(classes, said):
    with pytest.raises(vigilo.InputError, match=said):
        vigilo.run_test(PROFILE, [checked("Hi")], evaluators=classes())


def test_assert_passed_fails_a_real_pytest_with_the_terminals_account(project):
    write_suite(project, [checked("Hi", {"contains": "Bye"}, id="parting"), checked("Hi", {"contains": "Hi"}, id="ok")])
    project.save(
        "test_agent.py",
        "import vigilo\n"
        "def test_all():\n    vigilo.run_test(label='all').assert_passed()\n"
        "def test_one():\n    vigilo.run_test(case='ok').assert_passed()\n",
    )
    done = subprocess.run([sys.executable, "-O", "-m", "pytest", "test_agent.py"], capture_output=True, text=True)

    assert "1 failed, 1 passed" in done.stdout
    assert "test_agent.py:3: AssertionError" in done.stdout
    assert "api.py" not in done.stdout
    account = project.vigilo("run", "status", "all").out
    assert "expected  contains: Bye" in account
    assert [line for line in account.splitlines() if line not in done.stdout] == []


def test_assert_passed_raises_for_a_run_that_was_not_fully_checked():
    executions(lambda self, case, actual: None, "Hi")
    with pytest.raises(AssertionError, match="NOT FULLY CHECKED"):
        vigilo.open_run("latest").assert_passed()


def test_a_notebook_draws_a_run_with_users_text_escaped(project):
    example = blocks("docs/python.md", "python")[2]
    hostile = """
text = "<img src=x onerror=alert(1)> $a$"
hostile = [{"id": text, "input": text, "checks": [{"equals": text + "?"}]}]
await vigilo.run_test_async({}, hostile, agent=lambda said: said, label=text)
"""
    cells = [example, hostile, example + "plan = next(vigilo.open_run('latest').executions()).plan_hash\nprint(plan)"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, cwd=project.folder, extra_arguments=["--HistoryManager.enabled=False"])
    [drawn], [escaped], [printed] = (cell.outputs for cell in notebook.cells)

    parts = ("FAILED", "0 of 2 cases passed", "the reply is too long", "contains: Canberra", "Sydney.")
    assert [part for part in parts if part not in drawn.data["text/html"]] == []
    assert drawn.data["text/plain"].startswith("<Run ")
    assert "<img" not in escaped.data["text/html"]
    assert escaped.data["text/html"].count("&lt;img src=x onerror=alert(1)&gt; $a$") == 5
    # The class was defined again in another cell, and is still the same standard.
    first = project.vigilo("run", "list", "--json").json["runs"][-1]["run_id"]
    assert printed.text.strip() == project.executions(first)[0]["plan_hash"]
