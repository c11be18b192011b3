"""The retrieval and booking examples, run by the commands that their READMEs print."""

import json
import re
import shlex
import shutil
import sys

from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.helpers.project import ended
from tests.helpers.server import free_port
from tests.targets.calling import completion


def run_example(project, name, *options, edit=str, env=None):
    folder = shutil.copytree(ROOT / "example" / name, project.folder / "example" / name)
    profile = folder / "profile.yaml"
    profile.write_text(edit(profile.read_text(encoding="utf-8")), encoding="utf-8")
    _, *words, start = shlex.split(blocks(f"example/{name}/README.md", "sh")[0].replace("\\\n", ""))
    port = free_port()
    start = shlex.join([sys.executable, *start.split()[1:], str(port)])
    return ended(project.start(*words, start, "--set", f"agent.http.url=http://127.0.0.1:{port}/", *options, env=env))


def suggested_option(name):
    return shlex.split(re.search(r"`(--set .*?)`", (ROOT / "example" / name / "README.md").read_text("utf-8"))[1])


def test_the_retrieval_example_passes(project):
    outcome = run_example(project, "retrieval")
    assert outcome.code == 0, outcome.out + outcome.err
    assert project.verdicts() == ["passed"] * 6


def test_fetching_one_page_fails_the_question_that_needs_two(project):
    assert run_example(project, "retrieval", *suggested_option("retrieval")).code == 1
    [failed] = [execution for execution in project.executions() if execution["verdict"] == "failed"]
    assert failed["dimension_scores"]["retrieval"] == 0.5


def test_the_faithfulness_judge_can_be_switched_on(project, serve):
    judge = serve(lambda received: completion('{"reason": "It is quoted.", "choice": "pass"}'))
    outcome = run_example(
        project, "retrieval", edit=lambda text: text.replace("  # ", "  "), env={"JUDGE_URL": judge.url}
    )
    assert outcome.code == 0, outcome.out + outcome.err
    assert len(judge.received) == 6
    assert any("Children pay no fines." in json.dumps(received.body) for received in judge.received)


def test_the_booking_example_passes_in_every_trial(project):
    outcome = run_example(project, "booking", "--trials", "2")
    assert outcome.code == 0, outcome.out + outcome.err
    executions = project.executions()
    assert [execution["verdict"] for execution in executions] == ["passed"] * 8
    # A second trial that shared the first one's session would not have to ask.
    assert [each["actual"]["trace"][1]["payload"] for each in executions[:2]] == [
        "Gladly. Please tell me the time."
    ] * 2
    shown = project.vigilo("run", "results", "latest", "--case", executions[0]["case_id"]).out
    assert all(part in shown for part in ("Please tell me the time", "book_table", "Booked for 4"))


def test_an_assistant_that_forgets_fails(project):
    assert run_example(project, "booking", *suggested_option("booking")).code == 1
    assert project.verdicts() == ["failed", "failed", "failed", "passed"]
