"""What a component returned, as findings. One unusable part makes the whole of it one error."""

from typing import Any

from wasmtime.component import Record, Variant

from vigilo.evaluators.findings import checked, errored, plain
from vigilo.evaluators.wasm.limits import MAX_FINDINGS, MAX_OUTPUT_BYTES
from vigilo.evaluators.wasm.scales import normalize
from vigilo.model.finding import Evaluation, Finding
from vigilo.model.jsonvalue import Json, parse, shorten
from vigilo.model.limits import MIB

TOO_MUCH_OUTPUT = f"the evaluator returned more than {MAX_OUTPUT_BYTES // MIB} MiB"


class _UnusableError(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        self.evaluation = errored(reason, detail=detail)


def evaluation_of(returned: Any) -> Evaluation:
    """wasmtime gives a `result` untagged: text is the error, and a record is the output."""
    if isinstance(returned, str):
        return errored("the evaluator returned an error", detail=shorten(returned, 2000))
    if len(returned.results) > MAX_FINDINGS:
        return errored(f"the evaluator returned more than {MAX_FINDINGS:,} findings")
    if _size(returned) > MAX_OUTPUT_BYTES:
        return errored(TOO_MUCH_OUTPUT)
    try:
        evaluation = checked([_finding(vars(result)) for result in returned.results])
        metadata = _json_field(vars(returned), "metadata-json")
    except _UnusableError as unusable:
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
        raise _UnusableError(reason, f"It gave {score.tag}: {score.payload}.") from None


def _json_field(fields: dict[str, Any], name: str) -> Json:
    try:
        return parse(fields[name])
    except ValueError as error:
        detail = f"It gave {shorten(fields[name], 200)!r}: {shorten(str(error), 200)}."
        raise _UnusableError(f"the evaluator's {name} is not valid JSON", detail) from None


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
