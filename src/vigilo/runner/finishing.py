"""Ends a run, and decides its gate from what is stored."""

from dataclasses import replace

from sqlalchemy import Connection

from vigilo.model.comparison import Comparison
from vigilo.model.gate import BaselinePolicy, Gate
from vigilo.model.run import ExitCode, RunDocument, RunStatus
from vigilo.policy.comparison import case_outcomes, compare
from vigilo.policy.gate import decide
from vigilo.runner.creating import now
from vigilo.store import baselines, figures, runs
from vigilo.store.database import Store


def finish(store: Store, run_id: str, status: RunStatus = "completed", stop_reason: str | None = None) -> RunDocument:
    """The first to end a run decides its outcome. Anyone later is given that outcome."""
    with store.writing() as db:
        is_first = runs.close(db, run_id, status)
        run = runs.document(db, run_id)
        if is_first:
            run = _decided(db, replace(run, status=status, stop_reason=stop_reason))
            runs.save_outcome(db, run)
    return run


def cancel(store: Store, run_id: str) -> RunDocument:
    """Whoever is executing the run notices within a second."""
    return finish(store, run_id, "cancelled", "it was cancelled")


def gate_of(run: RunDocument) -> Gate | None:
    written = run.profile_snapshot["gate"]
    return None if written is None else Gate.model_validate(written)


def baseline_policy(run: RunDocument) -> BaselinePolicy:
    gate = gate_of(run)
    return (gate and gate.baseline) or BaselinePolicy()


def _decided(db: Connection, run: RunDocument) -> RunDocument:
    comparison = _compared(db, run) if run.status == "completed" else None
    decision = decide(
        figures.facts(db, run.run_id),
        gate=gate_of(run),
        trials=run.trials,
        expected_count=run.expected_execution_count,
        comparison=comparison,
    )
    exit_code = decision.exit_code if run.status == "completed" else ExitCode.UNTRUSTWORTHY
    return replace(
        run,
        gate_status="pass" if exit_code == ExitCode.PASSED else "fail",
        exit_code=exit_code.value,
        finished_at=now(),
        passed_execution_count=decision.passed_count,
        failed_execution_count=decision.failed_count,
        errored_execution_count=decision.errored_count,
        gate=decision.rules,
        summary=replace(decision.summary, evaluators=figures.evaluator_totals(db, run.run_id)),
        comparison=comparison,
    )


def _compared(db: Connection, run: RunDocument) -> Comparison | None:
    if (baseline_run_id := runs.setup(db, run.run_id).baseline_run_id) is None:
        return None
    return compare(
        baselines.baseline_of(db, run.run_id),
        case_outcomes(figures.facts(db, run.run_id, by_case_id=True), run.trials),
        baseline_run_id=baseline_run_id,
        trials=run.trials,
        policy=baseline_policy(run),
        case_filter=run.filter,
    )
