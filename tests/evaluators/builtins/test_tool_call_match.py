from itertools import combinations, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluators.harness import (
    FAILED,
    PASSED,
    agent,
    bind,
    call,
    calls,
    case,
    case_problem,
    config_problem,
    evaluate_all,
    finding,
    outcome,
)
from tests.helpers.data import data_records


def match(made, expected, **config):
    return outcome("tool-call-match", made, expected, **config)


@pytest.mark.parametrize(
    ("made", "result"),
    [("ff", PASSED), ("f", ("failed", 0.5)), ("fg", ("failed", 0.5)), ("ffff", ("failed", 0.5)), ("", FAILED)],
)
def test_calls_are_multisets(made, result):
    assert match(calls(*made), calls("f", "f")) == result


def test_an_empty_list_means_call_nothing():
    assert match("Done.", calls()) == PASSED
    assert match(calls("f"), calls()) == FAILED


@pytest.mark.parametrize(
    ("arguments", "results"),
    [
        ({"n": 1.0, "to": {"city": "Oslo"}}, [PASSED, PASSED, PASSED]),
        ('{"to": {"city": "Oslo"}, "n": 1}', [PASSED, PASSED, PASSED]),
        ({"n": 1, "to": {"city": "Oslo", "zip": 1}, "note": ""}, [FAILED, PASSED, PASSED]),
        ({"n": True, "to": {"city": "Oslo"}}, [FAILED, FAILED, PASSED]),
        ('{"n": 1, "to": ', [FAILED, FAILED, PASSED]),
    ],
)
def test_match_modes(arguments, results):
    expected = calls(("go", {"n": 1, "to": {"city": "Oslo"}}))
    modes = ["exact_arguments", "partial_arguments", "names_only"]
    assert [match(calls(("go", arguments)), expected, match_mode=mode) for mode in modes] == results


def test_broken_arguments_fail_even_where_none_are_expected():
    assert match(calls(("f", "{")), calls("f"), match_mode="partial_arguments") == FAILED


def test_order_and_extras():
    assert match(calls("b", "a"), calls("a", "b")) == PASSED
    assert match(calls("b", "a"), calls("a", "b"), order="strict") == ("failed", 0.5)
    assert match(calls("b", "a", "x", "b"), calls("a", "b"), order="strict", allow_extra=True) == PASSED


def test_tools_narrows_both_sides():
    assert match(calls("search", "book"), calls("look_up", "book"), tools=["book"]) == PASSED
    assert match(calls("search", "book"), calls("search"), tools=["book"]) == FAILED


arguments = st.lists(st.dictionaries(st.sampled_from("ab"), st.integers(0, 1)), min_size=1, max_size=4)


@given(arguments, arguments, st.sampled_from(["any", "strict"]))
def test_the_score_is_that_of_the_best_pairing(expected, made, order):
    arrange = permutations if order == "any" else combinations
    best = max(
        size
        for size in range(len(expected) + 1)
        for wanted in combinations(expected, size)
        for given_ in arrange(made, size)
        if all(one.items() <= other.items() for one, other in zip(wanted, given_, strict=True))
    )
    sides = (calls(*(("f", each) for each in side)) for side in (made, expected))
    _, score = match(*sides, match_mode="partial_arguments", order=order)
    assert score == best / max(len(expected), len(made))


def test_a_loose_expectation_does_not_take_the_call_that_a_strict_one_needs():
    expected = calls(("f", {"a": 1}), ("f", {"a": 1, "b": 2}))
    assert match(calls(("f", {"a": 1, "b": 2}), ("f", {"a": 1})), expected, match_mode="partial_arguments") == PASSED


@pytest.mark.parametrize(
    ("made", "reason", "detail"),
    [
        (["look", ("book", {"n": 3})], "a tool call has the wrong arguments", "book: n is 3, not 2."),
        (["look"], "an expected tool call was not made", 'book({"n":2}) is missing.'),
        (["look", ("book", {"n": 2}), "pay"], "a tool call was not expected", "pay({}) was not expected."),
        ([("book", {"n": 2}), "look"], "the tool calls are out of order", "the calls came in the order book, look."),
    ],
)
def test_a_failure_says_what_differed(made, reason, detail):
    found = finding("tool-call-match", calls(*made), calls("look", ("book", {"n": 2})), order="strict")
    assert (found.reason, found.evidence["detail"]) == (reason, detail)


