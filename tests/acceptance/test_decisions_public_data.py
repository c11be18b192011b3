"""Published results of real models, replayed by a loopback server."""

from itertools import combinations
from statistics import median

import pytest

from tests.acceptance.decisions import document
from tests.helpers.data import data_records
from tests.helpers.project import case, profile

NO_FLOOR = {"min_pass_rate": 0}


def compare(project, base, run):
    return document(project.vigilo("run", "compare", base, run, "--json"))


@pytest.fixture
def gsm8k(project, serve):
    """Gives the server, the cases and the profile, which is written too."""
    records = {each["question"]: each for each in data_records("gsm8k/solutions.jsonl")}
    server = serve(lambda received: records[received.body["input"]][received.body["agent"]["model"]]["solution"])
    listed = [case(number, input=text, expected=each["answer"]) for number, (text, each) in enumerate(records.items())]
    evaluators = [{"ref": "core/within-tolerance:1.0.0", "dimension": "correctness"}]
    project.write(written := profile(server.url, evaluators, gate=NO_FLOOR), listed)
    return server, listed, written


def test_gsm8k_s_better_model_is_better_and_going_back_is_a_regression(project, gsm8k):
    weak = document(project.test("--json", "--set", "agent.model=175b_finetuning"))
    strong = document(project.test("--json", "--set", "agent.model=175b_verification", "--baseline", "latest"))
    up = strong["comparison"]
    assert (weak["passed_execution_count"], strong["passed_execution_count"], strong["exit_code"]) == (458, 742, 0)
    assert (up["verdict"], up["newly_passing_count"], up["newly_failing_count"]) == ("better", 360, 76)

    back = compare(project, strong["run_id"], weak["run_id"])
    assert (back["exit_code"], back["comparison"]["verdict"], back["comparison"]["regression"]) == (1, "worse", True)


def test_gsm8k_with_another_tolerance_and_ten_expected_values_is_compared_whole(project, gsm8k):
    server, listed, written = gsm8k
    model = ("--set", "agent.model=175b_verification")
    project.test(*model)
    project.export("main.jsonl")
    written["case_groups"][0]["evaluators"][0]["config"] = {"tolerance": 0.5}
    project.write(written, [each | {"expected": 123_456} for each in listed[:10]] + listed[10:])

    run = document(project.test("--json", *model, "--baseline", "main.jsonl", "--rescore-baseline"))
    assert (run["exit_code"], run["comparison"]["paired_case_count"], len(server.received)) == (0, 1319, 2 * 1319)
    assert run["comparison"]["pass_rate_difference"] == 0


def test_gsm8k_fails_fast(project, gsm8k, monkeypatch):
    seeds = iter(range(100))
    monkeypatch.setattr("vigilo.runner.prepare.new_run.randbits", lambda _bits: next(seeds))
    better = ("--set", "agent.model=175b_verification")
    project.test(*better, "--label", "better")

    def median_calls(*options):
        runs = [document(project.test("--json", "--fail-fast", *options)) for _ in range(5)]
        assert {run["exit_code"] for run in runs} == {1}
        return median(1319 - run["early_stop"]["saved_count"] for run in runs)

    assert median_calls(*better, "--set", "gate.min_pass_rate=0.7626") <= 90
    assert median_calls("--set", "agent.model=175b_finetuning", "--baseline", "better") <= 200


def test_tau_bench_s_trials_are_noise_and_give_the_published_pass_all_k(project, serve):
    rewards = {
        (each["task_id"], each["trial"]): each["reward"] for each in data_records("tau-bench/airline-gpt-4o.jsonl")
    }

    def replay(received):
        task, trial, pinned = (received.body[key] for key in ("task", "trial", "pinned"))
        return "solved" if rewards[task, trial - 1 if pinned is None else pinned] == 1 else "unsolved"

    def run(pinned, *options):
        body = {"task": "{{ input }}", "trial": "{{ trial }}", "pinned": pinned}
        project.write(
            profile(server.url, agent={"config": {"request_format": "template", "body": body}}, gate=NO_FLOOR)
        )
        return document(project.test("--json", *options))

    server = serve(replay)
    project.write(listed=[case(task, input=task, expected="solved") for task in range(50)])
    published = {"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}
    assert run(None, "--trials", 4)["summary"]["pass_all_k"] == pytest.approx(published, abs=5e-4)

    for base, later in combinations([run(trial)["run_id"] for trial in range(4)], 2):
        compared = compare(project, base, later)
        assert (compared["exit_code"], compared["comparison"]["verdict"]) == (0, "inconclusive")
        assert 5 <= compared["comparison"]["newly_failing_count"] <= 10
