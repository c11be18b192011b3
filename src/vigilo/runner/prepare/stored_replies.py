"""What a rescore takes from an earlier run: its replies, and perhaps its judges' findings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from vigilo.model.attempt import Attempt, Usage
from vigilo.model.checks import JUDGE_REF
from vigilo.model.errors import InputError, Problem
from vigilo.model.execution import Execution
from vigilo.model.finding import Evaluation
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.review import Label
from vigilo.policy.identity import judgement_key
from vigilo.policy.redaction import is_redacted
from vigilo.policy.retry import stands
from vigilo.policy.scoring.verdict import earlier_findings
from vigilo.runner.prepare.past_runs import PastRun, case_of
from vigilo.support.spool import Spool


class StoredReply(NamedTuple):
    actual: JsonObject | None
    attempts: list[Attempt]
    usage: Usage
    latency_ms: float | None
    judgements: list[tuple[str, Evaluation]]
    """The judges' findings that may be kept, each after its `judgement_key`."""
    judge_usage: Usage
    """It goes with any finding that is kept, so that keeping them is no way to pass `max_cost`."""
    labels: list[Label]
    is_drawn: bool

    @classmethod
    def of(cls, execution: Execution, *, reuse: bool) -> "StoredReply":
        if is_redacted(execution.actual):
            message = f"the reply to case {execution.title} was redacted by `persistence.mode: summary`"
            raise InputError(Problem(message, "Run it again with `persistence.mode: full`."))
        execution = _failed_if_no_answer(execution)
        judgements = list(_judgements(execution)) if reuse else []
        measures = (execution.usage, execution.latency_ms)
        reviewed = (execution.labels, execution.is_drawn)
        return cls(execution.actual, execution.attempts, *measures, judgements, execution.judge_usage, *reviewed)


def stored_replies(
    past: PastRun, moves: Mapping[int, int] | None, *, reuse: bool, with_judge_usage: bool = True
) -> Spool[StoredReply]:
    """Gives a run's replies by position. `moves` picks cases by number, and gives each its number in the new run."""
    replies = Spool(StoredReply)
    trials = past.document.trials
    for execution in past.executions():
        number, trial = divmod(execution.position, trials)
        if (moved := number if moves is None else moves.get(number)) is not None:
            reply = StoredReply.of(execution, reuse=reuse)
            replies[moved * trials + trial] = reply if with_judge_usage else reply._replace(judge_usage=Usage())
    return replies


def moves_to(sources: Mapping[int, int]) -> dict[int, int]:
    """Gives the `moves` for a run of only some cases. `sources` has their numbers, each with that in the source."""
    return {sources[number]: moved for moved, number in enumerate(sorted(sources))}


def _failed_if_no_answer(execution: Execution) -> Execution:
    """The first release took some failed calls for replies, which a check that forbids something would pass."""
    from vigilo.attempt.failures import record_failure
    from vigilo.support.secrets import Secrets
    from vigilo.targets.replies.stored import overlooked_failure

    if not (execution.actual and execution.attempts):
        return execution
    if not (failure := overlooked_failure(execution.actual, execution.attempts[-1].http_status)):
        return execution
    last = replace(execution.attempts[-1])
    # What was stored has lost its secrets already.
    record_failure(last, failure, Secrets({}))
    attempts = [*execution.attempts[:-1], last]
    return replace(execution, actual=None, attempts=attempts, latency_ms=None, labels=[], is_drawn=False)


def _judgements(execution: Execution) -> Iterator[tuple[str, Evaluation]]:
    if not execution.actual:
        return
    # A judge's finding blocks only if its binding does, which the new profile decides.
    results = (replace(each, blocking=False) for each in execution.evaluator_results if each.ref == JUDGE_REF)
    found = earlier_findings(results, truncated=execution.actual["metadata"].get("truncated") is True)
    for binding in execution.evaluator_manifest:
        if (evaluation := found.get(binding["id"])) and stands(evaluation):
            yield judgement_key(binding, case_of(execution)), evaluation
