"""From whatever went wrong in an attempt to its record."""

from vigilo.model.attempt import Attempt, FailureKind
from vigilo.model.jsonvalue import Json, as_text, shorten
from vigilo.model.limits import MAX_ERROR_BODY_CHARS
from vigilo.support.secrets import Secrets
from vigilo.targets.base import CallError, Meter
from vigilo.targets.request_templates import RequestError


def as_call_error(error: Exception, meter: Meter) -> CallError:
    if isinstance(error, CallError):
        return error
    if isinstance(error, RequestError):
        return CallError("bad_request", str(error), error.detail)
    message = f"the call went wrong in an unforeseen way ({type(error).__name__})"
    return CallError("bad_reply" if meter.http_status else "bad_request", message, str(error))


def indirect_failure(kind: FailureKind, summary: str, cause: CallError, meter: Meter) -> CallError:
    """Gives the error for a failed call that was not the agent's. `meter` is that call's."""
    error = CallError(kind, f"{summary}: {cause}", cause.body)
    error.cause_kind, error.http_status = cause.kind, meter.http_status
    return error


def record_failure(attempt: Attempt, error: CallError, secrets: Secrets) -> None:
    attempt.status, attempt.error_kind, attempt.error = "failed", error.kind, str(error)
    attempt.error_body, attempt.first_token_ms = shown_body(error, secrets), None
    if error.cause_kind:
        attempt.cause_kind, attempt.http_status = error.cause_kind, error.http_status


def shown_body(error: CallError, secrets: Secrets) -> Json:
    # The body is scrubbed before it is shortened, or the cut could leave half a secret.
    body = secrets.scrub_error(error.body)
    return shorten(text, MAX_ERROR_BODY_CHARS) if len(text := as_text(body)) > MAX_ERROR_BODY_CHARS else body
