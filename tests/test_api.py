"""Vigilo from Python."""

import asyncio
import json
from dataclasses import asdict

import pytest

import vigilo
from tests.helpers.agents import Held, number_of
from tests.helpers.project import case, case_id, cases, dataset, echo, profile


@pytest.fixture(autouse=True)
def _in_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("VIGILO_DATABASE_URL", project.database_url)


def test_a_run_has_the_documents_fields_and_its_executions(project, serve, database_url):
    url = serve(lambda got: "wrong" if number_of(got) == 1 else echo(got)).url

    run = vigilo.run_test(profile(url), dataset(cases(3)), label="nightly")

    assert (run.passed, bool(run), run.failed_execution_count, run.summary.pass_rate) == (False, False, 1, 2 / 3)
    assert [each.verdict for each in run.executions()] == ["passed", "failed", "passed"]
    assert json.loads(json.dumps(asdict(run))) == project.status()
    assert "FAILED: 2 of 3 cases passed" in repr(run)
    assert vigilo.open_run("nightly") == run


def test_paths_and_the_commands_options_are_taken(project, serve):
    server = serve(echo)
    project.write(profile(server.url))
    records = [{"q": f"text {number}", "tags": ["smoke"] * (number < 7)} for number in range(9)]
    path = project.save("log.jsonl", "\n".join(map(json.dumps, records)))
    options = {"map": {"input": "q", "expected": "q", "tags": "tags"}, "tag": "smoke", "trials": 2}

    first = vigilo.run_test("profile.json", path, **options)
    run = vigilo.run_test("profile.json", path, **options, baseline=first, set={"agent.model": "1.10"}, junit="a.xml")

    assert (run.passed, run.expected_execution_count, run.agent.model) == (True, 14, "1.10")
    assert run.comparison.paired_case_count == 7
    assert (project.folder / "a.xml").exists()


def test_a_list_of_paths_is_one_dataset(project, serve):
    paths = [project.save("a.csv", "input,expected\nyes,no"), project.save("b.csv", "input,expected\nyes,yes")]

    run = vigilo.run_test(profile(serve(echo).url), paths)

    assert [each.verdict for each in run.executions()] == ["failed", "passed"]


def test_an_export_opens_without_its_store(project, serve):
    run = vigilo.run_test(profile(serve(echo).url), dataset(cases(2)))

    exported = vigilo.open_run(project.export("run.jsonl"), database_url="sqlite:///none.db")

    assert (exported, list(exported.executions())) == (run, list(run.executions()))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dataset": dataset([case(0, task_type="other")])}, "no case group applies"),
        ({"dataset": "missing.yaml"}, "missing.yaml"),
        ({"dataset": []}, "dataset is an empty list"),
        ({"dataset": [{"input": 1}, "more.csv"]}, "is not a case"),
        ({"profile": None}, "profile"),
        ({"tags": ["smoke"]}, "Did you mean `tag`?"),
        ({"concurrency": 0}, "concurrency"),
        ({"trials": "2"}, "trials"),
        ({"junit": True}, "`junit` is of type bool"),
        ({"baseline": False}, "`baseline` is of type bool"),
        ({"tag": 5}, "`tag` is of type int"),
        ({"start_agent": ["python3", "agent.py"]}, "`start_agent` is of type list"),
        ({"set": {"gate.min_pass_rate": float("nan")}}, "a value that JSON lacks"),
        ({"set": {"agent.model": object()}}, "a value that JSON lacks"),
        ({"case": case_id(5)}, "no case has the id"),
    ],
)
def test_bad_input_raises_input_error(serve, changes, message):
    server = serve(echo)

    with pytest.raises(vigilo.InputError) as raised:
        vigilo.run_test(**{"profile": profile(server.url), "dataset": dataset(cases(1)), **changes})

    assert message in str(raised.value)
    assert server.received == []


def test_opening_what_is_no_run_raises_input_error(project):
    for arguments in ({"run": None}, {"run": "latest", "database_url": project.folder}, {"run": "nothing"}):
        with pytest.raises(vigilo.InputError):
            vigilo.open_run(**arguments)


async def test_both_forms_work_where_a_loop_is_already_running(serve):
    files = profile(serve(echo).url), dataset(cases(3))

    assert vigilo.run_test(*files).passed
    assert all(run.passed for run in await asyncio.gather(vigilo.run_test_async(*files), vigilo.run_test_async(*files)))


async def test_a_cancelled_run_keeps_its_results_and_can_be_resumed(project, serve):
    agent = Held(after=2)
    server = serve(agent)
    running = asyncio.create_task(vigilo.run_test_async(profile(server.url), dataset(cases(5)), concurrency=1))
    while len(server.received) < 3:  # noqa: ASYNC110
        await asyncio.sleep(0.01)

    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running

    interrupted = vigilo.open_run("latest")
    assert (interrupted.passed, interrupted.status, interrupted.passed_execution_count) == (False, "running", 2)
    agent.release()
    assert project.vigilo("run", "resume", "latest").code == 0
