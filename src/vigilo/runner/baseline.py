"""The run that a new one will be compared with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from vigilo.model.comparison import CaseOutcome
from vigilo.model.errors import InputError, Problem
from vigilo.model.profile import Profile
from vigilo.model.run import RunDocument
from vigilo.policy.wording import counted
from vigilo.runner.past import NO_BASELINE, PastRun, find_run
from vigilo.store.database import Store


@dataclass(frozen=True, slots=True)
class Baseline:
    run_id: str
    all_outcomes: Iterable[CaseOutcome]

    def outcomes(self, *, redact: bool) -> Iterator[CaseOutcome]:
        """A run in summary mode keeps no more of its baseline than of itself."""
        return (each._replace(tags=[], reply_preview=None) if redact else each for each in self.all_outcomes)


def resolve_baseline(
    store: Store, name: str | None, profile: Profile, source: RunDocument | None = None
) -> Baseline | None:
    """`source` is the run that a retry or a rescore takes its replies from."""
    if name is None and profile.gate and profile.gate.baseline:
        remedy = "Give `--baseline` a run or an exported file. For a first run, give `--baseline none`."
        raise InputError(Problem("the profile has `gate.baseline`, and no baseline was given", remedy))
    if name is None or name == NO_BASELINE:
        return None
    past = find_run(store, name)
    if source and source.run_id == past.document.run_id:
        message = f"the new run has the very replies of run {source.short_id}, so that run cannot be its baseline"
        raise InputError(Problem(message, "Name another run.", file="--baseline"))
    require_comparable(past, profile.defaults.trials)
    return Baseline(past.document.run_id, past.copy_outcomes())


def require_comparable(past: PastRun, trials: int) -> None:
    past.require_completed()
    theirs = past.document.trials
    if theirs != trials:
        message = f"the baseline {past.document.short_id} has {counted(theirs, 'trial')} a case, and the run {trials}"
        raise InputError(Problem(message, f"Run with `--trials {theirs}`, or choose a baseline with {trials}."))
