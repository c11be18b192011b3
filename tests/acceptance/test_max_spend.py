"""`--max-spend` lets no call start once the run has cost that much."""

import asyncio

import pytest

from tests.acceptance.decisions import PRICING, document, words
from tests.evaluators.judging import CHAT, completion, judge_block, says
from tests.helpers.agents import Held
from tests.helpers.checks import write_suite
from tests.helpers.project import FILES, cases, echo, ended, profile
from tests.helpers.waiting import until

PRICED = {"pricing": PRICING}
JUDGED = [{"judge": "It is kind."}]


def retry(project, *options):
    return document(project.vigilo("run", "retry", "latest", "--json", *options))


@pytest.mark.parametrize("concurrency", [1, 8])
def test_it_overshoots_by_at_most_the_calls_in_flight_and_retry_goes_on(scripted, project, database_url, concurrency):
    scripted.configure(60, agent=PRICED, gate={"min_pass_rate": 0, "max_error_rate": 1})
    run = scripted.run("--max-spend", 0.1, "--concurrency", concurrency)

    assert (run["exit_code"], run["stop_reason"]) == (3, "its cost reached the `--max-spend` of 0.10")
    assert 10 <= scripted.calls.total() == run["passed_execution_count"] < 10 + concurrency
    assert run["summary"]["cost"] == pytest.approx(scripted.calls.total() / 100)
    assert f"It cost {scripted.calls.total() / 100:.2f}." in project.vigilo("run", "status", "latest").out
    assert project.vigilo("run", "rescore", "latest", "--profile-file", "profile.json").code == 3
    more = document(project.vigilo("run", "retry", run["run_id"], "--json", "--max-spend", 0.3, "--concurrency", 1))
    assert (more["exit_code"], scripted.calls.total()) == (3, 30)
    assert (retry(project)["exit_code"], scripted.calls.total()) == (0, 60)
    assert project.vigilo("run", "delete", run["run_id"]).code == 0


@pytest.mark.parametrize("pace", [{"max_concurrency": 1}, {"requests_per_minute": 300}])
def test_a_call_that_waits_its_turn_is_not_in_flight(scripted, pace):
    scripted.configure(40, agent=PRICED | {"http": {"url": scripted.server.url, **pace}})
    assert scripted.run("--max-spend", 0.02, "--concurrency", 16)["exit_code"] == 3
    assert scripted.calls.total() < 12


def test_a_run_that_needs_no_more_calls_completes(scripted):
    scripted.configure(10, agent=PRICED)
    assert scripted.run("--max-spend", 0.1)["exit_code"] == 0


def test_it_holds_across_a_resume_and_counts_what_the_crash_lost(project, serve):
    agent = serve(lambda received: echo(received) | {"metadata": {"usage": {"input_tokens": 1000, "output_tokens": 0}}})
    judge = serve(Held(5, lambda _: says("pass")))
    free = judge_block(judge.url, pricing=PRICING | {"input_per_million": 0})
    project.write(
        profile(agent.url, agent=PRICED, judge=free, checks=JUDGED, persistence={"mode": "summary"}), cases(40)
    )
    process = project.start("run", "test", *FILES, "--max-spend", 0.12, "--concurrency", 4)
    until(lambda: len(judge.received) == 9)
    process.kill()
    ended(process)
    judge.handler.release()

    assert project.vigilo("run", "resume", "latest", "--concurrency", 1).code == 3
    assert len(agent.received) == 12


