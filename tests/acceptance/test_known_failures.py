"""A known failure is excused from the rates, and from nothing else."""

import json
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest

from tests.acceptance.decisions import PRICING, document, failed_rules, rule_of, words
from tests.helpers.checks import run_suite
from tests.helpers.project import EXACT_MATCH, case, case_id, cases


def excusing(*numbers, until=None, **gate):
    return {"known_failures": [{"case": case_id(n), "reason": "TICKET-12", "until": until} for n in numbers], **gate}


def test_it_runs_and_is_left_out_of_rates_scores_and_blocking_failures(scripted, project, database_url):
    rule = {"id": "all", "min_pass_rate": 1, "min_mean_score": 1, "min_case_pass_rate": 1}
    listed = cases(4, tags=["a"])
    scripted.configure(
        listed, [EXACT_MATCH | {"blocking": True}], gate=excusing(1, rules=[rule]), agent={"pricing": PRICING}
    )
    scripted.fails([1])
    run = scripted.run()

    summary = run["summary"]
    assert (run["exit_code"], run["passed_execution_count"], run["failed_execution_count"]) == (0, 3, 1)
    assert (summary["pass_rate"], summary["mean_score"], summary["tag_scores"]["a"]["pass_rate"]) == (1, 1, 1)
    assert (summary["cost"], summary["causes"]) == (pytest.approx(0.04), [])
    assert rule_of(run, "min_pass_rate")["detail"].startswith("pass rate 100% (3 of 3, without 1 known failure)")
    scripted.fails([1, 2])
    assert failed_rules(scripted.run()) == ["min_pass_rate", "max_blocking_failures", "all"]


def test_every_report_lists_them_and_points_out_those_that_pass_or_have_expired(scripted, project):
    gate = excusing(0, 1, min_pass_rate=0.5)
    gate["known_failures"].append({"case": case_id(2).upper(), "reason": "<b>old</b>", "until": "2020-01-31"})
    scripted.configure(4, gate=gate)
    scripted.fails([0, 2])
    outcome = project.test("--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")

    assert project.status()["summary"]["pass_rate"] == 0.5
    files = [(project.folder / name).read_text() for name in ("r.xml", "r.md", "r.html")]
    for text in map(words, (outcome.out, *files)):
        assert "2 of 4 cases passed, 2 failed (1 known)" in text
        assert "still fails: TICKET-12" in text
        assert "pass now, and can be taken off the list" in text
        assert "past their date, and count again" in text
    assert "<b>old" not in files[2]
    outcomes = [[child.tag for child in each] for each in ElementTree.fromstring(files[0])[1].iter("testcase")]
    assert outcomes == [["skipped"], ["skipped"], ["failure"], []]


def test_it_is_excused_through_its_last_day(scripted):
    scripted.configure(2, gate=excusing(0, until=datetime.now(UTC).date().isoformat()))
    scripted.fails([0])
    run = scripted.run()
    [known] = run["summary"]["known_failures"]
    assert known["expired"] == (known["until"] < run["created_at"][:10]) == bool(run["exit_code"])


def test_yaml_with_a_bare_date_and_a_number_for_an_id(project):
    dataset = "- {id: 17, input: a, reply: b, checks: [equals: a]}\n- {id: b, input: a, reply: a, checks: [equals: a]}"
    profile = "agent: {recorded: true}\ngate:\n  known_failures:\n    - {case: 17, reason: 12, until: 2999-03-01}"
    outcome = run_suite(project, dataset, profile)
    assert (outcome.code, "17  still fails, excused until 2999-03-01: 12" in outcome.out) == (0, True)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"case": "typo", "reason": "x"}], 'known_failures[0].case: no case has the id "typo"'),
        ([{"case": case_id(0), "reason": "x"}] * 2, "known_failures[1].case: an earlier entry names the case"),
        ([{"case": case_id(0)}], "`reason` is required"),
        *(([{"case": case_id(0), "reason": "x", "until": each}], "is not a date") for each in ("03/01/2027", 20270301)),
    ],
)
def test_a_bad_entry_is_refused_before_any_call(scripted, project, entries, message):
    scripted.configure(2)
    scripted.run()
    scripted.plays()
    scripted.configure(gate={"known_failures": entries})
    for outcome in (project.test(), project.vigilo("run", "rescore", "latest", "--profile-file", "profile.json")):
        assert (outcome.code, message in words(outcome.err), scripted.calls) == (2, True, {})