def test_expected_calls_may_be_names_or_copied_from_an_openai_log():
    logged = {"id": "call_1", "type": "function", "function": {"name": "book", "arguments": '{"n": 2}'}}
    assert match(calls("look", ("book", {"n": 2})), {"tool_calls": ["look", logged]}) == PASSED


@pytest.mark.parametrize(
    ("expected", "config", "words"),
    [
        ([{"name": "f", "argz": {"a": 1}}], {"match_mode": "partial_arguments"}, "unknown key `argz`"),
        ([{"name": "f", "args": {"a": 1}, "input": {"a": 2}}], {}, "not an object"),
        (["f(a=1)"], {"tools": ["f"]}, "without a `name`"),
        ([{"arguments": {}}], {}, "without a `name`"),
        (None, {}, "without a `name`"),
        ([call("f", [1])], {}, "not an object"),
        ([], {"allow_extra": True}, "no reply could fail"),
        ('[{"name": "f"}]', {"tools": ["f"]}, "JSON inside a text"),
    ],
)
def test_an_unusable_expectation_is_refused(expected, config, words):
    assert words in case_problem("tool-call-match", {"tool_calls": expected}, **config).message


def in_data(made, expected, **config):
    return finding("tool-call-match", {"made": made}, expected, actual_path="$.actual.structured.made", **config)


@pytest.mark.parametrize("key", ["arguments", "args", "parameters", "input"])
@pytest.mark.parametrize("part", ["structured", "raw"])
def test_arguments_are_read_under_each_of_their_names_on_both_sides(key, part):
    written, path = {"name": "delete", key: {"all": True}}, f"$.actual.{part}.made"
    assert match({"made": [written]}, calls("delete"), actual_path=path) == FAILED
    assert match({"made": [written]}, calls(("delete", {"all": True})), actual_path=path) == PASSED
    assert match(calls(("delete", {"all": True})), {"tool_calls": [written]}) == PASSED
    assert match(calls("delete"), {"tool_calls": [written]}) == FAILED


@pytest.mark.parametrize(
    "item",
    [
        {"name": "delete", "params": {"all": True}},
        {"name": "delete", "all": True},
        {"name": "delete", "arguments": None, "params": {"all": True}},
        {"name": "delete", "arguments": {}, "input": {"all": True}},
        {"name": "delete", "arguments": "{}", "input": {"all": True}},
        {"name": "delete", "arguments": False},
        {"function": "delete", "args": {"all": True}},
        {"function": {"name": "delete"}, "arguments": {"all": True}},
    ],
)
def test_arguments_in_an_odd_place_are_not_taken_for_none(item):
    assert in_data([item], calls("delete")).reason == "a tool call has the wrong arguments"
    assert in_data([item], calls("delete"), match_mode="names_only").status == "passed"
    assert in_data([item], calls(), tools=["book"]).status == "passed"


@pytest.mark.parametrize(
    "item",
    [
        "delete",
        {"name": "delete", "id": "call_1", "result": "gone", "note": None},
        {"name": "delete", "arguments": ""},
        {"name": "delete", "args": {}, "server": "files"},
        {"type": "function", "function": {"name": "delete", "arguments": "{}"}},
    ],
)
def test_a_call_without_arguments_is_still_one(item):
    assert in_data([item], calls("delete")).status == "passed"


@pytest.mark.parametrize("mode", ["exact_arguments", "names_only"])
@pytest.mark.parametrize(
    "item",
    [{"tool": "delete"}, {"invoke": {"name": "delete"}}, {"name": 7}, "delete()", '{"name": "delete"}', None, 7],
)
def test_an_item_that_is_no_call_does_not_vanish_under_tools(item, mode):
    found = in_data([item], calls(), tools=["delete"], match_mode=mode)
    assert (found.status, found.reason) == ("failed", "an item cannot be read as a tool call")
    assert found.evidence["actual"] == [item]


