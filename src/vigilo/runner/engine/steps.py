"""Turns an execution's progress into what is stored. Every result passes here, to be redacted and rid of secrets."""

from collections.abc import Sequence
from dataclasses import replace

from vigilo.model.attempt import Attempt
from vigilo.model.execution import NEVER_CALLED
from vigilo.model.jsonvalue import Json, dump, shorten
from vigilo.model.output import spell_call
from vigilo.policy.redaction import SUMMARY_MARKER
from vigilo.policy.scoring.verdict import Score
from vigilo.store.read.pending import Job
from vigilo.store.write.recording import Step
from vigilo.support.secrets import Secrets

PREVIEW_LENGTH = 300

_REDACTED = dump(SUMMARY_MARKER)
# Gates look results up by these, which hold only Vigilo's words and the profile's.
_IDENTIFIERS = frozenset(
    {"attempt_id", "error_kind", "empty_paths", "verdict", "status", "binding_id", "dimension", "dimension_scores"}
)


def preview(text: str | None, structured: Json, tool_calls: Json) -> str:
    """Enough of a reply to set it beside another run's."""
    shown = text or ("" if structured is None else dump(structured))
    if tool_calls:
        shown = f"{', '.join(map(spell_call, tool_calls))} {shown}".rstrip()
    return shorten(shown, PREVIEW_LENGTH)


def no_reply(attempts: Sequence[Attempt]) -> Score:
    cause = attempts[-1].error if attempts else NEVER_CALLED
    return Score("error", cause, None, {}, [], False, 0, [])


def step(job: Job, score: Score | None, secrets: Secrets, *, redact: bool) -> Step:
    """Takes over the job's unsaved attempts."""
    attempts, reply, earlier_count = job.unsaved, job.reply, job.attempt_count
    job.unsaved = []
    job.attempt_count += len(attempts)
    reply = secrets.scrub(reply)
    attempts, score = secrets.scrub_records([attempts, score], _IDENTIFIERS)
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
        judge_usage=job.judge_usage,
        replaces_results=bool(job.earlier_results),
    )
