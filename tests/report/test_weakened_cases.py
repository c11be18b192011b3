"""A regression in which no case went from every trial to none still names its cases."""

import re

from tests.viewer.runs import weaken

WEAKENED = r"(sum-\d\d)`? \(from 3 to 1 of 3 trials\)"
FIRST_TEN = [f"sum-{number:02}" for number in range(10)]


def test_the_terminal_lists_the_cases_that_passed_fewer_trials(project, serve):
    comparison = weaken(project, serve)["comparison"]
    assert comparison["regression"]
    assert len(comparison["fewer_trials"]) == 15
    shown = project.vigilo("run", "compare", "main", "latest").out

    assert "Passed fewer trials" in shown
    assert re.findall(WEAKENED, shown) == FIRST_TEN
    assert "and 5 more" in shown


def test_markdown_lists_the_cases_that_passed_fewer_trials(project, serve):
    weaken(project, serve)
    project.vigilo("run", "report", "latest", "--markdown", "report.md")
    shown = (project.folder / "report.md").read_text(encoding="utf-8")

    assert "#### Passed fewer trials" in shown
    assert re.findall(WEAKENED, shown) == FIRST_TEN
    assert "5 weakened cases" in shown
