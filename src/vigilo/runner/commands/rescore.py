"""`run rescore`: a new run that holds an earlier run's replies to another profile."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from vigilo.loading.documents.sources import Source
from vigilo.loading.profile import load_profile
from vigilo.model.case import CheckedCase
from vigilo.model.errors import InputError, Problem, Problems
from vigilo.model.execution import Execution
from vigilo.model.profile import Agent
from vigilo.model.run import RunDocument
from vigilo.policy.redaction import is_redacted
from vigilo.runner.engine.local import start
from vigilo.runner.engine.pipeline import StoredReply
from vigilo.runner.prepare.baseline import resolve_baseline
from vigilo.runner.prepare.new_run import NewRun, derived_document, new_setup, note_inputs
from vigilo.runner.prepare.past_runs import PastRun, case_of, find_run
from vigilo.runner.prepare.planner import Planner
from vigilo.runner.prepare.request import Controls, check_label
from vigilo.runner.prepare.validation import with_agent, with_trials
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.store.rows import PlannedCase
from vigilo.store.write import creation
from vigilo.support.secrets import Secrets
from vigilo.support.spool import Spool
from vigilo.targets.base import Functions
from vigilo.targets.http.credentials import mask_override

# A `--set` of what a rescore takes from its source, and not from its profile.
_KEPT_KEY = re.compile(r"\s*(agent|defaults\.trials)\b")


@dataclass(frozen=True, slots=True, kw_only=True)
class Rescore:
    source: str
    profile: Source
    overrides: list[str]
    label: str | None
    baseline: str | None


def rescore(store: Store, request: Rescore, controls: Controls) -> RunDocument:
    past, problems = find_run(store, request.source), Problems()
    source = past.document
    _require_replies(past)
    agent, origins, function_folders = _original_agent(past)
    problems.extend(check_label(request.label))
    loaded = load_profile(request.profile, problems, overrides=request.overrides, default_function=agent.python)
    if loaded is None:
        problems.raise_if_any()
    assert loaded
    for warning in _ignored_changes(loaded.profile.agent, agent, source):
        problems.warn(warning, loaded.locate)
    secrets = Secrets(os.environ)
    kept = with_trials(with_agent(loaded, agent, secrets), source.trials)
    planner = Planner(kept, store, secrets, problems, Functions(loaded.base_dir))
    bound = planner.bound

    planned: Spool[PlannedCase] = Spool()
    replies: Spool[StoredReply] = Spool()
    for execution in _spooling_replies(past, replies):
        if execution.trial == 1:
            locate = partial(_in_run, source, execution)
            checked = CheckedCase.of(case_of(execution), checks=execution.case_checks)
            if case := planner.plan(checked, execution.case_hash, locate):
                planned[execution.position] = case
    problems.raise_if_any()
    for warning in problems.warnings:
        controls.observer.warned(warning)
    baseline = resolve_baseline(store, request.baseline, bound.profile, source.dataset, past)

    run = derived_document(source, bound, "rescore", request.label)
    overrides = [each for each in source.overrides if _KEPT_KEY.match(each)]
    overrides += [mask_override(each) for each in request.overrides if not _KEPT_KEY.match(each)]
    note_inputs(run, bound, overrides, problems.warnings)
    setup = new_setup(bound)
    setup.origins, setup.replies_from = origins | setup.origins, past.address
    setup.function_folders = function_folders | setup.function_folders
    new = NewRun(
        document=run,
        setup=setup,
        bound=bound,
        baseline=baseline,
        add_cases=lambda db: creation.add_blobs(db, (case.blob for case in planned)),
        add_executions=lambda db: creation.add_executions(db, run, planned, redact=bound.redacts),
    )
    return start(store, new, controls, replies)


def replies_again(store: Store, run: RunDocument, address: str) -> Spool[StoredReply]:
    """Reads the source's replies once more, to resume a rescore."""
    past = find_run(store, address)
    if past.document.run_id != run.source_run_id:
        message = f"this is no longer the export of run {run.source_run_id}, whose replies are being rescored"
        raise InputError(Problem(message, "Put that export back, or start a new rescore.", file=address))
    replies: Spool[StoredReply] = Spool()
    for _ in _spooling_replies(past, replies):
        pass
    return replies


def _require_replies(past: PastRun) -> None:
    past.require_all_replies()
    if past.document.profile_snapshot["persistence"]["mode"] == "summary":
        raise _redacted(past.document)


def _redacted(run: RunDocument) -> InputError:
    message = f"run {run.short_id} has no replies to rescore: `persistence.mode: summary` redacted them"
    return InputError(Problem(message, "Run it again with `persistence.mode: full`."))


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


def _spooling_replies(past: PastRun, into: Spool[StoredReply]) -> Iterator[Execution]:
    for execution in past.executions():
        if is_redacted(execution.actual):
            raise _redacted(past.document)
        reply = StoredReply(execution.actual, execution.attempts, execution.usage, execution.latency_ms)
        into[execution.position] = reply
        yield execution


def _in_run(run: RunDocument, execution: Execution, problem: Problem) -> Problem:
    return replace(problem, file=f"run {run.short_id}, case {execution.title}")
