"""The examples of docs/functions.md."""

import json
import shlex
from contextlib import chdir

import pytest
from ruamel.yaml import YAML

from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.helpers.functions import write_function
from tests.helpers.project import case
from tests.helpers.recorded import budget
from vigilo.targets.python.parameters import NAMES

PAGE = "docs/functions.md"
APP, PYDANTIC_AI, JUDGE, SCRIPT = blocks(PAGE, "python")
PROFILE, BINDING = blocks(PAGE, "yaml")


@pytest.fixture
def example(project):
    project.save("profile.yaml", PROFILE)
    project.save("cases.jsonl", blocks(PAGE, "jsonl")[0])
    return project


def test_the_first_example_passes(example):
    example.save("app.py", APP)

    assert example.vigilo(*shlex.split(blocks(PAGE, "sh")[0])[1:]).code == 0
    assert [len(each["actual"]["tool_calls"]) for each in example.executions()] == [1, 0]


def test_the_script_passes_without_the_profiles_function(example, monkeypatch):
    monkeypatch.setenv("VIGILO_DATABASE_URL", example.database_url)
    with chdir(example.folder):
        exec(SCRIPT, {})

    assert example.verdicts() == ["passed", "passed"]


def test_the_pydantic_ai_agent_shows_its_calls_and_tokens(project):
    # pydantic-ai's model `test` calls every tool, with no network.
    write_function(project, PYDANTIC_AI, [case(0)], [budget(max_tool_calls=0)], agent={"config": {"model": "test"}})

    assert project.test().code == 1
    [execution] = project.executions()
    assert execution["actual"]["tool_calls"] == [
        {"name": "refund", "arguments": {"order": "a"}, "result": "a is refunded."}
    ]
    assert json.loads(execution["actual"]["text"]) == {"refund": "a is refunded."}
    assert execution["usage"]["input_tokens"] > 0


def test_the_judge_tells_the_replies_apart(project):
    project.save("judge.py", JUDGE)
    write_function(project, "answer = str", ["Welcome.", "Go away."], [YAML(typ="safe").load(BINDING)])
    project.test()

    assert project.verdicts() == ["passed", "failed"]


def test_every_parameter_is_named():
    page = (ROOT / PAGE).read_text(encoding="utf-8")

    assert [name for name in NAMES if f"`{name}`" not in page] == []
