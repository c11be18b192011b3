"""`contains`, `regex` and `similarity`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluators.harness import FAILED, PASSED, calls, case_problem, config_problem, finding, outcome


@pytest.mark.parametrize(
    ("text", "results"),
    [("tea and milk", [PASSED, PASSED, FAILED]), ("tea", [FAILED, PASSED, FAILED]), ("Tea", [FAILED, FAILED, PASSED])],
)
def test_contains_all_any_and_none(text, results):
    assert [outcome("contains", text, values=["tea", "milk"], mode=mode) for mode in ("all", "any", "none")] == results


def test_contains_names_what_is_missing_or_forbidden():
    assert finding("contains", "tea", values=["tea", "milk"]).evidence["detail"] == 'Not found: "milk".'
    assert finding("contains", "tea", values=["tea", "milk"], mode="none").evidence["detail"] == 'Found: "tea".'


def test_contains_takes_one_value_or_a_list_from_the_case():
    config = {"expected_path": "$.expected", "ignore_case": True}
    assert outcome("contains", "CAFE\u0301 au lait", "caf\u00e9", **config) == PASSED
    assert outcome("contains", "caf\u00e9", ["caf\u00e9", "lait"], **config) == FAILED


@pytest.mark.parametrize(
    ("number", "text", "result"),
    [
        (5, "25", FAILED),
        (5, "-5", FAILED),
        (42, "42!", PASSED),
        (1250, "$1,250.00 in 2 days", PASSED),
        (0, "0", PASSED),
    ],
)
def test_contains_finds_a_number_only_whole(number, text, result):
    assert outcome("contains", text, values=[number]) == result


def test_forbidden_digits_are_found_inside_a_longer_number():
    assert outcome("contains", "card 4111222233334444", values=[4111], mode="none") == FAILED


def test_a_reply_without_text_cannot_pass_for_holding_nothing_forbidden():
    assert outcome("contains", calls("leak"), values=["secret"], mode="none") == FAILED
    assert outcome("regex", calls("leak"), pattern="secret", must_match=False) == FAILED


@pytest.mark.parametrize(
    "config",
    [{}, {"values": []}, {"values": [""]}, {"values": [None]}, {"values": ["a"], "expected_path": "$.expected"}],
)
def test_contains_needs_something_to_look_for(config):
    assert config_problem("contains", config).path[0] == "config"


@pytest.mark.parametrize(("expected", "words"), [([], "nothing"), ("", "empty"), ('["a", "b"]', "JSON inside a text")])
def test_contains_refuses_a_case_that_could_not_fail(expected, words):
    assert words in case_problem("contains", expected, expected_path="$.expected", mode="none").message


def test_regex_searches_anywhere():
    assert outcome("regex", "Order ORD-12 sent", pattern=r"ORD-\d+") == PASSED
    assert outcome("regex", "Order ORD-12 sent", pattern=r"^ORD-\d+") == FAILED
    assert outcome("regex", "cafe\u0301", pattern="^caf\u00e9$") == PASSED


def test_a_forbidden_match_is_located():
    assert outcome("regex", "No address.", pattern=r"\w+@\w+", must_match=False) == PASSED
    found = finding("regex", "Mail ada@home now", pattern=r"\w+@\w+", must_match=False)
    assert found.evidence["detail"] == 'It matches "ada@home" at character 6.'


def test_a_runaway_pattern_is_an_error_and_not_a_non_match():
    assert outcome("regex", "a" * 80 + "!", pattern="^(a|aa)+$", must_match=False) == ("error", None)


@pytest.mark.parametrize("pattern", ["", ".*", "yes|", "^", r"(?i)\d*", r"\$?[\d,]*", "[$€]?"])
def test_a_pattern_that_matches_every_reply_is_refused(pattern):
    assert "matches every reply" in config_problem("regex", {"pattern": pattern}).message


@pytest.mark.parametrize("pattern", [r"^\d*$", "^(?!.*word)"])
def test_a_pattern_that_allows_an_empty_reply_may_still_fail_others(pattern):
    assert outcome("regex", "word", pattern=pattern) == FAILED


def test_a_broken_pattern_is_refused():
    assert config_problem("regex", {"pattern": "(a"}).path == ("config", "pattern")


@pytest.mark.parametrize(
    ("metric", "expected", "text", "score"),
    [
        ("edit", "kitten", "sitting", 4 / 7),
        ("edit", "kitten", " kitten\n", 1),
        ("edit", "kitten", "", 0),
        ("token_f1", "the cat sat", "The cat, the dog!", 4 / 7),
        ("token_f1", "it is 5", "it is -5", 2 / 3),
        ("token_f1", "东京大学", "东京", 2 / 3),
        ("token_f1", "नमस्ते दुनिया", "नमस्ते", 2 / 3),
        ("token_f1", "word", "…", 0),
        ("token_f1", "8", "−8", 0),
        ("token_f1", "-8", "−8", 1),
        ("token_f1", "5kg", "-5kg", 0),
        ("token_f1", "价格是3.5元", "价格是5.3元", 0.8),
        ("token_f1", "7000", "7,000", 1),
        ("token_f1", "3.5", "３．５", 1),
        ("token_f1", "1/2", "2/1", 0),
        ("token_f1", "3/6", "1/2", 0),
        ("token_f1", "007", "7", 0),
        ("token_f1", "v1.2.3", "v1.3.2", 0),
        ("token_f1", "A100", "A200", 0),
        ("token_f1", "iptal", "İptal", 1),
    ],
)
def test_similarity_scores(metric, expected, text, score):
    status = "passed" if score >= 0.6 else "failed"
    result = outcome("similarity", {"text": text}, expected, metric=metric, threshold=0.6)
    assert result == (status, pytest.approx(score))


@pytest.mark.parametrize(
    ("sentence", "word"),
    [("ฉันชอบกินข้าวผัด", "มาก"), ("ຂ້ອຍມັກກິນເຂົ້າໜຽວ", "ຫຼາຍ"), ("ខ្ញុំចូលចិត្តញ៉ាំបាយឆា", "ណាស់"), ("ကျွန်တော်ထမင်းစားချင်တယ်", "နော်")],
)
def test_one_more_word_costs_little_in_a_script_without_spaces(sentence, word):
    assert 0.8 < finding("similarity", sentence + word, sentence, metric="token_f1").score < 1


def test_similarity_passes_only_a_full_score_by_default_and_says_what_differed():
    found = finding("similarity", "opens at ten", "opens at nine", metric="token_f1")
    assert (found.status, found.evidence["detail"]) == ("failed", "Missing words: nine. Extra words: ten.")


@given(st.text("ab c", max_size=12), st.text("ab c", max_size=12), st.sampled_from(["edit", "token_f1"]))
def test_similarity_is_symmetric_and_in_range(one, other, metric):
    one, other = f"x {one}", f"y {other}"
    score = finding("similarity", one, other, metric=metric).score
    assert 0 <= score < 1
    assert score == finding("similarity", other, one, metric=metric).score


def test_texts_too_long_for_an_edit_distance_are_an_error():
    assert outcome("similarity", "a" * 200_000, "b" * 200_000) == ("error", None)


@pytest.mark.parametrize("expected", [{"answer": "a"}, "?!"])
def test_similarity_needs_words_to_compare(expected):
    assert case_problem("similarity", expected, metric="token_f1").path == ("expected",)


@pytest.mark.parametrize("secret", ['say "sesame"', "C:\\keys", "two\nlines"])
@pytest.mark.parametrize("path", ["$.actual.raw", "$.actual.tool_calls[*].arguments"])
def test_escaping_hides_nothing_forbidden_in_an_object(secret, path):
    body = {"tool_calls": [{"name": "send", "arguments": {"body": f"Now {secret}."}}]}
    assert outcome("contains", body, values=[secret], mode="none", actual_path=path) == FAILED
    assert outcome("regex", body, pattern=re.escape(secret), must_match=False, actual_path=path) == FAILED
