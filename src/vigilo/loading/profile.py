"""Reads a run profile."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vigilo.loading.documents.checking import checked
from vigilo.loading.documents.overrides import Overridden
from vigilo.loading.documents.sources import Source, read_document
from vigilo.loading.profile_doubts import profile_warnings
from vigilo.loading.salvage import Salvage
from vigilo.model.errors import InputError, Locate, Problem, Problems
from vigilo.model.profile import Profile


@dataclass(slots=True)
class LoadedProfile:
    profile: Profile
    locate: Locate
    base_dir: Path
    """What `evaluator_paths` are relative to."""
    intact: bool
    """If not, `profile` is only what could be salvaged: good for further checks, and never to be run."""


def load_profile(source: Source, problems: Problems, *, overrides: Sequence[str] = ()) -> LoadedProfile | None:
    """Adds whatever is wrong to `problems`. None if nothing is usable."""
    try:
        document = Overridden(read_document(source, "profile"))
    except InputError as error:
        problems.extend(error.problems)
        return None
    count_before = problems.count
    for override in overrides:
        try:
            document.apply(override)
        except InputError as error:
            problems.extend(error.problems)

    for warning in profile_warnings(document):
        problems.warn(warning, document.locate)
    profile, locate = _validate(document, problems)
    if profile is None:
        return None
    intact = problems.count == count_before
    problems.extend(_repeated_group_ids(profile), locate)
    base_dir = Path.cwd() if isinstance(source, Mapping) else Path(source).absolute().parent
    return LoadedProfile(profile, locate, base_dir, intact)


def _validate(document: Overridden, problems: Problems) -> tuple[Profile | None, Locate]:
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
