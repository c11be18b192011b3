"""Finds users' evaluators in files, folders and entry points, and fingerprints their code."""

import ast
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.metadata import entry_points
from itertools import product
from pathlib import Path
from typing import TypeVar, cast

from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.description import Description
from vigilo.evaluators.isolated import IsolatedEvaluator
from vigilo.evaluators.python import tasks
from vigilo.evaluators.python.tasks import File, Plugin
from vigilo.isolation.child import ChildGoneError
from vigilo.isolation.process import LOAD_TIMEOUT_SECS, Child
from vigilo.model.errors import InputError, Problem
from vigilo.model.profile import Agent, Binding
from vigilo.policy.identity import digest
from vigilo.support.secrets import Secrets

ENTRY_POINT_GROUP = "vigilo.evaluators"

_T = TypeVar("_T")


class Inspector:
    """Asks a child about users' code, so that an import can neither print to, hang nor end Vigilo's own process."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self._lock = threading.Lock()

    def ask(self, task: Callable[..., _T], code: File | Plugin, *arguments: object) -> _T:
        """Returns the result of `task(code, *arguments)`. Raises InputError."""
        with self._lock:
            if self._child is None or not self._child.is_alive:
                self._child = Child()
            try:
                result, problems = self._child.call(
                    tasks.with_problems, task, code, *arguments, timeout=LOAD_TIMEOUT_SECS
                )
            except ChildGoneError as gone:
                raise InputError(_problem(code, gone)) from None
            except KeyboardInterrupt:
                self._child.kill()
                self._child.close()
                raise
        if problems:
            raise InputError(*problems)
        return cast(_T, result)

    def hand_over(self) -> Child | None:
        """Gives away the child, which has done its imports already, unless it is in use."""
        if not self._lock.acquire(blocking=False):
            return None
        child, self._child = self._child, None
        self._lock.release()
        return child


def _problem(code: File | Plugin, gone: ChildGoneError) -> Problem:
    remedy = 'Put code that runs as a script under `if __name__ == "__main__":`, and slow work in `evaluate`.'
    if isinstance(code, Plugin):
        return Problem(f"the process that loaded the entry point {code.target} {gone}", remedy)
    return Problem(f"the process that loaded this evaluator {gone}", remedy, file=str(code.path))


@dataclass(frozen=True, slots=True)
class PythonEntry:
    ref: str
    origin: str
    fingerprint: str
    code: File | Plugin
    inspector: Inspector

    def describe(self) -> Description:
        return self.inspector.ask(tasks.describe_ref, self.code, self.ref, self.origin)

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator:
        self.inspector.ask(tasks.check_config, self.code, self.ref, binding.config)
        build = partial(tasks.build, self.code, self.ref, binding.config)
        return BoundEvaluator(binding, IsolatedEvaluator(build), self.fingerprint)


class Discovery:
    """The evaluators in some code, by ref, and what was wrong with that code."""

    def __init__(self, inspector: Inspector) -> None:
        self.entries: dict[str, PythonEntry] = {}
        self.problems: list[Problem] = []
        self._inspector = inspector
        self._ambiguous: set[str] = set()

    def add_paths(self, paths: Sequence[Path]) -> None:
        files = {file.resolve(): file for path in paths for file in self._files_at(path)}
        origins: dict[File, str] = {}
        for resolved, file in files.items():
            try:
                origins[File(resolved, file.read_bytes())] = str(file)
            except OSError as error:
                self.problems.append(Problem(f"cannot be read: {error.strerror}", "Check the file.", file=str(file)))
        for code, origin in origins.items():
            pinned = replace(code, helpers=tuple(_helpers(code, list(origins), with_neighbours=True)))
            self._add(pinned, origin, _fingerprint(code, list(origins)))

    def add_plugins(self) -> None:
        for point in entry_points(group=ENTRY_POINT_GROUP):
            assert point.dist is not None
            release = f"{point.dist.name}=={point.dist.version}"
            self._add(Plugin(point.value), release, release)

    def _files_at(self, path: Path) -> Iterator[Path]:
        if path.is_dir():
            yield from _python_files(path)
        elif not path.exists():
            remedy = "Correct it. `evaluator_paths` is relative to the profile."
            self.problems.append(Problem(f"the evaluator path {path} does not exist", remedy))
        elif path.suffix == ".py":
            yield path
        else:
            remedy = "Name a .py file or a folder. Add WebAssembly with `vigilo evaluators publish`."
            self.problems.append(Problem(f"the evaluator path {path} is not Python", remedy))

    def _add(self, code: File | Plugin, origin: str, fingerprint: str) -> None:
        try:
            refs = self._inspector.ask(tasks.list_refs, code)
        except InputError as error:
            self.problems.extend(problem for problem in error.problems if problem not in self.problems)
            return
        for ref in refs:
            if ref.startswith("core/"):
                message = f"{ref} is in the `core` namespace, which is kept for built-ins"
                self.problems.append(Problem(message, "Use a namespace of your own.", file=origin))
            elif ref in self._ambiguous:
                continue
            elif rival := self.entries.pop(ref, None):
                self._ambiguous.add(ref)
                message = f"{ref} is defined twice, here and in {rival.origin}"
                self.problems.append(Problem(message, "Give each its own name or version.", file=origin))
            else:
                self.entries[ref] = PythonEntry(ref, origin, fingerprint, code, self._inspector)


def _python_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith(".") and not Path(folder, name, "pyvenv.cfg").exists()
        )
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py") and not name.startswith("."))


def _fingerprint(file: File, others: Sequence[File]) -> str:
    """Hashes the file, and those among `others` that it imports, directly or not.

    The rest may be the agent or other evaluators, whose edits must not unpair a baseline.
    """
    own, *helpers = (digest(each.source) for each in (file, *_helpers(file, others)))
    return digest(" ".join([own, *sorted(helpers)]).encode()) if helpers else own


def _helpers(file: File, others: Sequence[File], *, with_neighbours: bool = False) -> list[File]:
    """Gives the files that this one imports, directly or not: of `others`, and perhaps of those beside it."""
    used = [file]
    for importer in used:
        names = _imported_names(importer.source)
        found = [other for other in others if _module_name(other) in names]
        if with_neighbours:
            found += _neighbours({file.path.parent, importer.path.parent}, names)
        used.extend(each for each in found if all(each.path != known.path for known in used))
    return used[1:]


def _neighbours(folders: set[Path], names: set[str]) -> Iterator[File]:
    for folder, name in product(folders, names):
        inner = (folder / name / f"{each}.py" for each in ("__init__", *names) if (folder / name).is_dir())
        for path in (folder / f"{name}.py", *inner):
            with suppress(OSError):  # Most names are those of libraries.
                yield File(path.resolve(), path.read_bytes())


def _module_name(file: File) -> str:
    return file.path.parent.name if file.path.stem == "__init__" else file.path.stem


@lru_cache(maxsize=256)
def _imported_names(source: bytes) -> set[str]:
    """Every part of every name in an import, wherever in the file it stands."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # Loading the file reports this.
        return set()
    dotted = [node.name for node in nodes if isinstance(node, ast.alias)]
    dotted += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {part for name in dotted for part in name.split(".")}
