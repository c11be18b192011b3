"""Several runs, each set against the first."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self, TypeAlias

from vigilo.model.run import RunDocument

Standing: TypeAlias = Literal["compared", "unpaired", "known_failure"]


class CaseResult(NamedTuple):
    """How one run did on one case."""

    position: int
    passes: int
    errored: bool
    reply: str | None
    """A preview. It is None if no reply came, or if it was redacted."""
    standing: Standing


class DifferingCase(NamedTuple):
    case_id: str
    case_name: str | None
    results: dict[int, CaseResult]
    """By the run's index. A run that lacks the case, or was not compared, has none."""


@dataclass(frozen=True, slots=True)
class SideBySide:
    runs: list[RunDocument]
    """Each has its own gate. The `baseline` and `comparison` of a later one are against the first, or None."""
    differing: list[DifferingCase] = field(default_factory=list)
    """Those that a later run lost come first. The list is cut at a fixed length, and the count is whole."""
    differing_count: int = 0
    is_redacted: bool = False
    """One of the runs is in summary mode, so no result has its reply."""

    @classmethod
    def uncompared(cls, runs: list[RunDocument]) -> Self:
        """A comparison that a later run has kept is dropped, since it would be taken for one with the first."""
        return cls([runs[0], *(replace(run, baseline=None, comparison=None) for run in runs[1:])])
