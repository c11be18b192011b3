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
    """A copy without the bindings' config, or the checks that they stand for."""
    return [binding | {key: SUMMARY_MARKER for key in ("config", "check") if key in binding} for binding in manifest]


def redact_profile(profile_json: JsonObject) -> JsonObject:
    """A copy of a profile snapshot without its checks, its judge and the bindings' config."""
    groups = [{**group, "evaluators": redact_manifest(group["evaluators"])} for group in profile_json["case_groups"]]
    hidden: JsonObject = {key: SUMMARY_MARKER for key in ("checks", "judge") if key in profile_json}
    return {**profile_json, "case_groups": groups, **hidden}
