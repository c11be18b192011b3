"""Makes a child import an evaluator's helpers as Vigilo read them, even if they are edited during the run."""

import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType

_sources: dict[Path, bytes] = {}


def pin(sources: Mapping[Path, bytes]) -> None:
    """Takes each file's content, by its resolved path."""
    if sources and not _sources:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _PinnedFinder())
    _sources.update(sources)


class _PinnedFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and Path(spec.origin).resolve() in _sources:
            spec.loader = _PinnedLoader(name, spec.origin)
        return spec


class _PinnedLoader(SourceFileLoader):
    def get_code(self, name: str) -> CodeType:
        return self.source_to_code(_sources[Path(self.path).resolve()], self.path)
