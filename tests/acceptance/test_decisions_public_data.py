"""Published results of real models, replayed by a loopback server."""

from itertools import combinations

import pytest

from tests.acceptance.decisions import document
from tests.helpers.data import data_records
from tests.helpers.project import case, profile

NO_FLOOR = {"min_pass_rate": 0}


def compare(project, base, run):
    return document(project.vigilo("run", "compare", base, run, "--json"))


def test_gsm8k_s_better_model_is_better_and_going_back_is_a_regression(project, serve):
    records = {each["question"]: each for each in data_records("gsm8k/solutions.jsonl")}
    server = serve(lambda received: records[received.body["input"]][received.body["agent"]["model"]]["solution"])
    listed = [case(number, input=text, expected=each["answer"]) for number, (text, each) in enumerate(records.items())]
    evaluators = [{"ref": "core/within-tolerance:1.0.0", "dimension": "correctness"}]
    project.write(profile(server.url, evaluators, gate=NO_FLOOR), listed)

    weak = document(project.test("--json", "--set", "agent.model=175b_finetuning"))
    strong = document(project.test("--json", "--set", "agent.model=175b_verification", "--baseline", "latest"))
    up = strong["comparison"]
    assert (weak["passed_execution_count"], strong["passed_execution_count"], strong["exit_code"]) == (458, 742, 0)
    assert (up["verdict"], up["newly_passing_count"], up["newly_failing_count"]) == ("better", 360, 76)

    back = compare(project, strong["run_id"], weak["run_id"])
    assert (back["exit_code"], back["comparison"]["verdict"], back["comparison"]["regression"]) == (1, "worse", True)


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
