"""Makes a child import a user's files as Vigilo read them, even if they are edited during the run."""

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
        if spec and spec.origin and (content := _sources.get(Path(spec.origin).resolve())) is not None:
            spec.loader = PinnedLoader(name, spec.origin, content)
        return spec


class PinnedLoader(SourceFileLoader):
    """Loads a module from this content, whatever its file or its cached bytecode holds by now."""

    def __init__(self, name: str, path: str, content: bytes) -> None:
        super().__init__(name, path)
        self._content = content

    def get_code(self, name: str) -> CodeType:
        return self.source_to_code(self._content, self.path)
