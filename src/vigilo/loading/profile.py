"""Reads a run profile, with its problems and its warnings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from vigilo.loading.documents.document import checked, file_references, value_at
from vigilo.loading.documents.overrides import OverriddenDocument
from vigilo.loading.documents.sources import Source, read_document
from vigilo.loading.variants import variant_names
from vigilo.model.checks import is_within_check
from vigilo.model.config import is_ignored_key
from vigilo.model.errors import InputError, KeyPath, Locate, Problem, Problems
from vigilo.model.jsonvalue import Json, JsonObject, leaves_with_paths
from vigilo.model.profile import Profile

_URL = "http://missing.invalid/"
# These stand in for the required keys of a faulty profile that take something other than a name.
_PLACEHOLDERS: JsonObject = {
    "agent": {"http": {"url": _URL}},
    "http": {"url": _URL},
    "url": _URL,
    "applies_to": {"task_type": "(missing)"},
    "input_per_million": 0,
    "output_per_million": 0,
}


@dataclass(slots=True)
class LoadedProfile:
    profile: Profile
    locate: Locate
    base_dir: Path
    """`evaluator_paths` and functions are relative to this folder."""
    intact: bool
    """If not, `profile` is only the valid part. It serves further checks, and must never be run."""


def load_profile(
    source: Source,
    problems: Problems,
    *,
    overrides: Sequence[str] = (),
    variant: str | None = None,
    default_function: str | None = None,
) -> LoadedProfile | None:
    """Reads a profile and applies the `variant` and then the `overrides`, or returns None if nothing of it is usable.

    Whatever is wrong is added to `problems`. `default_function` is the `agent.python` of a profile that names no agent.
    """
    try:
        written = read_document(source, "profile")
    except InputError as error:
        problems.extend(error.problems)
        return None
    count_before, document = problems.count, OverriddenDocument(written)
    names = variant_names(written, problems, () if variant is None else [variant])
    changes = [partial(document.apply_variant, name) for name in names if name == variant]
    for change in (*changes, *(partial(document.apply, override) for override in overrides)):
        try:
            change()
        except InputError as error:
            problems.extend(error.problems)

    if default_function:
        _name_agent(document.value, default_function)
    # A check that YAML has changed may pass what it was written to fail, so a warning is not enough.
    problems.extend((doubt for doubt in document.doubts if is_within_check(doubt.path)), document.locate)
    for warning in document.warnings:
        problems.warn(warning)
    for warning in _warnings(document):
        problems.warn(warning, document.locate)
    profile, locate = _validate(document, problems)
    if profile is None:
        return None
    intact = problems.count == count_before
    problems.extend(_repeated_group_ids(profile), locate)
    base_dir = Path.cwd() if isinstance(source, Mapping) else Path(source).absolute().parent
    return LoadedProfile(profile, locate, base_dir, intact)


def _name_agent(profile: JsonObject, function: str) -> None:
    if profile.get("agent") is None:
        profile["agent"] = {}
    if isinstance(agent := profile["agent"], dict) and not any(map(agent.get, ("http", "python", "recorded"))):
        profile["agent"] = {"name": function.partition(":")[2], **agent, "python": function}


def _validate(document: OverriddenDocument, problems: Problems) -> tuple[Profile | None, Locate]:
    try:
        return checked(Profile, document.value, document.spelling, document.flaws), document.locate
    except InputError as error:
        problems.extend(sorted(map(document.locate, error.problems), key=lambda problem: problem.line or 0))
    profile, dropped = _valid_part(document.value)
    return profile, lambda problem: document.locate(replace(problem, path=_as_written(problem.path, dropped)))


def _repeated_group_ids(profile: Profile) -> Iterator[Problem]:
    seen = set()
    for index, group in enumerate(profile.case_groups):
        if group.id in seen:
            message = f"an earlier group has the id `{group.id}` too"
            yield Problem(message, "Give each group an id of its own.", ("case_groups", index, "id"))
        seen.add(group.id)


def _warnings(document: OverriddenDocument) -> Iterator[Problem]:
    # Outside a `config`, a number where text is due keeps its spelling.
    yield from (problem for problem in document.doubts if "config" in problem.path and _is_read(problem.path))
    for problem in file_references(document.value):
        if _is_read(problem.path):
            yield replace(problem, remedy="For a file's text, write `{$file: PATH}`, with no quotes around it.")
    for path, value in leaves_with_paths(document.value.get("gate", {}), ("gate",)):
        if value is None and _is_a_check(path) and not document.is_overridden(path):
            remedy = "Give it a value, or remove the key." if len(path) > 2 else "Write `{}` for its defaults."
            yield Problem(f"`{path[-1]}` is empty, which is the same as leaving it out", remedy, path)


def _is_read(path: KeyPath) -> bool:
    return not any(map(is_ignored_key, path[: path.index("config")] if "config" in path else path))


def _is_a_check(path: KeyPath) -> bool:
    is_threshold = path[:2] == ("gate", "rules") and str(path[-1]).startswith(("min_", "max_"))
    return is_threshold or path in (("gate",), ("gate", "baseline"))


def _valid_part(value: Json) -> tuple[Profile | None, set[KeyPath]]:
    """Returns what is sound in a faulty profile, and the places that were dropped from it.

    Later checks can then add their problems to the same report.
    """
    dropped = set()
    for error in _errors(value):
        path = error["loc"]
        # A binding goes with its `ref`, since a placeholder would be reported again as an unknown evaluator.
        dropped.add(path[:-1] if path[2::2] == ("evaluators", "ref") else path)
    sound = _without(dropped, value)
    for number, error in enumerate(_errors(sound)):
        if error["type"] == "missing":
            *parents, key = error["loc"]
            # The names differ, so that they do not look like repeated ids.
            value_at(sound, tuple(parents))[key] = _PLACEHOLDERS.get(str(key), f"(missing {number})")
    try:
        return Profile.model_validate(sound), dropped
    except ValidationError:
        return None, dropped


def _errors(value: Json) -> list[ErrorDetails]:
    try:
        Profile.model_validate(value)
    except ValidationError as error:
        return error.errors(include_url=False)
    return []


def _without(dropped: set[KeyPath], value: Json, path: KeyPath = ()) -> Json:
    if not isinstance(value, dict | list):
        return value
    members = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {key: _without(dropped, item, (*path, key)) for key, item in members if (*path, key) not in dropped}
    return kept if isinstance(value, dict) else list(kept.values())


def _as_written(path: KeyPath, dropped: set[KeyPath]) -> KeyPath:
    """Returns where a place in the valid part was before items were dropped from its lists."""
    written: KeyPath = ()
    for key in path:
        if isinstance(key, int):
            key = next(islice((index for index in count() if (*written, index) not in dropped), key, None))
        written = (*written, key)
    return written
