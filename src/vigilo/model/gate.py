"""The profile's `gate` block: what a run must show to be released."""

from typing import Any, Literal

from pydantic import Field, model_validator

from vigilo.model.config import ConfigModel, Count, Fraction, Name, NonNegative, PositiveCount

TAG_SELECTORS = ("tags_any", "tags_all", "tags_none")


class Rule(ConfigModel):
    """Thresholds on a slice of the run. With no selector, the slice is the whole run."""

    id: Name
    tags_any: list[str] = Field(default_factory=list)
    tags_all: list[str] = Field(default_factory=list)
    tags_none: list[str] = Field(default_factory=list)
    task_type: Name | None = None
    case_group: Name | None = None

    min_pass_rate: Fraction | None = None
    min_mean_score: Fraction | None = None
    dimension: Name | None = Field(None, description="Makes `min_mean_score` apply to this dimension.")
    min_pass_at_k: Fraction | None = None
    min_pass_all_k: Fraction | None = None
    k: PositiveCount | None = None
    max_p95_latency_ms: NonNegative | None = None
    max_cost: NonNegative | None = None
    max_attempt_failure_rate: Fraction | None = Field(None, description="The share of attempts that got no reply.")

    @model_validator(mode="before")
    @classmethod
    def _keep_empty_selectors(cls, data: Any) -> Any:
        """A null list would be dropped unseen, and an empty selector deserves a warning."""
        if not isinstance(data, dict):
            return data
        return data | {key: [] for key in TAG_SELECTORS if data.get(key, ()) is None}


class BaselinePolicy(ConfigModel):
    require: Literal["no_detected_drop", "non_inferior", "no_newly_failing"] = "no_detected_drop"
    max_drop: Fraction = 0.0
    alpha: float = Field(0.05, gt=0, lt=1)
    min_paired_fraction: Fraction = 0.9


class Gate(ConfigModel):
    min_pass_rate: Fraction = 1.0
    max_error_rate: Fraction = 0.0
    max_blocking_failures: Count = 0
    rules: list[Rule] = Field(default_factory=list)
    baseline: BaselinePolicy | None = None
