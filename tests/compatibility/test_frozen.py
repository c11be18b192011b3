"""What a release stored, or exported, opens whole in every later one."""

import json
import shutil
import subprocess

import pytest

import vigilo
from tests.compatibility.freeze import FROZEN
from tests.compatibility.scenario import GUEST_REF, agent, write_files
from tests.helpers.project import Project
from vigilo.model.jsonvalue import dump

LABELS = ["cancelled", "full", "interrupted", "rescored", "retried", "summary"]


@pytest.fixture(params=sorted(FROZEN.glob("*/*")), ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def frozen(request):
    return request.param


@pytest.fixture
def thawed(frozen, tmp_path, request):
    if frozen.name == "sqlite":
        return Project(tmp_path, f"sqlite:///{shutil.copy(frozen / 'vigilo.db', tmp_path)}")
    postgres = request.getfixturevalue("postgres")
    project = Project(tmp_path, postgres.empty_database())
    restore = [postgres.bin / "psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", frozen / "dump.sql", project.database_url]
    subprocess.run(restore, check=True, capture_output=True)
    assert project.vigilo("setup").code == 0
    return project


def records(text):
    lines = [json.loads(line) for line in text.removesuffix("\n").split("\n")]
    return [{name: value for name, value in line.items() if name not in ("type", "format_version")} for line in lines]


def cut_to(new, old):
    """`new` without the fields that were added since."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: cut_to(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(cut_to, new, old))
    return new


def test_there_is_something_frozen():
    assert {folder.name for folder in FROZEN.glob("*/*")} == {"sqlite", "postgresql"}


@pytest.mark.parametrize("label", LABELS)
def test_a_stored_run_exports_all_that_it_did_and_can_be_reported(frozen, thawed, label):
    then = records((frozen / f"{label}.jsonl").read_text(encoding="utf-8"))

    assert cut_to(records(thawed.vigilo("run", "export", label).out), then) == then
    assert thawed.vigilo("run", "report", label, "--junit", "a.xml", "--markdown", "a.md", "--html", "a.html").code == 0


@pytest.mark.parametrize("label", LABELS)
def test_an_export_is_read_whole(frozen, project, label):
    path = frozen / f"{label}.jsonl"
    then = records(path.read_text(encoding="utf-8"))

    now = [project.status(path), *(json.loads(dump(each)) for each in vigilo.open_run(path).executions())]

    assert cut_to(now, then) == then


def test_old_runs_still_pair_with_new_ones_and_can_be_rescored(frozen, thawed, serve, monkeypatch):
    monkeypatch.setenv("AGENT_URL", serve(agent).url)
    assert thawed.vigilo("evaluators", "show", GUEST_REF).code == 0
    write_files(thawed)

    for old in ("summary", frozen / "full.jsonl"):
        run = thawed.test("--trials", 2, "--baseline", old, "--json").json
        assert (run["comparison"]["paired_case_count"], run["comparison"]["pass_rate_difference"]) == (11, 0)
        assert run["dataset"] == thawed.status("full")["dataset"]
    assert thawed.vigilo("run", "rescore", "full", "--profile-file", "profile.json").code == 0
    assert thawed.verdicts() == thawed.verdicts("full")


def test_an_interrupted_run_can_still_be_resumed(thawed, serve, monkeypatch):
    monkeypatch.setenv("AGENT_URL", serve(agent).url)
    # The server that the run began with is long gone.
    monkeypatch.setattr("vigilo.runner.prepare.bound_profile.changed_targets", lambda *_: ())

    thawed.vigilo("run", "resume", "interrupted")

    assert thawed.status("interrupted")["status"] == "completed"
    assert None not in thawed.verdicts("interrupted")


def test_the_same_files_still_give_the_hashes_that_were_stored(frozen, project, serve, monkeypatch):
    monkeypatch.setenv("AGENT_URL", serve(agent).url)
    write_files(project)
    old_run, *old_executions = records((frozen / "full.jsonl").read_text(encoding="utf-8"))
    run = project.test("--trials", 2, "--json").json
    assert (run["profile"], run["profile_snapshot"]) == (old_run["profile"], old_run["profile_snapshot"])
    assert [(each["plan_hash"], each["case_hash"]) for each in project.executions()] == [
        (each["plan_hash"], each["case_hash"]) for each in old_executions
    ]
