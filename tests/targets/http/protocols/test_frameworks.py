"""Whole runs against pydantic-ai, over AG-UI and Vercel's protocol, and against a2a-sdk."""

import os
from unittest.mock import patch

import pytest

from tests.helpers import project as files


@pytest.fixture(scope="module")
def base_url():
    # a2a-sdk reads this as it is imported.
    with patch.dict(os.environ, OTEL_INSTRUMENTATION_A2A_SDK_ENABLED="false"):
        from tests.helpers.frameworks import framework_server

    with framework_server() as url:
        yield url


def run(project, base_url, config, *cases):
    agent = {"config": config | {"conversation": {"max_steps": 3}}}
    listed = [files.case(n, input={"turns": turns}, expected=expected) for n, (turns, expected) in enumerate(cases)]
    project.write(files.profile(f"{base_url}/{config['request_format']}", agent=agent), listed)
    project.test()
    return project.executions()


@pytest.mark.parametrize("name", ["ag_ui", "vercel_ui"])
def test_pydantic_ai_holds_a_conversation_with_a_tool(project, base_url, name):
    good, wrong, crashed = run(
        project,
        base_url,
        {"request_format": name},
        (["Oslo", "Bergen"], "Rain in Oslo, Bergen."),
        (["Oslo"], "Sun in Oslo."),
        (["crash"], "Looking."),
    )
    assert [each["verdict"] for each in (good, wrong, crashed)] == ["passed", "failed", "error"]
    assert good["actual"]["turns"] == ["Looking.", "Rain in Oslo.", "Looking.", "Rain in Oslo, Bergen."]
    assert good["actual"]["tool_calls"] == [
        {"name": "get_weather", "arguments": {"city": city}, "result": {"sky": "rain"}} for city in ("Oslo", "Bergen")
    ]
    assert good["actual"]["metadata"]["first_token_ms"] > 0
    assert "the database is down" in str(crashed["attempts"])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_a2a_sdk_continues_a_task_and_then_its_context(project, base_url, version, stream):
    good, asking, crashed, failed = run(
        project,
        base_url,
        {"request_format": "a2a", "protocol_version": version, "stream": stream},
        (["Weather?", "Oslo", "Bergen"], "Rain in Oslo, Bergen."),
        (["Weather?"], "Which city?"),
        (["crash"], "Rain in crash."),
        (["give up"], "Rain in give up."),
    )
    assert [each["verdict"] for each in (good, asking, crashed, failed)] == ["passed", "passed", "error", "error"]
    assert good["actual"]["turns"] == ["Which city?", "Looking.", "Rain in Oslo.", "Looking.", "Rain in Oslo, Bergen."]
    assert ("first_token_ms" in good["actual"]["metadata"]) == stream
