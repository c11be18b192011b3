"""Ways in which a broken release could slip past a baseline, a retry or a report, and what each must give."""

import json

import pytest
from aiohttp import web

import vigilo
from tests.acceptance.decisions import Scripted, document, failed_rules, rule_of, words
from tests.helpers.agents import number_of, status
from tests.helpers.project import EXACT_MATCH, FILES, case, cases, echo, profile, python_evaluator
from tests.report.scenario import every_format

LENIENT = {"min_pass_rate": 0}
NO_BREAKS = LENIENT | {"baseline": {"require": "no_newly_failing"}}
SUMMARY = {"mode": "summary", "persist_evaluator_evidence": False}


@pytest.fixture
def agent(project, serve):
    return Scripted(project, serve)


def base(agent, *options):
    return agent.run("--baseline", "none", "--label", "base", *options)


def in_every_format(project, *phrases):
    assert project.vigilo("run", "report", "latest", "--html", "report.html").code == 0
    page = (project.folder / "report.html").read_text(encoding="utf-8")
    for name, text in (every_format(project) | {"html": page}).items():
        for phrase in phrases:
            assert phrase in words(text).replace("\\", ""), name


def test_a_baseline_of_one_case_does_not_vouch_for_two_hundred(agent):
    agent.configure(200, gate=NO_BREAKS)
    base(agent, "--case", case(0)["id"])
    agent.fails(range(1, 200))

    run = agent.run("--baseline", "latest")

    assert (run["exit_code"], run["status"], agent.calls) == (3, "failed", {})
    assert run["comparison"]["unpaired_counts"] == {"baseline_filtered": 199}
    assert "no filter" in run["stop_reason"]


def test_new_cases_within_the_baselines_own_filter_are_not_held_against_a_run(agent):
    old = [case(number, tags=["smoke" if number < 10 else "slow"]) for number in range(20)]
    agent.configure(old, gate=NO_BREAKS)
    base(agent, "--tag", "smoke")
    agent.configure([*old, *(case(number, tags=["smoke"]) for number in range(20, 30))], gate=NO_BREAKS)

    run = agent.run("--baseline", "base", "--tag", "smoke")

    assert (run["exit_code"], run["comparison"]["unpaired_counts"]) == (0, {"added": 10})


def test_untagging_a_broken_case_is_no_way_to_pass_a_filtered_run(agent, project, database_url):
    listed, smoke = [*cases(30, tags=["smoke"]), case(30)], ("--baseline", "base", "--tag", "smoke")
    agent.configure(listed, gate=NO_BREAKS)
    base(agent, "--tag", "smoke")
    agent.fails([0, 1])
    assert agent.run(*smoke)["exit_code"] == 1

    agent.configure([case(0), case(1), *listed[2:]], gate=NO_BREAKS)
    untagged = agent.run(*smoke)

    assert untagged["exit_code"] == 3
    assert "Restore the tags" in untagged["comparison"]["unusable"]
    for later in ("latest", project.export("untagged.jsonl")):
        assert project.vigilo("run", "compare", "base", later).code == 3

    agent.configure(listed[2:], gate=NO_BREAKS)
    assert agent.run(*smoke)["exit_code"] == project.vigilo("run", "compare", "base", "latest").code == 0


def test_a_baseline_that_leaves_out_just_the_broken_case_is_no_way_to_pass(agent):
    agent.configure([case(number, tags=["kept"] if number else []) for number in range(30)], gate=NO_BREAKS)
    base(agent, "--tag", "kept")
    assert agent.run("--baseline", "base")["exit_code"] == 0

    agent.fails([0])
    run = agent.run("--baseline", "base")
    assert run["exit_code"] == 3
    assert "could hide a regression" in rule_of(run, "baseline")["detail"]


def test_losing_the_few_cases_that_passed_is_no_pass(agent):
    agent.configure(50, gate=LENIENT)
    agent.fails(range(5, 50))
    base(agent)
    assert agent.run("--baseline", "base")["exit_code"] == 0

    agent.fails(range(50))
    run = agent.run("--baseline", "base")
    assert run["exit_code"] == 3
    assert "passes only 5 paired cases" in run["comparison"]["unusable"]