def test_one_outside_the_filter_is_valid_and_not_listed(scripted):
    scripted.configure(3, gate=excusing(0))
    run = scripted.run("--case", case_id(1))
    assert (run["exit_code"], run["summary"]["known_failures"]) == (0, [])


def test_its_errors_and_its_cost_still_count(scripted, project):
    scripted.configure(3, gate=excusing(0))
    scripted.plays({0: "E"})
    assert failed_rules(scripted.run("--junit", "r.xml")) == ["max_error_rate"]
    assert "<skipped" not in (project.folder / "r.xml").read_text()

    scripted.configure(gate=excusing(0, rules=[{"id": "bill", "max_cost": 0.025}]), agent={"pricing": PRICING})
    scripted.fails([0])
    assert failed_rules(scripted.run()) == ["bill"]


@pytest.mark.parametrize("threshold", [{"min_pass_rate": 0}, {"min_case_pass_rate": 0}, {"max_p95_latency_ms": 1e9}])
def test_a_rule_left_with_no_execution_fails(scripted, threshold):
    rule = {"id": "safety", "tags_any": ["safety"], **threshold}
    scripted.configure([case(0, tags=["safety"]), case(1)], gate=excusing(0, rules=[rule]))
    run = scripted.run()
    assert (run["exit_code"], rule_of(run, "safety")["detail"]) == (
        1,
        "matches only known failures, so it checked nothing",
    )


def test_a_run_of_nothing_but_known_failures_does_not_pass(scripted):
    scripted.configure(2, gate=excusing(0, 1, min_pass_rate=0))
    assert failed_rules(scripted.run()) == ["min_pass_rate"]


def test_it_is_left_out_of_a_comparison_and_named_if_it_passed_before(scripted, project):
    strict = {"min_pass_rate": 0, "baseline": {"require": "no_newly_failing"}}
    scripted.configure(4, gate=strict)
    scripted.run("--baseline", "none", "--label", "main")
    scripted.configure(gate=excusing(0, **strict))
    scripted.fails([0])

    for run in (
        scripted.run("--baseline", "main"),
        document(project.vigilo("run", "compare", "main", "latest", "--json")),
    ):
        comparison = run["comparison"]
        assert (run["exit_code"], comparison["paired_case_count"], comparison["newly_failing_count"]) == (0, 3, 0)
    assert f"known failures passed in the baseline: {case_id(0)}" in words(
        project.vigilo("run", "status", "latest").out
    )
    scripted.fails([0, 1])
    assert failed_rules(scripted.run("--baseline", "main")) == ["baseline"]
    scripted.configure(gate=excusing(0, until="2020-01-01", **strict))
    scripted.fails([0])
    assert failed_rules(scripted.run("--baseline", "main")) == ["baseline"]


def test_its_gains_cannot_make_up_for_other_cases_losses(scripted):
    scripted.configure(20, gate={"min_pass_rate": 0})
    scripted.fails(range(6))
    scripted.run("--label", "main")
    scripted.configure(gate=excusing(*range(6), min_pass_rate=0))
    scripted.fails(range(6, 12))
    assert failed_rules(scripted.run("--baseline", "main")) == ["baseline"]


def test_summary_mode_lists_it_too(scripted):
    scripted.configure(2, gate=excusing(0), persistence={"mode": "summary"})
    scripted.fails([0])
    run = scripted.run()
    assert (run["exit_code"], "TICKET-12" in json.dumps(run["summary"])) == (0, True)


def test_min_case_pass_rate_names_the_case_that_an_average_would_hide(scripted):
    scripted.configure(10, gate={"min_pass_rate": 0.8, "rules": [{"id": "each", "min_case_pass_rate": 0.5}]})
    scripted.plays({3: "PFPF"})
    assert scripted.run("--trials", 4)["exit_code"] == 0
    scripted.plays({3: "PFFF"})
    run = scripted.run("--trials", 4)
    assert (failed_rules(run), rule_of(run, "each")["observed"]) == (["each"], 0.25)
    assert f"1 of 4 trials of {case_id(3)}" in rule_of(run, "each")["detail"]
