"""A notice says what happened, and to which run."""

from tests.acceptance.variants import Models, failing
from tests.attempt.traces.spans import TracedAgent
from tests.helpers.checks import run_suite
from tests.report.rendering import unwrapped
from tests.report.scenario import every_format


def test_a_failed_gate_names_its_runs_even_if_all_of_them_failed_it(project, serve):
    models = Models(project, serve)
    models.configure(2, {"large": failing([0]), "small": failing([1])})
    shown = unwrapped(models.sweep("--set", "agent.version=2").out)

    assert "Note: large, small: The run's own gate fails on min_pass_rate." in shown
    assert "Note: The profile was changed by --set agent.version=2" in shown


def test_an_attempt_that_failed_for_its_trace_is_not_said_to_have_had_no_reply(project, serve):
    agent = TracedAgent(serve, lambda _: [], timeout_secs=0.1)
    assert run_suite(project, [{"input": "a", "checks": [{"not_calls": "delete"}]}], {"agent": agent.block}).code == 3

    for text in map(unwrapped, every_format(project).values()):
        assert "2 of 2 attempts failed: 2 trace." in text
        assert "(no usable reply in 2 attempts)" in text