def test_a_run_is_never_held_against_its_own_replies(agent, project):
    agent.configure(10, gate=LENIENT)
    agent.run("--label", "other")
    agent.fails(range(8))
    agent.run("--label", "bad")
    exported = project.export("bad.jsonl")
    rescore = ("run", "rescore", "--profile-file", "profile.json")
    project.vigilo("run", "retry", "bad", "--label", "child")
    project.vigilo(*rescore, "child", "--label", "grandchild")
    project.vigilo(*rescore, exported, "--label", "cousin")
    refused = [project.vigilo("run", "retry", "child", "--baseline", "bad")]
    project.vigilo("run", "delete", "child")

    refused += [
        project.vigilo("run", "retry", "grandchild", "--baseline", "bad"),
        project.vigilo("run", "retry", "bad", "--baseline", "grandchild"),
        project.vigilo(*rescore, "grandchild", "--baseline", exported),
        project.vigilo(*rescore, "cousin", "--baseline", "grandchild"),
        project.vigilo("run", "compare", "bad", "grandchild"),
    ]

    assert [(each.code, "the very replies" in each.err) for each in refused] == [(2, True)] * 6
    assert project.vigilo("run", "retry", "grandchild", "--baseline", "other").code == 1


@pytest.mark.parametrize("persistence", [{}, SUMMARY], ids=["full", "summary"])
@pytest.mark.parametrize("has_ids", [True, False], ids=["ids", "no ids"])
def test_tags_and_metadata_do_not_part_a_case_from_its_baseline(agent, project, database_url, has_ids, persistence):
    def run(tagged, *options):
        listed = [case(n, **({"tags": ["new"], "metadata": {"by": "Ada"}} if n in tagged else {})) for n in range(30)]
        lines = [json.dumps({key: each[key] for key in each if has_ids or key != "id"}) for each in listed]
        project.save("cases.jsonl", "\n".join(lines))
        files = ("--profile-file", "profile.json", "--dataset-file", "cases.jsonl")
        made = document(project.vigilo("run", "test", *files, "--json", *options))
        return made["exit_code"], made["comparison"] and made["comparison"]["paired_case_count"]

    agent.configure(gate=NO_BREAKS, persistence=persistence)
    run((), "--baseline", "none", "--label", "base")
    exported = project.export("base.jsonl")
    assert run(range(6), "--baseline", "base") == (0, 30)

    agent.fails([3, 4])
    assert run([3, 4], "--baseline", exported) == (1, 30)
    for sides in (("base", "latest"), (exported, project.export("later.jsonl"))):
        assert project.vigilo("run", "compare", *sides, "--json").json["comparison"]["newly_failing_count"] == 2


def test_metadata_parts_a_case_where_a_binding_reads_it(agent):
    def listed(edited):
        return [case(n, metadata={"answer": f"wrong {n}" if n in edited else f"text {n}"}) for n in range(20)]

    reads_metadata = [EXACT_MATCH | {"config": {"expected_path": "$.metadata.answer"}}]
    agent.configure(listed(()), reads_metadata, gate=NO_BREAKS)
    base(agent)
    agent.configure(listed([7]), reads_metadata, gate=NO_BREAKS)
    agent.fails([7])

    assert agent.run("--baseline", "base")["comparison"]["unpaired_counts"] == {"case_changed": 1}


def test_an_edited_case_that_broke_is_at_the_top_of_every_report(agent, project):
    agent.configure(20, gate=NO_BREAKS)
    base(agent)
    agent.configure([case(n, **({"expected": "stricter"} if n == 7 else {})) for n in range(20)], gate=NO_BREAKS)

    outcome = project.test("--baseline", "base")

    assert (outcome.code, project.status()["comparison"]["unpaired_failing_count"]) == (0, 1)
    assert words(outcome.out).index(f"no pair to compare: {case(7)['id']}") < words(outcome.out).index("Failures by")
    in_every_format(project, "passed in the baseline and not now", case(7)["id"])


def test_a_pairing_that_must_fall_short_is_refused_before_any_call(agent, project, database_url):
    check = python_evaluator(project, "return Finding.check(True)")
    agent.configure(10, [check], evaluator_paths=["checks.py"])
    base(agent)
    validate = ("run", "validate", *FILES, "--baseline", "base")
    assert project.vigilo(*validate, "--json").json["paired_case_count"] == 10
    python_evaluator(project, "return Finding.check(True)", imports="# Only a comment.")
    agent.plays()

    outcomes = [project.vigilo(*validate), project.test("--baseline", "base", "--junit", "j.xml", "--html", "r.html")]
    outcomes.append(project.vigilo("run", "retry", "latest"))

    assert [(each.code, "vigilo run rescore" in words(each.out + each.err)) for each in outcomes] == [(3, True)] * 3
    assert (agent.calls, project.status()["status"]) == ({}, "failed")
    assert "STOPPED" in (project.folder / "j.xml").read_text()
    assert "--baseline none" in outcomes[1].out
    assert project.vigilo("run", "retry", "latest", "--baseline", "none").code == 0


