"""Whole runs against `langgraph dev` and `adk api_server`."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import project as files
from tests.helpers.programs import program
from tests.helpers.server import free_port

NO_TELEMETRY = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}
SERVERS = {
    "langgraph": ("graph", "dev --no-browser --no-reload", {"assistant_id": "forecaster"}),
    "adk": ("adk", "api_server", {"app_name": "forecaster"}),
}


@pytest.mark.parametrize("name", SERVERS)
def test_a_conversation_with_a_tool_passes_and_a_crash_is_an_error(project, monkeypatch, name):
    (folder, arguments, config), port = SERVERS[name], free_port()
    shutil.copytree(Path(__file__).with_name(folder), project.folder / "server")
    for variable, value in NO_TELEMETRY.items():
        monkeypatch.setenv(variable, value)
    agent = {"config": {"request_format": name, "conversation": {"max_steps": 2}, **config}}
    cases = [
        files.case(0, input={"turns": ["Oslo", "Bergen"]}, expected="Rain in Oslo, Bergen."),
        files.case(1, input="Bergen", expected="Rain in Bergen."),
        files.case(2, input="Oslo", expected="Sun in Oslo."),
        files.case(3, input={"turns": ["Oslo", "crash"]}, expected="Rain in Oslo."),
        files.case(4, input={"turns": ["Oslo", "stop short"]}, expected="Rain in Oslo."),
    ]
    project.write(files.profile(f"http://127.0.0.1:{port}", agent=agent), cases)
    command = f"cd server && {program(name)} {arguments} --host 127.0.0.1 --port {port}"
    outcome = project.test("--start-agent", command)
    assert project.verdicts() == ["passed", "passed", "failed", "error", "error"], outcome
    actual = project.executions()[0]["actual"]
    assert actual["turns"] == ["Looking.", "Rain in Oslo.", "Looking.", "Rain in Oslo, Bergen."]
    assert actual["tool_calls"] == [
        {"name": "get_weather", "arguments": {"city": city}, "result": {"sky": "rain"}} for city in ("Oslo", "Bergen")
    ]
    assert actual["metadata"]["usage"] == {"input_tokens": 80, "output_tokens": 20}
