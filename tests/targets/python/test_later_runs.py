"""Resuming, retrying and rescoring a run whose agent is a function."""

from tests.helpers.functions import logged, write_function
from tests.helpers.project import FILES, ended
from tests.helpers.waiting import until

CHANGED = "not the code that the run began with"
WHILE_DOWN = """
def answer(question):
    log("calls", question)
    if question == "b" and not lines("up"):
        {fault}
    return question
"""


def refuses_an_edit(project, *command):
    source = (project.folder / "app.py").read_text()
    project.save("app.py", source + "\n# An edit.")
    import_count = len(logged(project, "imports"))
    outcome = project.vigilo(*command)
    assert (outcome.code, len(logged(project, "imports"))) == (2, import_count)
    assert CHANGED in " ".join(outcome.err.split())
    project.save("app.py", source)


def test_resume_holds_the_file_fixed_and_calls_only_what_is_left(project):
    write_function(project, WHILE_DOWN.format(fault="time.sleep(600)"), ["a", "b", "c"])
    process = project.start("run", "test", *FILES, "--concurrency", 1)
    until(lambda: "b" in logged(project, "calls"))
    process.kill()
    ended(process)
    project.save("up", "1")

    refuses_an_edit(project, "run", "resume", "latest")

    assert project.vigilo("run", "resume", "latest").code == 0
    assert sorted(logged(project, "calls")) == ["a", "b", "b", "c"]


def test_retry_holds_the_file_fixed_and_finds_it_from_any_folder(project, database_url):
    write_function(
        project, WHILE_DOWN.format(fault="raise OSError").replace('lines("up")', 'os.path.exists("up")'), "ab"
    )
    assert project.test().code == 3
    project.save("up", "1")

    refuses_an_edit(project, "run", "retry", "latest")

    (elsewhere := project.folder / "elsewhere").mkdir()
    assert type(project)(elsewhere, project.database_url).vigilo("run", "retry", "latest").code == 0
    assert sorted(logged(project, "calls")) == ["a", "b", "b"]


def test_a_rescore_imports_nothing_and_can_be_retried(project):
    write_function(project, WHILE_DOWN.format(fault="raise OSError"), ["a", "b"])
    project.test()
    project.save("up", "1")

    assert project.vigilo("run", "rescore", "latest", "--profile-file", "profile.json").code == 3
    assert len(logged(project, "imports")) == 1

    refuses_an_edit(project, "run", "retry", "latest")
    assert project.vigilo("run", "retry", "latest").code == 0


def test_an_export_names_no_code_to_run(project):
    write_function(project, WHILE_DOWN.format(fault="raise OSError"), ["a", "b"])
    project.test()
    project.vigilo("run", "rescore", project.export("run.jsonl"), "--profile-file", "profile.json")

    outcome = project.vigilo("run", "retry", "latest")

    assert (outcome.code, len(logged(project, "imports"))) == (2, 1)
    assert "came from an export" in " ".join(outcome.err.split())


def test_an_edited_agent_is_compared_with_its_baseline(project):
    write_function(project, "answer = str", ["a", "b"])
    project.test("--label", "before")
    write_function(project, "def answer(question): return 'a'", ["a", "b"])

    comparison = project.test("--baseline", "before", "--json").json["comparison"]

    assert (comparison["paired_case_count"], comparison["newly_failing_count"]) == (2, 1)


def test_summary_mode_keeps_no_traceback(project):
    write_function(project, "def answer(question): raise ValueError(question[::-1])", ["etavirp"])

    assert project.test("--set", "persistence.mode=summary").code == 3
    assert b"ValueError: private" not in project.stored_bytes()
    assert project.executions()[0]["attempts"][0]["error"] == "the function raised ValueError"
