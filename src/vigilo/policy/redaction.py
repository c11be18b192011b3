"""What takes the place of content that the profile's `persistence` block keeps out of the store."""

import re
from dataclasses import replace

from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject, as_text


def marker(key: str, value: str | bool) -> JsonObject:
    """Names the setting that caused the redaction."""
    return {"redacted": True, "reason": f"persistence.{key}={as_text(value)}"}


SUMMARY_MARKER = marker("mode", "summary")

_SETS_REDACTED = re.compile(r"\s*(checks\b|judge\b|case_groups\b.*config)", re.DOTALL)
_CASE_CONTENT = ("input", "expected", "context", "metadata", "tags", "reply", "checks")


def is_redacted(value: Json) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() == SUMMARY_MARKER.keys()
        and value["redacted"] is True
        and str(value["reason"]).startswith("persistence.")
    )


def redact_manifest(manifest: list[JsonObject]) -> list[JsonObject]:
    """A copy without the bindings' config, or the checks that they stand for."""
    return [binding | {key: SUMMARY_MARKER for key in ("config", "check") if key in binding} for binding in manifest]


def redact_profile(profile_json: JsonObject) -> JsonObject:
    """A copy of a profile snapshot without its checks, its judge and the bindings' config."""
    groups = [{**group, "evaluators": redact_manifest(group["evaluators"])} for group in profile_json["case_groups"]]
    hidden: JsonObject = {key: SUMMARY_MARKER for key in ("checks", "judge") if key in profile_json}
    return {**profile_json, "case_groups": groups, **hidden}


def redact_override(override: str) -> str:
    """One `--set KEY=VALUE`, without a value that `redact_profile` would hide."""
    return f"{override.partition('=')[0]}=***" if _SETS_REDACTED.match(override) else override


def redact_warning(warning: Problem) -> Problem:
    """Keeps only the place of a warning about a case's content, a check or a binding's config, as it may quote them."""
    path = warning.path
    for end, key in enumerate(path, 1):
        # In a list of cases that --map reads, the content may be under any key.
        is_in_list = end == 2 and isinstance(path[0], int)
        if is_in_list or key in _CASE_CONTENT or (key == "config" and "case_groups" in path[:3]):
            message = f"a warning was redacted by {SUMMARY_MARKER['reason']}"
            return replace(warning, message=message, remedy="`vigilo run validate` shows it.", path=path[:end])
    return warning
