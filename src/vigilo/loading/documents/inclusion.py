"""`{$file: path}`: a value that is kept in another file, and acts as if it were written in place."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic_core import to_json

from vigilo.loading.documents.document import FILE_KEY, TOO_DEEP, Document, Doubt, value_at
from vigilo.loading.documents.json import JsonDocument
from vigilo.loading.documents.text import TextFile
from vigilo.loading.documents.yaml import YamlDocument
from vigilo.model.errors import InputError, KeyPath, Problem, Problems
from vigilo.model.jsonvalue import Json, JsonObject, NestingError, leaves_with_paths, repaired, shorten
from vigilo.model.limits import MAX_DOCUMENT_BYTES, MAX_NESTING, MIB

PARSERS = {".yaml": YamlDocument, ".yml": YamlDocument, ".json": JsonDocument}

_MAX_VALUES = 10_000_000
_MALFORMED = Problem(
    f"`{FILE_KEY}` takes a path, and stands alone in its mapping",
    "Write `{$file: prompts/v2.md}`, with a space after the colon.",
)
_TOO_LARGE = Problem(
    f"with the files that `{FILE_KEY}` names, it passes {MAX_DOCUMENT_BYTES // MIB} MiB or {_MAX_VALUES:,} values",
    "A file counts each time that it is named. Name fewer or smaller ones.",
)


@dataclass(frozen=True, slots=True)
class Confinement:
    """What a dataset may name. Its cases are sent to an agent, and it may come from someone else."""

    folder: Path
    datasets: Sequence[Path]

    def check(self, file: TextFile) -> None:
        """Raises InputError. Of a file that is out of bounds, it does not even tell whether it exists."""
        real, folder = _real(file.path), _real(self.folder)
        if not real.is_relative_to(folder):
            raise file.error("it lies outside the dataset's folder", f"Copy it to somewhere under {folder}.")
        if any(part.startswith(".") for part in (*real.relative_to(folder).parts, file.path.name)):
            raise file.error("a dataset cannot name a hidden file", "Copy it to a path where no name starts with `.`.")
        file.size()
        if not real.is_file():
            raise file.error("it is not an ordinary file", "Name a file.")
        if any(real.samefile(each) for each in self.datasets):
            raise file.error("it is a dataset of this run, and so holds answers", "Name a file of its own.")


def with_files(document: Document, folder: Path, confinement: Confinement | None = None) -> Document:
    """Puts in each file that `document` names, from `folder`. Raises InputError, with every faulty reference."""
    if f'"{FILE_KEY}'.encode() not in to_json(document.value):
        return document
    reader = _Reader(confinement)
    root = reader.part(document, folder)
    reader.problems.raise_if_any()
    return _JoinedDocument(root)


@dataclass(slots=True)
class _Part:
    """One file, read once however often it is named. Its measures include those of the files that it names."""

    document: Document
    size: int
    value_count: int
    named: dict[KeyPath, "_Part"] = field(default_factory=dict)


class _IncludedFile(TextFile):
    def unreadable(self, error: OSError | ValueError) -> InputError:
        if isinstance(error, FileNotFoundError):
            remedy = "Check the path. A relative one starts at the file that names it."
            return self.error("there is no such file", remedy)
        return super().unreadable(error)


class _Reader:
    """Reads the files and measures them before any is copied into place, to refuse too large a result quickly."""

    def __init__(self, confinement: Confinement | None) -> None:
        self.problems = Problems()
        self._confinement = confinement
        self._parts: dict[tuple[Path, str], _Part | None] = {}
        self._open: list[Path] = []

    def part(self, document: Document, folder: Path) -> _Part:
        part = _Part(document, len(to_json(document.value)), sum(1 for _ in leaves_with_paths(document.value)) + 1)
        for path, reference in _references(document.value, ()):
            try:
                if (inner := self._named(reference, folder)) is None:
                    continue
            except InputError as error:
                for problem in error.problems:
                    if problem.line:
                        self.problems.add(problem)
                    else:
                        self.problems.add(problem.under(*path), document.locate)
                continue
            part.named[path] = inner
            part.size += inner.size
            part.value_count += inner.value_count
            if part.size > MAX_DOCUMENT_BYTES or part.value_count > _MAX_VALUES:
                raise InputError(document.locate(_TOO_LARGE.under(*path)))
        return part

    def _named(self, reference: JsonObject, folder: Path) -> _Part | None:
        """Returns None for a file whose fault has been reported already."""
        name = reference.get(FILE_KEY)
        if len(reference) > 1 or not isinstance(name, str) or not name or "\0" in name:
            raise InputError(_MALFORMED)
        file = _IncludedFile(str(folder / name))
        if (key := (_real(file.path.parent), file.path.name)) not in self._parts:
            try:
                self._parts[key] = self._read(file)
            except InputError as error:
                self._parts[key] = None
                raise InputError(*(_about(name, problem) for problem in error.problems)) from None
        return self._parts[key]

    def _read(self, file: TextFile) -> _Part:
        if self._confinement:
            self._confinement.check(file)
        if (real := _real(file.path)) in self._open:
            raise file.error("it names itself, directly or through other files", "Remove one of the references.")
        if len(self._open) >= MAX_NESTING // 2:
            raise file.error(f"files name one another more than {MAX_NESTING // 2} deep", "Join some of them.")
        file.check_present()
        text = file.read()
        if file.suffix not in PARSERS:
            return _Part(Document(text, file.name), len(text.encode()), 1)
        # As null, it would silently stand for no checks, or for no gate.
        if not text.strip() or (document := PARSERS[file.suffix](text, file.name)).value is None:
            raise file.error("it holds no value", "Write one in it, or remove the reference.")
        self._open.append(real)
        try:
            return self.part(document, file.path.parent)
        finally:
            self._open.pop()


def _about(name: str, problem: Problem) -> Problem:
    """A fault with a line is shown there. One of the whole file is shown where the file is named."""
    if problem.line:
        return problem
    return Problem(f"`{shorten(name, 200)}` cannot be used: {problem.message}", problem.remedy)


def _real(path: Path) -> Path:
    # Unlike `Path.resolve`, this leaves a loop of links to be reported when the file is opened.
    return Path(os.path.realpath(path))


def _references(value: Json, path: KeyPath) -> Iterator[tuple[KeyPath, JsonObject]]:
    # Without its space, YAML reads `{$file:a.md}` as one key.
    if isinstance(value, dict) and any(key.partition(":")[0] == FILE_KEY for key in value):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _references(item, (*path, key))


class _JoinedDocument(Document):
    """Locates each problem in the file that has the value. `line` is always one of the outermost file."""

    def __init__(self, root: _Part) -> None:
        super().__init__(None, root.document.name)
        self._root = root
        self.value = self._joined(root, ())

    def line(self, path: KeyPath) -> int | None:
        return self._root.document.line(path)

    def spelling(self, path: KeyPath, number: float) -> str | None:
        document, within = self._holder(path)
        return document.spelling(within, number)

    def locate(self, problem: Problem) -> Problem:
        document, within = self._holder(problem.path)
        return replace(problem, file=document.name, line=document.line(within))

    def _holder(self, path: KeyPath) -> tuple[Document, KeyPath]:
        """A file that is taken as text has no places of its own, so its holder is the file that names it."""
        part, start, end = self._root, 0, 0
        while end <= len(path):
            inner = part.named.get(path[start:end])
            if inner and type(inner.document) is not Document:
                part, start = inner, end
            else:
                end += 1
        return part.document, path[start:]

    def _joined(self, part: _Part, path: KeyPath) -> Json:
        document = part.document
        self.flaws |= {(*path, *place): flaw.under(*path) for place, flaw in document.flaws.items()}
        self.doubts += [Doubt(kind, problem.under(*path)) for kind, problem in document.doubts]
        try:
            # Each use needs a copy, since overrides and validation change values in place.
            value = repaired(document.value, len(path) + 1)
        except NestingError:
            raise InputError(self.locate(replace(TOO_DEEP, path=path[:4]))) from None
        for place, inner in part.named.items():
            if not place:
                return self._joined(inner, path)
            value_at(value, place[:-1])[place[-1]] = self._joined(inner, (*path, *place))
        return value
