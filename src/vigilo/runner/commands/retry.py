"""`run retry`: a new run that repeats only what errored."""

import os

from sqlalchemy import Connection

from vigilo import __version__
from vigilo.model.errors import Problem
from vigilo.model.run import RunDocument
from vigilo.policy.run_warnings import input_warnings
from vigilo.runner.engine.finishing import stored_baseline
from vigilo.runner.engine.starting import start
from vigilo.runner.prepare.baseline import resolve_baseline
from vigilo.runner.prepare.bound_profile import reopen
from vigilo.runner.prepare.new_run import NewRun, derived_document
from vigilo.runner.prepare.past_runs import PastRun
from vigilo.runner.prepare.request import Controls, check_label, check_max_spend, require_none
from vigilo.store import spending
from vigilo.store.engine.database import Store
from vigilo.store.read import records, runs, totals
from vigilo.store.write import creation
from vigilo.support.secrets import Secrets


def retry(
    store: Store,
    name: str,
    controls: Controls,
    *,
    label: str | None,
    baseline_name: str | None,
    rescore_baseline: bool,
    max_spend: float | None,
) -> RunDocument:
    """The new run keeps the old one's baseline, unless another is named. It keeps no cap and no `--fail-fast`."""
    require_none(check_label(label))
    with store.reading() as db:
        source = runs.document(db, name)
        setup = runs.setup(db, source.run_id)
    past = PastRun(source, store)
    past.require_all_replies()
    bound = reopen(store, source.run_id, Secrets(os.environ), calls_agent=True)
    if recorded := bound.profile.agent.recorded:
        past.require_recorded_replies()
    require_none(check_max_spend(max_spend, bound))

    run, keeps_baseline = (
        derived_document(source, bound, "retry", label),
        baseline_name is None and not rescore_baseline,
    )
    run.overrides, run.warnings, run.max_spend = source.overrides, input_warnings(source), max_spend
    baseline = None
    if keeps_baseline:
        run.baseline = source.baseline
    else:
        baseline = resolve_baseline(store, baseline_name, bound.profile, source.dataset, past, rescore=rescore_baseline)
        setup.baseline_run_id = None
    for warning in filter(None, (_older_verdicts(source), _errors_that_stay(store, source, redacted=bound.redacts))):
        controls.observer.warned(warning)
        run.warnings = list(dict.fromkeys([*run.warnings, str(warning)]))

    with store.reading() as db:
        spent = 0.0 if max_spend is None else spending.of_replies(db, source.run_id, recorded=recorded)
        foreseen = None
        if paired := stored_baseline(db, source) if keeps_baseline else baseline:
            foreseen = paired.foresee(past.outcomes(paired.identity.dataset_hash), bound.profile, source.filter)

    def copy_rows(db: Connection) -> None:
        if keeps_baseline:
            creation.copy_baseline(db, source.run_id, run.run_id)
        creation.copy_for_retry(db, source.run_id, run.run_id, replies_are_stored=not bound.redacts, recorded=recorded)

    setup.queued, setup.replies_from = False, None
    new = NewRun(
        document=run,
        setup=setup,
        bound=bound,
        baseline=baseline,
        cases=lambda: records.planned_cases(store, source.run_id),
        add_executions=copy_rows,
        foreseen=foreseen,
        spent=spent,
    )
    return start(store, new, controls)


def _older_verdicts(source: RunDocument) -> Problem | None:
    if source.vigilo_version == __version__:
        return None
    message = f"the verdicts that are kept were given by Vigilo {source.vigilo_version}, and this is {__version__}"
    return Problem(message, "Use `vigilo run rescore` to have them given again.")


def _errors_that_stay(store: Store, source: RunDocument, *, redacted: bool) -> Problem | None:
    if not source.summary.evaluator_error_count:
        return None
    if redacted:
        message = "summary mode stored no replies, so those that an evaluator errored on keep their verdicts"
        return Problem(message, "Start a new run to have them evaluated.")
    with store.reading() as db:
        kept = sum(
            bool(each.evaluator_error_count) and each.verdict != "error" for each in totals.facts(db, source.run_id)
        )
    message = "executions that passed or failed despite an evaluator's error keep their verdicts, and that error"
    return Problem(message, "Use `vigilo run rescore` to have them evaluated again.") if kept else None
