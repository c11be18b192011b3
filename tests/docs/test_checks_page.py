"""Every row and example of the page on checks is true."""

import json
import re

import pytest
import yaml_rs

from tests.evaluators.judging import judge_block, material, says
from tests.helpers.checks import run_suite
from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from vigilo.model.checks import KINDS, read_checks

PAGE = "docs/checks.md"


def rows(heading):
    """The pieces of code in each cell of the section's table."""
    section = (ROOT / PAGE).read_text(encoding="utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    return [[re.findall("`(.+?)`", cell) for cell in line.split(" | ")] for line in re.findall(r"(?m)^\| `.+", section)]


def test_each_check_passes_and_fails_its_examples(project, serve):
    judge = serve(lambda _: says("pass" if "Sorry" in material(judge)["reply"] else "fail"))
    table = rows("Each check")
    assert [name for [name], *_ in table] == list(KINDS)
    cases = [
        {
            "input": "Hi",
            "context": json.loads(reply) if reply.startswith("{") else reply,
            "checks": yaml_rs.loads(check),
        }
        for _, _, [check], *replies in table
        for [reply] in replies
    ]

    # The example is the reply, and the state too.
    echo = serve(lambda received: received.body)
    same = {"url": echo.url, "body": "{{ context }}"}
    agent = {"http": {"url": echo.url}, "config": {"request_format": "template", "body": same["body"]}}
    profile = {"agent": agent | {"environment": {"inspect": same}}, "judge": judge_block(judge.url)}
    assert run_suite(project, cases, profile).code == 1
    assert project.verdicts() == ["passed", "failed"] * len(KINDS)


@pytest.mark.parametrize("check", [check for written, *_ in rows("What is refused") for check in written])
def test_what_is_refused(project, check):
    refused = run_suite(project, f"- input: Hi\n  reply: Hi\n  checks:\n    - {check}\n")
    assert (refused.code, "dataset.yaml, line 4" in refused.err) == (2, True)


def test_each_check_stands_for_its_long_form():
    names = []
    for [written], [ref], [config] in rows("The long form"):
        [check] = read_checks(yaml_rs.loads(written))
        assert (KINDS[check.name].ref, check.config()) == (ref, yaml_rs.loads(config))
        names.append(check.name)
    assert names == list(KINDS)


def test_the_examples_pass_on_the_starter_agent(project):
    project.vigilo("init", "--python")
    dataset, profile = blocks(PAGE, "yaml")
    project.save("table.csv", blocks(PAGE, "csv")[0])

    assert run_suite(project, dataset, profile).code == 0
    [execution] = project.executions()
    assert execution["aggregate_score"] == pytest.approx(0.9)
    assert project.vigilo("run", "test", "--dataset-file", "table.csv").code == 0
    from_table = project.executions()
    assert from_table[0]["plan_hash"] == execution["plan_hash"]
    assert from_table[1]["case_checks"] == [{"contains": "days"}, {"calls": "track"}, {"not_calls": "refund"}]
