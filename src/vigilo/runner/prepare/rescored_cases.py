"""The cases of a rescore, with their replies: its source's own, or those of an edited dataset."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from vigilo.loading.profile import LoadedProfile
from vigilo.model.case import CheckedCase
from vigilo.model.comparison import CaseOutcome
from vigilo.model.errors import Problem, Problems
from vigilo.model.execution import Execution
from vigilo.model.run import CaseFilter, DatasetIdentity, RunDocument
from vigilo.policy.comparison.pairing import Match, asks_the_same, can_be_rescored, matches
from vigilo.policy.gate.known_failures import KnownFailureCheck
from vigilo.policy.selection import Selection
from vigilo.policy.wording import counted
from vigilo.runner.prepare.baseline import planned_outcomes
from vigilo.runner.prepare.past_runs import PastRun, case_of
from vigilo.runner.prepare.planner import Planner
from vigilo.runner.prepare.request import Request, check_max_spend
from vigilo.runner.prepare.stored_replies import StoredReply, moves_to, stored_replies
from vigilo.runner.prepare.validation import read_cases
from vigilo.store.rows import PlannedCase
from vigilo.store.write import creation
from vigilo.support.spool import Spool
from vigilo.targets.recorded import was_read_from

_OPTION = "--dataset-file"


@dataclass(frozen=True, slots=True, kw_only=True)
class Rescore:
    source: str
    request: Request
    """If it names no dataset, the cases are the source's."""
    reuse: bool


class RescoredCases(NamedTuple):
    dataset: DatasetIdentity
    case_count: int
    planned: Spool[PlannedCase]
    replies: Spool[StoredReply]
    add: Callable[[Connection], None]
    """This stores the cases that the store may lack."""


def own_cases(
    past: PastRun, asked: Rescore, loaded: LoadedProfile, planner: Planner, problems: Problems
) -> RescoredCases:
    """Raises InputError with their problems and the earlier ones."""
    source, known = past.document, KnownFailureCheck(loaded.profile.gate)
    planned = Spool(PlannedCase)
    replies = Spool(StoredReply)
    for execution in past.executions():
        replies[execution.position] = StoredReply.of(execution, reuse=asked.reuse)
        if execution.trial == 1:
            known.see(execution.case_id, execution.case_name)
            checked = CheckedCase.of(case_of(execution), checks=execution.case_checks)
            if case := planner.plan(checked, execution.case_hash, partial(_in_run, source, execution)):
                planned[execution.position] = case
    count = source.expected_execution_count // source.trials
    # A filtered run does not have every case that the list may name.
    problems.extend(known.problems() if count == source.dataset.case_count else (), loaded.locate)
    problems.extend(check_max_spend(asked.request.max_spend, planner.bound, calls_agent=False))
    problems.raise_if_any()
    add = partial(creation.add_blobs, blobs=(case.blob for case in planned))
    return RescoredCases(source.dataset, count, planned, replies, add)


def edited_cases(
    past: PastRun, asked: Rescore, loaded: LoadedProfile, planner: Planner, problems: Problems
) -> RescoredCases:
    """Gives the dataset's cases that the source ran. Each other one must be outside the source's filter."""
    source, trials = past.document, past.document.trials
    validated = read_cases(asked.request, past.store, loaded, planner, problems, calls_agent=False)
    # A sample is drawn by id, and an edit changes a derived one, so a case that has no reply may not have been drawn.
    is_sample = source.filter and source.filter.sample_cutoff
    selection, dropped_count = Selection(source.filter or CaseFilter()), 0
    outcomes = planned_outcomes(validated.all_cases, validated.bound, with_digests=True)
    sources: dict[int, int] = {}
    refused = Spool(Problem)
    for before, after in matches(past.outcomes(None), outcomes, Spool(Match)):
        if after is None:
            dropped_count += 1
        elif before and can_be_rescored(before, after, trials):
            sources[after.position // trials] = before.position // trials
        elif before or (not is_sample and selection.admits(after.case_id, after.case_name, after.tag_digests)):
            refused[after.position] = _why_no_reply(before, after, source)

    planned = Spool(PlannedCase)
    replies = stored_replies(past, moves := moves_to(sources), reuse=asked.reuse)
    for number, case in enumerate(validated.all_cases):
        if number not in sources:
            continue
        planned[number] = case
        actual = replies[moves[sources[number]]].actual if case.recorded_reply else None
        if actual and case.recorded_reply and not was_read_from(actual["raw"], case.recorded_reply):
            message = (
                f"{_title(number, case.case_id, case.case_name)} has another `reply` than in run {source.short_id}"
            )
            refused[number] = Problem(message, "To score the new replies, use `vigilo run test`.", file=_OPTION)
    problems.extend(refused)
    if not (sources or problems.count):
        problems.add(Problem(f"it has no case of run {source.short_id}", "Name that run's dataset.", file=_OPTION))
    problems.raise_if_any()
    if dropped_count:
        message = f"it lacks {counted(dropped_count, 'case')} of run {source.short_id}, which the rescore leaves out"
        problems.warn(Problem(message, "If none was meant to go, give every file of the dataset.", file=_OPTION))
    members = ((case.case_id, case.blob) for case in validated.all_cases)
    add = partial(creation.add_version, dataset=validated.dataset, members=members)
    return RescoredCases(validated.dataset, len(sources), planned, replies, add)


def _title(number: int, case_id: str, case_name: str | None) -> str:
    return f"case number {number + 1:,} ({case_name or case_id})"


def _why_no_reply(before: CaseOutcome | None, after: CaseOutcome, source: RunDocument) -> Problem:
    case = _title(after.position // source.trials, after.case_id, after.case_name)
    if before and asks_the_same(before, after):
        remedy = f"Get one with `vigilo run retry {source.short_id}`, and rescore that."
        return Problem(f"{case} got no reply in run {source.short_id}", remedy, file=_OPTION)
    why = "has another `input`, `context` or `user` than" if before else "is not"
    remedy = "A rescore calls no agent. Undo the edit, or make a new run with `vigilo run test`."
    return Problem(f"{case} {why} in run {source.short_id}, so it has no stored reply", remedy, file=_OPTION)


def _in_run(run: RunDocument, execution: Execution, problem: Problem) -> Problem:
    return replace(problem, file=f"run {run.short_id}, case {execution.title}")
