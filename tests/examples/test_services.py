"""The retrieval and support examples, run by the commands that their READMEs print."""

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


def run_support(project, *options):
    shutil.copytree(ROOT / "example" / "support", project.folder / "example" / "support")
    _, *words = shlex.split(blocks("example/support/README.md", "sh")[0])
    return ended(project.start(*words, *options, env={"TMPDIR": str(project.folder)}))


def test_the_support_example_passes_in_every_trial_and_leaves_no_database(project):
    outcome = run_support(project, "--trials", "2")
    assert (outcome.code, outcome.err, project.verdicts()) == (0, "", ["passed"] * 6)
    assert list(project.folder.glob("shop-*")) == []


def test_only_the_state_catches_the_support_agent_that_lies(project):
    assert run_support(project, *suggested_option("support")).code == 1
    assert project.verdicts() == ["failed", "passed", "passed"]
    statuses = {each["binding_id"]: each["status"] for each in project.executions()[0]["evaluator_results"]}
    assert statuses == {"contains": "passed", "calls": "passed", "state": "failed"}
    shown = project.vigilo("run", "results", "latest", "--case", "refund").out
    assert all(part in shown for part in ("It is A100.", "orders.A100", "refunds[0]"))
