"""What a release stored, or exported, opens whole in every later one."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import vigilo
from tests.compatibility import scenario_0_2
from tests.compatibility.freeze import FROZEN
from tests.compatibility.scenario import GUEST_REF, agent, write_files
from tests.helpers.project import Project
from vigilo.model.jsonvalue import dump

FOLDERS = sorted(FROZEN.glob("*/*"))


def name_of(value):
    return f"{value.parent.name}-{value.name}" if isinstance(value, Path) else value


each_run = pytest.mark.parametrize(
    ("frozen", "label"), [(path.parent, path.stem) for path in sorted(FROZEN.glob("*/*/*.jsonl"))], ids=name_of
)
since_0_2 = pytest.mark.parametrize("frozen", [each for each in FOLDERS if each.parent.name != "0.1.0"], ids=name_of)


@pytest.fixture(params=FOLDERS, ids=name_of)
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


@pytest.mark.parametrize(("version", "run_count"), [("0.1.0", 6), ("0.2.0", 9)])
def test_each_release_is_frozen(version, run_count):
    counts = Counter(path.parent.name for path in FROZEN.glob(f"{version}/*/*.jsonl"))
    assert counts == {"sqlite": run_count, "postgresql": run_count}


@each_run
def test_a_stored_run_exports_all_that_it_did_and_can_be_reported(frozen, thawed, label):
    then = records((frozen / f"{label}.jsonl").read_text(encoding="utf-8"))

    assert cut_to(records(thawed.vigilo("run", "export", label).out), then) == then
    assert thawed.vigilo("run", "report", label, "--junit", "a.xml", "--markdown", "a.md", "--html", "a.html").code == 0


@each_run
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


@since_0_2
def test_a_conversation_still_resumes_pairs_and_keeps_its_labels(frozen, thawed, serve, monkeypatch):
    monkeypatch.setenv("AGENT_URL", (server := serve(scenario_0_2.shop)).url)
    monkeypatch.setattr("vigilo.runner.prepare.bound_profile.changed_targets", lambda *_: ())
    scenario_0_2.write_files(thawed)

    assert thawed.vigilo("run", "resume", "shop-interrupted").code == 1
    assert thawed.verdicts("shop-interrupted") == scenario_0_2.VERDICTS
    assert {each.request.path for each in server.received if "agent" in each.request.path} == {"/agent/3"}

    for files, label, paired_count in ((scenario_0_2.FILES, "shop", 3), (scenario_0_2.RECORDED_FILES, "recorded", 4)):
        for old in (label, frozen / f"{label}.jsonl"):
            comparison = thawed.vigilo("run", "test", *files, "--baseline", old, "--json").json["comparison"]
            assert (comparison["paired_case_count"], comparison["pass_rate_difference"]) == (paired_count, 0)

    server.received.clear()
    thawed.vigilo("run", "rescore", "shop", "--profile-file", "shop.json", "--reuse")
    assert (thawed.verdicts(), server.received) == (scenario_0_2.VERDICTS, [])
    assert thawed.vigilo("review", "show", "latest", "--json").json["labelled_count"] == 2
