"""A regression in which no case went from every trial to none still names its cases."""

import re

from tests.viewer.runs import weaken

WEAKENED = r"(sum-\d\d)`? \(from 3 to 1 of 3 trials\)"
NAMES = [f"sum-{number:02}" for number in range(15)]


def test_the_terminal_lists_the_cases_that_passed_fewer_trials(project, serve):
    assert weaken(project, serve)["comparison"]["regression"]
    shown = project.vigilo("run", "compare", "main", "latest").out

    assert "Passed fewer trials" in shown
    assert re.findall(WEAKENED, shown) == NAMES


def test_markdown_lists_the_cases_that_passed_fewer_trials(project, serve):
    weaken(project, serve)
    project.vigilo("run", "report", "latest", "--markdown", "report.md")
    shown = (project.folder / "report.md").read_text(encoding="utf-8")

    assert "#### Passed fewer trials" in shown
    assert re.findall(WEAKENED, shown) == NAMES
