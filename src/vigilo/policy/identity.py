"""Content hashes, which say whether two things are the same thing."""

import re
from collections.abc import Collection, Iterable

from blake3 import blake3
from pydantic import BaseModel

from vigilo.model.case import Case, CaseDigests
from vigilo.model.checks import configs_of
from vigilo.model.jsonvalue import Json, JsonObject, canonical, load
from vigilo.model.profile import (
    Agent,
    Aggregation,
    AppliesTo,
    BaselinePolicy,
    Binding,
    CaseGroup,
    Defaults,
    DimensionPolicy,
    Gate,
    Http,
    Persistence,
    Pricing,
    Profile,
    ResponseMapping,
    RetrievedMapping,
    Rule,
)

_LABEL_IN_PATH = re.compile(r"""\$\s*(?:\.|\[\s*['"])(tags|metadata)\b""")
_TEMPLATE_CODE = re.compile(r"\{[{%].*?[%}]\}", re.DOTALL)
_LABEL_NAME = re.compile(r"(?<![.\w])(tags|metadata)\b")

# The keys of the first release, which are hashed even at their defaults. Adding one would change every stored hash.
_ALWAYS_HASHED: dict[type[BaseModel], str] = {
    Profile: "profile_id profile_version description defaults persistence agent evaluator_paths case_groups gate",
    Defaults: "max_attempts request_timeout_secs fail_on_any_blocking_failure min_execution_score trials "
    "max_throttled_secs evaluator_timeout_secs",
    Persistence: "mode persist_raw_outputs persist_evaluator_evidence",
    Agent: "provider name version model prompt_config_id prompt_config_version http config response pricing",
    Http: "url method headers timeout_secs requests_per_minute max_concurrency",
    ResponseMapping: "text structured tool_calls input_tokens output_tokens retrieved unwrap_fences",
    RetrievedMapping: "path id text",
    Pricing: "input_per_million output_per_million",
    CaseGroup: "id description applies_to evaluators aggregation",
    AppliesTo: "task_type tags_any tags_all",
    Binding: "ref dimension id blocking weight required config",
    Aggregation: "dimensions",
    DimensionPolicy: "method blocking weight",
    Gate: "min_pass_rate max_error_rate max_blocking_failures rules baseline",
    Rule: "id tags_any tags_all tags_none task_type case_group min_pass_rate min_mean_score dimension "
    "min_pass_at_k min_pass_all_k k max_p95_latency_ms max_cost",
    BaselinePolicy: "require max_drop alpha min_paired_fraction",
}


def digest(content: bytes) -> str:
    return blake3(content).hexdigest()


def value_hash(value: Json) -> str:
    return digest(canonical(value).encode())


def hashed_form(value: object) -> Json:
    """A profile, or a block of one, as it is hashed. A key that was added later counts only where it is used."""
    if isinstance(value, list):
        return [hashed_form(item) for item in value]
    if isinstance(value, dict):
        return {key: hashed_form(item) for key, item in value.items()}
    if not isinstance(value, BaseModel):
        return value
    always = next((_ALWAYS_HASHED[kind].split() for kind in type(value).__mro__ if kind in _ALWAYS_HASHED), [])
    return {
        name: hashed_form(getattr(value, name))
        for name, field in type(value).model_fields.items()
        if name in always or getattr(value, name) != field.get_default(call_default_factory=True)
    }


def case_hash(case: Case) -> str:
    """Covers the case's content and not its id."""
    return value_hash(
        {
            "task_type": case.task_type,
            "case_group": case.case_group,
            "input": case.input,
            "expected_output": case.expected,
            "context": case.context,
            "tags": sorted(case.tags),
            "metadata": case.metadata,
            **_user_of(case),
        }
    )


def _user_of(case: Case) -> JsonObject:
    """A case's `user` came after the first release, so it counts only where it is present."""
    return {} if case.user is None else {"user": case.user}


def labels_read(configs: Iterable[JsonObject]) -> list[str]:
    """Which of a case's `tags` and `metadata` the paths or rubrics in these bindings' configs read."""
    found: set[str] = set()
    for config in configs:
        for key, value in config.items():
            if isinstance(value, str) and key.endswith("_path"):
                found.update(_LABEL_IN_PATH.findall(value))
            elif isinstance(value, str) and key == "rubric":
                found.update(name for code in _TEMPLATE_CODE.findall(value) for name in _LABEL_NAME.findall(code))
    return sorted(found)


def with_labels_of(checks: str | None, read: list[str]) -> list[str]:
    """Adds to what a plan reads the labels that a case's own `checks`, given as JSON, read."""
    return read if checks is None else [*read, *labels_read(configs_of(load(checks)))]


def case_digests(case: Case, read: Collection[str]) -> CaseDigests:
    """`read` is what `labels_read` gives for the case's plan. Exports hold these, so the recipe must never change."""
    labels = [sorted(case.tags) if "tags" in read else None, case.metadata if "metadata" in read else None]
    hasher, digests = blake3(), []
    for part in ({"input": case.input, "context": case.context, **_user_of(case)}, [case.expected], labels):
        digests.append(hasher.update(canonical(part).encode()).hexdigest(16))
    return CaseDigests(*digests)


def judgement_key(binding: JsonObject, case: Case) -> str:
    """Equal for two manifest entries that put the same question about a reply to the same judge."""
    read = case_digests(case, labels_read([binding["config"]])).read
    return value_hash([binding["ref"], binding["config"], binding["fingerprint"], case.task_type, read])


class DatasetHasher:
    """Identifies a dataset version by its id, its label and its cases in order."""

    def __init__(self) -> None:
        self._cases = blake3()

    def add(self, case_id: str, content_hash: str) -> None:
        self._cases.update(f"{case_id}:{content_hash}\n".encode())

    def result(self, dataset_id: str, label: str | None) -> str:
        return value_hash([dataset_id, label, self._cases.hexdigest()])
