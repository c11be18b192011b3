"""A case's checks after its file is gone: in resumes, retries, rescores, baselines and reports."""

from xml.etree import ElementTree

import pytest

from tests.evaluators.judging import judge_block, says
from tests.helpers.agents import Held, status
from tests.helpers.checks import calling, checked, grouped, run_suite, write_suite
from tests.helpers.project import echo
from tests.helpers.waiting import until
from tests.report.scenario import every_format
from vigilo.store.engine.database import Store
from vigilo.store.read import runs

SUMMARY = {"mode": "summary", "persist_evaluator_evidence": False}


def alternating(count):
    """`echo` passes every other one. They differ only in their checks, so they share one stored case."""
    return [{"id": n, "input": "alpha", "checks": [{"equals": "omega" if n % 2 else "alpha"}]} for n in range(count)]


@pytest.mark.parametrize("persistence", [{}, SUMMARY], ids=["full", "summary"])
def test_a_resume_uses_the_stored_checks(project, serve, database_url, persistence):
    held = Held(after=2)
    write_suite(project, alternating(6), {"agent": {"http": {"url": serve(held).url}}, "persistence": persistence})
    process = project.start("run", "test", "--concurrency", 1)
    until(lambda: held.allowance == 0 and held.waiting)
    process.kill()
    process.wait()
    (project.folder / "dataset.yaml").unlink()
    held.release()

    until(lambda: project.vigilo("run", "resume", "latest").code == 1)
    assert project.verdicts() == ["passed", "failed"] * 3


def test_a_retry_asks_the_judge_again_and_keeps_the_other_findings(project, serve, database_url):
    answers = [says("pass")] * 2 + [status(500)] * 2
    judge = serve(lambda _: answers.pop())
    cases = [checked(reply, {"contains": "Hi"}, {"judge": "It is kind."}) for reply in ("Hi", "Bye")]
    assert run_suite(project, cases, judge=judge_block(judge.url), defaults={"max_attempts": 1}).code == 3
    before = project.executions()

    assert project.vigilo("run", "retry", "latest").code == 1
    after = project.executions()
    assert [each["verdict"] for each in before + after] == ["error", "error", "passed", "failed"]
    assert [each["plan_hash"] for each in after] == [each["plan_hash"] for each in before]


def test_a_retry_refuses_a_judge_whose_code_has_changed(project):
    project.save("grading.py", "def grade(question):\n    return 'no verdict'\n")
    assert run_suite(project, [checked("Hi", {"judge": "Kind."})], judge={"python": "grading.py:grade"}).code == 3
    project.save("grading.py", "def grade(question):\n    return {'reason': '', 'choice': 'pass'}\n")
    assert project.vigilo("run", "retry", "latest").code == 2


@pytest.mark.parametrize("source", ["latest", "run.jsonl"])
def test_a_rescore_keeps_the_cases_checks_and_takes_the_profiles(project, database_url, source):
    cases = [checked("Hi", {"contains": "Hi"}), checked("Bye", {"contains": "Hi"}), checked("Hi you", {"regex": "H"})]
    run_suite(project, cases)
    before = project.executions()
    project.export("run.jsonl")
    (project.folder / "dataset.yaml").unlink()

    assert project.vigilo("run", "rescore", source).code == 1
    assert [each["plan_hash"] for each in project.executions()] == [each["plan_hash"] for each in before]
    project.vigilo("run", "rescore", source, "--set", "checks=[{not_contains: you}]")
    assert project.verdicts() == ["passed", "failed", "failed"]


def test_a_rescore_applies_a_new_group_to_cases_that_had_no_task_type(project):
    cases = [checked("Hi", {"contains": "Hi"})]
    assert run_suite(project, cases).code == 0
    [group] = grouped({"ref": "core/contains:1.0.0", "dimension": "tone", "config": {"values": ["please"]}})
    rule = {"id": "support", "task_type": "support", "min_pass_rate": 1}

    write_suite(project, cases, case_groups=[group], gate={"rules": [rule]})
    assert project.vigilo("run", "rescore", "latest").code == 1
    assert [(each["verdict"], each["rule_ids"]) for each in project.executions()] == [("failed", ["support"])]

    write_suite(project, cases, case_groups=[group, group | {"id": "other", "applies_to": {"task_type": "sales"}}])
    outcome = project.vigilo("run", "rescore", "latest")
    assert outcome.code == 2
    assert "no `task_type`" in outcome.err


