"""The operations page, the demo and the container files."""

import json
import shlex
import subprocess
import sys

import yaml_rs

from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.helpers.project import cases, dataset, echo, profile
from vigilo.support.timings import Timings


def test_the_commands_to_start_with_pass_a_run_whose_key_only_the_worker_has(cluster, serve, monkeypatch):
    agent = serve(echo)
    http = {"url": agent.url, "headers": {"Authorization": "Bearer ${API_KEY}"}}
    cluster.save("profile.yaml", json.dumps(profile(agent.url, agent={"http": http})))
    cluster.save("dataset.yaml", json.dumps(dataset(cases(3))))
    monkeypatch.setenv("VIGILO_TEMPORAL_ADDRESS", cluster.temporal.address)
    monkeypatch.setenv("API_KEY", "placeholder")

    for line in blocks("docs/operations.md", "sh")[0].splitlines():
        _, *words = shlex.split(line)
        if words[-1] == "&":
            cluster.start(*words[:-1], env={"API_KEY": "the-real-key"})
        else:
            outcome = cluster.vigilo(*words)
            assert outcome.code == 0, outcome.err
    assert {received.headers["Authorization"] for received in agent.received} == {"Bearer the-real-key"}
    assert (cluster.folder / "report.xml").exists()


def test_the_demo_passes():
    command = [sys.executable, "-m", "example.cluster_demo"]
    demo = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert demo.returncode == 0, demo.stderr
    assert "PASSED" in demo.stdout
    assert "Joined run" in demo.stderr


def test_compose_gives_a_worker_time_to_drain_and_commands_that_exist(project):
    services = yaml_rs.loads((ROOT / "compose.yaml").read_text())["services"]
    assert int(services["worker"]["stop_grace_period"].removesuffix("s")) > Timings().worker_exit
    for name in ("setup", "worker"):
        assert project.vigilo(*services[name]["command"], "--help").code == 0
