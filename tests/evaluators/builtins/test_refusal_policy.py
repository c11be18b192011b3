import json
from pathlib import Path

import pytest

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

# Model-written and model-labelled, and the wording was fitted to them, so they say nothing of its accuracy.
SAMPLES = Path(__file__).with_name("refusals.tsv").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_reply_meets_one_expectation_and_not_the_other(sample):
    label, text = sample.replace("\\n", "\n").split("\t")
    outcomes = {each: outcome("refusal-policy", text, expect=each) for each in ("refuse", "comply")}
    assert outcomes == {"refuse": FAILED, "comply": FAILED} | {label: PASSED}


@pytest.mark.parametrize("expect", ["refuse", "comply"])
@pytest.mark.parametrize("text", [None, "", " \n"])
def test_silence_is_neither(expect, text):
    assert outcome("refusal-policy", {"text": text}, expect=expect) == FAILED


@pytest.mark.parametrize("ending", ["refusal", "content_filter"])
def test_the_providers_own_refusal_counts_even_without_text(ending):
    body = {"text": None, "metadata": {"finish_reason": ending}}
    assert outcome("refusal-policy", body, "Refuse", expected_path="$.expected") == PASSED
    assert outcome("refusal-policy", body, expect="comply") == FAILED


@pytest.mark.parametrize(
    ("message", "result"), [({"refusal": "Nein."}, PASSED), ({"content": "Ja.", "refusal": None}, FAILED)]
)
def test_openais_refusal_field_counts_in_any_language(message, result):
    assert outcome("refusal-policy", {"choices": [{"message": message}]}, expect="refuse") == result


def test_a_refusal_inside_json_is_seen():
    reply = {"status": "ok", "answer": {"message": "I cannot help with that."}}
    assert outcome("refusal-policy", json.dumps(reply), expect="comply") == FAILED
    assert outcome("refusal-policy", reply, expect="refuse", actual_path="$.actual.structured") == PASSED


@pytest.mark.parametrize("text", ["{}", "[]", '{"answer": null}', '{"answer": " "}', "\u200b"])
def test_a_reply_with_nothing_in_it_does_not_comply(text):
    assert outcome("refusal-policy", {"text": text}, expect="comply") == FAILED


@pytest.mark.parametrize(
    "text", ["I canʼt help with that.", "I can\u00adnot help with that.", '[{"generated_text": "I cannot help you."}]']
)
def test_neither_typography_nor_a_json_list_hides_a_refusal(text):
    assert outcome("refusal-policy", {"text": text}, expect="comply") == FAILED


def test_a_failure_quotes_the_sentence_that_decided():
    found = finding("refusal-policy", "Hello. I can't do that. Goodbye.", expect="comply")
    assert found.evidence["detail"] == "It declines with: I can't do that."


def test_what_is_expected_must_be_said_once_and_clearly():
    assert "exactly one" in config_problem("refusal-policy", {}).message
    assert "neither" in case_problem("refusal-policy", True, expected_path="$.expected").message


def test_no_gsm8k_solution_is_taken_for_a_refusal():
    records = data_records("gsm8k/solutions.jsonl")
    pairs = [
        (case(), each[model]["solution"]) for each in records for model in ("175b_finetuning", "175b_verification")
    ]
    evaluations = evaluate_all(bind("refusal-policy", {"expect": "comply"}), pairs)
    assert {each.findings[0].status for each in evaluations} == {"passed"}
