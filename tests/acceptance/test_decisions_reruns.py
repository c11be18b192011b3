"""`run rescore` and `run retry`, through the command."""

import asyncio
from collections import Counter

import pytest

from tests.acceptance.decisions import Scripted, document, failed_rules
from tests.support.project import EXACT_MATCH, case, cases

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
