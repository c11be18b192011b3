"""A worker takes only the runs that it would execute as their creator would."""

import psutil
import pytest

from tests.helpers.project import cases, echo, ended, profile
from tests.helpers.waiting import until

EVALUATOR = """
from vigilo import Evaluator, Finding

class Check(Evaluator, ref="acme/check:1.0.0"):
    def evaluate(self, case, actual):
        return Finding.check(%s)
"""

# The first import is the worker's check of its options.
SLOW_IMPORT = """
import os, time
if os.path.exists("seen"):
    time.sleep(100)
open("seen", "w").close()
"""


@pytest.fixture
def agent(cluster, serve, monkeypatch):
    server = serve(echo)
    monkeypatch.setenv("AGENT_URL", server.url)
    cluster.save("checks.py", EVALUATOR % "True")
    cluster.save("altered.py", EVALUATOR % "False")
    binding = {"ref": "acme/check:1.0.0", "dimension": "quality"}
    cluster.write(profile("${AGENT_URL}", [binding], evaluator_paths=["checks.py"]), cases(4))
    return server


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--evaluator-path", "checks.py"), "--allow-env AGENT_URL"),
        (("--allow-env", "AGENT_URL"), "unknown evaluator `acme/check:1.0.0`"),
        (("--allow-env", "AGENT_URL", "--evaluator-path", "altered.py"), "not the code that the run began with"),
    ],
)
def test_a_worker_for_one_run_says_why_it_cannot_take_it(cluster, agent, options, complaint):
    outcome = cluster.vigilo("worker", "start", "--run", cluster.create(), *cluster.address, *options)
    assert outcome.code == 2
    assert complaint in outcome.err
    assert agent.received == []


def test_watch_says_why_and_the_chunks_wait_for_a_fitting_worker(cluster, agent, serve):
    impostor, options = serve(echo), ("--allow-env", "AGENT_URL", "--evaluator-path", "checks.py")
    run_id = cluster.queue(chunk_size=1)
    misdirected = cluster.worker(*options, env={"AGENT_URL": impostor.url})
    watching = cluster.start("run", "watch", run_id, *cluster.address)
    assert any("leaves this run to others" in line and "another origin" in line for line in watching.stderr)
    assert cluster.query("SELECT sum(strikes) FROM chunks") == [(0,)]

    cluster.worker(*options)
    assert ended(watching).code == 0
    assert (len(agent.received), impostor.received, misdirected.poll()) == (4, [], None)


def test_a_worker_that_is_stuck_loading_an_evaluator_says_so_and_still_drains(cluster, agent):
    run_id = cluster.create()
    cluster.save("slow.py", SLOW_IMPORT + EVALUATOR % "True")
    worker = cluster.worker("--allow-env", "AGENT_URL", "--evaluator-path", "slow.py", fresh=True)
    watching = cluster.start("run", "watch", run_id, "--timeout", 90)
    assert any("still loading" in line for line in watching.stderr)

    children = until(psutil.Process(worker.pid).children)
    worker.terminate()
    assert ended(worker).code == 0
    assert "Traceback" not in cluster.log(worker)
    assert not any(child.is_running() for child in children)


def test_no_process_is_left_over_from_a_run_that_was_refused_or_did_not_need_it(cluster, agent):
    cluster.create()
    cluster.write(profile(agent.url))
    plain = cluster.create()
    worker = cluster.worker("--evaluator-path", "checks.py")
    assert cluster.watch(plain).code == 0
    cluster.await_log(worker, "Leaving run")
    until(lambda: not psutil.Process(worker.pid).children())
