"""Finds users' evaluators in files, folders and entry points."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.classes import Description
from vigilo.evaluators.isolated import IsolatedEvaluator
from vigilo.evaluators.python import tasks
from vigilo.evaluators.python.fingerprints import fingerprint
from vigilo.evaluators.python.imports import File, Plugin
from vigilo.evaluators.python.inspector import Inspector
from vigilo.model.agent import Agent
from vigilo.model.errors import InputError, Problem
from vigilo.model.profile import Binding
from vigilo.support.secrets import Secrets

ENTRY_POINT_GROUP = "vigilo.evaluators"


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
            self._add(code, origin, fingerprint(code, list(origins)))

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
