"""`run rescore` and `run retry`, through the command."""

import asyncio
from collections import Counter

import pytest

from tests.acceptance.decisions import Scripted, document, failed_rules
from tests.helpers.agents import Held
from tests.helpers.project import EXACT_MATCH, FILES, case, cases, ended, profile, python_evaluator
from tests.helpers.waiting import until

ENDS_IN_A_DIGIT = {"ref": "core/regex:1.0.0", "dimension": "shape", "config": {"pattern": r"\d$"}}
NEEDS_A_SERVICE = """
from pathlib import Path
from vigilo import Evaluator, Finding

class NeedsAService(Evaluator, ref="acme/needs-a-service:1.0.0"):
    def evaluate(self, case, actual):
        if case.metadata.get("remote") and not Path(__file__).with_name("service-is-up").exists():
            raise ConnectionError("the service is down")
        return Finding.check(actual.text == case.expected)
"""


@pytest.fixture
def agent(project, serve):
    return Scripted(project, serve)


def rescore(project, source, *options):
    return project.vigilo("run", "rescore", source, "--profile-file", "profile.json", "--json", *options)


def retry(project, *options):
    return document(project.vigilo("run", "retry", "latest", "--json", *options))


@pytest.mark.parametrize("exported", [False, True], ids=["stored", "exported"])
def test_rescore_holds_the_same_replies_to_a_new_profile_and_calls_no_agent(agent, project, exported):
    agent.configure([*cases(3), case(3, tags=["safety"])])
    agent.fails([3])
    first = agent.run("--trials", 2)
    before = project.executions()

    agent.plays()
    gate = {"rules": [{"id": "safety", "tags_any": ["safety"], "min_pass_rate": 1}]}
    agent.configure(1, [ENDS_IN_A_DIGIT], agent={"name": "another"}, gate=gate)
    run = document(rescore(project, project.export("first.jsonl") if exported else "latest"))

    assert (first["exit_code"], run["exit_code"], agent.calls) == (1, 0, {})
    assert (run["source_run_id"], run["agent"], run["trials"]) == (first["run_id"], first["agent"], 2)
    for key in ("case_id", "case_hash", "trial", "actual", "latency_ms"):
        assert [each[key] for each in project.executions()] == [each[key] for each in before]
    assert project.status(first["run_id"]) == first


def test_rescore_does_not_pass_a_case_that_had_no_reply(agent, project):
    agent.configure(3)
    agent.plays({1: "E"})
    agent.run()
    agent.configure(defaults={"min_execution_score": 0})
    assert (rescore(project, "latest").code, project.verdicts()) == (3, ["passed", "error", "passed"])


def test_rescore_refuses_replies_that_were_redacted(agent, project):
    agent.configure(2, persistence={"mode": "summary"})
    agent.run()
    agent.configure()
    for source in ("latest", project.export("bare.jsonl")):
        refused = rescore(project, source)
        assert (refused.code, "persistence.mode: summary" in refused.out) == (2, True)


def test_rescore_gates_on_a_baseline_like_any_run(agent, project):
    agent.configure(10, gate={"min_pass_rate": 0})
    agent.run("--label", "base")
    agent.fails(range(8))
    agent.run("--label", "later")
    agent.configure(gate={"min_pass_rate": 0, "baseline": {}})
    assert rescore(project, "later").code == rescore(project, "later", "--baseline", "later").code == 2
    assert failed_rules(document(rescore(project, "later", "--baseline", "base"))) == ["baseline"]


def test_retry_calls_the_agent_only_where_no_reply_came_and_never_rerolls_an_answer(agent, project, database_url):
    project.save("checks.py", NEEDS_A_SERVICE)
    listed = [*cases(3), *(case(number, metadata={"remote": True}) for number in (3, 4))]
    evaluators = [{"ref": "acme/needs-a-service:1.0.0", "dimension": "correctness"}]
    agent.configure(listed, evaluators, evaluator_paths=["checks.py"])
    agent.plays({1: "F", 2: "E", 4: "F"})
    first = agent.run()
    assert (first["exit_code"], project.verdicts()) == (3, ["passed", "failed", "error", "error", "error"])

    agent.plays()
    project.save("service-is-up", "")
    run = retry(project)
    assert (run["exit_code"], project.verdicts()) == (1, ["passed", "failed", "passed", "passed", "failed"])
    assert (agent.calls, run["source_run_id"]) == ({2: 1}, first["run_id"])
    assert project.status(first["run_id"]) == first


