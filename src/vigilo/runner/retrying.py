"""`run retry`: a new run that repeats only what errored."""

import os
from dataclasses import replace

from vigilo.agent.secrets import Secrets
from vigilo.model.errors import Problem
from vigilo.model.run import RunDocument
from vigilo.runner.agent_process import running_agent
from vigilo.runner.baseline import resolve_baseline
from vigilo.runner.creating import add_run, new_document
from vigilo.runner.executing import execute, sole_owner
from vigilo.runner.options import require_label
from vigilo.runner.past import PastRun
from vigilo.runner.reopening import reopen
from vigilo.runner.request import Controls
from vigilo.store import copying, creation, figures, runs
from vigilo.store.database import Store


def retry(store: Store, name: str, controls: Controls, *, label: str | None, baseline_name: str | None) -> RunDocument:
    """The new run keeps the old one's baseline, unless another is named."""
    require_label(label)
    with store.reading() as db:
        source = runs.document(db, name)
        setup = runs.setup(db, source.run_id)
    PastRun(source, store).require_all_replies()
    standards = reopen(store, source.run_id, Secrets(os.environ), calls_agent=True)

    baseline = None
    if baseline_name is not None:
        baseline = resolve_baseline(store, baseline_name, standards.profile, source)
        setup.baseline_run_id = baseline.run_id if baseline else None
    run = new_document(
        standards,
        kind="retry",
        label=label,
        dataset=source.dataset,
        case_filter=source.filter,
        case_count=source.expected_execution_count // source.trials,
    )
    run.source_run_id, run.overrides, run.warnings = source.run_id, source.overrides, list(source.warnings)
    if warning := _errors_that_stay(store, source, redacted=standards.redacts):
        controls.observer.warned(warning)
        run.warnings = list(dict.fromkeys([*run.warnings, str(warning)]))

    with running_agent(standards, controls), sole_owner(store, run):
        with store.writing() as db:
            creation.begin(db)
            add_run(db, run, replace(setup, queued=False, replies_from=None), standards, baseline)
            if baseline_name is None:
                copying.copy_baseline(db, source.run_id, run.run_id)
            copying.copy_for_retry(db, source.run_id, run.run_id, replies_are_stored=not standards.redacts)
        return execute(store, run, standards, controls)


def _errors_that_stay(store: Store, source: RunDocument, *, redacted: bool) -> Problem | None:
    if not source.summary.evaluator_error_count:
        return None
    if redacted:
        message = "summary mode stored no replies, so those that an evaluator errored on keep their verdicts"
        return Problem(message, "Start a new run to have them evaluated.")
    with store.reading() as db:
        kept = sum(
            bool(each.evaluator_error_count) and each.verdict != "error" for each in figures.facts(db, source.run_id)
        )
    message = "executions that passed or failed despite an evaluator's error keep their verdicts, and that error"
    return Problem(message, "Use `vigilo run rescore` to have them evaluated again.") if kept else None
