"""What a valid profile may say without its writer meaning it."""

from collections.abc import Iterator

from vigilo.loading import file_references
from vigilo.loading.documents.document import leaves
from vigilo.loading.documents.overrides import Overridden
from vigilo.model.config import is_ignored_key
from vigilo.model.errors import KeyPath, Problem


def profile_warnings(document: Overridden) -> Iterator[Problem]:
    yield from document.warnings
    # Outside a `config`, a number where text is due keeps its spelling.
    yield from (problem for problem in document.doubts if "config" in problem.path and _is_read(problem.path))
    yield from (problem for _, problem in file_references.in_profile(document.value) if _is_read(problem.path))
    for path, value in leaves(document.value.get("gate", {}), ("gate",)):
        if value is None and _is_a_check(path) and not document.is_overridden(path):
            remedy = "Give it a value, or remove the key." if len(path) > 2 else "Write `{}` for its defaults."
            yield Problem(f"`{path[-1]}` is empty, which is the same as leaving it out", remedy, path)


def _is_read(path: KeyPath) -> bool:
    return not any(map(is_ignored_key, path[: path.index("config")] if "config" in path else path))


def _is_a_check(path: KeyPath) -> bool:
    is_threshold = path[:2] == ("gate", "rules") and str(path[-1]).startswith(("min_", "max_"))
    return is_threshold or path in (("gate",), ("gate", "baseline"))
