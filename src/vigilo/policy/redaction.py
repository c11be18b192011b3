"""What takes the place of content that the profile's `persistence` block keeps out of the store."""

from vigilo.model.jsonvalue import Json, JsonObject, as_text


def marker(key: str, value: str | bool) -> JsonObject:
    """Names the setting that caused the redaction."""
    return {"redacted": True, "reason": f"persistence.{key}={as_text(value)}"}


SUMMARY_MARKER = marker("mode", "summary")


def is_redacted(value: Json) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() == SUMMARY_MARKER.keys()
        and value["redacted"] is True
        and str(value["reason"]).startswith("persistence.")
    )


def redact_manifest(manifest: list[JsonObject]) -> list[JsonObject]:
    """A copy without the bindings' config."""
    return [{**binding, "config": SUMMARY_MARKER} for binding in manifest]


def redact_profile(profile_json: JsonObject) -> JsonObject:
    """A copy of a profile snapshot without the bindings' config."""
    groups = [{**group, "evaluators": redact_manifest(group["evaluators"])} for group in profile_json["case_groups"]]
    return {**profile_json, "case_groups": groups}
