"""The HTML report's size and sources. The browser tests in tests/viewer drive it along with the viewer."""

import io
import re
from dataclasses import replace
from html import unescape

import pytest

import vigilo
from tests.viewer.runs import CAPITALS, asks, run, scripted
from vigilo.report.formats import html
from vigilo.report.view import LostExecutions, RunView


@pytest.fixture
def agent(serve):
    return serve(scripted).url


def report(project, name="latest"):
    written = project.vigilo("run", "report", name, "--html", "report.html")
    assert written.code == 0, written.err
    return (project.folder / "report.html").read_text(encoding="utf-8")


def positions(text):
    return [int(position) for position in re.findall(r'id="case-(\d+)"', text)]


def test_a_full_file_keeps_failures_and_every_cause_and_counts_the_rest(project, agent, monkeypatch):
    monkeypatch.setattr(html, "MAX_BYTES", 150_000)
    replies = ["yes"] * 20 + ["no"] * 100 + [500]
    run(project, agent, [asks(f"c{n}", "東京 <&> " * 40, "yes", reply) for n, reply in enumerate(replies)])
    text = report(project)

    kept = positions(text)
    assert 140_000 < len(text.encode()) <= 151_000
    assert kept == [120, *range(20, 19 + len(kept))]
    assert f"This file holds {len(kept)} of 121 cases" in text
    assert f"It leaves out {101 - len(kept)} failed, 20 passed." in text


def test_newly_failing_cases_are_kept_before_old_failures(project, agent, monkeypatch):
    monkeypatch.setattr(html, "MAX_BYTES", 100_000)
    listed = [*(asks(f"c{n}", "Say", "yes", "no") for n in range(60)), CAPITALS[0]]
    run(project, agent, listed, "--label", "main")
    run(project, agent, listed, "--baseline", "main", "--set", "agent.model=worse")
    text = report(project)

    assert len(positions(text)) < 40
    assert 60 in positions(text)
    assert {int(position) for position in re.findall(r'href="#case-(\d+)"', text)} == set(positions(text))


def test_huge_cases_are_cut_so_that_all_fit(project, serve):
    calls = [{"name": "f", "arguments": {"text": "<" * 20_000}}] * 40
    url = serve(lambda _: {"text": "<" * 500_000 + "the end", "tool_calls": calls}).url
    run(project, url, CAPITALS)
    text = report(project)

    assert len(positions(text)) == 5
    assert len(text.encode()) < 1_000_000
    assert "characters left out]" in text
    assert "30 more left out" in text
    assert "the end" in text


def test_an_export_gives_the_same_cases_as_the_store(project, agent):
    run(project, agent)
    project.export("run.jsonl")
    stored, exported = (
        re.findall("<article.*</article>", report(project, name), re.DOTALL) for name in ("latest", "run.jsonl")
    )
    assert stored == exported != []


def test_a_run_whose_store_is_lost_still_says_that_it_did_not_pass(project, agent):
    run(project, agent, CAPITALS[:1])
    document = replace(
        vigilo.open_run("latest", database_url=project.database_url), status="failed", gate_status="fail"
    )
    html.write(RunView(document, LostExecutions()), out := io.StringIO())
    assert '<h1 class="toned">Stopped</h1>' in out.getvalue()
    assert "This file holds 0 of 1 case" in out.getvalue()


def test_a_difference_in_the_middle_of_a_huge_value_is_in_the_diff(project, agent):
    filler = "word " * 4000
    run(project, agent, [asks("long", "Recite", f"{filler}Paris {filler}", f"{filler}Lyon {filler}")])
    assert re.findall("<mark>(.*?)</mark>", report(project))[0] == "Paris"


def test_a_stored_warning_is_shown_as_it_was_written(project, agent):
    [warning] = run(project, agent, [CAPITALS[0] | {"context": "file://notes.txt"}])["warnings"]
    shown = re.search("<dt>Warning</dt><dd.*?>(.*?)</dd>", report(project), re.DOTALL)[1]
    assert "\n" in warning
    assert unescape(re.sub("</?code>", "`", shown)) == warning
