"""What a response's status means: an answer, a failure, or a request to slow down."""

import math
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from vigilo.model.jsonvalue import Json
from vigilo.targets.base import CallError
from vigilo.targets.replies.failures import error_fields

_PHRASES = {status.value: status.phrase for status in HTTPStatus} | {529: "Overloaded"}

_HINTS = {
    401: "check the credential in `http.headers`",
    403: "check the credential in `http.headers`, and what it may use",
    404: "check the path in `http.url`, and the model's name",
    405: "check `http.method` and the path in `http.url`",
}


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


def is_back_pressure(status: int, headers: Mapping[str, str], body: Json) -> bool:
    if status != 503:
        return status in (429, 529)
    return (
        "Retry-After" in headers or "retry-after-ms" in headers or error_fields(body).get("message") == "Loading model"
    )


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
