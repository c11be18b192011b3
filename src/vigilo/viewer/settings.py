"""What differs between the profiles of two runs."""

from collections.abc import Iterator

from vigilo.model.jsonvalue import Json, JsonObject, canonical
from vigilo.policy.redaction import is_redacted
from vigilo.report.brief import field


def changed_settings(before: JsonObject, after: JsonObject) -> list[tuple[str, str, str]]:
    """Each key's path, and its two values. The snapshots already have their credentials masked."""
    return list(_changes(before, after, ""))


def _changes(before: Json, after: Json, path: str) -> Iterator[tuple[str, str, str]]:
    if is_redacted(before) or is_redacted(after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _changes(before.get(key), after.get(key), f"{path}.{key}" if path else key)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from _changes(*pair, f"{path}[{index}]")
    elif canonical(before) != canonical(after):
        yield path, field("before", before).text, field("after", after).text
