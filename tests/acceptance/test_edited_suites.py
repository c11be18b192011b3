"""Editing checks and expected values: `--rescore-baseline`, `rescore --reuse` and `--dataset-file`, `--failed-in`."""

import json

import pytest

from tests.acceptance.decisions import PRICING, document, failed_rules, words
from tests.evaluators.judging import completion, judge_block, says
from tests.helpers.agents import Held
from tests.helpers.checks import checked, write_suite
from tests.helpers.project import EXACT_MATCH, FILES, case, case_id, cases, ended, python_evaluator
from tests.helpers.waiting import until

NO_FLOOR = {"min_pass_rate": 0}
OTHER_PLAN = [EXACT_MATCH | {"id": "renamed"}]
RESCORED = ("--baseline", "main", "--rescore-baseline")
KIND = {"judge": "It is kind."}


def rescore(project, *options, run="main"):
    return project.vigilo("run", "rescore", run, "--profile-file", "profile.json", "--json", *options)


def edited(count, changes):
    return [case(number, **changes.get(number, {})) for number in range(count)]


@pytest.fixture
def main(scripted):
    scripted.configure(20, gate=NO_FLOOR)
    run = scripted.run("--label", "main")
    scripted.plays()
    return run


@pytest.fixture
def judge(serve):
    return serve(lambda _: says("pass"))


@pytest.mark.parametrize("baseline", ["main", "main.jsonl"])
def test_a_change_of_checks_is_compared_on_every_case(main, scripted, project, database_url, baseline):
    project.export("main.jsonl")
    scripted.configure(edited(20, {0: {"expected": "new"}, 1: {"tags": ["x"]}})[::-1], OTHER_PLAN, gate=NO_FLOOR)
    options = ("--baseline", baseline, "--rescore-baseline")
    assert project.vigilo("run", "validate", *FILES, *options, "--json").json["paired_case_count"] == 20
    scripted.fails(range(2, 8))
    run = scripted.run(*options)

    comparison = run["comparison"]
    assert (run["exit_code"], comparison["paired_case_count"], comparison["newly_failing_count"]) == (1, 20, 6)
    assert (comparison["baseline_run_id"], scripted.calls.total()) == (main["run_id"], 20)
    assert run["baseline"]["rescore"] == {"case_count": 20, "errored_count": 0, "lost_count": 1, "judge_cost": 0}
    assert "the baseline does worse in 1 case than it did" in words(project.vigilo("run", "status", "latest").out)
    assert len(project.vigilo("run", "list", "--json").json["runs"]) == 2


def test_a_verdict_that_pairs_already_stands_although_a_check_s_data_has_moved_on(scripted, project):
    project.save("today.txt", "text")
    today = python_evaluator(
        project, f"return Finding.check(open({str(project.folder / 'today.txt')!r}).read() in actual.text)"
    )
    scripted.configure(20, [today], evaluator_paths=["checks.py"], gate=NO_FLOOR)
    scripted.run("--label", "main")
    project.save("today.txt", "wrong")
    scripted.fails(range(12))
    run = scripted.run(*RESCORED)
    assert (run["exit_code"], run["comparison"]["newly_failing_count"], run["baseline"]["rescore"]) == (1, 8, None)


def test_a_baseline_that_the_cap_left_half_rescored_lets_no_retry_pass(scripted, project, judge):
    gate = NO_FLOOR | {"baseline": {"require": "no_newly_failing"}, "max_blocking_failures": 20}
    scripted.configure(20, agent={"pricing": PRICING})
    scripted.run("--label", "main")
    scripted.configure(
        agent={"pricing": PRICING}, judge=judge_block(judge.url, pricing=PRICING), checks=[KIND], gate=gate
    )
    scripted.fails([18, 19])
    run = scripted.run(*RESCORED, "--max-spend", 0.018, "--concurrency", 1)
    assert (run["exit_code"], "the rescoring of the baseline was stopped" in run["warnings"][0]) == (3, True)
    assert [project.vigilo("run", "retry", run["run_id"], *options).code for options in ((), RESCORED)] == [3, 1]


