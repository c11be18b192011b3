"""Reads a run profile, with its problems and its warnings."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from vigilo.loading.documents.document import checked, file_references, is_within, leaves, value_at
from vigilo.loading.documents.overrides import OverriddenDocument
from vigilo.loading.documents.sources import Source, read_document
from vigilo.model.config import is_ignored_key
from vigilo.model.errors import InputError, KeyPath, Locate, Problem, Problems
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.profile import Profile

_MAX_ROUNDS = 20


@dataclass(slots=True)
class LoadedProfile:
    profile: Profile
    locate: Locate
    base_dir: Path
    """What `evaluator_paths` are relative to."""
    intact: bool
    """If not, `profile` is only what could be salvaged: good for further checks, and never to be run."""


def load_profile(source: Source, problems: Problems, *, overrides: Sequence[str] = ()) -> LoadedProfile | None:
    """Reads a profile and applies the `overrides`, or returns None if nothing of it is usable.

    Whatever is wrong is added to `problems`.
    """
    try:
        document = OverriddenDocument(read_document(source, "profile"))
    except InputError as error:
        problems.extend(error.problems)
        return None
    count_before = problems.count
    for override in overrides:
        try:
            document.apply(override)
        except InputError as error:
            problems.extend(error.problems)

    for warning in _warnings(document):
        problems.warn(warning, document.locate)
    profile, locate = _validate(document, problems)
    if profile is None:
        return None
    intact = problems.count == count_before
    problems.extend(_repeated_group_ids(profile), locate)
    base_dir = Path.cwd() if isinstance(source, Mapping) else Path(source).absolute().parent
    return LoadedProfile(profile, locate, base_dir, intact)


def _validate(document: OverriddenDocument, problems: Problems) -> tuple[Profile | None, Locate]:
    try:
        return checked(Profile, document.value, document.spelling, document.flaws), document.locate
    except InputError as error:
        problems.extend(sorted(map(document.locate, error.problems), key=lambda problem: problem.line or 0))
    salvage = Salvage(document.value)
    return salvage.profile(), lambda problem: document.locate(replace(problem, path=salvage.as_written(problem.path)))


def _repeated_group_ids(profile: Profile) -> Iterator[Problem]:
    seen = set()
    for index, group in enumerate(profile.case_groups):
        if group.id in seen:
            message = f"an earlier group has the id `{group.id}` too"
            yield Problem(message, "Give each group an id of its own.", ("case_groups", index, "id"))
        seen.add(group.id)


def _warnings(document: OverriddenDocument) -> Iterator[Problem]:
    yield from document.warnings
    # Outside a `config`, a number where text is due keeps its spelling.
    yield from (problem for problem in document.doubts if "config" in problem.path and _is_read(problem.path))
    for problem in file_references(document.value):
        if _is_read(problem.path):
            setting = f'--set {".".join(map(str, problem.path))}="$(cat FILE)"'
            remedy = f"If you meant the file's text, put that text in the profile, or pass `{setting}`."
            yield replace(problem, remedy=remedy)
    for path, value in leaves(document.value.get("gate", {}), ("gate",)):
        if value is None and _is_a_check(path) and not document.is_overridden(path):
            remedy = "Give it a value, or remove the key." if len(path) > 2 else "Write `{}` for its defaults."
            yield Problem(f"`{path[-1]}` is empty, which is the same as leaving it out", remedy, path)


def _is_read(path: KeyPath) -> bool:
    return not any(map(is_ignored_key, path[: path.index("config")] if "config" in path else path))


def _is_a_check(path: KeyPath) -> bool:
    is_threshold = path[:2] == ("gate", "rules") and str(path[-1]).startswith(("min_", "max_"))
    return is_threshold or path in (("gate",), ("gate", "baseline"))


class Salvage:
    def __init__(self, value: JsonObject) -> None:
        self._value = copy.deepcopy(value)
        self._dropped_items: list[KeyPath] = []
        self._tries: Counter[KeyPath] = Counter()

    def profile(self) -> Profile | None:
        for _ in range(_MAX_ROUNDS):
            try:
                return Profile.model_validate(self._value)
            except ValidationError as error:
                # From last to first, so that dropping an item moves none that is yet to be mended.
                for detail in reversed(error.errors(include_url=False)):
                    self._mend(detail["loc"], missing=detail["type"] == "missing")
        return None

    def as_written(self, path: KeyPath) -> KeyPath:
        """Where a place in the salvaged profile was, before items were dropped."""
        for *parent, index in reversed(self._dropped_items):
            depth = len(parent)
            if is_within(path, tuple(parent)) and len(path) > depth and int(path[depth]) >= int(index):
                path = (*parent, int(path[depth]) + 1, *path[depth + 1 :])
        return path

    def _mend(self, path: KeyPath, *, missing: bool) -> None:
        if not path:
            return
        parent, key = value_at(self._value, path[:-1]), path[-1]
        if missing and key == "ref":
            # Any stand-in would only be reported again, as an unknown evaluator.
            self._mend(path[:-1], missing=False)
        elif missing:
            written = self.as_written(path)
            # The model refuses all but the kind that it wants. Texts differ, so as not to look like repeated ids.
            stand_ins = ["http://missing.invalid/" if key == "url" else f"(missing {len(self._tries)})", {}, 0]
            parent[key] = stand_ins[self._tries[written] % len(stand_ins)]
            self._tries[written] += 1
        else:
            del parent[key]
            if isinstance(parent, list):
                self._dropped_items.append(path)
