"""Ends a run, and decides its gate from what is stored."""

from dataclasses import replace

from sqlalchemy import Connection

from vigilo.model.comparison import CaseOutcome, Comparison
from vigilo.model.profile import BaselinePolicy, Gate
from vigilo.model.run import BaselineIdentity, EarlyStop, ExitCode, RunDocument, RunStatus, is_summary_mode
from vigilo.policy.comparison.pairing import Match, OnPair, Pairing
from vigilo.policy.comparison.regression import case_outcomes, compare, compare_so_far
from vigilo.policy.gate.decision import decide, early_rules, exit_code
from vigilo.policy.gate.early_failure import ALPHA, EarlyFailure
from vigilo.policy.gate.known_failures import KnownFailures
from vigilo.policy.gate.rules import policy_of
from vigilo.policy.run_warnings import result_warnings
from vigilo.runner.prepare.baseline import Baseline
from vigilo.store.engine.database import Store
from vigilo.store.read import runs, totals
from vigilo.store.write import recording
from vigilo.support.spool import Spool
from vigilo.support.timings import now


def finish(
    store: Store,
    run_id: str,
    status: RunStatus = "completed",
    stop_reason: str | None = None,
    foreseen: Comparison | None = None,
    early: EarlyFailure | None = None,
) -> RunDocument:
    """The first to end a run decides its outcome. Anyone later is given that outcome."""
    with store.writing() as db:
        is_first, run = _close(db, run_id, status)
        if is_first:
            run = _decided(db, replace(run, status=status, stop_reason=stop_reason, comparison=foreseen))
            run = _failed_early(db, run, early) if early else run
            run.warnings += result_warnings(run)
            recording.save_outcome(db, run)
    return run


def _close(db: Connection, run_id: str, status: RunStatus) -> tuple[bool, RunDocument]:
    """Gives whether this call is the one that ends the run, and the run."""
    is_first = recording.close_run(db, run_id, status)
    run = runs.document(db, run_id)
    if is_first and is_summary_mode(run):
        recording.drop_unread_replies(db, run_id)
    return is_first, run


def cancel(store: Store, run_id: str) -> RunDocument:
    """Whoever is executing the run notices within a second."""
    return finish(store, run_id, "cancelled", "it was cancelled")


def give_up(store: Store, run_id: str, reason: str) -> None:
    """Ends a run without deciding its gate, for when that is the very thing that fails."""
    with store.writing() as db:
        is_first, run = _close(db, run_id, "failed")
        if is_first:
            ended = replace(run, status="failed", gate_status="fail", stop_reason=reason, finished_at=now())
            recording.save_outcome(db, replace(ended, exit_code=ExitCode.UNTRUSTWORTHY.value))


def stop_unpaired(store: Store, run_id: str, foreseen: Comparison) -> RunDocument:
    """Ends a run that could not pass against its baseline, before any call is paid for."""
    reason = f"the baseline cannot vouch for these cases, so the agent was not called. {foreseen.unusable}"
    return finish(store, run_id, "failed", reason, foreseen)


def stop_early(store: Store, run_id: str, early: EarlyFailure) -> RunDocument:
    """Ends a run whose gate is bound to fail."""
    reason = f"the gate is {'certain' if early.certain else f'{1 - ALPHA:.0%} sure'} to fail on {early.rule_id}"
    return finish(store, run_id, "failed", reason, early=early)


def gate_of(run: RunDocument) -> Gate | None:
    written = run.profile_snapshot["gate"]
    return None if written is None else Gate.model_validate(written)


def baseline_policy(run: RunDocument) -> BaselinePolicy:
    return policy_of(gate_of(run))


def known_failures(run: RunDocument) -> KnownFailures:
    return KnownFailures(gate_of(run), run.created_at)


def _decided(db: Connection, run: RunDocument) -> RunDocument:
    comparison = _compared(db, run) if run.status == "completed" else run.comparison
    decision = decide(
        totals.facts(db, run.run_id),
        gate=gate_of(run),
        trials=run.trials,
        expected_count=run.expected_execution_count,
        comparison=comparison,
        known=known_failures(run),
    )
    code = decision.exit_code if run.status == "completed" else ExitCode.UNTRUSTWORTHY
    return replace(
        run,
        gate_status="pass" if code == ExitCode.PASSED else "fail",
        exit_code=code.value,
        finished_at=now(),
        passed_execution_count=decision.passed_count,
        failed_execution_count=decision.failed_count,
        errored_execution_count=decision.errored_count,
        gate=decision.rules,
        summary=totals.with_totals(db, run.run_id, decision.summary),
        comparison=comparison,
    )


def _failed_early(db: Connection, run: RunDocument, early: EarlyFailure) -> RunDocument:
    saved_count = sum(not fact.was_attempted for fact in totals.facts(db, run.run_id))
    facts = totals.facts(db, run.run_id)
    rules = early_rules(facts, early.rule_id, gate=gate_of(run), trials=run.trials, known=known_failures(run))
    stop = EarlyStop(rule_id=early.rule_id, certain=early.certain, saved_count=saved_count)
    comparison = _compared_so_far(db, run, regression=early.rule_id == "baseline")
    return replace(run, gate=rules, exit_code=exit_code(rules).value, early_stop=stop, comparison=comparison)


def _compared_so_far(db: Connection, run: RunDocument, *, regression: bool) -> Comparison | None:
    if (baseline := stored_baseline(db, run)) is None:
        return None
    ended = Spool(Match)

    def keep(before: CaseOutcome, after: CaseOutcome) -> None:
        if not after.errored:
            ended[after.position] = before, after

    pair_stored(db, run, baseline, keep)
    pairing, run_id = Pairing(ended, run.trials, None, None), baseline.identity.run_id
    return compare_so_far(pairing, baseline_run_id=run_id, policy=baseline_policy(run), regression=regression)


def stored_baseline(db: Connection, run: RunDocument) -> Baseline | None:
    """The run's own copy of its baseline, to be read once, while `db` is open."""
    if (baseline_run_id := runs.setup(db, run.run_id).baseline_run_id) is None:
        return None
    return Baseline(run.baseline or BaselineIdentity(run_id=baseline_run_id), runs.baseline_of(db, run.run_id))


def pair_stored(db: Connection, run: RunDocument, baseline: Baseline, on_pair: OnPair | None = None) -> Pairing:
    facts = totals.facts(db, run.run_id, by_case_id=True, with_digests=baseline.needs_digests(run.dataset))
    outcomes, keys = case_outcomes(facts, run.trials), totals.dataset_keys(db, run.dataset.dataset_hash)
    return baseline.pair(
        outcomes, run.trials, run.filter, on_pair=on_pair, dataset_keys=keys, known=known_failures(run)
    )


def _compared(db: Connection, run: RunDocument) -> Comparison | None:
    if (baseline := stored_baseline(db, run)) is None:
        return None
    return compare(
        pair_stored(db, run, baseline), baseline_run_id=baseline.identity.run_id, policy=baseline_policy(run)
    )
