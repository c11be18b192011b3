import pytest

from tests.evaluators.harness import (
    FAILED,
    PASSED,
    agent,
    bind,
    calls,
    case,
    config_problem,
    evaluate_all,
    finding,
    outcome,
)

CITY = {"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}}}
TOOLS = [{"name": "weather", "parameters": CITY}, {"name": "now"}]


@pytest.mark.parametrize(
    "tool",
    [
        {"type": "function", "function": {"name": "weather", "parameters": CITY}},
        {"name": "weather", "input_schema": CITY},
        {"name": "weather", "inputSchema": CITY},
    ],
)
def test_each_providers_shape_is_read(tool):
    tools = [{"type": "web_search"}, tool]
    assert outcome("tool-call-schema", calls(("weather", {"city": "Oslo"})), tools=tools) == PASSED
    assert outcome("tool-call-schema", calls(("weather", {"city": 7})), tools=tools) == FAILED


@pytest.mark.parametrize(
    ("bad", "detail"),
    [
        (("weather", {"city": 7}), 'In call 2, weather: city: 7 is not of type "string".'),
        (("now", '{"a":'), "In call 2, now: the arguments are not a JSON object."),
        ("wether", "In call 2, wether: not among weather, now."),
    ],
)
def test_one_bad_call_fails_and_is_named(bad, detail):
    found = finding("tool-call-schema", calls("now", bad), tools=TOOLS)
    assert (found.status, found.score, found.evidence["detail"]) == (*FAILED, detail)


def test_a_reply_with_no_calls_is_skipped():
    assert outcome("tool-call-schema", "Sunny.", tools=TOOLS) == ("skipped", None)


def test_the_bindings_tools_come_before_the_cases_and_those_before_the_agents():
    def allowed(config, input_):
        bound = bind("tool-call-schema", config, under_test=agent(tools=[{"name": "a"}]))
        evaluations = evaluate_all(bound, [(case(input=input_), calls(name)) for name in "abc"])
        return [name for name, each in zip("abc", evaluations, strict=True) if each.findings[0].status == "passed"]

    assert allowed({}, "Hi") == ["a"]
    assert allowed({}, {"tools": [{"name": "b"}]}) == ["b"]
    assert allowed({"tools": [{"name": "c"}]}, {"tools": [{"name": "b"}]}) == ["c"]


def test_a_case_with_no_usable_tools_is_refused():
    bound = bind("tool-call-schema")
    assert ["is not set" in problem.message for problem in bound.check_case(case())] == [True]
    assert [problem.path for problem in bound.check_case(case(input={"tools": "weather"}))] == [("input", "tools")]


@pytest.mark.parametrize(
    ("tool", "words"),
    [
        ({"parameters": CITY}, "without a `name`"),
        ({"name": "weather", "paramters": CITY}, "`paramters`"),
        ({"name": "weather", "parameters": {"type": "dict"}}, "unusable JSON Schema"),
    ],
)
def test_a_bad_declaration_is_refused(tool, words):
    assert words in config_problem("tool-call-schema", {"tools": [tool]}).message
