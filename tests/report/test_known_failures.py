"""A known failure is marked wherever its case is listed, for as long as it is excused."""

import re

import pytest

from tests.report.scenario import CRASH, FOOLED, PROSE

KNOWN = [
    {"case": "praise", "reason": "mended"},
    {"case": "irony", "reason": "<b>TICKET-12</b>"},
    {"case": "japanese", "reason": "expired", "until": "2020-01-31"},
    {"case": "question", "reason": "errors"},
]


@pytest.fixture(params=[1, 2], ids=["one trial", "two trials"])
def trials(request, shop):
    shop.configure(gate={"known_failures": KNOWN})
    shop.test(FOOLED | PROSE | CRASH, "--trials", request.param, "--html", "report.html")
    return request.param


def test_run_results_marks_only_the_failures_that_are_excused(project, trials):
    out = project.vigilo("run", "results", "latest").out
    marked = re.findall(r"^(\w+)  ([\w-]+).*\n  Known failure, (.*)", out, re.MULTILINE)
    assert marked == [("FAILED", "irony", "still fails: <b>TICKET-12</b>")] * trials

    for case, count in (("irony", trials), ("faint-praise", 0)):
        assert project.vigilo("run", "results", "latest", "--case", case).out.count("Known failure, ") == count


def test_the_html_table_and_the_page_of_a_case_mark_them(project, trials):
    text = (project.folder / "report.html").read_text(encoding="utf-8")
    rows = [row for row in re.findall('<tr class="[^>]*data-facets.*?</tr>', text, re.DOTALL) if "Known failure" in row]

    assert [re.search(r'class="opens".*?>(.*?)</a>', row)[1] for row in rows] == ["irony"] * trials + [
        "praise"
    ] * trials
    assert text.count("Known failure, still fails: &lt;b&gt;TICKET-12&lt;/b&gt;") == trials
    assert "<b>TICKET" not in text
