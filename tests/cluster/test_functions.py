"""A worker calls only the functions that are named to it, from its own files."""

import json

import psutil
import pytest

from tests.helpers.functions import logged, write_function
from tests.helpers.waiting import until

SOURCE = """
def answer(question):
    return os._exit(1) if question == "bad" else question
def grade(messages):
    return {"reason": "Fine.", "choice": "pass"}
"""
JUDGE = {"provider": "local", "name": "grader", "python": "app:grade"}
BINDING = {"ref": "core/llm-judge:1.0.0", "dimension": "d", "config": {"rubric": "Good.", "judge": JUDGE}}


def allowing(*references):
    return [word for each in references for word in ("--allow-function", each)]


@pytest.fixture
def run_id(cluster):
    """The worker's copy of the code is in another folder, and the creator's is gone."""
    write_function(cluster, SOURCE, ["a", "bad", "b"], [BINDING])
    created = cluster.create()
    for folder, edit in (("copy", ""), ("edited", "# An edit.")):
        (cluster.folder / folder).mkdir()
        cluster.save(f"{folder}/app.py", (cluster.folder / "app.py").read_text() + edit)
    (cluster.folder / "app.py").unlink()
    return created


def test_a_worker_calls_its_own_copy_and_outlives_a_crash(cluster, run_id):
    worker = cluster.worker(*allowing("edited/app.py:answer", "copy/app.py:answer", "copy/app.py:grade"))

    assert cluster.watch(run_id).code == 3
    assert cluster.verdicts() == ["passed", "error", "passed"]
    assert logged(cluster, "edited/imports") == []
    assert json.loads(cluster.query("SELECT setup FROM runs")[0][0])["version"] > 1
    until(lambda: not psutil.Process(worker.pid).children())
    assert worker.poll() is None


def test_a_worker_for_one_run_imports_each_function_once(cluster, run_id):
    cluster.vigilo("run", "cancel", run_id)
    write_function(cluster, SOURCE, ["a"])
    options = ["--run", cluster.create(), *cluster.address, *allowing("copy/app.py:answer")]

    assert cluster.vigilo("worker", "start", *options).code == 0
    assert (cluster.verdicts(), len(logged(cluster, "copy/imports"))) == (["passed"], 1)


@pytest.mark.parametrize(
    ("allowed", "complaint"),
    [
        ((), "--allow-function app.py:answer"),
        (("copy/app.py:answer",), "may not call `app:grade`"),
        (("copy/app.py:grade",), "may not call `app.py:answer`"),
        (("edited/app.py:answer", "edited/app.py:grade"), "not the code that the run began with"),
        (("gone.py:answer",), "cannot be read"),
        (("copy/app.py",), "does not name a function"),
    ],
)
def test_a_worker_says_why_it_cannot_call_a_function(cluster, run_id, allowed, complaint):
    outcome = cluster.vigilo("worker", "start", "--run", run_id, *cluster.address, *allowing(*allowed))

    assert outcome.code == 2
    assert complaint in " ".join(outcome.err.split())
    assert (cluster.query("SELECT count(*) FROM attempts"), logged(cluster, "edited/imports")) == ([(0,)], [])
