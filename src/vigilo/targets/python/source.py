"""Finds and reads the file that `FILE:FUNCTION` names, and imports nothing."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import takewhile
from os.path import normpath
from pathlib import Path
from typing import NamedTuple

from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import dump

_NAMES = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"([^\0]+\.py|{_NAMES}):({_NAMES})")


class Reference(NamedTuple):
    where: str
    """A file or a module."""
    name: str

    @property
    def is_module(self) -> bool:
        return not self.where.endswith(".py")


@dataclass(frozen=True, slots=True)
class Source:
    """The content travels with the path, so every child runs the code that was fingerprinted, even after an edit."""

    reference: Reference
    path: Path
    content: bytes
    folder: Path
    """The reference is relative to this."""


def parse_reference(text: str) -> Reference:
    if not (found := _REFERENCE.fullmatch(text)):
        remedy = "Write a file and a function, as in `app.py:answer`, or a module, as in `support.app:answer`."
        raise InputError(Problem(f"{dump(text)} does not name a function", remedy))
    return Reference(found[1], found[2])


def find_source(reference: Reference, folder: Path) -> Source:
    """Raises InputError."""
    path = _module_file(reference.where, folder) if reference.is_module else folder / reference.where
    if path is None:
        remedy = f"It is looked for in {folder}, and then among the packages of the Python that runs Vigilo."
        raise InputError(Problem(f"there is no module `{reference.where}`", remedy))
    return _read(reference, Path(normpath(path)), folder)


def allowed_sources(reference: Reference, creators_folder: Path, allowed: Sequence[str]) -> list[Source]:
    """Gives those of a worker's files whose paths end as the reference does, the likeliest first."""
    if reference.is_module:
        parts = reference.where.split(".")
        endings = [(*parts[:-1], f"{parts[-1]}.py"), (*parts, "__init__.py")]
    elif (written := Path(normpath(reference.where))).is_absolute():
        endings = [(written.name,)]
    else:
        endings = [tuple(part for part in written.parts if part != "..")]
    own = (find_source(each, Path.cwd()).path for each in map(parse_reference, allowed) if each.name == reference.name)
    found = [
        _read(reference, path, path.parents[len(ending) - 1])
        for path in own
        for ending in endings
        if path.parts[-len(ending) :] == ending
    ]
    return sorted(found, key=lambda each: -_shared_ending(each.folder, creators_folder))


def _shared_ending(one: Path, other: Path) -> int:
    return len(list(takewhile(bool, map(str.__eq__, reversed(one.parts), reversed(other.parts)))))


def _read(reference: Reference, path: Path, folder: Path) -> Source:
    try:
        return Source(reference, path, path.read_bytes(), folder)
    except OSError as error:
        raise InputError(Problem(f"{path} cannot be read: {error.strerror}", f"Give a path from {folder}.")) from None


def _module_file(name: str, folder: Path) -> Path | None:
    """Python's own search would import the packages on the way."""
    first, *rest = name.split(".")
    PathFinder.invalidate_caches()
    spec = PathFinder.find_spec(first, [str(folder), *sys.path])
    if spec is None:
        # An editable install has a finder of its own.
        with suppress(ValueError):
            spec = find_spec(first)
    for part in rest:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return Path(spec.origin).absolute() if spec and spec.origin and spec.has_location else None
