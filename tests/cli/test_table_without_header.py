"""A user whose table has no header does as the message says."""

import re
import shlex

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
