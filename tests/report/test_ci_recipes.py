"""The recipes' own shell steps, run as a runner would: on main, then on a change that breaks the agent."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from ruamel.yaml import YAML

from tests.helpers.docs import blocks
from tests.helpers.programs import program
from tests.helpers.server import free_port

PAGE = "docs/ci.md"
GATE, GITHUB, GITLAB = blocks(PAGE, "yaml")

# Serves the artifact that the test saved, and keeps the comment.
GH = """#!/bin/sh
case "$1 $2" in
  "run list") [ ! -e "$ARTIFACT" ] || echo 7 ;;
  "run download") mkdir "$7" && cp "$ARTIFACT" "$7/baseline.jsonl" ;;
  "pr comment") cp "$5" comment.md ;;
  *) exit 64 ;;
esac
"""


@pytest.fixture
def checkout(project):
    project.vigilo("init")
    usual = re.search(r"127\.0\.0\.1:(\d+)", (project.folder / "profile.yaml").read_text())[1]
    port = str(free_port())
    for name in ("agent.py", "profile.yaml"):
        edit(project.folder / name, usual, port)
    edit(project.folder / "profile.yaml", "gate:\n", GATE)
    return project.folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def break_the_agent(checkout):
    edit(checkout / "agent.py", '("not", "never")', "()")


def edit_the_checks(checkout):
    edit(checkout / "profile.yaml", "negative, neutral]", "negative, neutral, mixed]")


def shell(script, folder, **variables):
    path = os.pathsep.join([str(folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "no_proxy": "127.0.0.1", **variables}
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)


def new_machine(checkout):
    shutil.rmtree(checkout / ".vigilo")
    shutil.rmtree(checkout / "reports")


def test_actionlint_accepts_the_workflow():
    checked = subprocess.run([program("actionlint"), "-"], input=GITHUB, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout) == (0, "")


def test_github_carries_the_baseline_from_main_to_a_pull_request(checkout):
    job = YAML().load(GITHUB)["jobs"]["gate"]
    scripts = {step["name"]: step["run"] for step in job["steps"] if "name" in step}
    (checkout / "bin").mkdir()
    (checkout / "bin" / "gh").write_text(GH)
    (checkout / "bin" / "gh").chmod(0o755)
    exported = checkout / "github.env"
    exported.touch()

    def step(name, **chosen):
        plain = {key: value for key, value in job["env"].items() if "${{" not in value}
        variables = plain | dict(line.split("=") for line in exported.read_text().splitlines()) | chosen
        files = {"GITHUB_ENV": str(exported), "GITHUB_STEP_SUMMARY": "job.md", "ARTIFACT": "baseline.jsonl"}
        return shell(scripts[name], checkout, NUMBER="1", **files, **variables)

    assert step("Fetch the baseline").returncode == 3
    assert "no `pricing`" in step("Test the agent", MAX_SPEND="5").stderr
    assert [step(name).returncode for name in ("Test the agent", "Export the baseline")] == [0, 0]
    new_machine(checkout)
    edit_the_checks(checkout)
    break_the_agent(checkout)
    names = ("Fetch the baseline", "Test the agent", "Write the job summary", "Comment on the pull request")
    assert [step(name, FAIL_FAST="yes").returncode for name in names] == [0, 1, 0, 0]
    for name in ("job.md", "comment.md"):
        assert "1 newly failing" in (checkout / name).read_text()

    new_machine(checkout)
    edit(checkout / "profile.yaml", "case_groups", "case_grops")
    assert [step(name).returncode for name in names[1:]] == [2, 0, 0]
    assert "no result" in (checkout / "comment.md").read_text()


def test_gitlab_carries_the_baseline_from_main_to_a_merge_request(checkout, serve):
    packages = {}

    def registry(received):
        if received.headers["JOB-TOKEN"] != "token":
            return web.Response(status=401)
        if received.request.method == "PUT":
            packages[received.request.path] = received.body
        return web.Response(body=packages.get(received.request.path), status=200 if packages else 404)

    job, api = YAML().load(GITLAB)["vigilo"], serve(registry).url + "api/v4"

    def pipeline(source, token="token", labels=""):
        variables = {"CI_API_V4_URL": api, "CI_PROJECT_ID": "1", "CI_PIPELINE_SOURCE": source, "CI_JOB_TOKEN": token}
        return shell("\n".join(job["script"]), checkout, CI_MERGE_REQUEST_LABELS=labels, **variables)

    assert pipeline("merge_request_event", labels="has-no-baseline").returncode == 3
    assert (pipeline("merge_request_event", labels="ci,no-baseline").returncode, packages) == (0, {})
    assert pipeline("push").returncode == 0
    new_machine(checkout)
    edit_the_checks(checkout)
    assert "This run matches the baseline" in pipeline("merge_request_event").stdout
    break_the_agent(checkout)
    assert pipeline("merge_request_event", token="expired").returncode == 3
    assert pipeline("merge_request_event").returncode == 1
    assert "1 case newly failing" in (checkout / job["artifacts"]["reports"]["junit"]).read_text()
