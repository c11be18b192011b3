"""Compares two finished runs."""

from dataclasses import replace

from vigilo.model.errors import InputError, Problem
from vigilo.model.run import ExitCode, RunDocument
from vigilo.policy.comparison import compare
from vigilo.policy.gate import baseline_rule, exit_code
from vigilo.policy.pairing import OnPair
from vigilo.runner.baseline import Baseline, require_comparable
from vigilo.runner.finishing import baseline_policy
from vigilo.runner.past import PastRun


def compare_past_runs(base: PastRun, past: PastRun, on_pair: OnPair | None = None) -> RunDocument:
    """The later run's document, with a gate that judges the change. Nothing stored is altered."""
    run = past.document
    if base.document.run_id == run.run_id:
        raise InputError(Problem(f"both names mean run {run.short_id}", "Name two different runs."))
    past.require_completed()
    require_comparable(base, run.trials)
    baseline, policy = Baseline(base.document.run_id, base.outcomes()), baseline_policy(run)
    comparison = compare(
        baseline.outcomes(redact=run.profile_snapshot["persistence"]["mode"] == "summary"),
        past.outcomes(),
        baseline_run_id=baseline.run_id,
        trials=run.trials,
        policy=policy,
        case_filter=run.filter,
        on_pair=on_pair,
    )
    # A run that was not fully checked is no more trustworthy for being compared.
    doubts = [rule for rule in run.gate if rule.undermines_trust and rule.id != "baseline"]
    rules = [*doubts, baseline_rule(comparison, policy)]
    code = exit_code(rules)
    return replace(
        run,
        comparison=comparison,
        gate=rules,
        exit_code=code.value,
        gate_status="pass" if code == ExitCode.PASSED else "fail",
        warnings=[*run.warnings, *own_gate_warnings(run)],
    )


def own_gate_warnings(run: RunDocument) -> list[str]:
    """A comparison that finds no regression must not read as if the run had passed."""
    failed = [rule.id for rule in run.gate if not (rule.passed or rule.undermines_trust or rule.id == "baseline")]
    message = f"run {run.short_id} fails its own gate on {', '.join(failed)}; a comparison judges only the change"
    return [message] if failed else []
