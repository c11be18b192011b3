"""`--baseline` and `run compare`, through the command."""

import asyncio

import pytest

from tests.acceptance.decisions import Scripted, document, failed_rules, words
from tests.helpers.project import EXACT_MATCH, FILES, case, case_id, cases
from tests.helpers.waiting import until
from vigilo.policy.selection import sample_rank

LENIENT = {"min_pass_rate": 0}
SUMMARY_MODE = {"mode": "summary", "persist_evaluator_evidence": False}


@pytest.fixture
def agent(project, serve):
    """Twenty cases, and a run labelled `base` that passed them all."""
    agent = Scripted(project, serve)
    agent.configure(20, gate=LENIENT)
    assert agent.run("--label", "base")["exit_code"] == 0
    agent.plays()
    return agent


def compare(project, base="base", run="latest"):
    return document(project.vigilo("run", "compare", base, run, "--json"))


def test_a_stored_run_its_export_and_compare_all_find_the_same_regression(agent, project, database_url):
    project.export("base.jsonl")
    agent.fails(range(6))
    runs = [agent.run("--baseline", "base"), agent.run("--baseline", "base.jsonl"), compare(project)]
    runs.append(compare(project, "base.jsonl", project.export("later.jsonl")))

    comparison = runs[0]["comparison"]
    assert [(run["exit_code"], failed_rules(run), run["comparison"]) for run in runs] == [
        (1, ["baseline"], comparison)
    ] * 4
    assert (comparison["verdict"], comparison["pass_rate_difference"], comparison["p_value"]) == ("worse", -0.3, 1 / 32)
    first = comparison["newly_failing"][0]
    assert (first["case_id"], first["baseline_reply"], first["reply"]) == (case_id(0), "text 0", "wrong 0")


def test_a_drop_that_could_be_chance_passes_and_is_said_before_any_statistic(agent, project):
    agent.fails([3, 4])
    for outcome in (project.test("--baseline", "base"), project.vigilo("run", "compare", "base", "latest")):
        shown = words(outcome.out)
        assert outcome.code == 0
        assert shown.index("lower than the baseline's, but that could be chance") < shown.index("p = 0.5")
        assert "wrong 3" in shown


@pytest.mark.parametrize(
    ("policy", "code"),
    [
        ({}, 0),
        ({"require": "no_newly_failing"}, 1),
        ({"require": "non_inferior", "max_drop": 0.1}, 1),
        ({"require": "non_inferior", "max_drop": 0.3}, 0),
    ],
)
def test_the_later_run_s_policy_decides(agent, project, policy, code):
    agent.configure(gate=LENIENT | {"baseline": policy})
    agent.fails([0])
    assert agent.run("--baseline", "base")["exit_code"] == compare(project)["exit_code"] == code


def test_a_profile_that_gates_on_a_baseline_must_be_given_one(agent, project):
    agent.configure(gate={"baseline": {}})
    refused = project.test()
    assert (refused.code, agent.calls) == (2, {})
    assert "--baseline none" in words(refused.err)
    assert agent.run("--baseline", "none")["comparison"] is None


def test_latest_is_resolved_before_the_run_is_created(agent, project):
    base_id = project.status("base")["run_id"]
    assert agent.run("--baseline", "latest", "--label", "base")["comparison"]["baseline_run_id"] == base_id


def test_trials_are_compared_case_by_case(agent):
    agent.run("--trials", 4, "--label", "base")
    agent.plays(dict.fromkeys(range(10), "PPPF"))
    run = agent.run("--trials", 4, "--baseline", "base")
    comparison = run["comparison"]
    assert (run["exit_code"], comparison["paired_case_count"], comparison["pass_rate_difference"]) == (1, 20, -0.125)


def test_a_summary_run_serves_on_either_side_and_gives_nothing_away(agent, project):
    listed = [*cases(10, tags=["private"]), *map(case, range(10, 20))]
    agent.configure(listed, gate=LENIENT)
    agent.run("--label", "full")
    agent.configure(listed, gate=LENIENT, persistence=SUMMARY_MODE)
    agent.run("--label", "bare")
    agent.fails(range(6))
    for baseline in ("full", "bare", project.export("bare.jsonl")):
        run = agent.run("--baseline", baseline)
        assert (run["exit_code"], run["comparison"]["newly_failing_count"]) == (1, 6)
        assert not any(each in str(run) for each in ("text 0", "wrong 0", "private"))
    agent.configure(listed[2:], gate=LENIENT)
    assert agent.run("--baseline", "bare.jsonl", "--tag", "private")["comparison"]["unpaired_counts"] == {"removed": 2}


