"""Queued runs, when nothing goes wrong."""

import shlex
import sys

from aiohttp import web
from temporalio.worker import Replayer

from tests.cluster.agents import Metered, named_worker, naming_workers
from tests.helpers.cluster import Cluster
from tests.helpers.data import ROOT
from tests.helpers.project import case, cases, echo, ended, profile
from tests.helpers.server import free_port
from tests.helpers.waiting import until
from vigilo.cluster.workflow import RunWorkflow


def judged(executions):
    return [(each["case_id"], each["trial"], each["verdict"], each["evaluator_results"]) for each in executions]


def test_workers_give_the_verdicts_and_the_comparison_of_one_machine(cluster, serve):
    agent = serve(echo)
    cluster.write(profile(agent.url), [*cases(120), case(120, expected="something else")])
    local = cluster.test("--json", "--label", "local", "--trials", 2).json
    run_id = cluster.create("--baseline", "local", "--trials", 2)
    worker = cluster.worker("--run", run_id, "--json")

    watched = cluster.watch(run_id, "--json")
    assert (watched.code, watched.json["status"], watched.json["failed_execution_count"]) == (1, "completed", 2)
    assert watched.json["comparison"]["paired_case_count"] == 121
    assert judged(cluster.executions(run_id)) == judged(cluster.executions(local["run_id"]))
    assert len(agent.received) == 2 * 242
    assert cluster.query("SELECT status FROM chunks WHERE run_id = %s", run_id) == [("completed",)] * 3
    outcome = ended(worker)
    assert (outcome.code, outcome.json) == (0, {"execution_count": 242})
    assert cluster.vigilo("run", "watch", run_id).code == 1


def test_a_worker_takes_no_more_chunks_than_it_can_use(cluster, serve, monkeypatch):
    monkeypatch.setenv("WORKER", "creator")
    agent = Metered(allowed=0)
    url = serve(agent).url
    cluster.write(profile(url, agent=naming_workers(url)), cases(20))
    cluster.queue(chunk_size=10)
    for count, name in enumerate("ab", 1):
        named_worker(cluster, name, "--concurrency", 2)
        agent.await_waiting(2 * count)
    assert agent.waiting == {"a": 2, "b": 2}
    agent.open()
    assert cluster.watch().code == 0


def test_calls_flow_across_chunks_and_runs_within_one_concurrency(cluster, serve):
    agent = Metered(allowed=0)
    cluster.write(profile(serve(agent).url), cases(6))
    run_ids = [cluster.queue(chunk_size=2) for _ in range(2)]
    cluster.worker("--concurrency", 7)
    agent.await_waiting(7)
    until(lambda: cluster.query("SELECT sum(strikes) FROM chunks") == [(6,)])
    assert agent.waiting.total() == 7
    agent.open()
    assert [cluster.watch(run_id).code for run_id in run_ids] == [0, 0]


def test_a_worker_keeps_to_its_store_and_to_its_run(cluster, serve, postgres, tmp_path_factory):
    agent = serve(echo)
    elsewhere = Cluster(tmp_path_factory.mktemp("elsewhere"), postgres.new_store(), cluster.temporal)
    for each in (elsewhere, cluster):
        each.write(profile(agent.url), cases(3))
    foreign, other, chosen = elsewhere.create(), cluster.create(), cluster.create()

    assert ended(cluster.worker("--run", chosen)).code == 0
    assert {received.body["run_id"] for received in agent.received} == {chosen}
    assert (cluster.status(other)["status"], elsewhere.status(foreign)["status"]) == ("pending", "pending")
    assert cluster.temporal.workflow_status(foreign) == "RUNNING"


def test_a_worker_for_one_run_can_start_its_agent(cluster):
    port = free_port()
    cluster.vigilo("init")
    for name in ("agent.py", "profile.yaml"):
        cluster.save(name, (cluster.folder / name).read_text().replace("8100", str(port)))
    run_id = cluster.create(files=("--profile-file", "profile.yaml", "--dataset-file", "dataset.yaml"))
    cluster.worker("--run", run_id, "--start-agent", shlex.join([sys.executable, "agent.py"]))
    assert cluster.watch().code == 0


def test_histories_stay_short_and_hold_no_case_reply_or_secret(cluster, serve, monkeypatch, real_timings, timings):
    # A look for a lost workflow just as the run ends would start another, with a history of its own.
    timings(workflow_poll=3600)

    def agent(received):
        if received.body["input"] == "confidential 0":
            return web.Response(status=401, text=f"bad key {received.headers['Authorization']}")
        return {"text": "a confidential reply"}

    monkeypatch.setenv("KEY", "confidential-key-1")
    url = serve(agent).url
    http = {"url": url, "headers": {"Authorization": "Bearer ${KEY}", "X-Api-Key": "confidential-literal"}}
    listed = [case(number, input=f"confidential {number}", tags=["confidential"]) for number in range(25)]
    cluster.write(profile(url, agent={"http": http}, defaults={"max_attempts": 1}), listed)
    run_id = cluster.queue(chunk_size=1, batch_size=10)
    worker = cluster.worker("--allow-env", "KEY")
    assert cluster.watch().code == 3
    assert cluster.verdicts() == ["error"] + ["failed"] * 24
    until(lambda: cluster.temporal.workflow_status(run_id) == "COMPLETED")

    histories = cluster.temporal.histories(run_id)
    assert len(histories) == 3
    assert max(len(history.events) for history in histories) < 10 * 6 + 30
    kept = b"".join(event.SerializeToString() for history in histories for event in history.events)
    assert b"first_position" in kept
    assert b"confidential" not in kept
    assert "confidential" not in cluster.log(worker)


async def test_the_history_that_an_earlier_worker_wrote_still_replays():
    from temporalio.client import WorkflowHistory

    written = (ROOT / "tests" / "cluster" / "history.json").read_text()
    replayed = await Replayer(workflows=[RunWorkflow]).replay_workflow(WorkflowHistory.from_json("run", written))
    assert replayed.replay_failure is None
