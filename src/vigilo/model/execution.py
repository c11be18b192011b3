"""An execution is one trial of one case: its reply, its findings and its verdict."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from vigilo.model.attempt import Attempt, Usage
from vigilo.model.case import CaseDigests
from vigilo.model.finding import FindingStatus, Severity
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.review import Label

Verdict: TypeAlias = Literal["passed", "failed", "error"]
ExecutionStatus: TypeAlias = Literal["pending", "completed", "failed", "cancelled"]

NEVER_CALLED = "the agent was never called"
"""The cause given by a rescore to an execution that its source run did not reach."""
LACKS_EVIDENCE = "lacks_evidence"
"""The `failure_category` of an error whose evaluator needed a part of the reply that is unknown."""


@dataclass(slots=True, kw_only=True)
class EvaluatorResult:
    """A finding as the profile counts it."""

    binding_id: str
    ref: str
    dimension: str
    source_dimension: str | None
    status: FindingStatus
    score: float | None
    weight: float
    """This finding's share of its binding's weight; 0 if it has no score."""
    blocking: bool
    severity: Severity | None
    failure_category: str | None
    reason: str | None
    evidence: Json
    raw_evaluator_output: Json


@dataclass(slots=True, kw_only=True)
class Execution:
    """The whole record, as `run export` writes it. Fields typed `Json` may hold the redaction marker."""

    execution_id: str
    position: int
    """Its place in the run, from 0: dataset order, with a case's trials side by side."""
    case_id: str
    case_name: str | None
    case_hash: str
    plan_hash: str
    trial: int
    task_type: str
    case_group: str | None
    status: ExecutionStatus
    verdict: Verdict | None
    cause: str | None
    """Why it did not pass, in words shared by every execution that fell the same way."""
    aggregate_score: float | None
    dimension_scores: dict[str, float]
    blocking_failures: list[JsonObject]
    """Each has `binding_id`, `ref`, `dimension`, `status` and `reason`."""
    failed_by_blocking: bool
    evaluator_error_count: int
    profile_group_id: str
    evaluator_manifest: list[JsonObject]
    """The bindings: `id`, `ref`, `dimension`, `blocking`, `weight`, `required`, `config` and `fingerprint`.

    One that stands for a check has that too, under `check`.
    """
    expected_evaluator_count: int
    dimension_policies: dict[str, JsonObject]
    rule_ids: list[str]
    tag_digests: list[str]
    input_payload: Json
    expected_output: Json
    case_context: Json
    case_metadata: Json
    tags: Json
    actual: Json
    """An `AgentOutput` as JSON, or None if no reply came."""
    latency_ms: float | None
    usage: Usage
    judge_usage: Usage
    attempts: list[Attempt]
    evaluator_results: list[EvaluatorResult]
    case_digests: CaseDigests | None = None
    """Stands in for a redacted case in a comparison. None where the case is given."""
    case_checks: Json = None
    """The case's own checks, a mapping of one key for each."""
    case_user: Json = None
    simulated_user_usage: Usage = field(default_factory=Usage)
    labels: list[Label] = field(default_factory=list)
    """The newest label of each reviewer."""
    is_drawn: bool = False
    """Its reply was drawn for review, in this run or in another that holds it."""

    @property
    def reply_id(self) -> str | None:
        """The id of the attempt that got the reply, which stays with the reply in every retry, rescore and export."""
        return self.attempts[-1].attempt_id if self.actual and self.attempts else None

    @property
    def title(self) -> str:
        return self.case_name or self.case_id

    @property
    def uncounted_faults(self) -> list[EvaluatorResult]:
        """Errors and failures that no score reflects."""
        return [each for each in self.evaluator_results if each.score is None and each.status in ("error", "failed")]


class ExecutionFacts(NamedTuple):
    """What gates and comparisons read of an execution. Only `tags` and `reply_preview` are lost to redaction."""

    position: int
    case_id: str
    case_name: str | None
    case_hash: str
    plan_hash: str
    verdict: Verdict | None
    cause: str | None
    aggregate_score: float | None
    dimension_scores: dict[str, float]
    """Every dimension that was scored. `dimensions` has those that should have been."""
    dimensions: tuple[str, ...]
    failed_by_blocking: bool
    evaluator_error_count: int
    rule_ids: list[str]
    tags: list[str]
    tag_digests: list[str]
    reply_preview: str | None
    has_reply: bool
    latency_ms: float | None
    """None if no reply came, or if it was recorded."""
    usage: Usage
    judge_usage: Usage
    failed_attempt_count: int = 0
    case_digests: CaseDigests | None = None
    first_token_ms: float | None = None
    """As Vigilo measured it. None unless the reply was streamed."""
    simulated_user_usage: Usage = Usage()

    @property
    def was_attempted(self) -> bool:
        return self.has_reply or self.failed_attempt_count > 0
