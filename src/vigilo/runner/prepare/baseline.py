"""The run that a new one will be compared with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from vigilo.model.comparison import CaseOutcome, Comparison
from vigilo.model.errors import InputError, Problem
from vigilo.model.labels import NO_BASELINE
from vigilo.model.profile import Profile
from vigilo.model.run import BaselineIdentity, CaseFilter, DatasetIdentity, RunDocument
from vigilo.policy.comparison.pairing import Match, OnPair, Pairing, as_if_rescored, matches
from vigilo.policy.comparison.regression import foresee
from vigilo.policy.gate.known_failures import KnownFailures
from vigilo.policy.gate.rules import policy_of
from vigilo.policy.identity import case_digests, labels_read, with_labels_of
from vigilo.policy.wording import counted
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.runner.prepare.past_runs import PastRun, find_run
from vigilo.store.engine.database import Store
from vigilo.store.rows import PlannedCase
from vigilo.support.spool import Spool
from vigilo.support.timings import now


@dataclass(frozen=True, slots=True)
class Baseline:
    identity: BaselineIdentity
    all_outcomes: Iterable[CaseOutcome]
    to_rescore: PastRun | None = None
    """With `--rescore-baseline`, this has the replies that are still to be held to the new run's checks."""

    def outcomes(self, *, redact: bool) -> Iterator[CaseOutcome]:
        """A run in summary mode keeps no more of its baseline than of itself."""
        return (each._replace(tags=[], reply_preview=None) if redact else each for each in self.all_outcomes)

    def needs_digests(self, dataset: DatasetIdentity) -> bool:
        return self.identity.dataset_hash != dataset.dataset_hash

    def pair(
        self,
        outcomes: Iterable[CaseOutcome],
        trials: int,
        case_filter: CaseFilter | None,
        *,
        redact: bool = False,
        on_pair: OnPair | None = None,
        dataset_keys: Iterable[str] = (),
        known: KnownFailures,
    ) -> Pairing:
        """`outcomes` are the run's, in order of case id."""
        matched = matches(self.outcomes(redact=redact), outcomes, Spool(Match))
        if self.to_rescore:
            matched = (as_if_rescored(each, trials) for each in matched)
        return Pairing(matched, trials, case_filter, self.identity.filter, on_pair, dataset_keys, known)

    def foresee(self, outcomes: Iterable[CaseOutcome], profile: Profile, case_filter: CaseFilter | None) -> Comparison:
        """How a run of these cases would pair, whatever their verdicts."""
        pairing = self.pair(outcomes, profile.defaults.trials, case_filter, known=KnownFailures(profile.gate, now()))
        return foresee(pairing, baseline_run_id=self.identity.run_id, policy=policy_of(profile.gate))


def identity_of(run: RunDocument) -> BaselineIdentity:
    is_partial = run.expected_execution_count // run.trials < run.dataset.case_count
    return BaselineIdentity(
        run_id=run.run_id,
        vigilo_version=run.vigilo_version,
        dataset_hash=run.dataset.dataset_hash,
        filter=run.filter if is_partial else None,
    )


def resolve_baseline(
    store: Store,
    name: str | None,
    profile: Profile,
    dataset: DatasetIdentity,
    source: PastRun | None = None,
    *,
    rescore: bool = False,
) -> Baseline | None:
    """`dataset` is the new run's, and `source` the run that a retry or a rescore takes its replies from."""
    if name is None and profile.gate and profile.gate.baseline:
        remedy = "Give `--baseline` a run or an exported file. For a first run, give `--baseline none`."
        raise InputError(Problem("the profile has `gate.baseline`, and no baseline was given", remedy))
    if name is None and rescore:
        raise InputError(Problem("no baseline was given", "Give `--baseline` too.", file="--rescore-baseline"))
    if name is None or name == NO_BASELINE:
        return None
    past = find_run(store, name)
    if source:
        require_other_replies(past, source)
    require_comparable(past, profile.defaults.trials)
    if rescore:
        past.require_unredacted("Leave out `--rescore-baseline`, or take a baseline with `persistence.mode: full`.")
    return Baseline(identity_of(past.document), past.copy_outcomes(dataset.dataset_hash), past if rescore else None)


def require_other_replies(baseline: PastRun, run: PastRun) -> None:
    if baseline.shares_replies_with(run):
        message = f"run {baseline.document.short_id} holds the very replies that are to be judged, so it is no baseline"
        remedy = "Name a run that called the agent separately. A retry or a rescore keeps the replies of its source."
        raise InputError(Problem(message, remedy))


def require_comparable(past: PastRun, trials: int) -> None:
    past.require_completed()
    theirs = past.document.trials
    if theirs != trials:
        message = f"the baseline {past.document.short_id} has {counted(theirs, 'trial')} a case, and the run {trials}"
        raise InputError(Problem(message, f"Run with `--trials {theirs}`, or choose a baseline with {trials}."))


def planned_outcomes(cases: Iterable[PlannedCase], bound: BoundProfile, *, with_digests: bool) -> Spool[CaseOutcome]:
    """Cases that are yet to be run, in order of id, as a pairing needs them."""
    read = [labels_read(binding.config for binding in each.plan.bindings) for each in bound.plans]
    agent, trials = bound.profile.agent, bound.profile.defaults.trials
    outcomes = Spool(CaseOutcome)
    for number, case in enumerate(cases):
        outcomes[case.case_id] = CaseOutcome(
            case_id=case.case_id,
            case_name=case.case_name,
            case_hash=case.blob.case_hash,
            plan_hash=case.own_checks.plan_hash or bound.plans[case.plan_number].snapshot.plan_hash,
            position=number * trials,
            passes=0,
            errored=False,
            dimension_scores={},
            tags=[],
            tag_digests=case.tag_digests,
            cause=None,
            reply_preview=None,
            digests=case_digests(case.blob.to_case(), with_labels_of(case.own_checks.checks, read[case.plan_number]))
            if with_digests
            else None,
            cost=0.0 if agent.pricing else None,
            latencies=[None if agent.recorded else 0.0] * trials,
        )
    return outcomes
