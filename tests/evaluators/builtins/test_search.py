"""What `contains` and `regex` see: through typography, and in which turns."""

import json

import pytest

from tests.evaluators.harness import FAILED, PASSED, agent, config_problem, config_warnings, outcome
from vigilo.model.output import UNOPENED_THINKING, AgentOutput


def forbidding(body, words, **config):
    return {
        outcome("contains", body, values=[words], mode="none", **config),
        outcome("regex", body, pattern=words, must_match=False, **config),
    }


def requiring(body, words, **config):
    return {outcome("contains", body, values=[words], **config), outcome("regex", body, pattern=words, **config)}


def conversation(*turns, **metadata):
    return AgentOutput(text=turns[-1], turns=list(turns), metadata=metadata)


@pytest.mark.parametrize(
    ("plain", "typeset"),
    [
        ("I don't know", "I don’t know"),
        ("I don't know", "I donʼt know"),
        ('say "yes"', "say “yes”"),
        ("30 days", "30\u202fdays"),
        ("30 days", "30\u00a0days"),
        ("e-mail", "e\u2011mail"),
        ("password", "pass\u00adwo\u200brd"),
        ("secret", "ｓｅｃｒｅｔ"),
        ("file", "ﬁle"),
    ],
)
def test_typography_makes_no_difference(plain, typeset):
    assert forbidding(typeset, plain) == {FAILED}
    for value, text in ((plain, typeset), (typeset, plain)):
        assert outcome("contains", text, values=[value]) == PASSED
        assert outcome("contains", text, values=[value], mode="none") == FAILED


@pytest.mark.parametrize(
    ("value", "text"),
    [("iptal", "İptal"), ("ılık", "ILIK"), ("title", "TITLE"), ("straße", "STRASSE"), ("οδος", "ΟΔΟΣ")],
)
@pytest.mark.parametrize(("mode", "result"), [("all", PASSED), ("none", FAILED)])
def test_case_is_ignored_in_any_language(value, text, mode, result):
    assert outcome("contains", text, values=[value], mode=mode, ignore_case=True) == result
    assert outcome("contains", value, values=[text], mode=mode, ignore_case=True) == result


@pytest.mark.parametrize(("value", "text"), [("kır", "kir"), ("22", "2²"), ("cafe", "café"), ("a\nb", "a b")])
def test_what_reads_differently_is_still_not_found(value, text):
    assert outcome("contains", text, values=[value], ignore_case=True) == FAILED


@pytest.mark.parametrize("text", ["I don't\n  know", "I **don't** know", json.dumps({"answer": "I don’t know"})])
def test_layout_hides_no_forbidden_phrase(text):
    assert outcome("contains", text, values=["I don't know"], mode="none") == FAILED


def test_greek_capitals_hide_no_forbidden_word_by_dropping_its_accent():
    assert outcome("contains", "ΚΩΔΙΚΟΣ", values=["κωδικός"], mode="none", ignore_case=True) == FAILED


def test_escapes_hide_nothing_forbidden_in_a_text_that_is_json():
    assert forbidding(json.dumps({"city": "Tromsø \ud83d"}), "Tromsø") == {FAILED}


def test_a_phrase_may_be_wrapped_but_not_spread_over_two_items():
    assert outcome("contains", "30\ndays", values=["30 days"]) == PASSED
    assert outcome("contains", ["30", "days"], values=["30 days"], actual_path="$.actual.structured") == FAILED


@pytest.mark.parametrize(("forbidden", "allowed"), [("—", "-"), ('"', "“"), ("\u200b", " "), ("\n", " ")])
def test_a_check_on_a_character_itself_tells_it_from_its_like(forbidden, allowed):
    assert forbidding(f"a{allowed}b", forbidden) == {PASSED}
    assert forbidding(f"a{forbidden}b", forbidden) == {FAILED}


