"""Tells one state of a user's evaluator from another."""

import ast
from collections.abc import Sequence
from functools import lru_cache

from vigilo.evaluators.python.imports import File
from vigilo.policy.identity import digest


def fingerprint(file: File, others: Sequence[File]) -> str:
    """Of the file, and of those among `others` that it imports, directly or not.

    Not of them all: the folder may hold the agent or other evaluators, whose edits must not unpair a baseline.
    """
    used = [file]
    for importer in used:
        names = _imported_names(importer.source)
        used.extend(other for other in others if _module_name(other) in names and other not in used)
    own, *helpers = (digest(each.source) for each in used)
    return digest(" ".join([own, *sorted(helpers)]).encode()) if helpers else own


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
