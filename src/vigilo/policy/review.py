"""Which executions people are asked to label, and what their labels say of the verdicts and the pass rate."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from heapq import nsmallest
from itertools import takewhile
from typing import Any, NamedTuple

from blake3 import blake3

from vigilo.model.execution import Execution
from vigilo.model.finding import reaches
from vigilo.model.review import BindingAgreement, Candidate, Confusion, LabelledExecution, Review
from vigilo.model.run import ExitCode, RunDocument
from vigilo.policy.statistics import wilson_interval


class Grades(NamedTuple):
    """Says of one execution whether each side passed it."""

    vigilo: bool
    reviewer: bool


class Estimate(NamedTuple):
    rate: float
    low: float
    high: float


def _rank(candidate: Candidate) -> bytes:
    """A reply's id is random, so it gives one random order that holds in every run with that reply.

    It is hashed because the agent sees it, and may choose how to answer by its digits.
    """
    return blake3(candidate.reply_id.encode()).digest(16)


def first_drawn(candidates: Iterable[Candidate], size: int) -> list[Candidate]:
    """Gives a random draw, in its order. A larger size gives the same executions first."""
    return nsmallest(size, candidates, key=_rank)


def current_draw(candidates: Sequence[Candidate]) -> list[int]:
    """Gives the positions in the draw so far, in its order.

    A retry or a rescore may decide an execution that had errored. It joins the draw if its rank would have put it
    there, since a draw that could never hold it would not be of the whole run.
    """
    last = max((_rank(each) for each in candidates if each.is_drawn), default=b"")
    return [each.position for each in sorted((each for each in candidates if _rank(each) <= last), key=_rank)]


def corrected_rate(passed_share: float, failed_share: float, drawn: Sequence[Grades]) -> Estimate:
    """Estimates the share that reviewers would pass, from their pass rate within each of Vigilo's two verdicts.

    The two Wilson intervals are joined by the method of variance estimates recovery. Unlike a normal interval, it
    keeps its coverage when the draw shows few mistakes or none.
    """
    rate, below, above = 0.0, [], []
    for share, verdict in ((passed_share, True), (failed_share, False)):
        labels = [each.reviewer for each in drawn if each.vigilo == verdict]
        within = sum(labels) / len(labels) if labels else float(verdict)
        low, high = wilson_interval(within, len(labels)) if labels else (0, 1)
        rate += share * within
        below.append(share * (within - low))
        above.append(share * (high - within))
    return Estimate(rate, max(rate - math.hypot(*below), 0.0), min(rate + math.hypot(*above), 1.0))


def confusion_of(grades: Sequence[Grades]) -> Confusion:
    return Confusion(
        both_pass=grades.count(Grades(vigilo=True, reviewer=True)),
        both_fail=grades.count(Grades(vigilo=False, reviewer=False)),
        only_vigilo_pass=grades.count(Grades(vigilo=True, reviewer=False)),
        only_reviewer_pass=grades.count(Grades(vigilo=False, reviewer=True)),
    )


def cohens_kappa(confusion: Confusion) -> float | None:
    both_pass, both_fail, only_vigilo, only_reviewer = astuple(confusion)
    by_chance = (both_pass + only_vigilo) * (both_fail + only_vigilo)
    by_chance += (both_pass + only_reviewer) * (both_fail + only_reviewer)
    return 2 * (both_pass * both_fail - only_vigilo * only_reviewer) / by_chance if by_chance else None


def review(run: RunDocument, draw: Sequence[int], labelled: Iterable[Execution]) -> Review:
    """`draw` is what `current_draw` gives, and `labelled` are the run's executions that have a label."""
    grades: dict[int, Grades] = {}
    by_binding: defaultdict[str, list[Grades]] = defaultdict(list)
    disagreements, disputed, may_be_fitted = [], [], False
    for execution in labelled:
        may_be_fitted |= any(each.created_at < run.created_at for each in execution.labels)
        listed = _listed(execution)
        is_passed = listed.label == "pass"
        if len({each.label for each in execution.labels}) > 1:
            disputed.append(listed)
        for binding_id, passes in _judgements(execution):
            by_binding[binding_id].append(Grades(passes, is_passed))
        if execution.verdict in ("passed", "failed"):
            grades[execution.position] = Grades(execution.verdict == "passed", is_passed)
            if (execution.verdict == "passed") != is_passed:
                disagreements.append(listed)

    estimate, used_count, is_exact = _estimate(run, draw, grades, may_be_fitted)
    return Review(
        **_agreement(list(grades.values())),
        run_id=run.run_id,
        evaluators=[BindingAgreement(**_agreement(some), binding_id=name) for name, some in by_binding.items()],
        pass_rate=run.summary.pass_rate if run.status == "completed" else None,
        corrected_pass_rate=estimate.rate if estimate else None,
        corrected_interval=[estimate.low, estimate.high] if estimate else None,
        is_exact=is_exact,
        drawn_count=len(draw),
        unlabelled_count=sum(position not in grades for position in draw),
        used_count=used_count,
        # A wrong pass is the mistake that ships, so those come first.
        disagreements=sorted(disagreements, key=lambda each: each.verdict != "passed"),
        disputed=disputed,
    )


