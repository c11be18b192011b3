"""`--fail-fast` stops a run that is bound to fail, and changes no other."""

import asyncio
from itertools import count
from xml.etree import ElementTree

import pytest

from tests.acceptance.decisions import document, failed_rules, words
from tests.evaluators.judging import judge_block, says
from tests.helpers.agents import Held, number_of
from tests.helpers.project import FILES, case_id, cases, echo, ended, profile
from tests.helpers.waiting import until


@pytest.fixture
def seeded(monkeypatch):
    seeds = count()
    monkeypatch.setattr("vigilo.runner.prepare.new_run.randbits", lambda _bits: next(seeds))


def test_a_certain_failure_stops_at_once_is_no_baseline_and_retry_finishes_it(scripted, project, database_url):
    scripted.configure(100)
    scripted.fails(range(100))
    outcome = project.test("--fail-fast", "--concurrency", 1, "--junit", "r.xml", "--markdown", "r.md")
    run = project.status()

    assert (outcome.code, run["exit_code"], run["status"], scripted.calls.total()) == (1, 1, "failed", 1)
    assert run["early_stop"] == {"rule_id": "min_pass_rate", "certain": True, "saved_count": 99}
    for text in (outcome.out, (project.folder / "r.md").read_text()):
        assert "FAILED EARLY" in text
        assert "the gate is certain to fail on min_pass_rate. That saved 99 calls." in words(text)
    counts = ElementTree.parse(project.folder / "r.xml").getroot().attrib
    assert (counts["failures"], counts["errors"], counts["skipped"]) == ("2", "0", "99")

    assert project.test("--baseline", run["run_id"]).code == 2
    assert project.vigilo("run", "watch", "latest").code == 1
    lenient = ("--profile-file", "profile.json", "--set", "gate={min_pass_rate: 0, max_error_rate: 1}")
    assert project.vigilo("run", "rescore", run["run_id"], *lenient).code == 3
    whole = document(project.vigilo("run", "retry", run["run_id"], "--json"))
    assert (whole["status"], whole["failed_execution_count"], scripted.calls.total()) == ("completed", 100, 100)


def test_a_likely_failure_says_how_sure_it_is(scripted, seeded):
    scripted.configure(600, gate={"min_pass_rate": 0.7})
    scripted.fails(range(0, 600, 2))
    run = scripted.run("--fail-fast", "--trials", 2)
    assert (run["exit_code"], run["stop_reason"]) == (1, "the gate is 99% sure to fail on min_pass_rate")
    assert run["early_stop"]["saved_count"] == 1200 - scripted.calls.total() > 800


def test_a_run_that_passes_has_the_same_verdicts_and_gate_in_a_fresh_order(scripted, project, seeded):
    # In dataset order, the failures would all come first. The run has more cases than one page of them.
    scripted.configure(600, gate={"min_pass_rate": 0.8})
    scripted.fails(range(60))
    plain, verdicts, orders = scripted.run(), project.verdicts(), set()
    for _ in range(2):
        scripted.fails(range(60))
        run = scripted.run("--fail-fast")
        assert (run["gate"], run["exit_code"], run["early_stop"], project.verdicts()) == (
            plain["gate"],
            0,
            None,
            verdicts,
        )
        assert scripted.calls.total() == 600
        orders.add(frozenset(list(scripted.calls)[:50]))
    assert len(orders) == 2


def test_each_run_draws_its_own_seed(scripted):
    scripted.configure(2)
    assert scripted.run("--fail-fast")["fail_fast_seed"] != scripted.run("--fail-fast")["fail_fast_seed"]


def test_a_drop_from_the_baseline_stops_it(scripted, seeded):
    scripted.configure(300, gate={"min_pass_rate": 0})
    scripted.run("--label", "main")
    scripted.fails(range(150))
    run = scripted.run("--fail-fast", "--baseline", "main")
    assert (run["exit_code"], failed_rules(run), scripted.calls.total() < 100) == (1, ["baseline"], True)


def test_errors_stop_it_as_untrustworthy_and_not_as_failed(scripted, seeded):
    scripted.plays(dict.fromkeys(range(200), "E"))
    for gate in ({}, {"min_pass_rate": 0.99, "max_error_rate": 0.5}):
        scripted.configure(200, gate=gate)
        run = scripted.run("--fail-fast")
        assert (run["exit_code"], "max_error_rate" in failed_rules(run), run["status"]) == (3, True, "failed")


def test_a_known_failure_does_not_stop_it(scripted):
    scripted.configure(30, gate={"known_failures": [{"case": case_id(n), "reason": "Old."} for n in range(20)]})
    scripted.fails(range(20))
    assert scripted.run("--fail-fast", "--concurrency", 1)["exit_code"] == 0


def test_a_rule_that_matches_nothing_stops_it_before_any_call(scripted):
    scripted.configure(5, gate={"rules": [{"id": "none", "tags_any": ["gone"], "min_pass_rate": 0}]})
    run = scripted.run("--fail-fast")
    assert (run["exit_code"], failed_rules(run), scripted.calls) == (1, ["none"], {})


def test_calls_do_not_run_ahead_of_a_slow_judge(scripted, serve):
    async def judge(_received):
        await asyncio.sleep(0.3)
        return says("fail")

    scripted.configure(100, judge=judge_block(serve(judge).url), checks=[{"judge": "It is kind."}])
    assert (scripted.run("--fail-fast", "--concurrency", 4)["exit_code"], scripted.calls.total()) == (1, 4)


def test_a_resumed_run_goes_on_in_its_order_and_still_stops(project, serve):
    server = serve(Held(3, lambda _: "wrong"))
    project.write(profile(server.url, gate={"min_pass_rate": 0.9}), cases(400))
    process = project.start("run", "test", *FILES, "--fail-fast", "--set", "gate.min_pass_rate=0.5", "--concurrency", 1)
    until(lambda: len(server.received) == 4)
    process.kill()
    ended(process)
    server.handler.release()

    assert project.vigilo("run", "resume", "latest", "--concurrency", 1).code == 1
    assert number_of(server.received[3]) == number_of(server.received[4])
    resumed = len(server.received) - 1
    server.received.clear()
    assert project.test("--fail-fast", "--set", "gate.min_pass_rate=0.5", "--concurrency", 1).code == 1
    assert len(server.received) == resumed < 20


def test_a_run_whose_calls_had_all_started_completes(project, serve):
    server = serve(lambda received: "wrong" if number_of(received) else echo(received))
    project.write(profile(server.url), cases(4))
    run = document(project.test("--json", "--fail-fast"))
    assert (run["exit_code"], run["status"], run["early_stop"]) == (1, "completed", None)
