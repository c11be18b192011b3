"""A run set against its baseline, case by case."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from vigilo.model.case import CaseDigests

UnpairedCause: TypeAlias = Literal[
    "removed", "added", "case_changed", "plan_changed", "baseline_error", "baseline_filtered"
]


class CaseOutcome(NamedTuple):
    """A case's trials taken together: all that a comparison needs of either side."""

    case_id: str
    case_name: str | None
    case_hash: str
    plan_hash: str
    position: int
    """The execution that shows the case best: its first trial that did not pass, else its first."""
    passes: int
    errored: bool
    dimension_scores: dict[str, float]
    tags: list[str]
    tag_digests: list[str]
    cause: str | None
    reply_preview: str | None
    digests: CaseDigests | None = None
    """None if both runs have one dataset, or if an export of the first release redacted the case."""
    cost: float | None = None
    """The agent's alone, over all trials. None if it is unknown."""
    latencies: Sequence[float | None] = (None,)
    """Of each trial that had a reply. None stands for one that was not timed."""
    failed_rescore: bool = False
    """`--rescore-baseline` could not score it again, so these are its old results."""


@dataclass(slots=True, kw_only=True)
class ChangedCase:
    case_id: str
    case_name: str | None
    position: int
    baseline_passes: int
    passes: int
    cause: str | None
    baseline_reply: str | None
    reply: str | None
    baseline_position: int | None = None
    """This and the next are None in a run that was made before they were kept."""
    baseline_cause: str | None = None


@dataclass(slots=True, kw_only=True)
class UnpairedCase:
    case_id: str
    case_name: str | None
    cause: UnpairedCause


@dataclass(slots=True, kw_only=True)
class MeanChange:
    case_count: int
    baseline: float
    run: float
    difference: float


@dataclass(slots=True, kw_only=True)
class Increase:
    """One figure on both sides, over the paired cases."""

    baseline: float
    run: float
    increase: float | None
    """As a fraction of the baseline's. None if it rose from zero."""


@dataclass(slots=True, kw_only=True)
class Comparison:
    baseline_run_id: str
    statement: str
    """The result in a plain sentence, with no statistic in it."""
    baseline_case_count: int
    paired_case_count: int
    newly_failing_count: int
    newly_passing_count: int
    baseline_pass_rate: float | None
    pass_rate: float | None
    pass_rate_difference: float | None
    interval: list[float] | None
    p_value: float | None
    method: str
    verdict: Literal["better", "worse", "inconclusive"]
    regression: bool
    unusable: str | None
    """Why this baseline cannot vouch for the run, and the remedy."""
    newly_failing: list[ChangedCase]
    """The lists are cut at a fixed length; the counts are whole."""
    newly_passing: list[ChangedCase]
    unpaired: list[UnpairedCase]
    unpaired_counts: dict[str, int]
    by_tag: dict[str, MeanChange]
    by_dimension: dict[str, MeanChange]
    unpaired_failing_count: int = 0
    """Cases that passed before and fail now, but have no pair because they or their plans were edited."""
    unpaired_failing: list[UnpairedCase] = field(default_factory=list)
    cost: Increase | None = None
    """The agent's alone. This and the next are None unless both runs measured every reply."""
    p95_latency_ms: Increase | None = None
    """It differs a little in every run, so it is given only where the gate limits it."""
    known_failure_count: int = 0
    """The run's known failures are neither paired nor unpaired."""
    broken_known_failures: list[ChangedCase] = field(default_factory=list)
    """Those of them that passed every trial in the baseline, and pass none now."""
    uncorrected_p_value: float | None = None
    """Where several runs are compared at once, `p_value` has Holm's correction, and this lacks it."""
    fewer_trials_count: int | None = None
    """Cases that lost passes, other than the newly failing. It is None in a run made before they were listed."""
    fewer_trials: list[ChangedCase] = field(default_factory=list)
    more_trials_count: int | None = None
    """Cases that gained passes, other than the newly passing. It is None where `fewer_trials_count` is."""
    more_trials: list[ChangedCase] = field(default_factory=list)
