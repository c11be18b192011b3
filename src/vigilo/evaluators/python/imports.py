"""Imports users' evaluators. All of this runs in a child."""

import linecache
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from vigilo.evaluators.base import DECLARED, Evaluator

_packages: dict[Path, str] = {}


@dataclass(frozen=True, slots=True)
class File:
    """The source travels with the path, so every child runs the code that was fingerprinted, even after an edit."""

    path: Path
    source: bytes

    def load(self) -> list[type[Evaluator]]:
        filename = str(self.path)
        code = compile(self.source, filename, "exec", dont_inherit=True)
        linecache.cache[filename] = (0, None, decode_source(self.source).splitlines(keepends=True), filename)
        package = _package_for(self.path.parent)
        module = ModuleType(f"{package}.{self.path.stem.replace('.', '_')}")
        module.__file__, module.__package__ = filename, package
        sys.modules[module.__name__] = module
        earlier = set(DECLARED)
        exec(code, vars(module))
        return [found for found in DECLARED if found not in earlier and found.__module__ == module.__name__]


@dataclass(frozen=True, slots=True)
class Plugin:
    """An entry point's target: a class, or a module or package of them."""

    target: str

    def load(self) -> list[type[Evaluator]]:
        loaded = EntryPoint("", self.target, "").load()
        if isinstance(loaded, ModuleType):
            return [found for found in DECLARED if f"{found.__module__}.".startswith(f"{loaded.__name__}.")]
        if loaded not in DECLARED:
            raise TypeError(f"{self.target} is neither a module nor an Evaluator subclass with a ref")
        return [loaded]


@cache
def classes_in(code: File | Plugin) -> list[type[Evaluator]]:
    return code.load()


def class_for(code: File | Plugin, ref: str) -> type[Evaluator]:
    return next(found for found in classes_in(code) if DECLARED[found] == ref)


def _package_for(folder: Path) -> str:
    """Lets a file import its neighbours, as `helpers` or as `.helpers`."""
    if folder not in _packages:
        package = ModuleType(f"_vigilo_evaluators_{len(_packages)}")
        package.__path__ = [str(folder)]
        sys.modules[package.__name__] = package
        _packages[folder] = package.__name__
    # Two folders may each have a `helpers.py`, and neither must be handed the other's.
    others = [other for other in _packages if other != folder]
    for neighbour in folder.glob("*.py"):
        home = getattr(sys.modules.get(neighbour.stem), "__file__", None)
        if home and Path(home).parent in others:
            del sys.modules[neighbour.stem]
    # After installed packages, so that a user's `regex.py` hides no library.
    folders = [str(folder), *map(str, others)]
    sys.path[:] = [*(entry for entry in sys.path if entry not in folders), *folders]
    return _packages[folder]
