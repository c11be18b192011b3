"""A run in figures."""

from dataclasses import dataclass, field


@dataclass(slots=True, kw_only=True)
class RuleResult:
    """One line of the gate."""

    id: str
    passed: bool
    observed: float | None
    """None when the figure is undefined, which fails the rule."""
    required: float | None
    metric: str
    """The threshold's key in the profile, such as `min_pass_rate`."""
    detail: str
    """Observed against required, as a sentence for people."""
    interval: list[float] | None = None
    undermines_trust: bool = False
    """The failure means that the run was not fully checked (exit 3), not that the agent fell short (exit 1)."""


@dataclass(slots=True, kw_only=True)
class Latency:
    p50: float
    p95: float
    p99: float
    max: float
    histogram: list[tuple[float, float, int]]
    """Each bin's low edge, high edge and count."""


@dataclass(slots=True, kw_only=True)
class Tokens:
    """Totals over the replies that reported usage; None if none did."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    judge_input_tokens: int | None = None
    judge_output_tokens: int | None = None


@dataclass(slots=True, kw_only=True)
class TagScore:
    execution_count: int
    pass_rate: float
    mean_score: float


@dataclass(slots=True, kw_only=True)
class EvaluatorTotals:
    """Counts of executions, for one binding."""

    binding_id: str
    ref: str
    evaluated: int
    scored: int
    failed: int
    errored: int
    failed_without_score: int = 0
    """Those that passed although this binding failed them, since it gave no score."""
    lacked_evidence: int = 0
    """Those of `errored` in which it needed a part of the reply that is unknown. Their verdict is always `error`."""


@dataclass(slots=True, kw_only=True)
class Cause:
    cause: str
    verdict: str
    count: int
    positions: list[int]
    """The first few executions that fell this way, each of another case."""


@dataclass(slots=True, kw_only=True)
class FlakyCase:
    case_id: str
    case_name: str | None
    passes: int


@dataclass(slots=True, kw_only=True)
class Summary:
    pass_rate: float | None = None
    pass_rate_interval: list[float] | None = None
    mean_score: float | None = None
    dimension_scores: dict[str, float] = field(default_factory=dict)
    tag_scores: dict[str, TagScore] = field(default_factory=dict)
    evaluator_error_count: int = 0
    evaluators: list[EvaluatorTotals] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    """Commonest first."""
    latency_ms: Latency | None = None
    tokens: Tokens = field(default_factory=Tokens)
    cost: float | None = None
    pass_at_k: dict[str, float] | None = None
    pass_all_k: dict[str, float] | None = None
    flaky_case_count: int | None = None
    flaky_cases: list[FlakyCase] = field(default_factory=list)
    attempt_count: int = 0
    failed_attempts: dict[str, int] = field(default_factory=dict)
    """By `error_kind`, commonest first."""
    web_page_count: int = 0
    """Replies that were whole web pages."""
    empty_paths: list[str] = field(default_factory=list)
    """The keys of `agent.response` whose paths found nothing in any reply."""

    @property
    def has_uncounted_faults(self) -> bool:
        """Whether an execution that passed may hold a finding that errored, or that failed with no score."""
        return bool(self.evaluator_error_count) or any(each.failed_without_score for each in self.evaluators)
