import shlex
import sys
from pathlib import Path

import pytest

from tests.helpers.checks import write_suite
from tests.helpers.project import ended
from tests.helpers.server import free_port
from tests.targets.calling import completion
from vigilo.model.profile import Traces
from vigilo.targets.exporter import exporter_variables, quiet_secs

APP = Path(__file__).with_name("instrumented.py")
ORDERS = [f"A{number}" for number in range(6)]


def assert_each_has_its_own_call(project, agent, *options, env=None):
    cases = [
        {"input": order, "checks": [{"calls": {"name": "refund", "arguments": {"order": order}}}]} for order in ORDERS
    ]
    cases.append({"input": "B1", "checks": [{"not_calls": "refund"}]})
    write_suite(project, cases, {"agent": agent | {"traces": {"port": free_port()}}})
    outcome = ended(project.start("run", "test", *options, env=env))
    assert project.verdicts() == ["passed"] * 6 + ["failed"], outcome
    for execution in project.executions():
        assert len(execution["actual"]["tool_calls"]) == 1
        assert execution["usage"]["input_tokens"] > 0


@pytest.mark.parametrize("name", ["with_pydantic_ai", "with_pydantic_ai_in_a_thread"])
def test_a_function_needs_no_change(project, name):
    assert_each_has_its_own_call(project, {"python": f"{APP}:{name}"})


@pytest.mark.parametrize(("route", "compression"), [("pydantic-ai", "none"), ("openinference", "gzip")])
def test_a_server_that_vigilo_starts_needs_no_change(project, serve, route, compression):
    model = serve(lambda received: completion(calls=[("refund", {"order": received.body["messages"][0]["content"]})]))
    port, env = free_port(), {"MODEL_URL": model.url, "OTEL_EXPORTER_OTLP_COMPRESSION": compression}
    start = shlex.join([sys.executable, str(APP), str(port)])
    assert_each_has_its_own_call(
        project, {"http": {"url": f"http://127.0.0.1:{port}/{route}"}}, "--start-agent", start, env=env
    )


def test_settings_that_exist_are_kept_and_lengthen_the_wait(monkeypatch):
    assert (quiet_secs(Traces(), is_started=True), quiet_secs(Traces(), is_started=False)) == (1, 6)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10000")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
    assert (exporter_variables(Traces()), quiet_secs(Traces(), is_started=True)) == ({}, 12)
