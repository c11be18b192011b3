"""What every command promises of its output and exit code."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.helpers.agents import number_of
from tests.helpers.project import FILES, case, case_id, cases, echo, ended, profile


@pytest.fixture
def failed_run(project, serve):
    project.write(profile(serve(lambda got: "wrong ü" if number_of(got) == 1 else echo(got)).url), cases(3))
    return project.test("--json", "--label", "first").json


def test_the_run_document_has_its_documented_fields(failed_run):
    counts = [failed_run[f"{name}_execution_count"] for name in ("expected", "passed", "failed", "errored")]

    assert counts == [3, 2, 1, 0]
    assert (failed_run["status"], failed_run["gate_status"], failed_run["trials"]) == ("completed", "fail", 1)
    assert [failed_run[name] for name in ("source_run_id", "filter", "comparison")] == [None] * 3
    rule = next(each for each in failed_run["gate"] if not each["passed"])
    assert (rule["id"], rule["observed"], rule["required"]) == ("min_pass_rate", pytest.approx(2 / 3), 1)
    assert failed_run["summary"]["dimension_scores"] == {"correctness": pytest.approx(2 / 3)}


def test_set_is_applied_snapshotted_and_shown(project, serve):
    server = serve(echo)
    identity = {"version": "2", "prompt_config_id": "terse", "prompt_config_version": "3"}
    project.write(profile(server.url, agent=identity), cases(1))

    assert "--set agent.model=large" in project.test("--set", "agent.model=large").out
    run = project.status()
    assert server.received[0].body["agent"]["model"] == run["profile_snapshot"]["agent"]["model"] == "large"
    assert run["agent"] == {"provider": "local", "name": "mock", "model": "large", **identity}


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("init new", 0),
        ("init .vigilo/vigilo.db", 2),
        ("setup", 0),
        ("schema profile", 0),
        ("schema dataset", 0),
        ("schema wit", 0),
        ("evaluators list", 0),
        (f"run validate {shlex.join(FILES)}", 0),
        (f"run test {shlex.join(FILES)}", 1),
        (f"run test {shlex.join(FILES)} --junit profile.json/report.xml", 3),
        (f"run test {shlex.join(FILES)} --concurrency 0", 2),
        ("run test --profile-file missing.yaml --dataset-file missing.csv", 2),
        ("run test", 2),
        ("run tset", 2),
        ("run list", 0),
        ("run status first", 0),
        ("run status nothing", 2),
        pytest.param(f"run status {'x' * 300}", 2, id="a name too long for a file"),
        ("run results first", 0),
        ("run results first --case nothing", 2),
        ("run export first", 0),
        ("run report first --markdown report.md", 0),
        ("run report first", 2),
        ("run resume first", 1),
        ("run watch first", 1),
        ("run retry first", 1),
        ("run rescore first --profile-file profile.json", 1),
        ("run compare first first", 2),
        ("run cancel first", 0),
        ("run delete first", 0),
    ],
)
def test_json_is_exactly_one_document_whatever_happens(project, failed_run, command, code):
    outcome = project.vigilo(*shlex.split(command), "--json")

    assert outcome.code == code
    assert ("error" in outcome.json) == (code > 1)
    assert "Traceback" not in outcome.err


def test_results_are_the_failures_or_one_case_from_the_store_or_an_export(project, failed_run):
    for run in ("latest", project.export("run.jsonl")):
        failures = project.vigilo("run", "results", run, "--json").json["executions"]
        one = project.vigilo("run", "results", run, "--case", case_id(2)[-4:], "--json").json["executions"]

        assert [each["case_id"] for each in failures + one] == [case_id(1), case_id(2)]
        assert "fits several cases" in project.vigilo("run", "results", run, "--case", "0000").err


def test_a_truncated_export_is_not_shown_as_a_run(project, failed_run):
    whole = project.export("run.jsonl").read_text(encoding="utf-8")
    project.save("run.jsonl", "".join(whole.splitlines(keepends=True)[:-1]))

    assert project.vigilo("run", "status", "run.jsonl").code == 2


def test_an_export_is_the_run_and_then_its_executions_in_dataset_order(project, serve, database_url):
    project.write(profile(serve(echo).url), [case(number) for number in range(300, 0, -1)])
    run = project.test("--trials", 2, "--json").json

    first, *rest = map(json.loads, project.vigilo("run", "export", "latest").out.splitlines())

    assert first == {"type": "run", "format_version": 1, **run}
    assert [(each["type"], each["case_id"], each["trial"]) for each in rest] == [
        ("execution", case_id(number), trial) for number in range(300, 0, -1) for trial in (1, 2)
    ]
    assert len({each["execution_id"] for each in rest}) == 600


def test_a_terminal_that_lacks_a_character_still_gets_the_verdict_and_whole_json(project, failed_run):
    ascii_only = {"PYTHONIOENCODING": "ascii"}

    assert "FAILED" in ended(project.start("run", "status", "latest", env=ascii_only)).out
    assert "wrong ü" in ended(project.start("run", "export", "latest", env=ascii_only)).out


def test_a_reader_that_leaves_early_gets_no_traceback(project, failed_run):
    process = project.start("run", "export", "latest", fresh=True)
    process.stdout.close()

    assert (process.wait(), process.stderr.read()) == (3, "")


def test_the_next_command_names_the_store_that_was_given(project, serve):
    project.write(profile(serve(lambda _: "wrong").url), cases(1))

    printed = project.test("--database-url", "sqlite:///my runs.db").out
    command = printed[printed.rindex("vigilo run results") :].strip()

    assert "text 0" in project.vigilo(*shlex.split(command)[1:]).out


def test_help_loads_no_heavy_library():
    script = "import sys; from vigilo.cli import main; main(['--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout

    assert "evaluators" in printed
    assert {"aiohttp", "sqlalchemy", "pydantic", "rich", "jinja2", "temporalio"}.isdisjoint(printed.split())


def test_no_command_summary_is_cut_short_in_the_help(project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for group in ([], ["run"], ["evaluators"], ["schema"]):
        assert "..." not in project.vigilo(*group, "--help").out.partition("Commands:")[2]


def test_an_option_before_its_command_is_told_where_to_go(project):
    assert "`vigilo run COMMAND --json`" in project.vigilo("run", "--json", "list").err
    assert "COMMAND" not in project.vigilo("run", "list", "--jsno").err


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["status", "\udcff"], 2),
        (["results", "first", "--case", "\udcff"], 2),
        (["test", *FILES, "--tag", "\udcff"], 2),
        (["test", *FILES, "--set", "agent.model=\udcff"], 1),
    ],
)
def test_an_argument_that_is_not_utf8_gets_no_traceback(project, failed_run, words, code):
    outcome = project.vigilo("run", *words, "--json")

    assert (outcome.code, outcome.json["exit_code"]) == (code, code)


def test_a_reply_in_which_no_answer_was_found_is_shown_as_it_came(project, serve):
    url = serve(lambda _: {"answer": "text 0"}).url
    project.write(profile(url, agent={"response": {"text": "$.answr"}}), cases(1))

    for outcome in (project.test(), project.vigilo("run", "results", "latest")):
        assert outcome.out.count('response  {"answer":"text 0"}') == 1
    assert '"answer"' not in project.test("--set", "persistence.mode=summary").out


def test_resuming_a_finished_run_says_that_nothing_was_resumed(project, failed_run):
    assert "had ended already (completed)" in project.vigilo("run", "resume", "latest").err


def test_a_comparison_says_that_the_run_failed_its_own_gate(project, failed_run):
    project.test("--set", "gate.baseline.require=no_newly_failing", "--baseline", "none")

    outcome = project.vigilo("run", "compare", "first", "latest", "--json")

    assert outcome.code == 0
    assert "fails its own gate on min_pass_rate" in outcome.json["warnings"][-1]
    assert outcome.json["warnings"][-1] in outcome.err


def test_a_baseline_that_is_not_an_export_file_is_told_how_to_become_one(project, failed_run):
    project.save("run.json", project.vigilo("run", "export", "first", "--json").out)
    os.mkfifo(project.folder / "pipe")

    assert "without `--json`" in project.test("--baseline", "run.json").err
    assert "Save it to a file" in project.test("--baseline", "pipe").err


def test_long_values_are_cut_to_where_they_differ(project, serve):
    expected, actual = (f"{'same ' * 60}{word}{' same' * 60}" for word in ("right", "wrong"))
    project.write(profile(serve(lambda _: actual).url), [case(0, expected=expected)])

    for outcome in (project.test(), project.vigilo("run", "results", "latest")):
        assert ("right" in outcome.out, "wrong" in outcome.out) == (True, True)


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_output_to_a_full_disk_is_exit_3_and_not_a_failed_gate(project, failed_run, options):
    with open("/dev/full", "w") as full:
        outcome = ended(project.start("run", "status", "latest", *options, stdout=full, env={"PYTHONUNBUFFERED": ""}))
        silenced = ended(project.start("run", "status", "latest", *options, stdout=full, stderr=full, fresh=True))

    assert (outcome.code, silenced.code) == (3, 3)
    assert outcome.err == "error: [Errno 28] No space left on device\n"
