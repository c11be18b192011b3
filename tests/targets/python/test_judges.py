"""A function as a judge."""

import pytest

from tests.helpers.functions import PRELUDE, logged, write_function

PASS = "{'reason': 'Fine.', 'choice': 'pass'}"


def judged(project, body, inputs=("a",), **defaults):
    project.save("judge.py", f"{PRELUDE}def grade(messages):\n  question = messages[0]['content']\n  {body}\n")
    judge = {"provider": "local", "name": "grader", "python": "judge.py:grade"}
    binding = {"ref": "core/llm-judge:1.0.0", "dimension": "d", "config": {"rubric": "Good.", "judge": judge}}
    write_function(project, "def answer(q): log('calls', q); return q", inputs, [binding], **defaults)


@pytest.mark.parametrize(
    "body", [f"return {PASS}", f"import json; yield from '```json\\n' + json.dumps({PASS}) + '\\n```'"]
)
def test_it_answers_with_a_mapping_or_with_text(project, body):
    judged(project, body, ["a", "b"])

    assert project.test().code == 0
    assert len(logged(project, "imports")) == 2


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("1 / 0", "raised ZeroDivisionError"),
        ("os._exit(1)", "exited with code 1"),
        ("time.sleep(600)", "did not answer within 2 s"),
        ("True", "the judge"),
    ],
)
def test_a_judge_that_goes_wrong_gives_an_error_to_that_case_alone(project, fault, reason):
    judged(project, f"return {fault} if 'poison' in question else {PASS}", ["a", "poison", "b"], request_timeout_secs=2)

    assert project.test().code == 3
    assert project.verdicts() == ["passed", "error", "passed"]
    assert reason in project.executions()[1]["evaluator_results"][0]["reason"]


def test_a_judge_that_cannot_be_imported_is_bad_input(project):
    judged(project, "return (")

    outcome = project.test("--json")

    assert (outcome.code, outcome.json["error"]["problems"][0]["file"], logged(project, "calls")) == (2, "judge.py", [])


def test_its_code_is_part_of_the_plan(project):
    body = f"return {PASS} if lines('up') else None"
    judged(project, body)
    assert project.test("--label", "first").code == 3
    project.save("up", "1")

    judged(project, f"return {PASS}")
    assert project.vigilo("run", "retry", "first").code == 2
    assert project.vigilo("run", "rescore", "first", "--profile-file", "profile.json").code == 0
    assert project.executions()[0]["plan_hash"] != project.executions("first")[0]["plan_hash"]

    judged(project, body)
    assert project.vigilo("run", "retry", "first").code == 0
    assert logged(project, "calls") == ["a"]


def test_one_function_can_be_both_agent_and_judge(project):
    judge = {"provider": "local", "name": "grader", "python": "app.py:answer"}
    binding = {"ref": "core/llm-judge:1.0.0", "dimension": "d", "config": {"rubric": "Good.", "judge": judge}}
    write_function(project, f"def answer(q): return q if isinstance(q, str) else {PASS}", "abc", [binding])

    assert project.test("--concurrency", 1).code == 0
    assert len(logged(project, "imports")) == 1
