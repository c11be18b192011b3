"""Turns whatever an evaluator did into findings that can be scored and stored."""

import json
import traceback
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import get_args

from pydantic_core import to_jsonable_python

from vigilo.model.finding import FLOAT_NOISE, Evaluation, Finding, FindingStatus, Severity
from vigilo.model.jsonvalue import Json, repaired, shorten, well_formed

MAX_FINDINGS = 10_000
MAX_REASON_CHARS = 500
MAX_EVIDENCE_CHARS = 64_000

_STATUSES = get_args(FindingStatus)
_SEVERITIES = (None, *get_args(Severity))


def errored(reason: str, **evidence: Json) -> Evaluation:
    return Evaluation([Finding(status="error", reason=reason, evidence=plain(evidence or None))])


def raised(error: BaseException) -> Evaluation:
    """The exception's text may quote the case or the reply, so only its type is in the reason."""
    if isinstance(error, SystemExit):
        reason = "the evaluator called sys.exit"
    else:
        reason = f"the evaluator raised {type(error).__name__}"
    below_vigilo = error.__traceback__.tb_next if error.__traceback__ else None
    trace = "".join(traceback.format_exception(type(error), error, below_vigilo))
    return errored(reason, detail=one_line(error), traceback=shorten(trace, 8000))


def one_line(error: BaseException) -> str:
    return shorten(" ".join("".join(traceback.format_exception_only(error)).split()), 500)


def checked(returned: object) -> Evaluation:
    """Clean copies of the findings that an evaluator returned, or one error if any of them is unusable."""
    findings = list(returned) if isinstance(returned, list | tuple) else [returned]
    if returned is None or not findings:
        return errored("the evaluator returned no findings")
    if len(findings) > MAX_FINDINGS:
        return errored(f"the evaluator returned more than {MAX_FINDINGS:,} findings")
    cleaned = []
    for finding in findings:
        if not isinstance(finding, Finding):
            return errored(f"the evaluator returned a value of type {type(finding).__name__}, not a Finding")
        if flaw := _flaw(finding):
            what, value = flaw
            return errored(f"the evaluator gave {what}", detail=f"It gave {shorten(repr(value), 200)}.")
        cleaned.append(_cleaned(finding))
    return Evaluation(cleaned)


def plain(evidence: object) -> Json:
    """Any value as JSON of a size fit to store. NaN, and objects that JSON lacks, become text."""
    if evidence is None:
        return None
    try:
        text = _ENCODER.encode(evidence)
        value = repaired(_DECODER.decode(text))
    except (TypeError, ValueError, RecursionError) as error:
        return {"detail": well_formed(f"The evidence is not JSON: {one_line(error)}")}
    if len(text) <= MAX_EVIDENCE_CHARS:
        return value
    if isinstance(value, dict) and len(value) <= 16:
        return {shorten(key, 100): _cut(item, MAX_EVIDENCE_CHARS // 16) for key, item in value.items()}
    return _cut(value, MAX_EVIDENCE_CHARS)


def _cut(value: Json, limit: int) -> Json:
    text = value if isinstance(value, str) else _ENCODER.encode(value)
    return value if len(text) <= limit else shorten(text, limit)


_ENCODER = json.JSONEncoder(default=partial(to_jsonable_python, fallback=str), ensure_ascii=False)
_DECODER = json.JSONDecoder(parse_constant=str)


def _flaw(finding: Finding) -> tuple[str, object] | None:
    if finding.status not in _STATUSES:
        return "an unknown status", finding.status
    score: object = finding.score
    is_number = isinstance(score, float | int | Real | Decimal)
    if score is not None and not (is_number and -FLOAT_NOISE < float(score) < 1 + FLOAT_NOISE):  # type: ignore[arg-type]
        return "a score that is not a number from 0 to 1", score
    if finding.severity not in _SEVERITIES:
        return "an unknown severity", finding.severity
    for name in ("reason", "dimension", "failure_category"):
        if not isinstance(text := getattr(finding, name), str | None):
            return f"a {name} that is not text", text
    return None


def _cleaned(finding: Finding) -> Finding:
    score = finding.score if finding.status in ("passed", "failed") else None
    return Finding(
        # The lookups replace a subclass of str, such as the user's own enum, which Vigilo's process could not import.
        status=_STATUSES[_STATUSES.index(finding.status)],
        severity=_SEVERITIES[_SEVERITIES.index(finding.severity)],
        score=None if score is None else min(max(float(score), 0.0), 1.0),
        reason=_label(finding.reason),
        evidence=plain(finding.evidence),
        blocking=bool(finding.blocking),
        dimension=_label(finding.dimension),
        failure_category=_label(finding.failure_category),
    )


def _label(text: str | None) -> str | None:
    return None if text is None else well_formed(shorten(str.__str__(text), MAX_REASON_CHARS))
