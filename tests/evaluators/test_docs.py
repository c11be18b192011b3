"""The examples in the three pages on evaluators."""

import shlex

import pytest
import yaml_rs

from tests.evaluators.harness import bind, case, evaluate_all
from tests.evaluators.judging import judged, material, question, says
from tests.evaluators.reference_page import PAGE, page
from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.helpers.project import case as numbered
from tests.helpers.project import profile
from vigilo.evaluators.catalog import builtin_entries


def test_the_reference_is_current():
    assert (ROOT / PAGE).read_text(encoding="utf-8") == page(), "run: python -m tests.evaluators.reference_page"


@pytest.mark.parametrize(("place", "ref"), list(enumerate(builtin_entries())))
def test_each_built_ins_example(serve, place, ref):
    example = yaml_rs.loads(blocks(PAGE, "yaml")[place])
    config = example.get("config", {})
    if "judge" in config:
        server = serve(lambda _: says("pass" if material(server)["reference"] in material(server)["reply"] else "fail"))
        config["judge"]["http"]["url"] = server.url
    pairs = [(case(example.get("expected")), example[key]) for key in ("passes", "fails")]
    good, bad = ({found.status for found in each.findings} for each in evaluate_all(bind(ref, config), pairs))
    assert (good, bad - {"passed"}) == ({"passed"}, {"failed"})


def test_the_commands_print_what_is_shown(project):
    project.save("checks.py", blocks("docs/evaluators.md", "python")[0])
    for block in blocks("docs/evaluators.md", "console"):
        command, _, printed = block.partition("\n")
        assert project.vigilo(*shlex.split(command)[2:]).out == printed


def test_the_bindings_run(project, serve):
    server = serve(lambda got: {"label": "refund", "note": got.body["input"]})
    cases = [{"input": text, "expected": {"label": "refund"}} for text in ("Hello", "4111 1111")]
    project.write(profile(server.url, yaml_rs.loads(blocks("docs/evaluators.md", "yaml")[0])["evaluators"]))
    project.write(listed=[numbered(number, **fields) for number, fields in enumerate(cases)])
    assert (project.test().code, project.verdicts()) == (1, ["passed", "failed"])


def test_the_judges_binding(serve):
    server = serve(lambda _: says("pass"))
    config = yaml_rs.loads(blocks("docs/judge.md", "yaml")[0])["config"]
    config["judge"]["http"]["url"] = server.url
    assert judged(server, on=case({"days": 5}), **config).findings[0].status == "passed"
    assert "takes 5 days" in question(server)
    assert server.received[0].body["response_format"] == config["judge"]["config"]["response_format"]


def test_the_judges_choices(serve):
    config = yaml_rs.loads(blocks("docs/judge.md", "yaml")[1])
    [found] = judged(serve(lambda _: says("partial")), **config).findings
    assert (found.status, found.score) == ("passed", 0.5)