def test_newly_failing_cases_that_prove_nothing_are_headed_inconclusive(agent, project):
    agent.configure(30, gate=LENIENT)
    base(agent)
    agent.run()
    assert "NO REGRESSION FOUND" in project.vigilo("run", "compare", "base", "latest").out

    agent.fails([1, 2])
    agent.run()
    outcome = project.vigilo("run", "compare", "base", "latest", "--markdown", "a.md", "--html", "a.html")

    assert outcome.code == 0
    assert "INCONCLUSIVE  30 cases compared" in outcome.out
    assert "NO REGRESSION" not in outcome.out
    assert (project.folder / "a.md").read_text().startswith("## ⚠️ Vigilo: INCONCLUSIVE")
    assert '<h1 class="toned">Inconclusive</h1>' in (project.folder / "a.html").read_text()


def test_a_comparison_across_versions_says_so(agent, project):
    agent.configure(10)
    assert base(agent)["vigilo_version"] == vigilo.__version__
    assert agent.run("--baseline", "base")["warnings"] == []
    old = project.export("old.jsonl", "base")
    old.write_text(old.read_text().replace(f',"vigilo_version":"{vigilo.__version__}"', ""))

    [warning] = agent.run("--baseline", old)["warnings"]

    assert "scored by Vigilo 0.1.0" in warning
    assert "does not parse its replies again" in warning
    in_every_format(project, "scored by Vigilo 0.1.0")
    assert project.vigilo("run", "compare", old, "latest", "--json").json["warnings"] == [warning]


def test_attempts_that_failed_before_a_reply_are_reported_and_can_be_limited(agent, project, database_url):
    agent.configure(4, defaults={"max_attempts": 2})
    agent.plays(dict.fromkeys(range(4), "EP"))
    run = agent.run()
    assert (run["exit_code"], run["summary"]["failed_attempts"]) == (0, {"http_status": 4})
    in_every_format(project, "4 of 8 attempts failed: 4 http_status")

    def limited(rate):
        agent.configure(gate={"rules": [{"id": "steady", "max_attempt_failure_rate": rate}]})
        return document(project.vigilo("run", "rescore", run["run_id"], "--profile-file", "profile.json", "--json"))

    assert limited(0.5)["exit_code"] == 0
    assert (failed_rules(tight := limited(0.4)), tight["exit_code"]) == (["steady"], 1)


def test_a_retry_asks_only_the_judge_that_was_down(project, serve, database_url):
    def judge(server, name):
        block = {"provider": "local", "name": name, "http": {"url": server.url}}
        block["pricing"] = {"input_per_million": 1e6, "output_per_million": 0}
        config = {"rubric": "It is good.", "judge": block}
        return {"ref": "core/llm-judge:1.0.0", "id": name, "dimension": name, "blocking": True, "config": config}

    def chooses(choice):
        usage = {"input_tokens": 1, "output_tokens": 1}
        return lambda _: {"output": {"reason": "As I see it.", "choice": choice}, "usage": usage}

    strict, flaky = serve(chooses("fail")), serve(lambda _: status(500))
    judges = [judge(strict, "strict"), judge(flaky, "flaky")]
    project.write(profile(serve(echo).url, judges, defaults={"max_attempts": 1}), cases(1))
    assert project.test().code == 3
    [[before, _]] = [each["evaluator_results"] for each in project.executions()]
    strict.handler = chooses("pass")
    assert project.vigilo("run", "retry", "latest").code == 3
    flaky.handler = chooses("pass")

    assert project.vigilo("run", "retry", "latest").code == 1

    [execution] = project.executions()
    assert (len(strict.received), len(flaky.received), execution["judge_usage"]["cost"]) == (1, 3, 2)
    assert [each["status"] for each in execution["evaluator_results"]] == ["failed", "passed"]
    assert execution["evaluator_results"][0] == before


