"""The architecture page's tree is the real one, and its examples work when added as it says."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.helpers.project import EXACT_MATCH, FILES, case, cases, ended, profile

PAGE = "docs/architecture.md"
SOURCE = ROOT / "src/vigilo"
PROTOCOL, TARGET, BUILTIN, REPORT = blocks(PAGE, "python")


def edit(path, old, new):
    source = path.read_text(encoding="utf-8")
    assert source.count(old) == 1
    path.write_text(source.replace(old, new), encoding="utf-8")


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """The environment of a copy of Vigilo that has the page's files."""
    copy = shutil.copytree(SOURCE, tmp_path_factory.mktemp("extended") / "vigilo")
    (copy / "targets/http/protocols/ask.py").write_text(PROTOCOL)
    (copy / "targets/echo.py").write_text(TARGET)
    (copy / "evaluators/builtins/one_line.py").write_text(BUILTIN)
    (copy / "report/formats/verdicts.py").write_text(REPORT)
    edit(copy / "model/profile.py", "    recorded: bool", "    echo: bool = False\n    recorded: bool")
    edit(copy / "model/profile.py", "_OTHER_KINDS = (", '_OTHER_KINDS = ("echo", ')
    edit(copy / "targets/kinds.py", '"http": HttpSpec', '"http": HttpSpec, "echo": EchoSpec')
    edit(copy / "targets/kinds.py", "\nKINDS", "from vigilo.targets.echo import EchoSpec\nKINDS")
    return {"PYTHONPATH": str(copy.parent)}


def test_the_tree_has_every_package_and_no_other():
    named = set(re.findall(r"([a-z]+)/", blocks(PAGE, "text")[0]))
    packages = {path.parent.name for path in SOURCE.glob("*/**/__init__.py")}
    assert named == packages - {"starter"}


def test_the_protocol_and_the_built_in(project, serve, extended):
    replies = {
        "text 0": {"answer": "text 0", "calls": []},
        "text 1": {"answer": "text 1", "calls": [{"name": "delete"}]},
        "text 2": {"answer": "two\nlines", "calls": []},
        "text 3": {"output": "text 3"},
    }
    no_calls = {"ref": "core/budget:1.0.0", "dimension": "calls", "config": {"max_tool_calls": 0}}
    one_line = {"ref": "core/one-line:1.0.0", "dimension": "form"}
    server, agent = serve(lambda received: replies[received.body["question"]]), {"config": {"request_format": "ask"}}
    project.write(profile(server.url, [no_calls, one_line], agent=agent, defaults={"max_attempts": 1}), cases(4))

    assert ended(project.start("run", "test", *FILES, env=extended)).code == 3
    assert project.verdicts() == ["passed", "failed", "failed", "error"]


def test_a_condition_that_the_protocol_would_not_check_is_refused(project, serve, extended):
    server = serve(lambda received: {"answer": "text 0", "calls": [], "state": "queued"})
    agent = {"config": {"request_format": "ask"}, "response": {"ok_when": {"$.state": "done"}}}
    project.write(profile(server.url, agent=agent), cases(1))

    outcome = ended(project.start("run", "test", *FILES, env=extended))

    assert outcome.code == 2
    assert "agent.response: `ask` reads its replies by itself" in outcome.err


def test_the_target_and_the_report(project, extended):
    listed = [case(0), case(1, expected="another")]
    project.write(
        profile("never called", [EXACT_MATCH]) | {"agent": {"provider": "p", "name": "n", "echo": True}}, listed
    )
    program = """
import pathlib, vigilo
from vigilo.report.files import write_reports
write_reports(vigilo.run_test("profile.json", "dataset.json")._view, verdicts=pathlib.Path("verdicts.txt"))
"""
    subprocess.run([sys.executable, "-c", program], cwd=project.folder, env=os.environ | extended, check=True)

    assert (project.folder / "verdicts.txt").read_text() == f"{listed[0]['id']} passed\n{listed[1]['id']} failed\n"
