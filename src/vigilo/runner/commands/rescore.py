"""`run rescore`: a new run that holds an earlier run's replies to another profile."""

import os
import re
from collections.abc import Iterable, Iterator

from sqlalchemy import Connection

from vigilo.loading.documents.sources import Source
from vigilo.loading.profile import load_profile
from vigilo.loading.variants import choose_variants
from vigilo.model.errors import InputError, Problem, Problems
from vigilo.model.profile import Agent
from vigilo.model.run import RunDocument
from vigilo.policy.comparison.pairing import Match, matches
from vigilo.runner.engine.starting import start
from vigilo.runner.prepare.baseline import resolve_baseline
from vigilo.runner.prepare.new_run import NewRun, derived_document, new_setup, note_inputs
from vigilo.runner.prepare.past_runs import PastRun, find_run
from vigilo.runner.prepare.planner import Planner
from vigilo.runner.prepare.request import Controls, check_label
from vigilo.runner.prepare.rescored_cases import Rescore, edited_cases, own_cases
from vigilo.runner.prepare.stored_replies import StoredReply, stored_replies
from vigilo.runner.prepare.validation import with_agent, with_trials
from vigilo.store import reviews
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.store.rows import RunSetup
from vigilo.store.write import creation
from vigilo.support.secrets import Secrets
from vigilo.support.spool import Spool
from vigilo.targets.base import Functions
from vigilo.targets.http.credentials import mask_override

# A `--set` of what a rescore takes from its source, and not from its profile.
_KEPT_KEY = re.compile(r"\s*(agent|defaults\.trials)\b")


def rescore(store: Store, asked: Rescore, controls: Controls) -> RunDocument:
    past, request, problems = find_run(store, asked.source), asked.request, Problems()
    source = past.document
    past.require_all_replies()
    past.require_unredacted("Run it again with `persistence.mode: full`.")
    agent, origins, function_folders = _original_agent(past)
    problems.extend(check_label(request.label))
    variant = _own_variant(source, request.profile, problems)
    loaded = load_profile(
        request.profile, problems, overrides=request.overrides, variant=variant, default_function=agent.python
    )
    if loaded is None:
        problems.raise_if_any()
    assert loaded
    for warning in _ignored_changes(loaded.profile.agent, agent, source):
        problems.warn(warning, loaded.locate)
    secrets = Secrets(os.environ)
    kept = with_trials(with_agent(loaded, agent, secrets), source.trials)
    planner = Planner(kept, store, secrets, problems, Functions(loaded.base_dir))
    bound = planner.bound

    cases = (edited_cases if request.dataset else own_cases)(past, asked, kept, planner, problems)
    for warning in problems.warnings:
        controls.observer.warned(warning)
    baseline = resolve_baseline(
        store, request.baseline, bound.profile, cases.dataset, past, rescore=request.rescore_baseline
    )

    run = derived_document(source, bound, "rescore", request.label)
    run.dataset, run.expected_execution_count = cases.dataset, cases.case_count * source.trials
    run.max_spend = request.max_spend
    overrides = [each for each in source.overrides if _KEPT_KEY.match(each)]
    overrides += [mask_override(each) for each in request.overrides if not _KEPT_KEY.match(each)]
    note_inputs(run, bound, overrides, problems.warnings)
    setup = new_setup(bound)
    setup.origins, setup.replies_from, setup.reuses_findings = origins | setup.origins, past.address, asked.reuse
    setup.function_folders = function_folders | setup.function_folders

    def add_executions(db: Connection) -> None:
        creation.add_executions(db, run, cases.planned, redact=bound.redacts)
        # The store knows better than an export of its own run, in which a label may since have been taken back.
        if past.file and not runs.is_stored(db, source.run_id):
            _add_reviews(db, cases.replies)

    new = NewRun(
        document=run,
        setup=setup,
        bound=bound,
        baseline=baseline,
        cases=lambda: iter(cases.planned),
        add_cases=cases.add,
        add_executions=add_executions,
    )
    return start(store, new, controls, cases.replies)


def _add_reviews(db: Connection, replies: Iterable[StoredReply]) -> None:
    """An export brings its labels and its draw, which this store may lack."""
    reviewed = [
        (each.attempts[-1].attempt_id, each.labels, each.is_drawn)
        for each in replies
        if each.attempts and (each.labels or each.is_drawn)
    ]
    reviews.add_labels(db, ((reply, each) for reply, labels, _ in reviewed for each in labels), only_if_newer=True)
    reviews.mark_drawn(db, (reply for reply, _, is_drawn in reviewed if is_drawn))


def replies_again(store: Store, run: RunDocument, setup: RunSetup) -> Spool[StoredReply]:
    """Reads the source's replies once more, to resume a rescore."""
    assert setup.replies_from
    past = find_run(store, setup.replies_from)
    if past.document.run_id != run.source_run_id:
        message = f"this is no longer the export of run {run.source_run_id}, whose replies are being rescored"
        raise InputError(Problem(message, "Put that export back, or start a new rescore.", file=setup.replies_from))
    moves = None
    if past.document.dataset.dataset_hash != run.dataset.dataset_hash:
        matched = matches(past.outcomes(None), PastRun(run, store).outcomes(None), Spool(Match))
        moves = {old.position // run.trials: new.position // run.trials for old, new in matched if old and new}
    return stored_replies(past, moves, reuse=setup.reuses_findings)


def _own_variant(source: RunDocument, profile: Source, problems: Problems) -> str | None:
    """A variant may have checks or a gate of its own, which a rescore of its run must not lose unseen."""
    if source.variant is None or source.variant in choose_variants(profile, ()):
        return source.variant
    message = f"run {source.short_id} is of the variant `{source.variant}`, which this profile lacks"
    problems.warn(Problem(message, "Add it, if it changed the checks or the gate.", ("variants",)))
    return None


def _original_agent(past: PastRun) -> tuple[Agent, dict[str, str], dict[str, list[str]]]:
    """Gives fingerprints and folders too where they are known, for a later retry. An export masks credentials."""
    if past.file:
        return Agent.model_validate(past.document.profile_snapshot["agent"]), {}, {}
    with past.store.reading() as db:
        setup = runs.setup(db, past.document.run_id)
    return Agent.model_validate(setup.profile["agent"]), setup.origins, setup.function_folders


def _ignored_changes(written: Agent, kept: Agent, source: RunDocument) -> Iterator[Problem]:
    """The settings that seem to be about scoring, although they were applied as the replies came in."""
    for key in ("response", "pricing"):
        if getattr(written, key) != getattr(kept, key):
            message = f"a rescore keeps the agent of run {source.short_id}, so this change has no effect"
            yield Problem(message, "Start a new run with `vigilo run test`.", ("agent", key))
