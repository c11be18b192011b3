"""Evaluators under the real command."""

import asyncio
import json

from aiohttp import web

from tests.evaluators.judging import completion, judge_config, says
from tests.evaluators.users import REF, source
from tests.helpers.project import EXACT_MATCH, cases, echo, profile
from vigilo.targets.replies.reader import BodyReader


def judge_binding(server):
    return {"ref": "core/llm-judge:1.0.0", "dimension": "quality", "config": judge_config(server.url)}


def test_no_evaluator_runs_on_a_failed_call(project, serve):
    server = serve(lambda _: web.Response(status=500, text="internal error"))
    binding = {"ref": "core/regex:1.0.0", "dimension": "quality", "config": {"pattern": "error"}}
    project.write(profile(server.url, [binding], defaults={"max_attempts": 1}), cases(1))
    assert project.test().code == 3
    assert [(each["verdict"], each["evaluator_results"]) for each in project.executions()] == [("error", [])]


def test_a_users_sys_exit_does_not_end_or_pass_the_run(project, serve):
    project.save("check.py", source("if actual.text == 'text 1': sys.exit(0)\nreturn Finding.check(True)"))
    binding = {"ref": REF, "dimension": "quality"}
    project.write(profile(serve(echo).url, [binding], evaluator_paths=["check.py"]), cases(3))
    assert (project.test().code, project.verdicts()) == (3, ["passed", "error", "passed"])


def test_a_judges_errors_are_not_hidden_by_other_checks_and_a_retry_asks_only_the_judge(project, serve):
    agent = serve(echo)
    judge = serve(lambda got: says("pass") if "text 0" in json.dumps(got.body) else completion("Hmm."))
    project.write(profile(agent.url, [EXACT_MATCH, judge_binding(judge)]), cases(4))
    assert (project.test().code, project.verdicts()) == (3, ["passed", "error", "error", "error"])
    assert [each["judge_usage"]["input_tokens"] for each in project.executions()] == [100] * 4
    judge.handler = lambda _: says("pass")
    assert project.vigilo("run", "retry", "latest").code == 0
    assert (len(agent.received), len(judge.received)) == (4, 7)


def test_a_slow_judge_does_not_hold_up_the_agent(project, serve):
    agent = serve(echo)

    async def after_every_reply(_):
        while len(agent.received) < 6:  # noqa: ASYNC110 (the agent is on another loop)
            await asyncio.sleep(0.01)
        return says("pass")

    binding = judge_binding(serve(after_every_reply))
    project.write(profile(agent.url, [binding], defaults={"request_timeout_secs": 20, "max_attempts": 1}), cases(6))
    assert project.test("--concurrency", 2).code == 0


def test_unknown_calls_are_the_cases_error_and_the_summary_names_the_path(project, serve, monkeypatch):
    read = BodyReader.read

    def read_with_unknown_calls(*arguments):
        reply = read(*arguments)
        reply.output.unread = {"tool_calls": "$.result.intermediate_steps[*].action"}
        return reply

    monkeypatch.setattr(BodyReader, "read", read_with_unknown_calls)
    binding = {"ref": "core/budget:1.0.0", "dimension": "cost", "config": {"max_tool_calls": 0}}
    project.write(profile(serve(echo).url, [EXACT_MATCH, binding]), cases(2))
    outcome = project.test()
    assert (outcome.code, project.verdicts()) == (3, ["error", "error"])
    assert "agent.response.tool_calls: $.result.intermediate_steps[*].action" in " ".join(outcome.out.split())
