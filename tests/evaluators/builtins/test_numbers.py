import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluators.harness import (
    FAILED,
    PASSED,
    bind,
    case,
    case_problem,
    config_problem,
    evaluate_all,
    finding,
    outcome,
)
from tests.helpers.data import data_records


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("42!", 42),
        ("-5", -5),
        ("It is −5 °C", -5),
        ("1,250.5", 1250.5),
        ("She makes $18.", 18),
        ("a loss of -$3", -3),
        ("3 + 4 = 7\nA: 7", 7),
        ("1, 2, 3", 3),
        ("about .5", 0.5),
        ("2e3", 2000),
        (r"\boxed{1{,}000}", 1000),
        ("**0**", 0),
    ],
)
def test_the_last_number_is_read(text, number):
    assert outcome("within-tolerance", text, number) == PASSED


@pytest.mark.parametrize("text", ["25", "-5", "5.5", "0.5", "5 or 6", "five", "5,000"])
def test_a_number_that_only_contains_the_digit_fails(text):
    assert outcome("within-tolerance", text, 5) == FAILED


@given(st.integers(-(10**25), 10**25))
def test_any_integer_is_read_exactly_with_or_without_commas(number):
    for text in (f"So it is {number}.", f"Total: {number:,} units"):
        assert outcome("within-tolerance", text, number) == PASSED
        assert outcome("within-tolerance", text, number + 1) == FAILED


@pytest.mark.parametrize(
    ("text", "config", "result"),
    [
        ("1.1", {"tolerance": 0.1}, PASSED),
        ("1.1000001", {"tolerance": 0.1}, FAILED),
        ("0.95", {"tolerance_percent": 5}, PASSED),
        ("0.94", {"tolerance_percent": 5}, FAILED),
        ("0.94", {"tolerance_percent": 5, "tolerance": 0.06}, PASSED),
    ],
)
def test_tolerances_are_exact_at_their_edge(text, config, result):
    assert outcome("within-tolerance", text, 1, **config) == result


def test_a_pattern_picks_the_number():
    config = {"pattern": r"Answer: (\S+)"}
    assert outcome("within-tolerance", "Answer: 1,200 (see step 3)", 1200, **config) == PASSED
    assert outcome("within-tolerance", "It is 1200", 1200, **config) == FAILED


def test_true_is_not_one():
    assert outcome("within-tolerance", {"n": True}, 1, actual_path="$.actual.structured.n") == FAILED
    assert "holds no number" in case_problem("within-tolerance", True).message


@pytest.mark.parametrize("expected", ["12:30", "1 000", "2024-05-20", "2^10", "10-5", "1.2.3", r"\sqrt{2}"])
def test_an_expected_value_that_would_be_half_read_is_refused(expected):
    assert "would be read as" in case_problem("within-tolerance", expected).message


@pytest.mark.parametrize("expected", ["1,250", "$1250.00", "1250 km", "2500/2 = 1250\n#### 1250"])
def test_an_expected_number_may_be_in_text(expected):
    assert outcome("within-tolerance", "1250", expected) == PASSED


def test_a_failure_says_how_far_off():
    found = finding("within-tolerance", "A: 4", "18", tolerance=1)
    assert found.evidence == {"expected": 18, "actual": 4, "detail": "Off by 14; the tolerance is 1."}


@pytest.mark.parametrize("text", ["9" * 100_000, "1e9999", "1," * 50_000])
def test_absurd_numbers_simply_fail(text):
    assert outcome("within-tolerance", {"text": text}, 5) == FAILED


@pytest.mark.parametrize(("text", "score"), [("100", 1), ("98", 0.8), ("105", 0.5), ("110", 0), ("-100", 0)])
def test_absolute_error_falls_in_a_line(text, score):
    status = "passed" if score >= 0.8 else "failed"
    assert outcome("absolute-error", text, 100, max_error=10, threshold=0.8) == (status, pytest.approx(score))


def test_absolute_error_starts_falling_at_the_tolerance():
    assert outcome("absolute-error", "102", 100, max_error=10, tolerance=2) == PASSED
    assert outcome("absolute-error", "106", 100, max_error=10, tolerance=2) == ("failed", 0.5)
    assert "not above" in config_problem("absolute-error", {"max_error": 2, "tolerance": 2}).message


@pytest.mark.parametrize(("model", "right"), [("175b_finetuning", 458), ("175b_verification", 742)])
def test_it_agrees_with_every_published_gsm8k_label(model, right):
    records = data_records("gsm8k/solutions.jsonl")
    pairs = [(case(record["answer"]), record[model]["solution"]) for record in records]
    passed = [each.findings[0].status == "passed" for each in evaluate_all(bind("within-tolerance"), pairs)]
    assert passed == [record[model]["is_correct"] for record in records]
    assert (len(passed), sum(passed)) == (1319, right)