def test_a_loosened_check_is_no_improvement(scripted):
    scripted.configure(20, gate=NO_FLOOR)
    scripted.fails(range(10))
    scripted.run("--label", "main")
    scripted.configure(evaluators=[{"ref": "core/regex:1.0.0", "dimension": "form", "config": {"pattern": "."}}])
    comparison = scripted.run(*RESCORED)["comparison"]
    assert (comparison["baseline_pass_rate"], comparison["pass_rate"], comparison["verdict"]) == (1, 1, "inconclusive")


@pytest.mark.parametrize("listed", [cases(15), edited(20, {n: {"context": {"a": 1}} for n in range(5)})])
def test_deleted_cases_and_edited_inputs_still_count_against_the_pairing(main, scripted, judge, listed):
    scripted.configure(listed, OTHER_PLAN, judge=judge_block(judge.url), checks=[KIND])
    run = scripted.run(*RESCORED)
    assert (run["exit_code"], run["comparison"]["paired_case_count"], scripted.calls, judge.received) == (3, 15, {}, [])


def test_a_check_that_errors_on_the_old_replies_hides_no_broken_case(main, scripted, project):
    body = 'return Finding.check(1 / (actual.text != "text 0") and actual.text == case.expected)'
    scripted.configure(evaluators=[python_evaluator(project, body)], evaluator_paths=["checks.py"], gate=NO_FLOOR)
    scripted.fails([0])
    run = scripted.run(*RESCORED)
    assert (run["baseline"]["rescore"]["errored_count"], run["comparison"]["unpaired_failing_count"]) == (1, 1)
    assert scripted.run(*RESCORED, "--set", "gate.baseline.require=no_newly_failing")["exit_code"] == 3

    scripted.configure(evaluators=[python_evaluator(project, "raise OSError")], evaluator_paths=["checks.py"])
    scripted.plays()
    run = scripted.run(*RESCORED)
    assert (run["exit_code"], scripted.calls) == (3, {})
    assert "OSError" in " ".join(run["warnings"])


def test_a_run_without_the_baseline_that_its_gate_asks_for_says_so(scripted, project):
    scripted.configure(20, gate=NO_FLOOR | {"baseline": {}})
    for baseline, is_said in (("none", True), ("latest", False)):
        scripted.run("--baseline", baseline)
        assert ("was not applied" in words(project.vigilo("run", "status", "latest").out)) == is_said


def test_cases_with_no_ids_and_trials_keep_their_own_replies(project, serve):
    server = serve(lambda received: received.body["input"])
    profile = {"agent": {"http": {"url": server.url}}, "defaults": {"trials": 2}, "gate": NO_FLOOR}
    write_suite(project, [{"input": f"q{n}", "expected": "x", "checks": [{"equals": "x"}]} for n in range(8)], profile)
    project.vigilo("run", "test", "--label", "main")
    write_suite(project, [{"input": f"q{n}", "checks": [{"equals": f"q{n}"}]} for n in range(8)][::-1], profile)

    comparison = document(project.vigilo("run", "test", "--json", *RESCORED))["comparison"]
    assert (comparison["paired_case_count"], comparison["baseline_pass_rate"]) == (8, 1)
    again = document(project.vigilo("run", "rescore", "main", "--dataset-file", "dataset.yaml", "--json"))
    assert again["passed_execution_count"] == 16


def test_the_baseline_s_judges_are_asked_only_new_questions_and_count_toward_the_cap(scripted, judge):
    blocks = {
        "judge": judge_block(judge.url, pricing=PRICING),
        "agent": {"pricing": PRICING | {"input_per_million": 0}},
    }
    scripted.configure(10, checks=[KIND], **blocks)
    scripted.run("--label", "main")
    scripted.configure(evaluators=OTHER_PLAN, checks=[{"judge": "It is brief."}, KIND], **blocks)
    run = scripted.run(*RESCORED)
    assert (len(judge.received), run["baseline"]["rescore"]["judge_cost"]) == (10 + 10 + 20, pytest.approx(0.01))

    judge.received.clear()
    assert (scripted.run(*RESCORED, "--max-spend", 0.012, "--concurrency", 1)["exit_code"], len(judge.received)) == (
        3,
        12,
    )