@pytest.mark.parametrize("mode", ["full", "summary"])
def test_retry_repeats_only_the_trials_that_errored(agent, project, mode):
    agent.configure(2, persistence={"mode": mode}, gate={"min_pass_rate": 0.8})
    agent.plays({1: "PFE"})
    assert agent.run("--trials", 3)["exit_code"] == 3
    agent.plays()
    run = retry(project)
    assert (run["exit_code"], run["passed_execution_count"], agent.calls) == (0, 5, {1: 1})


def test_retry_keeps_the_baseline_even_when_its_file_is_gone(agent, project):
    agent.configure(10, gate={"min_pass_rate": 0})
    agent.run()
    agent.plays(dict.fromkeys(range(7), "F") | {9: "E"})
    exported = project.export("base.jsonl")
    assert agent.run("--baseline", exported)["exit_code"] == 3
    exported.unlink()
    agent.plays()
    run = retry(project)
    assert (failed_rules(run), run["comparison"]["newly_failing_count"]) == (["baseline"], 7)


def test_runs_derived_from_a_filtered_run_say_so(agent, project):
    agent.configure([case(0, tags=["smoke"]), case(1)], [EXACT_MATCH])
    agent.run("--tag", "smoke")
    for run in (retry(project), document(rescore(project, "latest"))):
        assert (run["filter"]["tags"], run["expected_execution_count"]) == (["smoke"], 1)


def test_rescore_keeps_a_judge_within_the_concurrency(agent, project, serve):
    calls = Counter()

    async def judge(_):
        calls["open"] += 1
        calls["most"] = max(calls["most"], calls["open"])
        await asyncio.sleep(0.01)
        calls["open"] -= 1
        return {"choices": [{"message": {"content": '{"reason": "fine", "choice": "pass"}'}}]}

    agent.configure(30)
    agent.run()
    server = serve(judge)
    block = {"provider": "local", "name": "judge", "http": {"url": server.url}}
    block["config"] = {"request_format": "openai_compatible_chat_completions"}
    config = {"judge": block, "rubric": "Is it polite?"}
    agent.configure(evaluators=[{"ref": "core/llm-judge:1.0.0", "dimension": "tone", "config": config}])
    assert document(rescore(project, "latest", "--concurrency", 2))["passed_execution_count"] == 30
    assert len(server.received) == 30
    assert calls["most"] <= 2


def cancelled(project, *words):
    """Cancels the run that this command makes, once all but one of its executions have a verdict."""
    process = project.start("run", *words, "--label", "cut", "--concurrency", 1)
    until(lambda: project.status("cut").get("passed_execution_count") == 9)
    assert project.vigilo("run", "cancel", "cut").code == 0
    assert ended(process).code == 3


def test_rescore_never_passes_a_run_that_did_not_reach_every_case(project, serve):
    held = Held(after=9)
    project.write(profile(serve(held).url, gate={"min_pass_rate": 0.5, "max_error_rate": 0.5}), cases(10))
    cancelled(project, "test", *FILES)

    run = document(rescore(project, "cut"))

    assert (run["exit_code"], failed_rules(run), run["passed_execution_count"]) == (3, ["completeness"], 9)
    held.release()
    assert retry(project)["exit_code"] == 0


def test_a_rescore_that_was_cut_short_is_no_way_to_reroll_an_answer(agent, project):
    agent.configure(10)
    first = agent.run()
    hangs = python_evaluator(
        project, "time.sleep(30 * ('9' in case.input)); return Finding.check(True)", imports="import time"
    )
    agent.configure(evaluators=[hangs], evaluator_paths=["checks.py"])
    cancelled(project, "rescore", first["run_id"], "--profile-file", "profile.json")

    for refused in (rescore(project, "cut"), project.vigilo("run", "retry", "cut")):
        assert (refused.code, f"Rescore run {first['run_id']} again" in refused.err) == (2, True)


def test_rescore_says_that_it_does_not_read_the_replies_again(agent, project):
    agent.configure(1, agent={"response": {"text": "$.txet"}})
    agent.run()
    agent.configure(agent={"response": {"text": "$.text"}})

    outcome = rescore(project, "latest", "--set", "agent.model=other")

    assert (outcome.code, outcome.json["overrides"]) == (1, [])
    assert "agent.response: a rescore keeps the agent of run" in outcome.err


@pytest.mark.parametrize("required", [False, True])
def test_retry_names_rescore_for_evaluator_errors_that_it_keeps(agent, project, required):
    broken = python_evaluator(project, "raise ConnectionError", required=required)
    agent.configure(1, [EXACT_MATCH, broken], evaluator_paths=["checks.py"], gate={})
    assert agent.run()["exit_code"] == 3

    assert ("vigilo run rescore" in project.vigilo("run", "retry", "latest").err) == (not required)
