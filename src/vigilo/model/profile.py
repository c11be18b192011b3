"""The run profile: an agent, the standards that it is held to, and the gate that a run must pass."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticCustomError

from vigilo.model.checks import DIMENSION, KINDS, Check, read_checks
from vigilo.model.config import (
    ConfigModel,
    Count,
    Fraction,
    Name,
    NonNegative,
    Positive,
    PositiveCount,
    explain,
    invalid,
    quote,
)
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.model.limits import MIN_ALPHA

TAG_SELECTORS = ("tags_any", "tags_all", "tags_none")

UNNAMED = ("unnamed", "unversioned")
"""The id and the version of a profile that gives none."""

_OTHER_KINDS = ("python", "recorded")
_AS_A_CHECK: JsonObject = {"dimension": DIMENSION, "blocking": True, "required": True}


class Http(ConfigModel):
    url: Name = Field(description="Where to send each case. `${NAME}` is read from the environment.")
    method: Name = "POST"
    headers: dict[str, str] = Field(default_factory=dict, description="Templates; write a secret as `${NAME}`.")
    timeout_secs: Positive | None = Field(None, description="Overrides `defaults.request_timeout_secs`.")
    requests_per_minute: Positive | None = Field(None, description="A cap on the run as a whole.")
    max_concurrency: PositiveCount | None = Field(None, description="A cap on the run as a whole.")


class RetrievedMapping(ConfigModel):
    path: Name = Field(description="A JSONPath that selects the retrieved items.")
    id: Name = Field("$.id", description="A JSONPath into each item.")
    text: Name = Field("$.text", description="A JSONPath into each item.")


class StreamMapping(ConfigModel):
    """JSONPaths into each event of a stream."""

    text: Name = Field(description="The next piece of the answer.")
    tool_calls: Name | None = None
    error: Name | None = Field(None, description="An event that has this fails the attempt.")
    done: Name | None = Field(None, description="A stream with no event that has this is a failed attempt.")


class ResponseMapping(ConfigModel):
    """JSONPaths into the reply's body, for a service with a shape of its own."""

    text: Name | None = None
    structured: Name | None = None
    tool_calls: Name | None = None
    input_tokens: Name | None = None
    output_tokens: Name | None = None
    retrieved: RetrievedMapping | None = None
    unwrap_fences: bool = Field(False, description="Remove a Markdown fence before reading the text as JSON.")
    ok_when: JsonObject = Field(
        default_factory=dict, description="JSONPaths, each with the value that it must hold in an answer."
    )
    stream: StreamMapping | None = None


class Pricing(ConfigModel):
    input_per_million: NonNegative
    output_per_million: NonNegative

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input_per_million + output_tokens * self.output_per_million) / 1e6


class Step(ConfigModel):
    """An HTTP call, or a function."""

    python: Name | None = Field(None, description="A function, as `file.py:name` or `module:name`.")
    url: Name | None = Field(None, description="Its path and query may be templates.")
    method: Name = "POST"
    headers: dict[str, str] = Field(default_factory=dict, description="Templates; write a secret as `${NAME}`.")
    body: Json = Field(None, description="JSON whose strings are templates.")
    timeout_secs: Positive | None = Field(None, description="Overrides `defaults.request_timeout_secs`.")

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        if not (self.python or self.url):
            raise invalid("the step calls nothing", "Give it a `url`, or `python: FILE:FUNCTION`.")
        if self.python and (others := sorted(self.model_fields_set - {"python"})):
            raise invalid(f"`{others[0]}` is for an HTTP call, and the step is a function", "Keep one of the two.")
        return self


class EnvironmentSteps(ConfigModel):
    setup: Step | None = Field(None, description="Runs before each attempt. What it returns is `setup`.")
    inspect: Step | None = Field(None, description="Runs after the reply. What it returns is `actual.state`.")
    teardown: Step | None = Field(None, description="Runs last, whenever `setup` succeeded.")

    @property
    def steps(self) -> dict[str, Step]:
        return {name: step for name, step in self if step}


