"""`--rescore-baseline`: holds the baseline's replies to a new run's checks and expected values.

That is a rescore like any other, in a store of its own that is then removed. Only the outcomes are kept, with the run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from uuid import uuid4

from vigilo.model.attempt import Usage
from vigilo.model.comparison import CaseOutcome
from vigilo.model.errors import Problem
from vigilo.model.execution import Verdict
from vigilo.model.run import BaselineRescore, RunDocument
from vigilo.policy.comparison.pairing import Match, can_be_rescored, matches, pairs_as_it_is
from vigilo.policy.wording import counted
from vigilo.runner.engine.local import execute
from vigilo.runner.prepare.baseline import Baseline, planned_outcomes
from vigilo.runner.prepare.new_run import NewRun
from vigilo.runner.prepare.past_runs import PastRun
from vigilo.runner.prepare.request import Controls, Observer
from vigilo.runner.prepare.stored_replies import StoredReply, moves_to, stored_replies
from vigilo.store.engine.database import Store
from vigilo.store.read import totals
from vigilo.store.rows import PlannedCase
from vigilo.store.write import creation
from vigilo.support.spool import Spool


def with_rescored_baseline(new: NewRun, controls: Controls) -> NewRun:
    """Gives `new` as it is unless its baseline is to be rescored, and could then pair."""
    run, baseline = new.document, new.baseline
    if not (baseline and baseline.to_rescore) or new.unpairable:
        return new
    planned = planned_outcomes(new.cases(), new.bound, with_digests=baseline.needs_digests(run.dataset))
    outcomes = Spool(CaseOutcome)
    originals = Spool(CaseOutcome)
    sources: dict[int, int] = {}
    for before, after in matches(baseline.all_outcomes, planned, Spool(Match)):
        if before and after and _needs_rescore(before, after, run, baseline):
            originals[after.case_id], sources[after.position // run.trials] = before, before.position // run.trials
        elif before:
            outcomes[before.case_id] = before
    if not sources:
        return replace(new, baseline=replace(baseline, to_rescore=None))

    controls.observer.noted(f"Rescoring {counted(len(sources), 'case')} of the baseline.")
    replies = stored_replies(baseline.to_rescore, moves_to(sources), reuse=True, with_judge_usage=False)
    with _rescored(new, set(sources), replies, controls) as rescored:
        with rescored.store.reading() as db:
            judges = sum((fact.judge_usage for fact in totals.facts(db, rescored.document.run_id)), Usage())
        result = BaselineRescore(case_count=len(sources), errored_count=0, lost_count=0, judge_cost=judges.cost)
        cause = None
        for after in rescored.outcomes(baseline.identity.dataset_hash):
            cause = cause or (after.cause if after.errored else None)
            before = originals[after.case_id]
            result.errored_count += after.errored
            result.lost_count += not after.errored and after.passes < before.passes
            kept = before._replace(failed_rescore=True) if after.errored else after._replace(position=before.position)
            outcomes[kept.case_id] = kept
        if warning := _why_unfinished(rescored.document.stop_reason, cause):
            controls.observer.warned(warning)
            run.warnings.append(str(warning))

    baseline = Baseline(replace(baseline.identity, rescore=result), outcomes)
    foreseen = baseline.foresee(planned, new.bound.profile, run.filter)
    return replace(new, baseline=baseline, foreseen=foreseen, spent=(Usage(cost=new.spent) + judges).cost)


def _why_unfinished(stop_reason: str | None, cause: str | None) -> Problem | None:
    """The store that has the details is removed, so the run must say what went wrong."""
    if stop_reason:
        remedy = "Give `--baseline` and `--rescore-baseline` to the retry."
        return Problem(f"the rescoring of the baseline was stopped: {stop_reason}", remedy)
    remedy = "To see the details, give the baseline to `vigilo run rescore`."
    return Problem(f"a reply of the baseline could not be scored again: {cause}", remedy) if cause else None


def _needs_rescore(before: CaseOutcome, after: CaseOutcome, run: RunDocument, baseline: Baseline) -> bool:
    """A verdict that was given by the same standard stands, since a check may read data that has moved on."""
    stands = pairs_as_it_is(before, after) and baseline.identity.vigilo_version == run.vigilo_version
    return not stands and can_be_rescored(before, after, run.trials)


@contextmanager
def _rescored(new: NewRun, numbers: set[int], replies: Spool[StoredReply], controls: Controls) -> Iterator[PastRun]:
    """Scores `replies` as those of the run's cases with these numbers."""
    count = len(numbers) * new.document.trials
    run = replace(new.document, run_id=str(uuid4()), expected_execution_count=count, fail_fast_seed=None)

    def cases() -> Iterator[PlannedCase]:
        return (case for number, case in enumerate(new.cases()) if number in numbers)

    rescore = replace(
        new,
        document=run,
        baseline=None,
        add_cases=lambda db: creation.add_blobs(db, (case.blob for case in cases())),
        add_executions=lambda db: creation.add_executions(db, run, cases(), redact=new.bound.redacts),
    )
    with TemporaryDirectory(prefix="vigilo-") as folder, Store(f"sqlite:///{folder}/baseline.db") as store:
        rescore.save(store)
        quiet = replace(controls, observer=_InterruptOnly(controls.observer))
        yield PastRun(execute(store, run, new.bound, quiet, replies), store)


class _InterruptOnly(Observer):
    """The user's run has not started, so its observer only gets the chance to interrupt."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer

    def progressed(self, verdicts: dict[Verdict, int]) -> None:
        self._observer.progressed(dict.fromkeys(verdicts, 0))
