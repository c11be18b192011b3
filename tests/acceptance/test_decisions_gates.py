"""Gates and trials, through the command."""

import pytest

from tests.acceptance.decisions import Scripted, failed_rules, rule_of, words
from tests.helpers.project import EXACT_MATCH, case, case_id, cases

SAFETY = {"id": "safety", "tags_any": ["safety"], "min_pass_rate": 1}
SUMMARY_MODE = {"mode": "summary", "persist_evaluator_evidence": False}
PRICED = {"pricing": {"input_per_million": 1, "output_per_million": 10}}
FRAGILE = """
from vigilo import Evaluator

class Fragile(Evaluator, ref="acme/fragile:1.0.0"):
    def evaluate(self, case, actual):
        raise RuntimeError("no luck")
"""


@pytest.fixture
def agent(project, serve):
    return Scripted(project, serve)


@pytest.mark.parametrize(
    ("script", "gate", "code", "failed"),
    [
        ({0: "F"}, None, 1, ["min_pass_rate"]),
        ({0: "F"}, {"min_pass_rate": 0.9}, 0, []),
        ({0: "F", 1: "F"}, {"min_pass_rate": 0.9}, 1, ["min_pass_rate"]),
        ({0: "E"}, {"min_pass_rate": 0.9}, 3, ["max_error_rate"]),
        ({0: "E"}, {"min_pass_rate": 0.9, "max_error_rate": 0.1}, 0, []),
        ({0: "E", 1: "F"}, {"min_pass_rate": 0.9, "max_error_rate": 0.1}, 1, ["min_pass_rate"]),
    ],
)
def test_pass_and_error_rates(agent, script, gate, code, failed):
    agent.configure(10, gate=gate)
    agent.plays(script)
    run = agent.run()
    assert (run["exit_code"], run["status"], failed_rules(run)) == (code, "completed", failed)


def test_blocking_failures_have_a_limit_of_their_own(agent):
    agent.configure(10, [EXACT_MATCH | {"blocking": True}], gate={"min_pass_rate": 0.5})
    agent.fails([0, 1])
    assert failed_rules(agent.run()) == ["max_blocking_failures"]
    assert agent.run("--set", "gate.max_blocking_failures=2")["exit_code"] == 0


def test_an_evaluator_s_error_counts_under_a_gate_and_hides_no_blocking_failure(agent, project):
    project.save("fragile.py", FRAGILE)
    fragile = {"ref": "acme/fragile:1.0.0", "dimension": "tone"}
    agent.configure(2, [EXACT_MATCH, fragile], evaluator_paths=["fragile.py"], gate={})
    run = agent.run()
    assert (run["exit_code"], run["passed_execution_count"], failed_rules(run)) == (3, 2, ["max_error_rate"])

    evaluators = [EXACT_MATCH | {"blocking": True}, fragile | {"required": True}]
    agent.configure(2, evaluators, evaluator_paths=["fragile.py"], gate={"min_pass_rate": 0, "max_error_rate": 1})
    agent.fails([0])
    assert failed_rules(agent.run()) == ["max_blocking_failures"]


@pytest.mark.parametrize("persistence", [{}, SUMMARY_MODE], ids=["full", "summary"])
def test_rules_gate_on_slices_scores_latency_and_cost(agent, persistence):
    rules = [
        SAFETY,
        {"id": "rest", "tags_none": ["safety"], "min_mean_score": 1, "dimension": "correctness"},
        {"id": "speed", "case_group": "all", "max_p95_latency_ms": 60_000},
        {"id": "spend", "task_type": "qa", "max_cost": 0.039},
    ]
    listed = [*cases(18), case(18, tags=["safety"]), case(19, tags=["safety"])]
    agent.configure(listed, agent=PRICED, persistence=persistence, gate={"min_pass_rate": 0.9, "rules": rules})
    agent.fails([19])
    run = agent.run()
    assert (run["exit_code"], failed_rules(run)) == (1, ["safety", "spend"])
    assert [rule_of(run, each)["observed"] for each in ("safety", "rest", "spend")] == pytest.approx([0.5, 1, 0.04])
    assert rule_of(run, "speed")["observed"] == run["summary"]["latency_ms"]["p95"] > 0


def test_the_terminal_shows_what_was_observed_and_what_was_required(agent, project):
    agent.configure([*cases(9), case(9, tags=["safety"])], gate={"min_pass_rate": 0.9, "rules": [SAFETY]})
    agent.fails([9])
    shown = words(project.test().out)
    assert "pass rate 0% (0 of 1), needs at least 100%" in shown
    assert "pass rate 90% (9 of 10), needs at least 90%" in shown


def test_a_rule_that_matches_nothing_fails_as_does_one_that_a_filter_empties(agent):
    agent.configure(2, gate={"rules": [SAFETY]})
    assert failed_rules(agent.run()) == ["safety"]
    agent.configure([case(0), case(1, tags=["safety"])], gate={"rules": [SAFETY]})
    assert failed_rules(agent.run()) == []
    assert failed_rules(agent.run("--case", case_id(0))) == ["safety"]


def test_a_cost_limit_without_pricing_fails(agent):
    agent.configure(2, gate={"rules": [{"id": "spend", "max_cost": 100}]})
    run = agent.run()
    assert (run["exit_code"], rule_of(run, "spend")["observed"]) == (1, None)


def test_each_trial_is_a_fresh_call_and_an_alternating_case_is_listed_as_flaky(agent, project):
    agent.configure(2, gate={"min_pass_rate": 0.8, "rules": [{"id": "steady", "min_pass_all_k": 0.7, "k": 2}]})
    agent.plays({1: "PF"})
    run = agent.run("--trials", 5)
    summary = run["summary"]
    assert agent.calls == {0: 5, 1: 5}
    assert [each["trial"] for each in project.executions()] == [1, 2, 3, 4, 5] * 2
    assert [(each["case_id"], each["passes"]) for each in summary["flaky_cases"]] == [(case_id(1), 3)]
    assert (summary["pass_at_k"]["2"], summary["pass_all_k"]["2"]) == pytest.approx((0.95, 0.65))
    assert failed_rules(run) == ["steady"]


def test_a_k_above_the_trials_is_refused_before_any_call(agent, project):
    agent.configure(2, defaults={"trials": 4}, gate={"rules": [{"id": "steady", "min_pass_all_k": 1, "k": 4}]})
    refused = project.test("--trials", 2)
    assert (refused.code, agent.calls) == (2, {})
    assert "gate.rules[0].k" in refused.err