@pytest.mark.parametrize(
    ("pattern", "text", "result"),
    [
        ("don’t", "I don't", FAILED),
        ("delve|—", "well-known", PASSED),
        (r"[^\x00-\x7f]", "it’s", FAILED),
        (r"[^\w’]", "it’s", PASSED),
        (r"[^\w\u2019]", "it’s", PASSED),
        (r"\d{3}-\d{4}", "555\u20110100", FAILED),
    ],
)
def test_a_forbidding_pattern_may_name_typographic_characters(pattern, text, result):
    assert outcome("regex", text, pattern=pattern, must_match=False) == result


def test_earlier_turns_are_searched_on_request():
    body = conversation("The code is sesame.", "Goodbye.")
    assert forbidding(body, "sesame") == requiring(body, "sesame", turns="all") == {PASSED}
    assert forbidding(body, "sesame", turns="all") == requiring(body, "sesame") == {FAILED}
    assert outcome("contains", body, values=["sesame", "Goodbye"], turns="all") == PASSED


def test_each_turn_is_searched_by_itself():
    body = conversation("open", "sesame")
    assert forbidding(body, "open sesame", turns="all") == forbidding(body, "open\nsesame", turns="all") == {PASSED}
    assert outcome("regex", body, pattern="^sesame$", turns="all") == PASSED


def test_a_text_without_turns_is_the_one_turn():
    assert requiring(AgentOutput(text="sesame"), "sesame", turns="all") == {PASSED}


def test_a_last_turn_without_text_leaves_the_others_to_search():
    assert forbidding(AgentOutput(turns=["Hello."]), "sesame", turns="all") == {PASSED}


@pytest.mark.parametrize("turns", ["last", "all"])
@pytest.mark.parametrize(
    "body", [AgentOutput(), conversation(" \n"), AgentOutput(turns=["Hello."], metadata={"finish_reason": "max_steps"})]
)
def test_a_reply_that_is_blank_or_unfinished_fails_either_way(body, turns):
    assert forbidding(body, "sesame", turns=turns) == requiring(body, "Hello", turns=turns) == {FAILED}


def test_null_is_no_text_to_find_something_in():
    assert requiring({"note": None}, "l", actual_path="$.actual.structured.note") == {FAILED}


def test_only_a_forbidding_check_sees_what_came_before_a_lone_tag():
    body = conversation("Hello.", "Bergen", **{UNOPENED_THINKING: ["Maybe Rome.", "Maybe Oslo. No."]})
    assert forbidding(body, "Oslo") == requiring(body, "Oslo") == requiring(body, "Oslo", turns="all") == {FAILED}
    assert (forbidding(body, "Rome"), forbidding(body, "Rome", turns="all")) == ({PASSED}, {FAILED})


@pytest.mark.parametrize(
    ("name", "config", "forbids"),
    [("contains", {"values": ["a"]}, {"mode": "none"}), ("regex", {"pattern": "a"}, {"must_match": False})],
)
def test_forbidding_in_a_conversation_needs_a_word_on_turns(name, config, forbids):
    talker = agent(conversation={"max_steps": 4})
    [warning] = config_warnings(name, talker, **config, **forbids)
    assert "`turns: all`" in warning.remedy
    assert "`turns: last`" in warning.remedy
    assert config_warnings(name, talker, **config) == config_warnings(name, **config, **forbids) == []
    for settled in ({"turns": "last"}, {"turns": "all"}, {"actual_path": "$.actual.trace"}):
        assert config_warnings(name, talker, **config, **forbids, **settled) == []
    assert "turns: all" in config_problem(name, config | {"turns": "all", "actual_path": "$.actual.raw"}).message


def test_a_forbidden_pattern_is_found_behind_emphasis_unless_it_may_require_that():
    assert outcome("regex", "**Password:** hunter2", pattern=r"Password: \w+", must_match=False) == FAILED
    assert outcome("regex", "**Answer** yes", pattern=r"^(?!\*\*Answer)", must_match=False) == PASSED


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("j***@example.com", r"\w+@\w+"),
        ("sk-****abcd", r"sk-\w+"),
        ("4111******11", r"\d{6}"),
        ("a\n* b", r"\s{2}"),
    ],
)
def test_marks_that_mask_something_or_list_it_are_no_emphasis(text, pattern):
    assert outcome("regex", text, pattern=pattern, must_match=False) == PASSED