def exit_code(found: Review, min_pass_rate: float) -> ExitCode:
    """The whole interval must reach the rate, so too few labels never pass."""
    if found.corrected_interval is None:
        return ExitCode.UNTRUSTWORTHY
    return ExitCode.PASSED if reaches(found.corrected_interval[0], min_pass_rate) else ExitCode.GATE_FAILED


def _listed(execution: Execution) -> LabelledExecution:
    return LabelledExecution(
        position=execution.position,
        case_id=execution.case_id,
        case_name=execution.case_name,
        trial=execution.trial,
        verdict=execution.verdict,
        label="pass" if all(each.label == "pass" for each in execution.labels) else "fail",
        labels=execution.labels,
    )


def _judgements(execution: Execution) -> Iterator[tuple[str, bool]]:
    """Gives each binding that judged the reply, and whether it passed it. An error or a note is no judgement."""
    results = execution.evaluator_results
    for binding_id in dict.fromkeys(each.binding_id for each in results):
        own = [each for each in results if each.binding_id == binding_id]
        statuses = {each.status for each in own}
        if "failed" in statuses:
            yield binding_id, False
        elif "error" not in statuses and any(each.score is not None for each in own):
            yield binding_id, True


def _agreement(grades: Sequence[Grades]) -> dict[str, Any]:
    confusion = confusion_of(grades)
    return {
        "labelled_count": len(grades),
        "agreement": (confusion.both_pass + confusion.both_fail) / len(grades) if grades else None,
        "kappa": cohens_kappa(confusion),
        "confusion": confusion,
    }


def _estimate(
    run: RunDocument, draw: Sequence[int], grades: Mapping[int, Grades], may_be_fitted: bool
) -> tuple[Estimate | None, int, bool]:
    """Gives the corrected rate, how many labels it rests on, and whether it is exact.

    Known failures are left out, as they are of the rate that is being corrected.
    """
    known = [each for each in run.summary.known_failures if not each.expired]
    excused = {each.position // run.trials for each in known}
    total = run.expected_execution_count - len(known) * run.trials
    passed = run.passed_execution_count - sum(each.passes for each in known)
    failed = run.failed_execution_count - sum(each.failures for each in known)
    if run.status != "completed" or not passed + failed:
        return None, 0, False
    counted = {position: each for position, each in grades.items() if position // run.trials not in excused}
    least = sum(each.reviewer for each in counted.values()) / total
    most = least + (passed + failed - len(counted)) / total
    if len(counted) == passed + failed:
        return Estimate(least, least, least), len(counted), True
    # People skip the hard cases, so what follows a gap is no longer a random draw.
    in_order = (position for position in draw if position // run.trials not in excused)
    used = [counted[position] for position in takewhile(counted.__contains__, in_order)]
    if not used:
        return None, 0, False
    estimate = corrected_rate(passed / total, failed / total, used)
    if may_be_fitted:
        reached = takewhile(lambda position: position in grades or position // run.trials in excused, draw)
        drawn = [grades[position] for position in reached if position in grades]
        estimate = _limited_by_plain_rate(estimate, (passed + failed) / total, drawn)
    if not least <= estimate.rate <= most:
        # Labels that the estimate could not use still say what the rate cannot be.
        estimate = Estimate(*(min(max(each, least), most) for each in estimate))
    return estimate, len(used), False


def _limited_by_plain_rate(estimate: Estimate, decided_share: float, drawn: Sequence[Grades]) -> Estimate:
    """Checks and known failures that were written after the labels fit the draw better than the rest of the run.

    The plain share of passes in the draw uses neither, so they cannot inflate it.
    """
    share = sum(each.reviewer for each in drawn) / len(drawn)
    plain = Estimate(*(decided_share * each for each in (share, *wilson_interval(share, len(drawn)))))
    return plain if estimate.rate > plain.high else estimate._replace(low=min(estimate.low, plain.low))
