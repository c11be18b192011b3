"""What a component built by componentize-py receives, and what becomes of its logs and crashes."""

import json

from tests.evaluators.wasm.harness import the_error
from vigilo.model.case import Case
from vigilo.model.output import AgentOutput


def received(probe, **question):
    return parsed(probe("echo", question).findings[0].evidence)


def parsed(value):
    if isinstance(value, list):
        return [parsed(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: ("json", json.loads(item)) if name.endswith("_json") and item is not None else parsed(item)
        for name, item in value.items()
    }


def test_the_example_passes_a_short_reply_and_fails_a_long_or_empty_one(bench, real_guest):
    bound = bench.bind(real_guest.read_bytes(), {"limit": 3})
    findings = [bench.ask(bound, reply).findings[0] for reply in ("one two three", "one two three four", "")]
    assert [(finding.status, finding.score) for finding in findings] == [("passed", 1), ("failed", 0), ("failed", 0)]
    assert findings[1].evidence == {"expected": "1 to 3 words", "actual": "4 words"}


def test_the_guest_receives_the_whole_case_and_reply(probe):
    case = Case(
        id="c", task_type="qa", case_group="g", input="é", expected=0, context=[], tags=["b", "a"], metadata={"k": 1}
    )
    actual = AgentOutput(
        text="nul \0 and 🙂",
        structured=False,
        tool_calls=[
            {"name": "f", "arguments": {"x": 1}, "result": ""},
            {"name": "g", "arguments": "{", "result": None},
        ],
        trace=[{"kind": "tool_call", "name": "f", "payload": {"x": 1}}],
        retrieved=[{"id": 7, "text": "passage"}],
        raw={"body": 1},
        metadata={"latency_ms": 5},
    )
    assert received(probe, case=case, actual=actual) == {
        "run_id": "run-1",
        "execution_id": "execution-1",
        "attempt_id": "attempt-1",
        "test_case": {
            "id": "c",
            "task_type": "qa",
            "case_group": "g",
            "input_json": ("json", "é"),
            "expected_json": ("json", 0),
            "context_json": ("json", []),
            "tags": ["b", "a"],
            "metadata_json": ("json", {"k": 1}),
        },
        "actual": {
            "text": "nul \0 and 🙂",
            "structured_json": ("json", False),
            "tool_calls": [
                {"name": "f", "arguments_json": ("json", {"x": 1}), "result_json": ("json", "")},
                {"name": "g", "arguments_json": ("json", "{"), "result_json": None},
            ],
            "trace": [{"kind": "tool_call", "name": "f", "payload_json": ("json", {"x": 1})}],
            "raw_json": ("json", {"body": 1}),
            "metadata_json": ("json", {"latency_ms": 5, "retrieved": [{"id": 7, "text": "passage"}]}),
        },
        "evaluator_config_json": ("json", {"probe": "echo", "with": {}}),
    }


def test_what_is_absent_is_none(probe):
    seen = received(probe, actual=AgentOutput())
    assert [seen["test_case"][name] for name in ("case_group", "expected_json", "context_json")] == [None] * 3
    assert (seen["actual"]["text"], seen["actual"]["structured_json"]) == (None, None)


def test_trace_events_of_any_shape_arrive_whole(probe):
    trace = ["thought", {"step": 1}, {"kind": 2, "name": 3, "payload": None}]
    assert received(probe, actual=AgentOutput(trace=trace))["actual"]["trace"] == [
        {"kind": "event", "name": None, "payload_json": ("json", "thought")},
        {"kind": "event", "name": None, "payload_json": ("json", {"step": 1})},
        {"kind": "2", "name": "3", "payload_json": ("json", None)},
    ]


def test_a_reply_of_the_largest_size_fits(bench, real_guest):
    text = "word" * (4 * 1024 * 1024)
    evaluation = bench.evaluate(real_guest.read_bytes(), {"limit": 1}, actual=AgentOutput(text=text, raw=text))
    assert evaluation.findings[0].status == "passed"


def test_no_state_or_log_outlives_a_call(bench, real_guest):
    counting = bench.bind(real_guest.read_bytes(), {"probe": "count_calls"})
    assert [bench.ask(counting).findings[0].evidence for _ in range(3)] == [1, 1, 1]
    example = bench.bind(real_guest.read_bytes(), {"limit": 9})
    assert [bench.ask(example, text).extra["log"] for text in ("a", "a b")] == [
        "debug: counted 1 words",
        "debug: counted 2 words",
    ]


def test_logs_and_prints_are_kept(probe):
    extra = probe("log").extra
    assert extra["log"].splitlines() == ["trace: trace 0", "debug: debug 0", "warn: warn 0", "error: error 0"]
    assert (extra["stdout"], extra["stderr"]) == ("printed é", "complained")


def test_only_the_end_of_a_flood_is_kept(probe):
    printed, logged = probe("flood").extra["stdout"], probe("log", lines=1000).extra["log"]
    assert (printed[0], logged[0]) == ("…", "…")
    assert printed.endswith("x\nthe end")
    assert logged.endswith("error: error 999")
    assert max(len(printed), len(logged)) <= 8192


def test_an_exception_is_one_error_with_its_traceback_and_the_log_so_far(probe):
    evaluation = probe("crash", {"actual": "private words"})
    finding = the_error(evaluation)
    assert finding.reason == "the evaluator crashed"
    assert finding.evidence["detail"] == "KeyError: 'private words'"
    assert "in crash" in finding.evidence["traceback"]
    assert evaluation.extra == {"log": "warn: about to crash"}


def test_a_raised_err_is_the_interfaces_error(probe):
    assert the_error(probe("refuse", {"actual": "this"})).evidence == {"detail": "cannot judge this"}


def test_exiting_with_code_0_is_an_error(probe):
    assert the_error(probe("leave")).reason == "the evaluator exited instead of returning"
