"""What an evaluator says about a reply."""

from collections.abc import Awaitable, Iterator
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, TypedDict, Unpack

from vigilo.model.attempt import Usage
from vigilo.model.jsonvalue import Json, JsonObject

FindingStatus: TypeAlias = Literal["passed", "failed", "error", "skipped"]
Severity: TypeAlias = Literal["none", "low", "medium", "high", "critical"]

FLOAT_NOISE = 1e-9


def reaches(value: float, threshold: float) -> bool:
    """`value >= threshold`, forgiving the rounding error of floating-point sums."""
    return threshold - value < FLOAT_NOISE


class _Details(TypedDict, total=False):
    reason: str | None
    evidence: Json
    blocking: bool
    dimension: str | None
    severity: Severity | None
    failure_category: str | None


@dataclass(slots=True, kw_only=True)
class Finding:
    """One judgement. Put case and reply content in `evidence`, which can be redacted, and never in `reason`."""

    status: FindingStatus
    score: float | None = None
    reason: str | None = None
    evidence: Json = None
    blocking: bool = False
    dimension: str | None = None
    severity: Severity | None = None
    failure_category: str | None = None

    @classmethod
    def check(cls, ok: bool, **details: Unpack[_Details]) -> Self:
        """Passed with score 1, or failed with score 0."""
        if type(ok) is not bool and (callable(ok) or isinstance(ok, Awaitable | Iterator)):
            raise TypeError(f"a {type(ok).__name__} is always true: await it, call it, or pass it to all() or any()")
        if isinstance(ok, list | tuple) and any(each is False for each in ok):
            raise TypeError(f"a {type(ok).__name__} is always true unless it is empty: pass it to all() or any()")
        return cls(status="passed" if ok else "failed", score=1.0 if ok else 0.0, **details)

    @classmethod
    def scored(cls, score: float, threshold: float = 1.0, **details: Unpack[_Details]) -> Self:
        """A score from 0 to 1, which passes if it reaches `threshold`."""
        return cls(status="passed" if reaches(score, threshold) else "failed", score=score, **details)

    @classmethod
    def skipped(cls, reason: str | None = None, evidence: Json = None) -> Self:
        """The check does not apply to this reply."""
        return cls(status="skipped", reason=reason, evidence=evidence)

    @classmethod
    def info(cls, reason: str | None = None, evidence: Json = None) -> Self:
        """A note that is stored and shown, and changes no score."""
        return cls(status="passed", reason=reason, evidence=evidence)


@dataclass(slots=True)
class Evaluation:
    """All that one binding produced for one reply: at least one finding, each of them well formed."""

    findings: list[Finding]
    extra: JsonObject | None = None
    """Logs and the like, kept in each finding's raw output."""
    judge_usage: Usage | None = None
    lacks_evidence: bool = False
    """The evaluator needed a part of the reply that is unknown, so the case has no verdict but `error`."""
