import pytest

from tests.evaluators.harness import FAILED, PASSED, calls, config_problem, findings, outcome


def test_each_limit_gives_a_finding_and_is_inclusive():
    body = calls("f", "f") | {"metadata": {"latency_ms": 100.5, "usage": {"output_tokens": 20}}}
    found = findings("budget", body, max_latency_ms=100, max_output_tokens=20, max_tool_calls=1)
    assert [each.reason for each in found] == [
        "the reply is over `max_latency_ms`",
        None,
        "the reply is over `max_tool_calls`",
    ]
    assert [each.status for each in found] == ["failed", "passed", "failed"]
    assert found[0].evidence == {"expected": "at most 100 ms", "actual": "100.5 ms"}


def test_a_limit_of_zero_is_honoured():
    assert outcome("budget", "Hello", max_tool_calls=0) == PASSED
    assert outcome("budget", calls("f"), max_tool_calls=0) == FAILED


@pytest.mark.parametrize("usage", [None, {"output_tokens": None}, {"output_tokens": "3"}, {"output_tokens": -1}])
def test_a_figure_that_the_reply_lacks_fails(usage):
    assert outcome("budget", {"text": "Hi", "metadata": {"usage": usage}}, max_output_tokens=100) == FAILED


def test_a_budget_needs_a_limit():
    assert "no reply could fail" in config_problem("budget", {}).message