def test_a_function_that_judges_serves_the_baseline_and_then_the_run(main, scripted, project):
    project.save("grader.py", f"def grade(input):\n    return {json.dumps({'reason': 'No.', 'choice': 'fail'})!r}\n")
    scripted.configure(
        judge={"python": "grader.py:grade"}, checks=[KIND], gate=NO_FLOOR | {"max_blocking_failures": 20}
    )
    run = scripted.run(*RESCORED)
    assert (run["baseline"]["rescore"]["lost_count"], run["failed_execution_count"]) == (20, 20)


def test_it_needs_a_baseline_with_replies_and_does_nothing_on_a_first_run(scripted, project):
    scripted.configure(6, persistence={"mode": "summary"})
    assert scripted.run("--baseline", "none", "--rescore-baseline", "--label", "main")["exit_code"] == 0
    for options, message in ((RESCORED, "Leave out `--rescore-baseline`"), (RESCORED[2:], "Give `--baseline` too")):
        outcome = project.test(*options)
        assert (outcome.code, message in words(outcome.err)) == (2, True)


def test_a_run_in_summary_mode_keeps_nothing_of_the_rescored_replies(scripted, project):
    scripted.configure(6, gate=NO_FLOOR)
    scripted.fails(range(3))
    scripted.run()
    project.export("main.jsonl")
    project.database_url = f"sqlite:///{project.folder}/other/vigilo.db"
    scripted.configure(evaluators=OTHER_PLAN, persistence={"mode": "summary", "persist_evaluator_evidence": False})
    scripted.plays()
    assert scripted.run("--baseline", "main.jsonl", "--rescore-baseline")["comparison"]["newly_passing_count"] == 3
    assert b"wrong 1" not in (project.folder / "other/vigilo.db").read_bytes()


def test_a_rescore_can_have_its_baseline_rescored(main, scripted, project):
    scripted.fails(range(6))
    scripted.run("--label", "later")
    scripted.configure(evaluators=OTHER_PLAN, gate=NO_FLOOR)
    assert failed_rules(document(rescore(project, *RESCORED, run="later"))) == ["baseline"]


@pytest.mark.parametrize("source", ["main", "main.jsonl"])
def test_reuse_asks_no_judge_when_only_the_gate_changed(scripted, project, judge, source):
    blocks = {"judge": judge_block(judge.url, pricing=PRICING), "checks": [KIND], "agent": {"pricing": PRICING}}
    scripted.configure(5, **blocks)
    first = scripted.run("--label", "main")
    findings = [each["evaluator_results"] for each in project.executions()]
    project.export("main.jsonl")
    scripted.configure(**blocks, gate={"rules": [{"id": "bill", "max_cost": 0.052}]})
    run = document(rescore(project, "--reuse", run=source))

    assert (len(judge.received), [each["evaluator_results"] for each in project.executions()]) == (5, findings)
    assert (failed_rules(run), run["summary"]["cost"]) == (["bill"], first["summary"]["cost"])
    rescore(project)
    assert len(judge.received) == 10


def test_reuse_asks_again_where_the_question_changed_or_the_judge_errored(scripted, project, serve):
    answers = iter([completion("No idea."), *[says("pass")] * 5, *[says("fail")] * 99])
    judge = serve(lambda _: next(answers))
    blocks = {"judge": judge_block(judge.url), "checks": [{"judge": "It fits {{ expected }} and {{ metadata }}."}]}
    scripted.configure(6, **blocks)
    scripted.run("--label", "main", "--concurrency", 1)
    errored = project.verdicts().index("error")
    one, two, three = (number for number in range(4) if number != errored) if errored < 4 else range(3)
    changes = {one: {"expected": "other"}, two: {"metadata": {"a": 1}}, three: {"tags": ["unread"]}}
    scripted.configure(edited(6, changes), **blocks)

    rescore(project, "--reuse", "--dataset-file", "dataset.json")
    assert {number for number, each in enumerate(project.verdicts()) if each == "failed"} == {errored, one, two}
    assert len(judge.received) == 9
    for change in ("judge.model=other", "checks.0.judge=It is kind."):
        assert document(rescore(project, "--reuse", "--set", change))["failed_execution_count"] == 6


