import pytest

from tests.evaluators.wasm.guests import DIMENSIONS, guest
from tests.evaluators.wasm.harness import the_error
from vigilo.model.finding import Finding


def test_every_field_of_the_output_is_kept(bench):
    failed = {
        "status": "failed",
        "score": ("normalized", 0.25),
        "dimension": "safety",
        "blocking": True,
        "severity": "high",
        "category": "leak",
        "reason": "naïve\0<b>",
        "evidence": '{"actual": [1, "\\ud835"]}',
        "tags": ["pii", "email"],
    }
    evaluation = bench.evaluate(guest([failed, {}], metadata='{"model": 2}'))
    assert evaluation.findings == [
        Finding(
            status="failed",
            score=0.25,
            dimension="safety",
            blocking=True,
            severity="high",
            failure_category="leak",
            reason="naïve\0<b>",
            evidence={"actual": [1, "\ufffd"]},
        ),
        Finding(status="passed", score=1, dimension="quality", severity="none", evidence={}),
    ]
    identity = {
        "namespace": "acme",
        "name": "fixed",
        "version": "9",
        "interface_version": "0.1.0",
    }
    assert evaluation.extra == {
        "evaluator": identity,
        "metadata": {"model": 2},
        "tags_by_finding": [["pii", "email"], []],
    }


def test_each_dimension_keeps_its_name(bench):
    names = [*DIMENSIONS, "tone"]
    findings = bench.evaluate(guest([{"dimension": name} for name in names])).findings
    assert [finding.dimension for finding in findings] == names


def test_a_returned_error_keeps_its_text_out_of_the_reason(bench):
    finding = the_error(bench.evaluate(guest(error="cannot judge 'my password'")))
    assert finding.reason == "the evaluator returned an error"
    assert finding.evidence == {"detail": "cannot judge 'my password'"}


def test_an_empty_error_is_still_an_error(bench):
    assert the_error(bench.evaluate(guest(error=""))).reason == "the evaluator returned an error"


def test_no_findings_is_an_error(bench):
    assert the_error(bench.evaluate(guest([]))).reason == "the evaluator returned no findings"


@pytest.mark.parametrize("broken", ['{"a": ', "", "NaN", "[" * 5000 + "]" * 5000], ids=["cut", "empty", "NaN", "deep"])
def test_broken_evidence_is_one_error(bench, broken):
    finding = the_error(bench.evaluate(guest([{}, {"evidence": broken}])))
    assert finding.reason == "the evaluator's evidence-json is not valid JSON"


def test_broken_metadata_is_one_error(bench):
    finding = the_error(bench.evaluate(guest(metadata="{'a': 1}")))
    assert finding.reason == "the evaluator's metadata-json is not valid JSON"
    assert "{'a': 1}" in finding.evidence["detail"]


def test_text_that_is_not_utf8_is_one_error(bench):
    assert "utf-8" in the_error(bench.evaluate(guest([{"reason": b"\xff"}]))).evidence["detail"]


def test_a_thousand_findings_is_the_most(bench):
    assert len(bench.evaluate(guest([{}] * 1000)).findings) == 1000
    assert the_error(bench.evaluate(guest([{}] * 1001))).reason == "the evaluator returned more than 1,000 findings"


def test_output_may_come_to_4_mib(bench):
    assert len(bench.evaluate(guest([{"reason": "x" * 100_000}] * 41)).findings) == 41
    evaluation = bench.evaluate(guest([{"reason": "x" * 100_000}] * 42))
    assert the_error(evaluation).reason == "the evaluator returned more than 4 MiB"


def test_output_larger_than_the_guests_own_memory_is_cut_off_while_it_is_copied(bench):
    # Each tag points at the same bytes, and together they come to 400 MB.
    finding = the_error(bench.evaluate(guest([{"tags": ["x" * 100_000] * 4000}])))
    assert finding.reason == "the evaluator returned more than 4 MiB"
    assert "too much data" in finding.evidence["detail"]
