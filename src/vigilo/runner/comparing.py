"""Compares two finished runs."""

from dataclasses import replace

from vigilo.model.errors import InputError, Problem
from vigilo.model.run import ExitCode, RunDocument
from vigilo.policy.comparison import compare
from vigilo.policy.gate import baseline_rule, exit_code
from vigilo.policy.pairing import OnPair
from vigilo.runner.baseline import Baseline, require_comparable
from vigilo.runner.finishing import baseline_policy
from vigilo.runner.past import PastRun, find_run
from vigilo.store.database import Store


def compare_runs(store: Store, base: str, run: str) -> RunDocument:
    """Each name is a stored run's or an export's."""
    return compare_past_runs(find_run(store, base), find_run(store, run))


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
    passed = code == ExitCode.PASSED
    return replace(
        run, comparison=comparison, gate=rules, exit_code=code.value, gate_status="pass" if passed else "fail"
    )