def test_reuse_evaluates_all_else_afresh_and_lets_the_new_profile_say_what_blocks(scripted, project, serve):
    judge = serve(lambda _: says("fail"))
    tone = {"ref": "core/llm-judge:1.0.0", "dimension": "tone", "config": {"rubric": "Kind."}}
    blocks = {"judge": judge_block(judge.url), "defaults": {"min_execution_score": 0.5}}
    scripted.configure(
        2, [EXACT_MATCH, tone | {"blocking": True}], persistence={"persist_raw_outputs": "none"}, **blocks
    )
    assert scripted.run("--label", "main")["failed_execution_count"] == 2
    scripted.configure(edited(2, {1: {"checks": [{"contains": "other"}]}}), [EXACT_MATCH, tone], **blocks)
    rescore(project, "--reuse", "--dataset-file", "dataset.json")
    assert (project.verdicts(), len(judge.received)) == (["passed", "failed"], 2)


def test_a_dataset_file_gives_expected_values_tags_and_checks(main, scripted, project, database_url):
    changes = {0: {"expected": "other"}, 1: {"checks": [{"contains": "no"}]}, 2: {"tags": ["new"]}}
    scripted.configure(edited(19, changes)[::-1], gate=NO_FLOOR)
    outcome = rescore(project, "--dataset-file", "dataset.json")
    run = document(outcome)

    assert (project.verdicts(), scripted.calls) == (["passed"] * 17 + ["failed"] * 2, {})
    assert (list(run["summary"]["tag_scores"]), run["dataset"]["case_count"]) == (["new"], 19)
    assert "it lacks 1 case of run" in outcome.err
    assert scripted.run("--baseline", run["run_id"])["comparison"]["paired_case_count"] == 19
    # It has other cases in another order, and the same replies.
    assert "holds the very replies" in project.vigilo("run", "compare", "main", run["run_id"]).err
    assert "holds the very replies" in rescore(project, "--dataset-file", "dataset.json", *RESCORED).err


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (edited(3, {1: {"input": "text 7"}}), f"case number 2 ({case_id(1)}) has another `input`, `context` or `user`"),
        (edited(3, {1: {"context": {"a": 1}}}), "has another `input`"),
        ([case(0), case(99)], f"case number 2 ({case_id(99)}) is not in run"),
        (cases(4), f"case number 4 ({case_id(3)}) got no reply"),
    ],
)
def test_a_dataset_file_that_asks_something_new_is_refused(scripted, project, listed, message):
    scripted.configure(4)
    scripted.plays({3: "E"})
    scripted.run("--label", "main")
    scripted.configure(listed)
    outcome = rescore(project, "--dataset-file", "dataset.json")
    assert (outcome.code, message in words(outcome.err)) == (2, True)


@pytest.mark.parametrize(
    "reply", ["Yes", 7, '{"text": "Yes"}', {"text": "Yes"}, [{"role": "assistant", "content": "Yes"}]]
)
def test_a_dataset_file_with_another_recorded_reply_is_refused(project, reply):
    write_suite(project, [checked(reply, {"not_contains": "BAD"}, id="a")])
    project.vigilo("run", "test", "--label", "main")
    command = ("run", "rescore", "main", "--dataset-file", "dataset.yaml")
    assert project.vigilo(*command).code == 0
    write_suite(project, [checked("BAD", {"not_contains": "BAD"}, id="a")])
    outcome = project.vigilo(*command)
    assert (outcome.code, "case number 1 (a) has another `reply`" in words(outcome.err)) == (2, True)