def test_a_retry_does_not_lift_a_failure_that_came_with_an_error(project, serve):
    body = (
        "return [Finding.check(True)] if Path('mended').exists() else [Finding.check(False), Finding(status='error')]"
    )
    check = python_evaluator(project, body, imports="from pathlib import Path", blocking=True)
    project.write(profile(serve(echo).url, [check], evaluator_paths=["checks.py"]), cases(1))
    assert project.test().code == 3
    project.save("mended", "")

    assert project.vigilo("run", "retry", "latest").code == 1


def test_a_blocking_group_that_no_case_reaches_draws_a_warning(project, serve):
    written = profile(serve(echo).url)
    safety = {"id": "safety", "applies_to": {"task_type": "safty"}, "evaluators": [EXACT_MATCH | {"blocking": True}]}
    written["case_groups"].append(safety)
    project.write(written, cases(1))

    [warning] = project.test("--json").json["warnings"]

    assert "group `safety` applies to no case" in warning


def test_a_failure_with_no_score_is_shown(project, serve, database_url):
    check = python_evaluator(project, "return Finding(status='failed', reason='It was rude.')")
    project.write(profile(serve(echo).url, [EXACT_MATCH, check], evaluator_paths=["checks.py"]), cases(2))

    assert project.test().code == 0

    in_every_format(project, "failed 2 cases that passed all the same")
    assert project.vigilo("run", "results", "latest").out.count("It was rude.") == 2
    assert "failed with no score" in words(project.vigilo("run", "results", "latest", "--case", case(0)["id"]).out)


def test_failing_tags_are_kept_however_many_tags_come_before_them(agent):
    agent.configure([case(number, tags=[f"t{number}-{each}" for each in range(60)]) for number in range(10)])
    base(agent)
    agent.fails([9])

    run = agent.run("--baseline", "base")

    assert run["summary"]["tag_scores"]["t9-59"]["pass_rate"] == 0
    assert run["comparison"]["by_tag"]["t9-59"]["difference"] == -1
    assert len(run["summary"]["tag_scores"]) == len(run["comparison"]["by_tag"]) == 500


def test_a_few_characters_of_an_id_show_a_run_and_decide_no_gate(agent, project):
    agent.configure(10)
    run_id = agent.run()["run_id"]
    short = run_id[:3]

    refused = [project.vigilo("run", command, short) for command in ("watch", "resume", "retry")]
    refused += [project.test("--baseline", short), project.vigilo("run", "compare", short, "latest")]

    assert [(each.code, "too short to decide" in each.err) for each in refused] == [(2, True)] * 5
    assert project.status(short)["run_id"] == run_id
    assert project.vigilo("run", "watch", run_id[:4]).code == 0
    agent.run("--label", short)
    assert project.vigilo("run", "watch", short).code == 0


@pytest.mark.parametrize("persistence", [{}, SUMMARY], ids=["full", "summary"])
def test_web_pages_and_paths_that_find_nothing_are_in_every_report(project, serve, database_url, persistence):
    def answer(received):
        page = web.Response(text="<!DOCTYPE html><html><body>Sign in</body></html>", content_type="text/html")
        return page if number_of(received) else {"text": "text 0", "hits": []}

    mapped = {"response": {"tool_calls": "$.tool_cals", "retrieved": {"path": "$.hits"}}}
    project.write(profile(serve(answer).url, agent=mapped, persistence=persistence), cases(3))

    run = project.test("--json").json

    assert (run["summary"]["web_page_count"], run["summary"]["empty_paths"]) == (2, ["tool_calls"])
    in_every_format(project, "web page was graded as the reply in 2 executions", "$.tool_cals")
    assert project.vigilo("run", "retry", "latest", "--json").json["warnings"] == run["warnings"]
    assert len(run["warnings"]) == 2


def test_too_few_cases_for_the_test_are_warned_of_first_and_still_run_and_compared(agent, project):
    agent.configure(4, gate=LENIENT)
    base(agent)
    agent.fails([0])
    validated = project.vigilo("run", "validate", *FILES, "--baseline", "base")
    assert validated.code == 0
    assert "no drop could ever give p below 0.05" in validated.err
    run = agent.run("--baseline", "base")
    assert (run["exit_code"], run["status"], run["comparison"]["newly_failing_count"]) == (3, "completed", 1)
    assert "so it will exit 3" in run["warnings"][0]
