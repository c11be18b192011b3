"""What `run validate` found: which groups and evaluators apply to how many cases."""

from dataclasses import dataclass

from vigilo.model.run import CaseFilter, DatasetIdentity, ProfileIdentity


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
