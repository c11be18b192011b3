"""What a component returned, or why it stopped, as findings. One unusable part makes the whole of it one error."""

import math
import re
from fractions import Fraction
from typing import Any

from wasmtime import ExitTrap, WasmtimeError
from wasmtime.component import Record, Variant

from vigilo.evaluators.findings import checked, errored, plain
from vigilo.evaluators.wasm.limits import MAX_FINDINGS, MAX_MEMORY_BYTES, MAX_OUTPUT_BYTES
from vigilo.model.finding import Evaluation, Finding
from vigilo.model.jsonvalue import Json, parse, shorten
from vigilo.model.limits import MIB

_TOO_MUCH_OUTPUT = f"the evaluator returned more than {MAX_OUTPUT_BYTES // MIB} MiB"


class _BadOutputError(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        self.evaluation = errored(reason, detail=detail)


def evaluation_of(returned: Any) -> Evaluation:
    """wasmtime gives a `result` untagged: text is the error, and a record is the output."""
    if isinstance(returned, str):
        return errored("the evaluator returned an error", detail=shorten(returned, 2000))
    if len(returned.results) > MAX_FINDINGS:
        return errored(f"the evaluator returned more than {MAX_FINDINGS:,} findings")
    if _size(returned) > MAX_OUTPUT_BYTES:
        return errored(_TOO_MUCH_OUTPUT)
    try:
        evaluation = checked([_finding(vars(result)) for result in returned.results])
        metadata = _json_field(vars(returned), "metadata-json")
    except _BadOutputError as unusable:
        return unusable.evaluation
    identity = {name.replace("-", "_"): value for name, value in vars(returned.evaluator).items() if value}
    evaluation.extra = {"evaluator": plain(identity), "metadata": plain(metadata)}
    if any(tags := [result.tags for result in returned.results]):
        evaluation.extra["tags_by_finding"] = plain(tags)
    return evaluation


def _finding(fields: dict[str, Any]) -> Finding:
    dimension = fields["dimension"]
    return Finding(
        status=fields["status"],
        score=_score(fields["score"]),
        reason=fields["reason"],
        evidence=_json_field(fields, "evidence-json"),
        blocking=fields["blocking"],
        dimension=dimension.payload or dimension.tag,
        severity=fields["severity"],
        failure_category=fields["failure-category"],
    )


def _score(score: Variant) -> float | None:
    try:
        return normalize(score.tag, score.payload)
    except ValueError:
        reason = "the evaluator gave a score that is not a finite number"
        raise _BadOutputError(reason, f"It gave {score.tag}: {score.payload}.") from None


def _json_field(fields: dict[str, Any], name: str) -> Json:
    try:
        return parse(fields[name])
    except ValueError as error:
        detail = f"It gave {shorten(fields[name], 200)!r}: {shorten(str(error), 200)}."
        raise _BadOutputError(f"the evaluator's {name} is not valid JSON", detail) from None


def _size(value: object) -> int:
    """The bytes of text in a value. An item of a list counts for one more, so that empty texts are not free."""
    match value:
        case str():
            return len(value.encode())
        case list():
            return len(value) + sum(map(_size, value))
        case Record():
            return sum(map(_size, vars(value).values()))
        case Variant():
            return _size(value.payload)
    return 0


_SEVERITY = {"none": 1.0, "low": 0.75, "medium": 0.5, "high": 0.25, "critical": 0.0}
_PREFERENCE = {"preferred": 1.0, "tie": 0.5, "not-preferred": 0.0}


def normalize(scale: str, value: Any) -> float | None:
    """Brings a score on one of the interface's scales to 0..1, or returns None where the scale gives no score.

    Raises ValueError for NaN, and for infinity, which clamping would turn into full marks.
    """
    match scale:
        case "binary":
            return float(value)
        case "range":
            return _place_in_range(*value)
        case "normalized":
            return _place_in_range(value, 0.0, 1.0)
        case "severity-mapped":
            return _SEVERITY[value]
        case "preference":
            return _PREFERENCE[value]
    return None


def _place_in_range(value: float, low: float, high: float) -> float | None:
    if not all(map(math.isfinite, (value, low, high))):
        raise ValueError("not a finite number")
    if high <= low:
        return None
    # Exact, since the width of a range can overflow a float.
    return float((Fraction(min(max(value, low), high)) - Fraction(low)) / (Fraction(high) - Fraction(low)))


_OUT_OF_MEMORY = re.compile(r"^(?:object type name: )?MemoryError|^memory allocation of \d+ bytes failed", re.MULTILINE)
# A guest's runtime may write more after the error itself, so the last line of stderr is seldom the cause.
_PYTHON_EXCEPTION = re.compile(r"^Traceback \(most recent call last\):\n(?: .*\n)+(.+)", re.MULTILINE)
_RUST_PANIC = re.compile(r"panicked at .*\n(.+)")


def trapped(trap: WasmtimeError, stderr: str) -> Evaluation:
    """Explains why a component stopped without returning, which wasmtime tells only in text.

    What the guest wrote may quote the case or the reply, so it goes in the evidence.
    """
    reason, detail = _diagnosis(trap, stderr)
    return errored(reason, detail=shorten(detail, 500), traceback=stderr or shorten(str(trap), 4000))


def _diagnosis(trap: WasmtimeError, stderr: str) -> tuple[str, str]:
    if isinstance(trap, ExitTrap):
        return "the evaluator exited instead of returning", f"Its exit code was {trap.code}."
    cause = cause_of(trap)
    if "fuel allocated for hostcalls" in cause:
        return _TOO_MUCH_OUTPUT, cause
    if _OUT_OF_MEMORY.search(stderr):
        return "the evaluator ran out of memory", f"A component has {MAX_MEMORY_BYTES // MIB} MiB."
    explanations = _PYTHON_EXCEPTION.findall(stderr) or _RUST_PANIC.findall(stderr) or [cause]
    return "the evaluator crashed", explanations[-1]


def cause_of(error: WasmtimeError) -> str:
    """The chain of causes on one line, without the backtrace."""
    headline, _, causes = str(error).partition("\n\nCaused by:\n")
    parts = [] if "backtrace" in headline and causes else [headline]
    parts += re.split(r"^ +\d+: ", causes, flags=re.MULTILINE)
    return shorten(": ".join(" ".join(part.split()) for part in parts if part.strip()), 500)