@pytest.mark.parametrize("mode", ["full", "summary"])
def test_judges_count_and_a_reply_that_one_was_refused_gets_no_verdict(scripted, project, serve, mode):
    async def slow_fail(_received):
        await asyncio.sleep(0.01)
        return says("fail")

    judge = serve(slow_fail)
    dear = judge_block(judge.url, pricing=PRICING | {"input_per_million": 900})
    optional = {"ref": "core/llm-judge:1.0.0", "dimension": "tone", "required": False, "config": {"rubric": "Kind."}}
    gate = {"min_pass_rate": 0, "max_error_rate": 1}
    scripted.configure(40, agent=PRICED, judge=dear, checks=[optional], gate=gate, persistence={"mode": mode})
    run = scripted.run("--max-spend", 0.505, "--concurrency", 1)

    assert (run["exit_code"], scripted.calls.total(), len(judge.received)) == (3, 6, 5)
    assert (project.verdicts()[:7], run["summary"]["cost"]) == (["failed"] * 5 + [None] * 2, pytest.approx(0.51))
    assert (retry(project)["failed_execution_count"], len(judge.received)) == (40, 40)
    assert scripted.calls.total() == 40 + (mode == "summary")

    scripted.plays()
    scripted.run("--max-spend", 0.5, "--concurrency", 4)
    assert scripted.calls.total() <= 5 + 4


def test_a_conversation_is_cut_between_calls_and_its_simulated_user_counts(project, serve):
    agent, user = serve(lambda _: completion("Done.")), serve(lambda _: completion({"message": "More.", "done": False}))
    simulated = {"http": {"url": user.url}, "config": CHAT, **PRICED}
    config = CHAT | {"conversation": {"max_steps": 20}}
    block = {"http": {"url": agent.url}, "config": config, "simulated_user": simulated, **PRICED}
    write_suite(
        project, [{"input": "Hi", "user": {"goal": "Talk."}, "checks": [{"contains": "Done"}]}], {"agent": block}
    )
    run = document(project.vigilo("run", "test", "--json", "--max-spend", 0.005))

    assert (run["exit_code"], len(agent.received), len(user.received), project.verdicts()) == (3, 3, 2, [None])
    [execution] = project.executions()
    assert execution["usage"]["cost"] + execution["simulated_user_usage"]["cost"] == pytest.approx(0.005)


def test_the_tokens_of_failed_calls_count(project, serve):
    server = serve(lambda _: completion("", finish_reason="error"))
    project.write(profile(server.url, agent=PRICED | {"config": CHAT}), cases(20))
    assert (project.test("--max-spend", 0.003, "--concurrency", 1).code, len(server.received)) == (3, 3)


@pytest.mark.parametrize("count", [1, 30])
def test_a_reply_with_no_usage_stops_the_run(project, serve, count):
    server = serve(echo)
    project.write(profile(server.url, agent=PRICED), cases(count))
    outcome = project.test("--max-spend", 100, "--concurrency", 2)
    assert (outcome.code, "a reply reported no token usage" in words(outcome.out)) == (3, True)
    assert len(server.received) <= 2
    assert "is unknown" in words(project.vigilo("run", "retry", "latest", "--max-spend", 100).err)


@pytest.mark.parametrize(
    ("amount", "blocks", "message"),
    [
        (1, {}, "Add `agent.pricing`"),
        (1, {"agent": PRICED, "judge": judge_block(), "checks": JUDGED}, "Add `judge.pricing`"),
        *((each, {"agent": PRICED}, "Give an amount above 0") for each in ("0", "-1", "nan", "inf")),
    ],
)
def test_a_cap_that_cannot_be_held_is_refused(scripted, project, amount, blocks, message):
    scripted.configure(2, **blocks)
    outcome = project.test("--max-spend", amount)
    assert (outcome.code, message in words(outcome.err), scripted.calls) == (2, True, {})


def test_a_rescore_counts_only_its_own_judge_calls(scripted, project, serve):
    judge = serve(lambda _: says("pass"))
    scripted.configure(20)
    scripted.run()
    scripted.configure(judge=judge_block(judge.url, **PRICED), checks=JUDGED)
    options = ("--profile-file", "profile.json", "--max-spend", 0.005, "--concurrency", 1)
    outcome = project.vigilo("run", "rescore", "latest", *options)
    assert (outcome.code, len(judge.received)) == (3, 5)
    assert (retry(project)["exit_code"], len(judge.received), scripted.calls.total()) == (0, 20, 20)
