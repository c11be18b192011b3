"""What `--json` prints: a run's document, which also starts an export, and what `run validate` found."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, TypeAlias

from vigilo.model.comparison import Comparison
from vigilo.model.jsonvalue import JsonObject

EXPORT_FORMAT_VERSION = 1
FIRST_RELEASE = "0.1.0"
"""The only version that did not record itself in its runs."""

RunStatus: TypeAlias = Literal["pending", "running", "completed", "failed", "cancelled"]
GateStatus: TypeAlias = Literal["unknown", "pass", "fail"]
RunKind: TypeAlias = Literal["test", "retry", "rescore"]
Stall: TypeAlias = Literal["interrupted", "no_worker", "unknown"]
"""Why nothing is executing an unfinished run: its process is dead, or it is queued and its workers are.

It is `unknown` if the store cannot be read, so that the run may be alive, or may have ended.
"""

UNFINISHED: tuple[RunStatus, ...] = ("pending", "running")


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
    simulated_user_input_tokens: int | None = None
    simulated_user_output_tokens: int | None = None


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
class KnownFailureResult:
    case_id: str
    case_name: str | None
    position: int
    reason: str
    until: str | None
    expired: bool
    """Its date had gone by when the run began, so the case counted like any other."""
    passes: int
    failures: int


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
    first_token_ms: Latency | None = None
    """Of the replies that were streamed."""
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
    restarted_attempt_count: int = 0
    failed_teardowns: dict[str, int] = field(default_factory=dict)
    """By `teardown_error`, commonest first."""
    empty_paths: list[str] = field(default_factory=list)
    """The keys of `agent.response` whose paths found nothing in any reply."""
    known_failures: list[KnownFailureResult] = field(default_factory=list)
    """Those that the run covers, in dataset order."""

    @property
    def has_uncounted_faults(self) -> bool:
        """Whether an execution that passed may hold a finding that errored, or that failed with no score."""
        return bool(self.evaluator_error_count) or any(each.failed_without_score for each in self.evaluators)


class ExitCode(IntEnum):
    PASSED = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    UNTRUSTWORTHY = 3


@dataclass(slots=True, kw_only=True)
class CaseFilter:
    """Which of the dataset's cases a run covers."""

    tags: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)
    sample: int | None = None
    sample_cutoff: str | None = None
    """The rank of the last case sampled, which tells whether a baseline's case would have been drawn."""
    failed_in: str | None = None
    """The id of the run that `--failed-in` named. `cases` then has the ids of the cases that it chose."""


@dataclass(slots=True, kw_only=True)
class AgentIdentity:
    provider: str
    name: str
    version: str | None
    model: str | None
    prompt_config_id: str | None
    prompt_config_version: str | None


@dataclass(slots=True, kw_only=True)
class ProfileIdentity:
    profile_id: str
    profile_version: str
    profile_hash: str


@dataclass(slots=True, kw_only=True)
class DatasetIdentity:
    dataset_id: str
    dataset_version: str | None
    dataset_hash: str
    case_count: int
    """Before any filter."""


@dataclass(slots=True, kw_only=True)
class BaselineRescore:
    """What `--rescore-baseline` did."""

    case_count: int
    errored_count: int
    """These cases could not be scored again, and kept their old verdicts."""
    lost_count: int
    """These passed fewer trials than under the baseline's own checks."""
    judge_cost: float | None


@dataclass(slots=True, kw_only=True)
class BaselineIdentity:
    run_id: str
    vigilo_version: str = FIRST_RELEASE
    dataset_hash: str | None = None
    filter: CaseFilter | None = None
    """None unless it left out some of the baseline's dataset."""
    rescore: BaselineRescore | None = None


@dataclass(slots=True, kw_only=True)
class EarlyStop:
    """Why `--fail-fast` ended a run."""

    rule_id: str
    certain: bool
    """If not, the rule was 99% sure to fail."""
    saved_count: int
    """The agent was not called for this many executions."""


