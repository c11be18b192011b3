"""Runs that a newer Vigilo created, in a store that it shares with this one."""

import json

import pytest
from sqlalchemy import select, update

from tests.helpers.project import cases, echo, ended, profile
from tests.helpers.waiting import until
from vigilo.store.engine.database import Store
from vigilo.store.engine.tables import runs
from vigilo.store.rows import SETUP_VERSION

NEWER = {"version": SETUP_VERSION + 1, "added_later": True}
RELEASED_FIELDS = {"profile", "evaluator_paths", "origins", "baseline_run_id", "replies_from", "queued", "capped"}


def change_setup(project, run_id, **changes):
    """Returns the setup as it was."""
    with Store(project.database_url) as store, store.writing() as db:
        setup = json.loads(db.scalar(select(runs.c.setup).where(runs.c.id == run_id)))
        db.execute(update(runs).where(runs.c.id == run_id).values(setup=json.dumps(setup | changes)))
    return setup


def test_a_newer_run_can_be_read_but_not_executed(project, serve):
    agent = serve(echo)
    project.write(profile(agent.url), cases(2))
    run_id = project.test("--json").json["run_id"]
    before = project.executions()
    assert change_setup(project, run_id, **NEWER).keys() == RELEASED_FIELDS

    assert project.executions() == before
    for words in (["status"], ["results"], ["watch"], ["report", "--html", "report.html"]):
        assert project.vigilo("run", *words, run_id).code == 0
    refusals = [project.vigilo("run", "retry", run_id)]
    refusals.append(project.vigilo("run", "rescore", run_id, "--profile-file", "profile.json"))
    assert [(each.code, "newer Vigilo" in each.err) for each in refusals] == [(2, True)] * 2
    assert len(agent.received) == 2


@pytest.mark.parametrize("queued", [False, True])
def test_a_newer_run_is_not_resumed_but_can_be_cancelled(cluster, serve, queued):
    agent = serve(echo)
    cluster.write(profile(agent.url), cases(2))
    run_id = cluster.create()
    change_setup(cluster, run_id, **NEWER, queued=queued)

    refusal = cluster.vigilo("run", "resume", run_id, *cluster.address)
    assert (refusal.code, "newer Vigilo" in refusal.err, agent.received) == (2, True, [])
    assert cluster.vigilo("run", "list").code == 0
    assert cluster.vigilo("run", "cancel", run_id, "--json").json["status"] == "cancelled"


def test_a_worker_leaves_a_newer_run_to_others_and_goes_on_with_the_rest(cluster, serve, timings):
    timings(refusal_retry=0.5)
    agent = serve(echo)
    cluster.write(profile(agent.url), cases(2))
    newer, plain = cluster.create(), cluster.create()
    change_setup(cluster, newer, **NEWER)
    worker = cluster.worker()

    watching = cluster.start("run", "watch", newer, *cluster.address)
    assert any("leaves this run to others" in line and "newer Vigilo" in line for line in watching.stderr)
    assert cluster.watch(plain).code == 0
    until(lambda: "needs a newer worker" in str(cluster.temporal.described(newer)))
    assert {received.body["run_id"] for received in agent.received} == {plain}
    assert (cluster.status(newer)["status"], "Traceback" in cluster.log(worker)) == ("pending", False)

    # Now the worker stands in for one that knows the version.
    change_setup(cluster, newer, version=SETUP_VERSION)
    assert ended(watching).code == 0
