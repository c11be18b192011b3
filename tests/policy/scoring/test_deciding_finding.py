"""A report finds the finding that the scorer named in the cause, from stored facts alone."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers.data import ROOT
from tests.policy.builders import binding, group, profile
from vigilo.loading.export import read_export
from vigilo.model.finding import Evaluation, Finding
from vigilo.policy.scoring.plan import manifest, resolve_plan
from vigilo.policy.scoring.verdict import Scorer, deciding_finding
from vigilo.policy.wording import binding_name

EXPORTS = sorted((ROOT / "tests" / "compatibility" / "frozen").glob("*/sqlite/[cfrs]*.jsonl"))
OUTCOMES = st.sampled_from([("passed", 1), ("passed", 0.5), ("failed", 0), ("failed", 0.4), ("failed", None)])
BINDINGS = st.tuples(
    st.fixed_dictionaries(
        {"dimension": st.sampled_from("ab"), "weight": st.sampled_from([0, 1, 3]), "blocking": st.booleans()}
    ),
    st.lists(OUTCOMES | st.sampled_from([("error", None), ("skipped", None)]), min_size=1, max_size=2),
    st.sampled_from(["required", "lacks evidence", None, None]),
)


@settings(max_examples=200)
@given(st.lists(BINDINGS, min_size=1, max_size=3), st.sampled_from(["weighted_mean", "min_score"]))
def test_it_is_the_one_that_the_cause_names(drawn, method):
    bindings = [binding(f"check{number}", **each) for number, (each, _, _) in enumerate(drawn)]
    made = profile(group(*bindings, dimensions={"a": {"method": method, "weight": 2}}))
    plan, required = resolve_plan(made, (0,)), [trait == "required" for _, _, trait in drawn]
    evaluations = [
        Evaluation(
            [Finding(status=status, score=score, reason=f"why {n}") for n, (status, score) in enumerate(found)],
            lacks_evidence=trait == "lacks evidence",
        )
        for _, found, trait in drawn
    ]
    score = Scorer(plan, required, made.persistence).score(evaluations)
    stored = SimpleNamespace(
        verdict=score.verdict,
        failed_by_blocking=score.failed_by_blocking,
        evaluator_results=score.results,
        evaluator_manifest=manifest(plan.bindings, required, [None] * len(drawn)),
        dimension_policies={name: policy.model_dump() for name, policy in plan.policies.items()},
        uncounted_faults=[],
    )

    if (finding := deciding_finding(stored)) is None:
        assert "check" not in (score.cause or "")
    else:
        name, reason = score.cause.split(": ")
        assert name == binding_name(finding.binding_id)
        assert reason == finding.reason or reason.startswith("it ")


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_it_is_found_in_a_released_export(path):
    for execution in read_export(path)[1]:
        if execution.cause and execution.evaluator_results:
            finding = deciding_finding(execution)
            assert execution.cause.startswith(f"{binding_name(finding.binding_id)}: {finding.reason[:40]}")
