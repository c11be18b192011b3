from collections import Counter

from junitparser import Error, Failure, JUnitXml

from tests.helpers.project import python_evaluator
from tests.report.scenario import CHECKS, CRASH, FOOLED, PROSE, REVIEWS, every_format


def read(shop):
    return JUnitXml.fromstring(every_format(shop.project)["junit"].encode())


def outcomes(suite):
    return {each.name: type(each.result[0]) if each.result else None for each in suite}


def test_a_test_case_for_each_rule_and_execution_with_failures_apart_from_errors(shop):
    shop.test(FOOLED | PROSE | CRASH)
    gate, executions = report = read(shop)
    assert outcomes(gate) == {"completeness": None, "min_pass_rate": Failure, "max_error_rate": Error}
    faults = {"irony": Failure, "faint-praise": Failure, "japanese": Failure, "question": Error}
    assert outcomes(executions) == dict.fromkeys(REVIEWS) | faults
    assert [(each.tests, each.failures, each.errors, each.skipped) for each in (gate, executions, report)] == [
        (3, 1, 1, 0),
        (8, 3, 1, 0),
        (11, 4, 2, 0),
    ]


def test_a_failure_explains_itself_in_its_text_as_well_as_its_message(shop):
    shop.test(FOOLED, "--case", "faint-praise")
    _, [failed] = read(shop)
    assert failed.classname == "reviews.cases.qa"
    assert failed.result[0].message == "exact-label-match: the label is not the expected one"
    assert failed.result[0].text.splitlines() == [
        "exact-label-match: the label is not the expected one (score 0.50, needs 0.85)",
        "",
        "input     Great, if you like cold tea.",
        "expected  negative",
        "actual    positive",
        'reply     {"label":"positive","confidence":0.51}',
    ]


def test_names_are_unique_across_trials_and_after_shortening(shop):
    row = '{"id": "%s", "input": {"user_message": "I love this kettle."}, "expected": {"label": "positive"}}\n'
    shop.project.save("reviews.jsonl", "".join(row % f"{'a' * 300}{middle}{'z' * 300}" for middle in "12"))
    shop.test({}, "--trials", 2)
    names = Counter(each.name for each in list(read(shop))[1])
    assert list(names.values()) == [1, 1, 1, 1]


def test_a_filter_and_overrides_show_where_each_reader_looks(shop):
    shop.test({}, "--tag", "plain", "--set", "agent.model=small")
    gate, _ = read(shop)
    assert gate.name == "reviews gate (filtered)"
    assert {each.classname for each in gate} == {"reviews.gate (filtered)"}
    properties = {each.name: each.value for each in gate.properties()}
    assert properties["notice.1"] == "Filtered to 5 of the dataset's 8 cases by --tag plain"
    assert properties["notice.2"] == "The profile was changed by --set agent.model=small"


def test_a_pass_says_what_was_left_unchecked_and_a_rule_what_it_observed(shop):
    broken = python_evaluator(shop.project, "raise ValueError('out of order')")
    shop.configure([*CHECKS, broken], evaluator_paths=["checks.py"], gate={"max_error_rate": 1})
    assert shop.test({}, "--case", "praise").code == 0
    gate, [passed] = read(shop)
    assert passed.is_passed
    assert passed.system_out == "error: check: the evaluator raised ValueError"
    assert "error rate 100%" in {each.name: each.system_out for each in gate}["max_error_rate"]


def test_an_inconclusive_comparison_says_so_in_its_rule_and_in_the_properties(shop):
    shop.configure(gate={"min_pass_rate": 0.5})
    shop.test({}, "--label", "main")
    assert shop.test(FOOLED, "--baseline", "main").code == 0
    gate, _ = read(shop)
    opening = "INCONCLUSIVE: The pass rate is lower than the baseline's"
    assert {each.name: each.system_out for each in gate}["baseline"].startswith(opening)
    assert {each.name: each.value for each in gate.properties()}["comparison"].startswith(opening)
