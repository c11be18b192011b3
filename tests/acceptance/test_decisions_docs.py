"""The examples of the pages on scoring and gates."""

import json
import shlex

import yaml_rs

from tests.acceptance.decisions import PRICING, words
from tests.helpers.checks import checked, run_suite, write_suite
from tests.helpers.docs import blocks
from tests.helpers.project import case, case_id, cases, dataset, echo, profile


def test_the_scoring_example_prints_the_working_that_is_shown(project, serve):
    [written], [working] = blocks("docs/scoring.md", "yaml"), blocks("docs/scoring.md", "text")
    server = serve(lambda _: {"label": "refund", "urgent": False})
    ticket = case(0, task_type="ticket", expected={"label": "refund", "urgent": True})
    project.write(profile(server.url, **yaml_rs.loads(written)), [ticket])
    assert project.test().code == 0
    assert words(working) in words(project.vigilo("run", "results", "latest", "--case", case_id(0)).out)


def test_the_gate_example_passes_the_baseline_commands(project, serve):
    [written, _], [commands] = blocks("docs/gates.md", "yaml"), blocks("docs/gates.md", "sh")
    project.save("profile.yaml", json.dumps(profile(serve(echo).url, **yaml_rs.loads(written))))
    project.save("dataset.yaml", json.dumps(dataset(cases(6, tags=["safety"]))))
    for line in commands.splitlines():
        command, _, target = line.partition(" > ")
        outcome = project.vigilo(*shlex.split(command)[1:])
        assert outcome.code == 0, outcome.out + outcome.err
        if target:
            project.save(target, outcome.out)
    assert project.status()["comparison"]["paired_case_count"] == 6


def test_the_known_failure_example_is_excused(project):
    written = blocks("docs/gates.md", "yaml")[1].replace("2027", "2999")
    listed = [checked("No", {"equals": "Yes"}, id="refund-twice"), checked("Yes", {"equals": "Yes"})]
    assert run_suite(project, listed, f"agent: {{recorded: true}}\n{written}").code == 0


def test_the_spending_commands_take_a_failure_to_a_corrected_expectation(scripted, project):
    written = profile(scripted.server.url, agent={"pricing": PRICING})
    write_suite(project, dataset([case(0), case(1, expected="typo")]), written)
    test, failures, rescore = (shlex.split(line)[1:] for line in blocks("docs/spending.md", "sh")[0].splitlines())
    assert [project.vigilo(*each).code for each in (test, failures)] == [1, 1]
    write_suite(project, dataset(cases(2)), written)
    assert (project.vigilo(*rescore).code, scripted.calls) == (0, {0: 1, 1: 2})
