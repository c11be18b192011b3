"""The run profile: an agent, and the standards it is held to."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from vigilo.model.agent import Agent
from vigilo.model.config import ConfigModel, Fraction, Name, NonNegative, Positive, PositiveCount
from vigilo.model.errors import KeyPath
from vigilo.model.gate import Gate
from vigilo.model.jsonvalue import JsonObject


class Defaults(ConfigModel):
    max_attempts: PositiveCount = 2
    request_timeout_secs: Positive = 60
    fail_on_any_blocking_failure: bool = True
    min_execution_score: Fraction = 0.85
    trials: PositiveCount = 1
    max_throttled_secs: NonNegative = 120
    evaluator_timeout_secs: Positive = 60


class Persistence(ConfigModel):
    mode: Literal["full", "summary"] = "full"
    persist_raw_outputs: Literal["all", "failures_only", "none"] = "failures_only"
    persist_evaluator_evidence: bool = True


class Binding(ConfigModel):
    """One use of an evaluator."""

    ref: Name = Field(description="`<namespace>/<name>:<version>`")
    dimension: Name
    id: Name | None = Field(None, description="Lets one ref be bound twice. By default, the ref.")
    blocking: bool = False
    weight: NonNegative = 1.0
    required: bool | None = Field(None, description="Without a score from this binding, the verdict is `error`.")
    config: JsonObject = Field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.id or self.ref


class DimensionPolicy(ConfigModel):
    method: Literal["weighted_mean", "min_score"] = "weighted_mean"
    blocking: bool = False
    weight: NonNegative = 1.0


class Aggregation(ConfigModel):
    dimensions: dict[str, DimensionPolicy] = Field(default_factory=dict)


class AppliesTo(ConfigModel):
    task_type: Name
    tags_any: list[str] = Field(default_factory=list)
    tags_all: list[str] = Field(default_factory=list)


class CaseGroup(ConfigModel):
    id: Name
    description: str | None = None
    applies_to: AppliesTo
    evaluators: list[Binding] = Field(default_factory=list)
    aggregation: Aggregation = Field(default_factory=Aggregation)


class Profile(ConfigModel):
    profile_id: Name
    profile_version: Name
    description: str | None = None
    defaults: Defaults = Field(default_factory=Defaults)
    persistence: Persistence = Field(default_factory=Persistence)
    agent: Agent
    evaluator_paths: list[Name] = Field(default_factory=list, description="Relative to the profile.")
    case_groups: list[CaseGroup] = Field(default_factory=list)
    gate: Gate | None = None

    def bindings(self) -> Iterator[tuple[KeyPath, Binding]]:
        for group_index, group in enumerate(self.case_groups):
            for index, binding in enumerate(group.evaluators):
                yield ("case_groups", group_index, "evaluators", index), binding