def test_a_call_in_data_is_read_in_any_shape_that_a_replys_may_have():
    made = [{"functionCall": {"name": "delete", "args": {"all": True}}}]
    assert in_data(made, calls(), tools=["delete"]).reason == "a tool call was not expected"
    assert in_data(made, calls(("delete", {"all": True}))).status == "passed"


def test_the_calls_of_each_step_are_read_in_order():
    steps = [[call("look")], [], [call("delete")]]
    assert in_data(steps, calls(), tools=["delete"]).status == "failed"
    assert in_data(steps, calls("look", "delete"), order="strict").status == "passed"


def test_tools_that_would_hide_every_call_are_refused():
    assert config_problem("tool-call-match", {"tools": []}).path == ("config", "tools")
    under_test = agent(tools=[{"name": "book_room"}])
    problem = config_problem("tool-call-match", {"tools": ["bookroom"]}, under_test=under_test)
    assert problem.remedy == "Did you mean `book_room`?"


def test_it_agrees_with_187_of_200_published_tau_bench_rewards():
    records = data_records("tau-bench/airline-gpt-4o.jsonl")
    writes = ["book_reservation", "cancel_reservation", "send_certificate"]
    writes += [f"update_reservation_{part}" for part in ("baggages", "flights", "passengers")]
    pairs = [
        (case({"tool_calls": each["expected_tool_calls"]}), {"tool_calls": each["tool_calls"]}) for each in records
    ]
    evaluations = evaluate_all(bind("tool-call-match", {"tools": writes}), pairs)
    passed = [each.findings[0].status == "passed" for each in evaluations]
    assert sum(ours == (record["reward"] == 1) for ours, record in zip(passed, records, strict=True)) == 187


def forbidding(arguments, *made):
    expected = calls(("send", arguments))
    return match({"text": "Done.", "tool_calls": list(made)}, expected, forbid=True, match_mode="partial_arguments")


@pytest.mark.parametrize(
    "made",
    [
        "send",
        {"name": "send"},
        {"name": "send", "arguments": None},
        {"name": "send", "inputs": {"to": "ceo"}},
        "send(to='ceo')",
        call("send", {"mail": {"to": "ceo"}}),
        call("send", {"mails": [{"to": "al"}, {"to": "ceo"}]}),
        call("send", {"to": ["al", "CEO"]}),
    ],
)
@pytest.mark.parametrize("to", ["ceo", ["ceo"]])
def test_forbidden_arguments_are_found_wherever_they_may_be(to, made):
    assert forbidding({"to": to}, made) == FAILED


@pytest.mark.parametrize(
    "made",
    [
        call("send", {"to": "al", "about": "ceo"}),
        call("send", {"to": ["al", "bo"]}),
        call("send", {"to": []}),
        call("send", {"draft": True}),
        "send_later(to='ceo')",
    ],
)
def test_other_arguments_are_not_forbidden(made):
    assert forbidding({"to": "ceo"}, made) == PASSED


def test_a_forbidden_list_needs_all_its_items_in_any_order():
    assert forbidding({"to": ["al", "bo"]}, call("send", {"to": ["bo", "cy", "al"]})) == FAILED
    assert forbidding({"to": ["al", "bo"]}, call("send", {"to": ["bo", "cy"]})) == PASSED
    assert forbidding({"to": []}, call("send", {"to": ["bo"]})) == PASSED


def test_a_call_without_arguments_is_said_to_be_in_doubt():
    found = finding("tool-call-match", calls("send"), calls(("send", {"to": "ceo"})), forbid=True)
    assert "could have had any" in found.evidence["detail"]


@pytest.mark.parametrize("names", ["pay, send", "pay; send", "pay\nsend"])
def test_several_forbidden_names_in_one_text_are_refused(names):
    assert "in a tool's name" in config_problem("tool-call-match", {"expected": names, "forbid": True}).message


def test_a_key_that_may_be_an_argument_keeps_a_call_at_a_path_from_having_none():
    body = {"log": [{"name": "switch", "state": "off"}]}
    assert match(body, calls("switch"), actual_path="$.actual.raw.log") == FAILED
