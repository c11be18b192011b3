"""What the commands refuse, and what they say when no worker is there."""

import pytest

from tests.cluster.agents import Metered
from tests.helpers.postgres import PASSWORD
from tests.helpers.project import FILES, cases, echo, ended, profile
from tests.helpers.server import free_port


@pytest.fixture
def files(cluster, serve):
    cluster.write(profile(serve(echo).url), cases(3))


@pytest.mark.parametrize("command", [("run", "create", *FILES), ("worker", "start")])
def test_sqlite_and_a_missing_address_are_refused_together(project, monkeypatch, command):
    monkeypatch.delenv("VIGILO_TEMPORAL_ADDRESS", raising=False)
    outcome = project.vigilo(*command)
    assert outcome.code == 2
    assert "VIGILO_DATABASE_URL" in outcome.err
    assert "VIGILO_TEMPORAL_ADDRESS" in outcome.err
    assert not project.stored_bytes()


@pytest.mark.parametrize("address", ["127.0.0.1", "http://127.0.0.1:1", "me:hunter2@127.0.0.1:1", "127.0.0.1:99999"])
def test_an_address_must_be_a_host_and_a_port(cluster, address):
    outcome = cluster.vigilo("run", "create", *FILES, "--temporal-address", address)
    assert outcome.code == 2
    assert "host:port" in outcome.err
    assert address not in outcome.err


@pytest.mark.parametrize("command", [("run", "create", *FILES), ("worker", "start")])
def test_an_unreachable_temporal_is_named_and_no_run_is_left(cluster, files, command):
    address = f"127.0.0.1:{free_port()}"
    outcome = cluster.vigilo(*command, "--temporal-address", address, "--json")
    assert outcome.code == 3
    assert outcome.json["error"]["message"] == f"Temporal at {address} failed: Connection refused"
    assert cluster.query("SELECT id FROM runs") == []


@pytest.mark.parametrize("command", [("run", "create", *FILES), ("worker", "start"), ("run", "watch", "latest")])
def test_an_unreachable_store_is_named_without_its_password(cluster, files, command):
    place = f"127.0.0.1:{free_port()}/vigilo"
    outcome = cluster.vigilo(*command, *cluster.address, "--database-url", f"postgresql://me:{PASSWORD}@{place}")
    assert outcome.code == 3
    assert place in outcome.err
    assert PASSWORD not in outcome.out + outcome.err


def test_temporals_own_variables_are_read(cluster, files, monkeypatch):
    monkeypatch.setenv("VIGILO_TEMPORAL_ADDRESS", cluster.temporal.address)
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "elsewhere")
    outcome = cluster.vigilo("run", "create", *FILES)
    assert outcome.code == 2
    assert "no namespace `elsewhere`" in outcome.err


@pytest.mark.parametrize(
    ("variable", "code", "hint"),
    [("TEMPORAL_TLS_CLIENT_KEY_DATA", 2, "cannot be used"), ("TEMPORAL_API_KEY", 3, "TEMPORAL_TLS=false")],
)
def test_a_mistake_in_temporals_variables_is_explained(cluster, files, monkeypatch, variable, code, hint):
    monkeypatch.setenv(variable, "hunter2")
    outcome = cluster.vigilo("run", "create", *FILES, *cluster.address)
    assert (outcome.code, hint in outcome.err) == (code, True)
    assert "hunter2" not in outcome.err


def test_create_queues_a_run_and_calls_nothing(cluster, serve):
    agent = serve(echo)
    cluster.write(profile(agent.url), cases(3))
    created = cluster.vigilo("run", "create", *FILES, *cluster.address, "--label", "nightly", "--trials", 2, "--json")
    assert created.code == 0
    assert created.json == cluster.status("nightly")
    run = created.json
    assert (run["status"], run["gate_status"], run["expected_execution_count"]) == ("pending", "unknown", 6)
    assert cluster.temporal.workflow_status(run["run_id"]) == "RUNNING"
    assert agent.received == []


def test_watch_says_that_no_worker_is_polling_and_times_out(cluster, files):
    run_id = cluster.create()
    watching = cluster.start("run", "watch", run_id, *cluster.address)
    assert any("No worker is polling" in line for line in watching.stderr)

    impatient = cluster.watch(run_id, "--timeout", 0.1, "--json", "--junit", "report.xml")
    assert (impatient.code, impatient.json["gate_status"]) == (3, "unknown")
    assert "<error" in (cluster.folder / "report.xml").read_text()

    cluster.vigilo("run", "cancel", run_id)
    assert ended(watching).code == 3


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--allow-env", "KEY=hunter2"), "not the name of a variable"),
        (("--allow-env", "hunter2"), "is not set"),
        (("--allow-env", "NOT_SET_ANYWHERE"), "`NOT_SET_ANYWHERE` is not set"),
        (("--evaluator-path", "missing.py"), "missing.py"),
        (("--start-agent", "true"), "--run"),
        (("--run", "nothing"), "no stored run"),
    ],
)
def test_a_worker_checks_its_options_before_it_starts(cluster, options, complaint):
    outcome = cluster.vigilo("worker", "start", *cluster.address, *options)
    assert outcome.code == 2
    assert complaint in outcome.err
    assert "hunter2" not in outcome.err


def test_resuming_a_queued_run_needs_temporal_and_never_calls_the_agent_here(cluster, files):
    run_id = cluster.create()
    assert "VIGILO_TEMPORAL_ADDRESS" in cluster.vigilo("run", "resume", run_id).err
    assert cluster.vigilo("run", "resume", run_id, *cluster.address, "--start-agent", "true").code == 2
    assert cluster.status()["status"] == "pending"


def test_watch_follows_a_run_on_one_machine_without_temporal(project, serve):
    agent = Metered(allowed=0)
    project.write(profile(serve(agent).url), [*cases(2), {**cases(3)[2], "expected": "other"}])
    project.start("run", "test", *FILES)
    agent.await_waiting(1)
    assert project.vigilo("run", "watch", "latest", "--timeout", 0).code == 3
    agent.open()
    watched = project.vigilo("run", "watch", "latest", "--json")
    assert (watched.code, watched.json["failed_execution_count"]) == (1, 1)


def test_an_interrupted_run_is_for_resume_and_not_for_watch_or_workers(cluster, serve):
    agent = Metered(allowed=0)
    cluster.write(profile(serve(agent).url), cases(2))
    testing = cluster.start("run", "test", *FILES)
    agent.await_waiting(1)
    testing.kill()
    watched = cluster.watch()
    refused = cluster.vigilo("worker", "start", "--run", "latest", *cluster.address)
    assert (watched.code, refused.code) == (3, 2)
    assert "vigilo run resume" in watched.err
    assert "vigilo run resume" in refused.err
