"""Turns an execution's progress into what is stored, redacting it first."""

from collections.abc import Sequence
from dataclasses import replace

from vigilo.model.attempt import Attempt
from vigilo.model.execution import NEVER_CALLED
from vigilo.model.jsonvalue import Json, dump, shorten
from vigilo.model.output import spell_call
from vigilo.model.usage import Usage
from vigilo.policy.redaction import SUMMARY_MARKER
from vigilo.policy.scoring import Score
from vigilo.store.pending import Job
from vigilo.store.recording import Step

PREVIEW_LENGTH = 300

_REDACTED = dump(SUMMARY_MARKER)


def preview(text: str | None, structured: Json, tool_calls: Json) -> str:
    """Enough of a reply to set it beside another run's."""
    shown = text or ("" if structured is None else dump(structured))
    if tool_calls:
        shown = f"{', '.join(map(spell_call, tool_calls))} {shown}".rstrip()
    return shorten(shown, PREVIEW_LENGTH)


def no_reply(attempts: Sequence[Attempt]) -> Score:
    cause = attempts[-1].error if attempts else NEVER_CALLED
    return Score("error", cause, None, {}, [], False, 0, [])


def step(job: Job, score: Score | None, judge_usage: Usage, *, redact: bool) -> Step:
    """Takes over the job's unsaved attempts."""
    attempts, reply, earlier_count = job.unsaved, job.reply, job.attempt_count
    job.unsaved = []
    job.attempt_count += len(attempts)
    actual = shown = None
    if redact:
        actual = _REDACTED if reply else None
        attempts = [each if each.error_body is None else replace(each, error_body=SUMMARY_MARKER) for each in attempts]
    elif reply:
        actual, shown = dump(reply), preview(reply.text, reply.structured, reply.tool_calls)
    return Step(
        position=job.position,
        earlier_attempt_count=earlier_count,
        attempts=attempts,
        usage=job.usage,
        latency_ms=job.latency_ms,
        actual=actual,
        reply_preview=shown,
        score=score,
        judge_usage=judge_usage,
    )