def test_a_sample_of_cases_with_no_ids_is_rescored_after_their_tags_were_edited(project):
    write_suite(project, [checked("a", {"equals": "a"}, input=str(number)) for number in range(30)])
    project.vigilo("run", "test", "--sample", 10)
    write_suite(project, [checked("a", {"equals": "a"}, input=str(number), tags=["new"]) for number in range(30)])
    assert "PASSED  10 of 10" in project.vigilo("run", "rescore", "latest", "--dataset-file", "dataset.yaml").out


def test_a_filtered_run_is_rescored_within_its_filter(scripted, project):
    scripted.configure(edited(6, {n: {"tags": ["a"]} for n in range(3)}))
    scripted.run("--label", "main", "--tag", "a")
    scripted.configure(edited(6, {0: {"expected": "other"}, 1: {"tags": ["a"]}, 2: {"tags": ["a"]}}))
    assert rescore(project, "--dataset-file", "dataset.json").code == 1
    assert project.verdicts() == ["failed", "passed", "passed"]


def test_a_killed_rescore_of_an_edited_dataset_resumes_with_the_right_replies(scripted, project, serve, judge):
    scripted.configure(12, judge=judge_block(judge.url), checks=[KIND])
    scripted.run("--label", "main")
    held = serve(Held(3, lambda _: says("pass")))
    other = {
        "ref": "core/llm-judge:1.0.0",
        "id": "other",
        "config": {"rubric": "Brief.", "judge": judge_block(held.url)},
    }
    scripted.configure(cases(12)[::-1], judge=judge_block(judge.url), checks=[KIND, other])
    process = project.start("run", "rescore", "main", *FILES, "--reuse", "--concurrency", 2)
    until(lambda: len(held.received) >= 5)
    process.kill()
    ended(process)
    held.handler.release()

    assert (project.vigilo("run", "resume", "latest").code, len(judge.received)) == (0, 12)


def test_failed_in_runs_the_cases_that_did_not_pass_and_is_no_whole_baseline(scripted, project):
    scripted.configure(edited(20, {1: {"tags": ["a"]}, 9: {"tags": ["a"]}}), gate=NO_FLOOR | {"max_error_rate": 1})
    scripted.plays({1: "F", 2: "PF", 3: "E"})
    first = scripted.run("--label", "main", "--trials", 2)
    project.export("main.jsonl")
    for options, expected in ((["main"], {1, 2, 3}), (["main.jsonl", "--tag", "a"], {1})):
        scripted.plays()
        outcome = project.test("--failed-in", *options)
        assert (outcome.code, set(scripted.calls)) == (0, expected)
        assert f"--failed-in {first['run_id'][:8]}" in words(outcome.out)

    nothing = project.test("--failed-in", "latest")
    assert (nothing.code, "there is nothing to test" in words(nothing.err)) == (2, True)
    assert (project.test("--failed-in", "typo").code, project.test("--baseline", "latest").code) == (2, 3)


def test_failed_in_finds_a_case_with_no_id_after_its_checks_were_edited(project):
    listed = [checked("a", {"equals": "b"}, input=text, expected="b") for text in ("kept", "gone")]
    write_suite(project, [*listed, checked("a", {"equals": "a"})])
    project.vigilo("run", "test")
    write_suite(project, [checked("a", {"equals": "a"}, input="kept", expected="a"), checked("a", {"equals": "a"})])
    outcome = project.vigilo("run", "test", "--failed-in", "latest")
    assert [each["input_payload"] for each in project.executions()] == ["kept"]
    assert "the dataset lacks 1 case that failed in run" in words(outcome.err)


def test_a_rescore_keeps_the_checks_of_its_source_s_variant(project):
    strict = {"variants": {"strict": {"checks": [{"not_contains": "a"}]}}}
    write_suite(project, [checked("a", {"equals": "a"})], **strict)
    project.vigilo("run", "test", "--variant", "strict")
    assert project.vigilo("run", "rescore", "strict").code == 1
    write_suite(project, [])
    assert "which this profile lacks" in words(project.vigilo("run", "rescore", "strict").err)
