"""A user whose table has no header does as the message says."""

import re
import shlex

import pytest

from tests.helpers.project import echo, profile


def test_the_advice_for_a_first_row_that_is_a_case_runs_every_row(project, serve):
    agent = serve(echo)
    project.write(profile(agent.url))
    project.save("cases.csv", "first,wrong\nsecond,second\nthird,third\n")
    command = ("run", "test", "--profile-file", "profile.json", "--dataset-file", "cases.csv", "--json")

    refused = project.vigilo(*command)
    [problem] = refused.json["error"]["problems"]
    [advice] = re.findall("`(--no-header.*?)`", problem["remedy"])
    assert (refused.code, agent.received) == (2, [])

    followed = project.vigilo(*command, *shlex.split(advice), "--map", "expected=2")
    assert (followed.code, project.verdicts()) == (1, ["failed", "passed", "passed"])


@pytest.mark.parametrize(
    ("first_row", "is_a_case"),
    [
        ("What is 2+2?,four", True),
        ("Sum,4", True),
        ("Name the capital of France,Paris", True),
        ("question,answer", False),
    ],
)
def test_no_column_is_offered_by_the_text_of_a_case(project, first_row, is_a_case):
    project.save("profile.yaml", "agent: {recorded: true}\nchecks: [{contains: a}]")
    project.save("cases.csv", f"{first_row}\nNext,row\n")

    said = project.vigilo("run", "validate", "--dataset-file", "cases.csv").err

    assert "--no-header" in said
    assert ('--map "input=' in said) != is_a_case