@dataclass(slots=True, kw_only=True)
class RunDocument:
    run_id: str
    label: str | None
    kind: RunKind
    source_run_id: str | None
    filter: CaseFilter | None
    overrides: list[str]
    """Each `--set`, with credentials masked."""
    trials: int
    status: RunStatus = "pending"
    gate_status: GateStatus = "unknown"
    exit_code: int = ExitCode.UNTRUSTWORTHY.value
    """What a command that exits with this run's gate returns."""
    stop_reason: str | None = None
    created_at: str
    finished_at: str | None = None
    expected_execution_count: int
    passed_execution_count: int = 0
    failed_execution_count: int = 0
    errored_execution_count: int = 0
    gate: list[RuleResult] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    """Empty, like `gate`, until the run is finished."""
    baseline: BaselineIdentity | None = None
    comparison: Comparison | None = None
    agent: AgentIdentity
    profile: ProfileIdentity
    dataset: DatasetIdentity
    profile_snapshot: JsonObject
    """The profile with defaults filled in. Credentials are masked, and in summary mode binding config is redacted."""
    warnings: list[str] = field(default_factory=list)
    vigilo_version: str = FIRST_RELEASE
    early_stop: EarlyStop | None = None
    fail_fast_seed: int | None = None
    """With `--fail-fast`, the cases were shuffled by this."""
    max_spend: float | None = None
    variant: str | None = None
    sweep: list[str] = field(default_factory=list)
    """The ids of the runs that one `run sweep` made, this one among them."""

    @property
    def passed(self) -> bool:
        return self.gate_status == "pass"

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def short_id(self) -> str:
        return self.run_id[:8]


@dataclass(frozen=True, slots=True)
class RunList:
    runs: list[RunDocument]


IN_CALLER = "<caller>:"
"""This starts the `agent.python` that stands for a function given to `run_test`."""


def is_in_caller(run: RunDocument) -> bool:
    """Whether the run's agent was a function given to `run_test`, which no command can call again."""
    return (run.profile_snapshot["agent"].get("python") or "").startswith(IN_CALLER)


def is_stopped_by_baseline(run: RunDocument) -> bool:
    """Whether the run was ended before any call, because its baseline could not vouch for it."""
    return run.status != "completed" and run.comparison is not None and not run.early_stop


def lacks_source_replies(run: RunDocument) -> bool:
    """Whether the run is a rescore that was cut short. One that only its cap stopped has taken in every reply."""
    is_capped = run.status == "failed" and run.max_spend is not None and not run.comparison
    is_whole = run.status == "completed" or (is_capped and not is_summary_mode(run))
    return run.kind == "rescore" and not is_whole


def is_summary_mode(run: RunDocument) -> bool:
    """Whether the run kept neither its cases nor its replies."""
    return bool(run.profile_snapshot["persistence"]["mode"] == "summary")


def is_recorded(run: RunDocument) -> bool:
    """Whether the run's replies came with its cases, and not from calls."""
    return bool(run.profile_snapshot["agent"].get("recorded"))


@dataclass(slots=True, kw_only=True)
class BindingCoverage:
    id: str
    ref: str
    dimension: str
    blocking: bool


@dataclass(slots=True, kw_only=True)
class GroupCoverage:
    id: str
    case_count: int
    evaluators: list[BindingCoverage]


@dataclass(slots=True, kw_only=True)
class Coverage:
    profile: ProfileIdentity
    dataset: DatasetIdentity
    filter: CaseFilter | None
    overrides: list[str]
    trials: int
    case_count: int
    """After the filter, like every count here."""
    expected_execution_count: int
    groups: list[GroupCoverage]
    rule_case_counts: dict[str, int]
    """How many cases each of the gate's rules covers."""
    warnings: list[str]
    paired_case_count: int | None = None
    """How many cases would be compared with the baseline, if one was named."""
    check_case_counts: dict[str, int] = field(default_factory=dict)
    """How many cases each kind of check, and each full binding in the profile's `checks`, applies to."""
