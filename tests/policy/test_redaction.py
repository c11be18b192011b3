"""What the `persistence` block keeps out of a result."""

import pytest

from tests.policy.builders import binding, group, profile, score_under
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import dump
from vigilo.policy.redaction import SUMMARY_MARKER, is_redacted, redact_profile

STATUSES = ["passed", "failed", "error", "skipped"]
EVIDENCE = {"actual": "private words"}


def scored_with(**persistence):
    findings = [Finding(status=status, score=0.5, evidence=EVIDENCE) for status in STATUSES]
    made = profile(group(binding(blocking=True)), persistence=persistence)
    return score_under(made, findings, extra={"logs": ["private log"]})


@pytest.mark.parametrize(("setting", "kept"), [("all", STATUSES), ("failures_only", ["failed", "error"]), ("none", [])])
def test_raw_output_follows_its_setting(setting, kept):
    for result in scored_with(persist_raw_outputs=setting).results:
        assert result.evidence == EVIDENCE
        raw = result.raw_evaluator_output
        if result.status in kept:
            assert (raw["status"], raw["evidence"], raw["logs"]) == (result.status, EVIDENCE, ["private log"])
        else:
            assert raw == {"redacted": True, "reason": f"persistence.persist_raw_outputs={setting}"}


@pytest.mark.parametrize("setting", ["all", "failures_only", "none"])
def test_dropping_evidence_drops_raw_output_too(setting):
    score = scored_with(persist_raw_outputs=setting, persist_evaluator_evidence=False)
    marker = {"redacted": True, "reason": "persistence.persist_evaluator_evidence=false"}
    assert [(each.evidence, each.raw_evaluator_output) for each in score.results] == [(marker, marker)] * 4
    assert "private" not in dump(score)


def test_summary_mode_alone_keeps_evidence():
    assert scored_with(mode="summary").results[0].evidence == EVIDENCE


def test_redaction_changes_no_score():
    full, bare = scored_with(), scored_with(mode="summary", persist_evaluator_evidence=False)
    full.results = bare.results = []
    assert full == bare


def test_a_redacted_profile_loses_its_bindings_config_and_the_original_does_not():
    snapshot = profile(group(binding(weight=2, config={"rubric": "private words"}))).model_dump()
    [redacted] = redact_profile(snapshot)["case_groups"][0]["evaluators"]
    assert (redacted["config"], redacted["weight"]) == ({"redacted": True, "reason": "persistence.mode=summary"}, 2)
    assert "private" in dump(snapshot)


@pytest.mark.parametrize(
    "content",
    [None, "redacted", {"redacted": True}, {"redacted": True, "reason": "legal"}, SUMMARY_MARKER | {"text": "hi"}],
)
def test_content_that_resembles_the_marker_is_not_taken_for_it(content):
    assert is_redacted(SUMMARY_MARKER)
    assert not is_redacted(content)
