"""What a response's status means: an answer, a failure, or a request to slow down."""

import math
import re
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from vigilo.model.jsonvalue import Json, as_list, as_text
from vigilo.targets.base import CallError
from vigilo.targets.replies.failures import error_fields, error_message, raise_if_out_of_quota

_PHRASES = {status.value: status.phrase for status in HTTPStatus} | {529: "Overloaded"}

_HINTS = {
    401: "check the credential in `http.headers`",
    403: "check the credential in `http.headers`, and what it may use",
    404: "check the path in `http.url`, and the model's name",
    405: "check `http.method` and the path in `http.url`",
}

# Anthropic gives these no code of their own.
_UNPAID = re.compile("credit balance is too low|reached your specified .{0,30}usage limits")
_BUSY = re.compile("overloaded|high demand|^Loading model$", re.IGNORECASE)


def status_name(status: int) -> str:
    return f"HTTP {status} {_PHRASES.get(status, '')}".rstrip()


def raise_unless_back_pressure(status: int, headers: Mapping[str, str], body: Json) -> None:
    """Takes a response that is no success, and returns only if it asks for the call to be sent again later."""
    is_final = headers.get("x-should-retry", "").lower() == "false"
    _raise_if_locked_out(status, body, is_final)
    if not is_final and _is_back_pressure(status, headers, body):
        return
    hint = "redirects are not followed, so put the final address in `http.url`" if 300 <= status < 400 else None
    hint = hint or _HINTS.get(status) or ("the server says not to try again" if is_final else None)
    message = f"{status_name(status)}: {hint}" if hint else status_name(status)
    raise CallError("rejected" if is_final else "http_status", message, body)


def _raise_if_locked_out(status: int, body: Json, is_final: bool) -> None:
    raise_if_out_of_quota(body, status)
    name, said = status_name(status), error_message(body)
    if status == 402 or (status == 400 and _UNPAID.search(said)) or (status == 429 and is_final):
        raise CallError("quota", f"the account is out of credit or quota ({name}): check its plan and billing", body)
    if status == 429 and "PerDay" in as_text(_google_details(body, "violations")):
        raise CallError("quota", f"the day's quota is used up ({name}): try tomorrow, or change the plan", body)
    if status == 400 and ("API_KEY_INVALID" in _google_details(body, "reason") or "API key not valid" in said):
        raise CallError("invalid_key", f"the API key is not valid ({name}): {_HINTS[401]}", body)


def _google_details(body: Json, key: str) -> list[Json]:
    """Gives what each of an error's `details` has under the key. Google's APIs keep the particulars there."""
    return [each[key] for each in as_list(error_fields(body).get("details")) if isinstance(each, dict) and key in each]


def is_filtered(status: int, body: Json) -> bool:
    """Whether Azure's content filter turned the prompt away, which is the model's refusal and no fault."""
    return status == 400 and error_fields(body).get("code") == "content_filter"


def why_no_answer(status: int, *, knows_when_done: bool, is_stored: bool = False) -> str | None:
    """Says why a status of success promises less than a whole answer, if it does."""
    if status == 202 and not knows_when_done:
        remedy = "call an endpoint that waits for the answer, or say in `response.ok_when` how to know one"
        if is_stored:
            remedy = "a rescore cannot change that, so make a new run with `vigilo run test`"
        return f"{status_name(status)} means that the work is not done: {remedy}"
    if status == 206:
        return f"{status_name(status)} is only part of a reply: remove any `Range` from `http.headers`"
    return None


def _is_back_pressure(status: int, headers: Mapping[str, str], body: Json) -> bool:
    if status != 503:
        return status in (429, 529)
    return "Retry-After" in headers or "retry-after-ms" in headers or bool(_BUSY.search(error_message(body)))


def requested_wait(headers: Mapping[str, str], body: Json = None) -> float | None:
    """The seconds that the server asks us to wait, if it says so intelligibly."""
    if (milliseconds := _duration(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    value = headers.get("Retry-After") or "".join(map(as_text, _google_details(body, "retryDelay")[:1])).rstrip("s")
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
