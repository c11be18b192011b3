"""The run document: what `--json` prints, and the first line of an export."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, TypeAlias

from vigilo.model.comparison import Comparison
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.summary import RuleResult, Summary

EXPORT_FORMAT_VERSION = 1
FIRST_RELEASE = "0.1.0"
"""The only version that did not record itself in its runs."""

RunStatus: TypeAlias = Literal["pending", "running", "completed", "failed", "cancelled"]
GateStatus: TypeAlias = Literal["unknown", "pass", "fail"]
RunKind: TypeAlias = Literal["test", "retry", "rescore"]

UNFINISHED: tuple[RunStatus, ...] = ("pending", "running")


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
class BaselineIdentity:
    run_id: str
    vigilo_version: str = FIRST_RELEASE
    dataset_hash: str | None = None
    filter: CaseFilter | None = None
    """None unless it left out some of the baseline's dataset."""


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

    @property
    def passed(self) -> bool:
        return self.gate_status == "pass"

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def short_id(self) -> str:
        return self.run_id[:8]
