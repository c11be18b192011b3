"""Expected values that are taken literally, though they were probably meant as something else."""

import pytest

from tests.evaluators.harness import case_problem, case_warnings, config_warnings
from tests.helpers.project import profile

FROM_CASE = {"expected_path": "$.expected"}


@pytest.mark.parametrize("name", ["contains", "retrieval"])
def test_a_python_list_in_a_text(name):
    [warning] = case_warnings(name, "['refund', 'voucher']", **FROM_CASE)
    assert (warning.path, "`:json`" in warning.remedy) == (("expected",), True)


@pytest.mark.parametrize("text", ["['refund', 'voucher']", "[{'name': 'refund', 'arguments': {}}]"])
def test_a_python_list_of_tool_calls_is_refused_with_the_same_advice(text):
    problem = case_problem("tool-call-match", text, **FROM_CASE)
    assert (problem.path, "`:json`" in problem.remedy) == (("expected",), True)


def test_each_kind_in_one_column_gets_its_own_warning(project):
    binding = {"ref": "core/contains:1.0.0", "dimension": "quality", "config": FROM_CASE}
    project.write(profile("http://127.0.0.1:1/", [binding]))
    project.save("cases.csv", "input,expected\na,23\nb,\"['refund', 'voucher']\"\nc,icontains:x\nd,24\n")
    outcome = project.vigilo("run", "validate", "--profile-file", "profile.json", "--dataset-file", "cases.csv")
    said = " ".join(outcome.err.split())
    advice = ("without quotes", "Write a list as JSON", "`ignore_case: true`", "such cases", "first of 2 such cases")
    assert (outcome.code, [said.count(words) for words in advice]) == (0, [1] * 5), said


def test_the_configs_values_are_looked_at_too():
    [warning] = config_warnings("contains", values=["a", "['refund', 'voucher']"], mode="none")
    assert warning.path == ("config", "values", 1)


def test_a_number_as_text_where_a_longer_one_would_do():
    [warning] = case_warnings("contains", "23", **FROM_CASE)
    assert "without quotes" in warning.remedy
    assert "`:json`" in warning.remedy
    assert case_warnings("contains", "23", mode="none", **FROM_CASE) == []


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("contains", "icontains:x", "`core/contains:1.0.0` with `ignore_case: true`"),
        ("exact-match", "not-contains:x", "`core/contains:1.0.0` with `mode: none`"),
        ("exact-match", "regex:^a", "core/regex"),
        ("similarity", "llm-rubric: Is polite", "core/llm-judge"),
        ("within-tolerance", "equals:5", "core/exact-match"),
        ("exact-match", "javascript:output.length < 9", "evaluator_paths"),
    ],
)
def test_promptfoos_spellings(name, value, advice):
    [warning] = case_warnings(name, value, **FROM_CASE)
    assert advice in warning.remedy


@pytest.mark.parametrize("value", [23, "0123", "23 days", "[redacted]", "Note: contains nuts", ["refund", "voucher"]])
def test_ordinary_values_draw_no_warning(value):
    assert case_warnings("contains", value, **FROM_CASE) == []


def test_a_python_list_may_be_the_very_answer():
    assert case_warnings("exact-match", "['a', 'b']") == []
