"""Compares two finished runs."""

from dataclasses import replace

from vigilo.model.errors import InputError, Problem
from vigilo.model.run import ExitCode, RunDocument
from vigilo.policy.comparison.pairing import OnPair
from vigilo.policy.comparison.regression import compare
from vigilo.policy.gate.decision import baseline_rule, exit_code
from vigilo.policy.run_warnings import OWN_GATE_NOT_JUDGED, input_warnings, result_warnings
from vigilo.runner.engine.finishing import baseline_policy, known_failures
from vigilo.runner.prepare.baseline import Baseline, identity_of, require_comparable, require_other_replies
from vigilo.runner.prepare.past_runs import PastRun


def compare_past_runs(base: PastRun, past: PastRun, on_pair: OnPair | None = None) -> RunDocument:
    """The later run's document, with a gate that judges the change. Nothing stored is altered."""
    run = past.document
    if base.document.run_id == run.run_id:
        raise InputError(Problem(f"both names mean run {run.short_id}", "Name two different runs."))
    past.require_completed()
    require_comparable(base, run.trials)
    require_other_replies(base, past)

    baseline = Baseline(identity_of(base.document), base.outcomes(run.dataset.dataset_hash))
    policy = baseline_policy(run)
    redact = run.profile_snapshot["persistence"]["mode"] == "summary"
    outcomes = past.outcomes(baseline.identity.dataset_hash)
    keys = past.dataset_keys()
    pairing = baseline.pair(
        outcomes, run.trials, run.filter, redact=redact, on_pair=on_pair, dataset_keys=keys, known=known_failures(run)
    )
    comparison = compare(pairing, baseline_run_id=baseline.identity.run_id, policy=policy)
    # A run that was not fully checked is no more trustworthy for being compared.
    doubts = [rule for rule in run.gate if rule.undermines_trust and rule.id != "baseline"]
    rules = [*doubts, baseline_rule(comparison, policy)]
    code = exit_code(rules)
    compared = replace(
        run,
        baseline=baseline.identity,
        comparison=comparison,
        gate=rules,
        exit_code=code.value,
        gate_status="pass" if code == ExitCode.PASSED else "fail",
    )
    return replace(compared, warnings=[*input_warnings(run), *result_warnings(compared), *own_gate_warnings(run)])


def own_gate_warnings(run: RunDocument) -> list[str]:
    """Names the rules that the run failed, and that a comparison leaves out."""
    failed = [rule.id for rule in run.gate if not (rule.passed or rule.undermines_trust or rule.id == "baseline")]
    message = f"run {run.short_id} fails its own gate on {', '.join(failed)}. {OWN_GATE_NOT_JUDGED}"
    return [message] if failed else []