@pytest.mark.parametrize("persistence", [{}, SUMMARY], ids=["full", "summary"])
@pytest.mark.parametrize("baseline", ["before", "run.jsonl"])
def test_a_weakened_check_does_not_pair_with_the_baseline(project, serve, baseline, persistence):
    profile = {"agent": {"http": {"url": serve(echo).url}}, "persistence": persistence}
    write_suite(project, cases := alternating(20), profile)
    project.vigilo("run", "test", "--label", "before")
    project.export("run.jsonl")
    cases[1]["checks"] = [{"contains": "a"}]
    write_suite(project, cases, profile)

    assert project.vigilo("run", "validate", "--baseline", baseline, "--json").json["paired_case_count"] == 19
    comparison = project.vigilo("run", "test", "--baseline", baseline, "--json").json["comparison"]
    assert (comparison["unpaired_counts"], comparison["newly_passing_count"]) == ({"plan_changed": 1}, 0)


@pytest.mark.parametrize("place", ["case", "profile"])
def test_metadata_that_a_rubric_reads_parts_a_pair(project, serve, place):
    judge, check = judge_block(serve(lambda _: says("pass")).url), {"judge": "It is {{ metadata.tone }}."}

    def write(*tones):
        own = [check] * (place == "case")
        cases = [checked("Hi", *own, id=n, metadata={"tone": tone}) for n, tone in enumerate(tones)]
        write_suite(project, cases, judge=judge, checks=[check] * (place == "profile"))

    write(*["kind"] * 20)
    project.vigilo("run", "test")
    write(*["kind"] * 19, "curt")
    comparison = project.vigilo("run", "test", "--baseline", "latest", "--json").json["comparison"]
    assert comparison["unpaired_counts"] == {"case_changed": 1}


def test_summary_mode_shows_no_check_anywhere(project, serve):
    judge = judge_block(serve(lambda _: says("fail")).url)
    cases = [checked("Hi", {"contains": "private-1"}, {"judge": "private-2"})]
    printed = run_suite(project, cases, judge=judge, checks=[{"equals": "private-3"}], persistence=SUMMARY).out
    project.vigilo("run", "report", "latest", "--html", "report.html")
    shown = [
        printed,
        (project.folder / "report.html").read_text(encoding="utf-8"),
        project.vigilo("run", "export", "latest").out,
        *every_format(project).values(),
    ]

    assert "contains: the reply lacks" in printed
    assert not any("private" in text for text in shown)


@pytest.mark.parametrize("command", [["test"], ["rescore", "latest"]], ids=["test", "rescore"])
def test_summary_mode_keeps_no_value_that_an_override_or_a_warning_quotes(project, command):
    cases = "- {input: 'file://private-1', reply: Hi, checks: [{not_contains: \"['private-2', 'x']\"}]}"
    binding = {"ref": "core/contains:1.0.0", "dimension": "tone", "config": {"values": ["Hi"]}}
    run_suite(project, cases, case_groups=grouped(binding))
    overrides = [
        *(f"persistence.{key}={value}" for key, value in SUMMARY.items()),
        "checks=[{equals: private-3}]",
        "case_groups.0.evaluators.0.config.values=[private-4]",
    ]
    outcome = project.vigilo("run", *command, *(word for each in overrides for word in ("--set", each)))
    exported = project.vigilo("run", "export", "latest").out

    assert "private-2" in outcome.err
    assert "private" not in outcome.out + exported
    assert all(kept in exported for kept in ("checks=***", "persistence.mode=summary", "a warning was redacted"))


def test_every_report_says_which_check_failed_what_was_expected_and_what_came(project):
    cases = [
        checked("<i>We will look into that, and write to you again soon.</i>", {"contains": "<b>refunded</b>"}),
        checked({"label": 1}, {"schema": {"required": ["urgency"]}}),
        checked(calling(("cancel", {})), {"calls": "reimburse"}, {"not_calls": "cancel"}),
    ]
    run_suite(project, cases)
    project.vigilo("run", "report", "latest", "--html", "report.html")
    formats = every_format(project) | {"html": (project.folder / "report.html").read_text(encoding="utf-8")}
    formats["junit"] = "".join(ElementTree.fromstring(formats["junit"]).itertext())

    for name, text in formats.items():
        wanted = ["refunded", "look into that", "schema: {", "urgency", "calls: reimburse", "not_calls: cancel"]
        assert [part for part in wanted if part not in text] == [], name
    assert "<b>refunded" not in formats["html"]
    assert "cut to their first difference" not in formats["html"]


def test_only_a_run_that_uses_checks_shuts_out_older_workers(project):
    def setup_after(cases, **fields):
        run_suite(project, cases, **fields)
        run_id = project.status()["run_id"]
        with Store(project.database_url) as store, store.reading() as db:
            return runs.setup(db, run_id)

    plain = setup_after(
        [checked("Hi")], case_groups=grouped({"ref": "core/regex:1.0.0", "dimension": "a", "config": {"pattern": "H"}})
    )
    assert (plain.version, plain.profile.keys() & {"checks", "judge"}) == (2, set())
    assert setup_after([checked("Hi", {"contains": "H"})]).version == 3
    assert setup_after([checked("Hi")], checks=[{"contains": "H"}]).version == 3
