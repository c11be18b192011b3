"""Runs of recorded replies, through every command that follows one."""

import json
import re
from urllib.request import urlopen

import pytest
from sqlalchemy import select

from tests.evaluators.judging import judge_block, judge_config, says
from tests.helpers.agents import Held
from tests.helpers.browser import start_viewer
from tests.helpers.project import FILES, ended
from tests.helpers.recorded import TOLERANT, answered, forbids, recorded
from tests.helpers.waiting import until
from vigilo.store.engine import tables
from vigilo.store.engine.database import Store

FAILURE = {"error": {"message": "reply of a busy server"}}
SUMMARY = {"mode": "summary", "persist_evaluator_evidence": False}


def judge(server, **block):
    config = judge_config() | {"judge": judge_block(server.url, **block)}
    return {"ref": "core/llm-judge:1.0.0", "dimension": "tone", "config": config}


def all_rows(project):
    with Store(project.database_url) as store, store.reading() as db:
        return str([tuple(row) for table in tables.metadata.sorted_tables for row in db.execute(select(table))])


def killed_run(project, serve, **fields):
    """A run that died while its judge was at work, and whose dataset is gone. Only its last reply is bad."""
    server = serve(Held(3, lambda _: says("pass")))
    replies = [FAILURE, *(f"reply of case {number}\0" for number in range(1, 299)), "reply of ill will"]
    project.write(recorded([forbids("ill"), judge(server)], **fields), answered(*replies))
    process = project.start("run", "test", *FILES, "--concurrency", 4, "--label", "killed")
    until(lambda: server.handler.waiting == 4 and project.status()["passed_execution_count"] == 3)
    process.kill()
    ended(process)
    server.handler.release()
    (project.folder / "dataset.json").unlink()


WHOLE = ["error", *["passed"] * 298, "failed"]


@pytest.mark.parametrize("persistence", [{}, SUMMARY])
def test_a_killed_run_is_resumed_without_its_file(project, serve, database_url, timings, persistence):
    timings(owner_retake=0.1)
    killed_run(project, serve, persistence=persistence)
    until(lambda: "INTERRUPTED" in project.vigilo("run", "status", "killed").out)

    assert project.vigilo("run", "resume", "killed").code == 3

    assert project.verdicts() == WHOLE
    assert ("reply of" in all_rows(project)) == (not persistence)


def test_a_retry_reads_what_a_cancelled_run_left_but_a_rescore_has_not_kept_that(project, serve, database_url):
    killed_run(project, serve, gate=TOLERANT)
    project.vigilo("run", "cancel", "killed")

    assert project.vigilo("run", "retry", "killed").code == 0
    assert project.verdicts() == WHOLE
    assert project.executions()[0]["attempts"] == project.executions("killed")[0]["attempts"]
    assert project.vigilo("run", "rescore", "killed", "--profile-file", "profile.json").code == 3
    assert project.vigilo("run", "retry", "latest").code == 2


def test_summary_mode_keeps_no_reply_of_a_cancelled_run_and_says_so_to_a_retry(project, serve, database_url):
    killed_run(project, serve, persistence=SUMMARY, gate=TOLERANT)
    project.vigilo("run", "cancel", "killed")

    assert "reply of" not in all_rows(project)
    refusal = project.vigilo("run", "retry", "killed")
    assert (refusal.code, "has not kept the recorded replies" in refusal.err) == (2, True)


@pytest.mark.parametrize("persistence", [{}, SUMMARY])
def test_a_retry_keeps_a_recorded_failure(project, persistence):
    project.write(recorded(persistence=persistence), answered(FAILURE, "text 1"))
    first = project.test("--json").json
    again = project.vigilo("run", "retry", "latest", "--json").json
    assert (again["exit_code"], again["summary"], again["gate"]) == (3, first["summary"], first["gate"])


def test_two_files_of_replies_compare_and_each_run_keeps_its_own(project, database_url):
    def run(name, *replies, options=()):
        lines = (
            json.dumps({"input": number, "expected": "right", "reply": each}) for number, each in enumerate(replies)
        )
        project.save("log.jsonl", "\n".join(lines))
        files = ("--profile-file", "profile.json", "--dataset-file", "log.jsonl")
        return project.vigilo("run", "test", *files, "--label", name, "--json", *options).json

    project.write(recorded(gate=TOLERANT))
    good = run("good", *["right"] * 8)
    bad = run("bad", *["wrong"] * 7, FAILURE, options=("--baseline", project.export("good.jsonl")))
    assert (bad["dataset"], bad["comparison"]["paired_case_count"]) == (good["dataset"], 8)
    assert (good["exit_code"], bad["exit_code"], project.vigilo("run", "compare", "good", "bad").code) == (0, 1, 1)

    for source, original in (("good", good), (project.export("bad.jsonl", "bad"), bad)):
        rescored = project.vigilo("run", "rescore", source, "--profile-file", "profile.json", "--json").json
        assert (rescored["exit_code"], rescored["summary"]) == (0, original["summary"])
    assert project.vigilo("run", "compare", "bad", "latest").code == 2


def test_a_secret_in_a_reply_never_reaches_the_store(project, serve, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", key := "sk-a1b2c3d4e5f6")
    server = serve(lambda _: says("pass"))
    check = judge(server, http={"headers": {"Authorization": "Bearer ${JUDGE_KEY}"}})
    project.write(recorded([check]), answered(f"It is {key}.", {"text": key}, {"error": {"message": key}}))
    project.test()
    assert project.executions()[0]["actual"]["text"] == "It is ${JUDGE_KEY}."
    assert key.encode() not in project.stored_bytes()


def test_no_report_shows_a_time(project):
    project.write(recorded(), answered("wrong", FAILURE))
    printed = project.test("--junit", "a.xml", "--markdown", "a.md", "--html", "a.html").out
    printed += project.vigilo("run", "results", "latest", "--case", project.executions()[0]["case_id"]).out
    viewer, pages = f"{start_viewer(project)[1]}/runs/{project.status()['run_id']}", []
    for path in ("", "/cases/0", "/cases/1"):
        with urlopen(viewer + path) as page:
            pages.append(page.read().decode())
    junit, markdown, html = ((project.folder / name).read_text() for name in ("a.xml", "a.md", "a.html"))

    for text in (printed, markdown, html.partition("</style>")[2], *pages):
        assert "wrong" in text or "busy server" in text
        assert not re.search(r"(?i)latency(?!_ms)|first token|\d ms|>undefined|, undefined", text)
    assert ["time=" in line for line in junit.splitlines() if 'classname="tests.cases' in line] == [False] * 2
