"""A verdict worked out in words."""

from dataclasses import asdict
from types import SimpleNamespace

from tests.policy.builders import binding, group, profile, score_under
from vigilo.model.finding import Finding
from vigilo.policy.scoring.explanation import explain
from vigilo.policy.scoring.plan import resolve_plan

HARD_FORMAT = {"format": {"method": "min_score", "blocking": True, "weight": 0}}


def explained(*pairs, dimensions=None, blocking_decides=True):
    defaults = {"fail_on_any_blocking_failure": blocking_decides}
    made = profile(group(*(each for each, _ in pairs), dimensions=dimensions), defaults=defaults)
    score = score_under(made, *(findings for _, findings in pairs))
    policies = {name: policy.model_dump() for name, policy in resolve_plan(made, (0,)).policies.items()}
    execution = SimpleNamespace(**asdict(score), evaluator_results=score.results, dimension_policies=policies)
    return explain(execution, 0.85, blocking_decides)


def test_every_step_is_shown():
    assert explained(
        (binding("shape", "format"), [Finding.check(True), Finding.scored(0.9, 0.5)]),
        (binding("facts", weight=3), Finding.check(True)),
        (binding("tone"), Finding.scored(0.3984)),
        (binding("calls"), Finding.skipped()),
        dimensions=HARD_FORMAT,
    ) == [
        "format = lowest of 1.00, 0.90 = 0.90",
        "quality = (1.00 × 3 + 0.3984 × 1) / 4 = 0.8496",
        "quality leaves out a finding of calls that was skipped",
        "aggregate = (0.90 × 0 + 0.8496 × 1) / 1 = 0.8496",
        "Verdict: failed, since 0.8496 is below the required 0.85.",
    ]


def test_a_blocking_failure_decides_unless_that_is_switched_off():
    pairs = (binding("shape", "format"), Finding.check(False, reason="not JSON")), (binding(), Finding.check(True))
    assert explained(*pairs, dimensions=HARD_FORMAT)[-1] == (
        "Verdict: failed by a blocking finding, whatever the aggregate (shape: not JSON)."
    )
    assert explained(*pairs, dimensions=HARD_FORMAT, blocking_decides=False)[-2:] == [
        "A blocking finding failed, which decides nothing: `fail_on_any_blocking_failure` is off.",
        "Verdict: passed, since 1.00 reaches the required 0.85.",
    ]


def test_an_error_is_called_an_error_even_beside_a_blocking_failure():
    pairs = (binding("shape", "format"), Finding.check(False)), (binding(required=True), Finding(status="error"))
    assert explained(*pairs, dimensions=HARD_FORMAT)[1:] == [
        "quality has no score: no finding was scored",
        "quality leaves out a finding of check that errored",
        "There is no aggregate: every scored dimension weighs 0",
        "Verdict: error, since the reply was not fully checked (check: the evaluator errored).",
    ]


def test_an_error_is_not_shown_with_the_score_of_its_other_checks():
    pairs = (binding("facts"), Finding.check(True)), (binding(required=True), Finding(status="error"))
    assert explained(*pairs)[-2] == "The aggregate does not count: it is of only the checks that were made"


def test_an_execution_with_nothing_to_work_out():
    unanswered = SimpleNamespace(verdict="error", cause="HTTP 500", evaluator_results=[])
    assert explain(unanswered, 0.85, True) == ["Verdict: error, with nothing to score (HTTP 500)."]
    assert explain(SimpleNamespace(verdict=None), 0.85, True) == ["No verdict: the execution did not finish."]
