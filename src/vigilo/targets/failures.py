"""Why a call gave no answer, and which statuses only ask us to slow down."""

import math
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from vigilo.model.attempt import FailureKind
from vigilo.model.jsonvalue import Json

_PHRASES = {status.value: status.phrase for status in HTTPStatus} | {529: "Overloaded"}
_HINTS = {
    401: "check the credential in `http.headers`",
    403: "check the credential in `http.headers`, and what it may use",
    404: "check the path in `http.url`, and the model's name",
    405: "check `http.method` and the path in `http.url`",
}
# OpenAI's and Anthropic's narrower codes. An agent may use such words for one case's trouble, so the status must agree.
_SPENDING_CODES = (
    "api_key_spend_limit_exceeded",
    "billing_error",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
)
REPORT_KEYS = {"error", "code", "status", "success", "message", "msg", "detail", "reason", "request_id"}


class CallError(Exception):
    """Ends an attempt. The message is in Vigilo's own words; what the server said goes in `body`."""

    def __init__(self, kind: FailureKind, message: str, body: Json = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.body = body


def status_name(status: int) -> str:
    return f"HTTP {status} {_PHRASES.get(status, '')}".rstrip()


def status_error(status: int, body: Json) -> CallError:
    hint = "redirects are not followed, so put the final address in `http.url`" if 300 <= status < 400 else None
    hint = hint or _HINTS.get(status)
    return CallError("http_status", f"{status_name(status)}: {hint}" if hint else status_name(status), body)


def why_no_answer(status: int, *, knows_when_done: bool) -> str | None:
    """For the statuses of success that promise less than a whole answer."""
    if status == 202 and not knows_when_done:
        remedy = "call an endpoint that waits for the answer, or say in `response.ok_when` how to know one"
        return f"{status_name(status)} means that the work is not done: {remedy}"
    if status == 206:
        return f"{status_name(status)} is only part of a reply: remove any `Range` from `http.headers`"
    return None


def raise_if_out_of_quota(body: Json, status: int = 200) -> None:
    error = _error_in(body)
    details = error.get("details")
    given = (error.get("type"), error.get("code"), details.get("error_code") if isinstance(details, dict) else None)
    for code in ("insufficient_quota", *(_SPENDING_CODES if status in (402, 429) else ())):
        if code in given:
            raise CallError("quota", f"the account is out of quota ({code}): check its plan and billing", body)


def is_back_pressure(status: int, headers: Mapping[str, str], body: Json) -> bool:
    if status != 503:
        return status in (429, 529)
    return "Retry-After" in headers or "retry-after-ms" in headers or _error_in(body).get("message") == "Loading model"


def requested_wait(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, if it says so intelligibly."""
    if (milliseconds := _duration(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    value = headers.get("Retry-After", "")
    if (seconds := _duration(value)) is not None:
        return seconds
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())


def _duration(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None


def reported_error(body: Json) -> Json:
    """What the body says went wrong, or None."""
    if isinstance(body, list) and len(body) == 1 and isinstance(body[0], dict) and len(body[0]) == 1:
        body = body[0]  # Gemini puts its error in a list
    error = body.get("error") if isinstance(body, dict) else None
    # `{"estimate": 5, "error": 0.1}` is an answer, but `{"error": 503, "message": "busy"}` is none.
    is_measurement = type(error) in (int, float) and not body.keys() <= REPORT_KEYS
    return error if error and not is_measurement else None


def _error_in(body: Json) -> Mapping[str, Json]:
    error = reported_error(body)
    return error if isinstance(error, dict) else {"code": error}