@pytest.mark.parametrize(
    "keep", [lambda text: text[:-40], lambda text: text[: text.rindex("\n", 0, -1) + 1], lambda _: ""]
)
def test_a_truncated_export_is_refused_everywhere_before_any_call(agent, project, keep):
    project.save("cut.jsonl", keep(project.export("base.jsonl").read_text()))
    agent.run()
    agent.plays()
    for refused in (
        project.test("--baseline", "cut.jsonl"),
        project.vigilo("run", "compare", "cut.jsonl", "latest"),
        project.vigilo("run", "compare", "latest", "cut.jsonl"),
        project.vigilo("run", "rescore", "cut.jsonl", "--profile-file", "profile.json"),
    ):
        assert (refused.code, "cut.jsonl" in refused.err, agent.calls) == (2, True, {})


def test_unequal_trials_an_unknown_run_and_a_run_against_itself_are_refused(agent, project):
    for refused, remedy in (
        (project.test("--baseline", "base", "--trials", 2), "--trials 1"),
        (project.test("--baseline", "bsae"), "bsae"),
        (project.test("--baseline", "absent.jsonl"), "absent.jsonl"),
        (project.vigilo("run", "compare", "base", "latest"), "two different runs"),
        (project.vigilo("run", "compare", project.export("base.jsonl"), "base"), "two different runs"),
    ):
        assert (refused.code, agent.calls) == (2, {})
        assert remedy in words(refused.err)


def test_a_changed_rubric_is_unusable_until_the_baseline_is_rescored(agent, project):
    agent.configure(evaluators=[EXACT_MATCH | {"config": {"ignore_case": True}}], gate=LENIENT)
    run = agent.run("--baseline", "base")
    assert (run["exit_code"], run["comparison"]["unpaired_counts"]) == (3, {"plan_changed": 20})
    assert "vigilo run rescore" in run["comparison"]["unusable"]
    run = agent.run()
    assert compare(project)["exit_code"] == 3

    project.vigilo("run", "rescore", "base", "--profile-file", "profile.json", "--label", "rescored")
    assert compare(project, "rescored", run["run_id"])["exit_code"] == 0


@pytest.mark.parametrize(("kept", "code"), [(18, 0), (17, 3)])
def test_deleted_cases_are_listed_and_past_a_tenth_nothing_passes(agent, project, kept, code):
    agent.configure(kept, gate=LENIENT)
    outcome = project.test("--baseline", "base")
    agent.run()
    assert outcome.code == compare(project)["exit_code"] == code
    assert case_id(19) in outcome.out


def test_a_sample_is_compared_with_the_same_cases_and_hides_no_deletion(agent):
    comparison = agent.run("--baseline", "base", "--sample", 8)["comparison"]
    assert (comparison["paired_case_count"], comparison["baseline_case_count"]) == (8, 8)

    agent.configure(sorted(cases(20), key=lambda each: sample_rank(each["id"]))[:10], gate=LENIENT)
    run = agent.run("--baseline", "base", "--sample", 20)
    assert (run["exit_code"], run["comparison"]["unpaired_counts"]) == (3, {"removed": 10})


def test_comparing_does_not_launder_a_run_with_errors(agent, project):
    agent.plays({0: "E"})
    agent.run()
    run = compare(project)
    assert (run["exit_code"], failed_rules(run)) == (3, ["max_error_rate"])


def test_comparing_changes_neither_run(agent, project):
    agent.fails(range(10))
    before = agent.run()
    assert compare(project)["exit_code"] == 1
    assert project.status() == before


def test_a_run_that_is_unfinished_or_was_cancelled_is_no_baseline(agent, project, serve):
    silent = serve(lambda _: asyncio.Event().wait())
    process = project.start("run", "test", *FILES, "--label", "stuck", "--set", f"agent.http.url={silent.url}")
    until(lambda: silent.received)
    process.kill()
    process.wait()
    for remedy in ("vigilo run resume", "vigilo run retry"):
        for refused in (
            project.test("--baseline", "stuck"),
            project.test("--baseline", project.export("stuck.jsonl", "stuck")),
            project.vigilo("run", "compare", "base", "stuck"),
        ):
            assert (refused.code, agent.calls) == (2, {})
            assert remedy in words(refused.err)
        project.vigilo("run", "cancel", "stuck")