class Traces(ConfigModel):
    """Where Vigilo receives the agent's spans, as OTLP over HTTP."""

    port: PositiveCount = Field(4318, le=65535)
    host: Name = "127.0.0.1"
    quiet_secs: Positive | None = Field(None, description="By default 6, or 1 for an agent that Vigilo starts.")
    timeout_secs: Positive = Field(30, description="How long after the reply a trace may still lack spans.")


class Agent(ConfigModel):
    provider: Name = Field("http", description="By default `http`, `python` or `recorded`.")
    name: Name = Field("agent", description="By default the function, or the model.")
    version: str | None = None
    model: str | None = None
    prompt_config_id: str | None = None
    prompt_config_version: str | None = None
    python: Name | None = Field(None, description="A function, as `file.py:name` or `module:name`.")
    recorded: bool = Field(False, description="Score each case's `reply`, and call nothing.")
    http: Http | None = Field(None, validate_default=True)
    config: JsonObject = Field(default_factory=dict, description="Free-form; `request_format` picks the body.")
    response: ResponseMapping = Field(default_factory=ResponseMapping)
    pricing: Pricing | None = None
    environment: EnvironmentSteps = Field(default_factory=EnvironmentSteps)
    simulated_user: "Agent | None" = Field(None, description="Speaks for the user in each case that has a `user`.")
    traces: Traces | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_after_what_answers(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        provider = next((key for key in _OTHER_KINDS if data.get(key)), "http")
        names = (data.get("python"), data.get("model"), "agent")
        name = next(each for each in names if isinstance(each, str) and 0 < len(each) <= 500 and each.isprintable())
        return {"provider": provider, "name": name} | data

    @field_validator("http")
    @classmethod
    def _check_one_kind(cls, http: Http | None, info: ValidationInfo) -> Http | None:
        """A check on the whole block would wait until all its other faults were corrected."""
        given = [key for key in _OTHER_KINDS if info.data.get(key)] + (["http"] if http else [])
        if len(given) > 1:
            raise invalid(f"`{given[0]}` and `{given[1]}` each say what answers", "Keep one of the two.")
        if not given and all(key in info.data for key in _OTHER_KINDS):
            remedy = "Add `http: {url: …}`, or else `python: FILE:FUNCTION` or `recorded: true`."
            raise PydanticCustomError("missing", "", {"remedy": remedy})
        return http

    @property
    def holds_conversations(self) -> bool:
        return self.config.get("conversation") is not None

    def unwrapping_fences(self) -> Self:
        """A model that is asked for JSON often puts a Markdown fence round it."""
        return self.model_copy(update={"response": self.response.model_copy(update={"unwrap_fences": True})})

    @property
    def is_capped(self) -> bool:
        is_own = self.http and (self.http.requests_per_minute or self.http.max_concurrency)
        return bool(is_own or (self.simulated_user and self.simulated_user.is_capped))

    @property
    def min_secs_between_calls(self) -> float:
        return 60 / self.http.requests_per_minute if self.http and self.http.requests_per_minute else 0.0


class Rule(ConfigModel):
    """Thresholds on a slice of the run. With no selector, the slice is the whole run."""

    id: Name
    tags_any: list[str] = Field(default_factory=list)
    tags_all: list[str] = Field(default_factory=list)
    tags_none: list[str] = Field(default_factory=list)
    task_type: Name | None = None
    case_group: Name | None = None

    min_pass_rate: Fraction | None = None
    min_case_pass_rate: Fraction | None = Field(None, description="Each case must pass this share of its trials.")
    min_mean_score: Fraction | None = None
    dimension: Name | None = Field(None, description="Makes `min_mean_score` apply to this dimension.")
    min_pass_at_k: Fraction | None = None
    min_pass_all_k: Fraction | None = None
    k: PositiveCount | None = None
    max_p95_latency_ms: NonNegative | None = None
    max_p95_first_token_ms: NonNegative | None = None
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
    alpha: float = Field(0.05, ge=MIN_ALPHA, lt=1)
    min_paired_fraction: Fraction = 0.9
    max_cost_increase: NonNegative | None = Field(None, description="Of the agent's cost: 0.2 allows 20% more.")
    max_latency_increase: NonNegative | None = Field(None, description="Of p95 latency: 0.2 allows 20% more.")


class KnownFailure(ConfigModel):
    """A case that still runs, and is left out of pass rates, scores, blocking failures and comparisons."""

    case: Name = Field(description="The case's id.")
    reason: Name
    until: str | None = Field(None, description="The last day on which it is left out, in UTC, as 2027-03-01.")

    @field_validator("until", mode="before")
    @classmethod
    def _check_date(cls, until: Any) -> Any:
        with suppress(TypeError, ValueError):
            if until is None or date.fromisoformat(until).isoformat() == until:
                return until
        raise invalid(f"{quote(until)} is not a date", "Write the year, the month and the day, as 2027-03-01.")


class Gate(ConfigModel):
    min_pass_rate: Fraction = 1.0
    max_error_rate: Fraction = 0.0
    max_blocking_failures: Count = 0
    rules: list[Rule] = Field(default_factory=list)
    baseline: BaselinePolicy | None = None
    known_failures: list[KnownFailure] = Field(default_factory=list)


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


class CheckBinding(Binding):
    """The binding that a check stands for."""

    check: JsonObject

    @classmethod
    def of(cls, check: Check, key: str) -> Self:
        """Raises InputError, with no path."""
        return cls(ref=KINDS[check.name].ref, id=key, config=check.config(), check=check.written, **_AS_A_CHECK)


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
    profile_id: Name = UNNAMED[0]
    profile_version: Name = UNNAMED[1]
    description: str | None = None
    defaults: Defaults = Field(default_factory=Defaults)
    persistence: Persistence = Field(default_factory=Persistence)
    agent: Agent
    judge: Agent | None = Field(None, description="Grades `judge` checks, and any `llm-judge` that names no other.")
    evaluator_paths: list[Name] = Field(default_factory=list, description="Relative to the profile.")
    checks: Any = Field(default_factory=list, description="For every case: checks, and full bindings.")
    case_groups: list[CaseGroup] = Field(default_factory=list)
    gate: Gate | None = None
    variants: dict[Name, JsonObject | None] = Field(
        default_factory=dict, description="Named changes to this profile, each with keys as for `--set`."
    )

    def bindings(self, groups: Iterable[int] | None = None) -> Iterator[tuple[KeyPath, Binding]]:
        """Gives the bindings of `checks`, and of these groups or else of all, each with its place."""
        yield from (each for each in self._checks if not isinstance(each, Problem))
        for group_index in range(len(self.case_groups)) if groups is None else groups:
            for index, binding in enumerate(self.case_groups[group_index].evaluators):
                yield ("case_groups", group_index, "evaluators", index), binding

    @property
    def check_problems(self) -> list[Problem]:
        return [each for each in self._checks if isinstance(each, Problem)]

    @cached_property
    def _checks(self) -> list[tuple[KeyPath, Binding] | Problem]:
        found: list[tuple[KeyPath, Binding] | Problem] = []
        listed = list(read_checks(self.checks, with_bindings=True))
        taken = {binding.key for group in self.case_groups for binding in group.evaluators}
        taken |= {str(each.value.get("id")) for each in listed if isinstance(each, Check) and each.is_binding}
        for each in listed:
            if isinstance(each, Problem):
                found.append(each.under("checks"))
                continue
            try:
                binding = _full_binding(each.value) if each.is_binding else CheckBinding.of(each, each.claim_key(taken))
                found.append((("checks", *each.path), binding))
            except InputError as error:
                found += (problem.under("checks", *each.path) for problem in error.problems)
        return found


def _full_binding(written: JsonObject) -> Binding:
    """Without a dimension of its own it is a check like the others. Raises InputError."""
    is_check = written.get("dimension", DIMENSION) == DIMENSION
    try:
        binding = Binding.model_validate(_AS_A_CHECK | written if is_check else written)
    except ValidationError as error:
        raise InputError(*explain(error, Binding)) from None
    for key in ("blocking", "required", "weight") if is_check else ():
        if getattr(binding, key) != _AS_A_CHECK.get(key, 1):
            message = f"`{key}` cannot be changed in the dimension `{DIMENSION}`, where each binding must pass"
            raise InputError(Problem(message, "Give the binding a `dimension` of its own, such as `quality`.", (key,)))
    return binding
