"""Finds `file://…` values. Other tools put the file's text in their place, and Vigilo does not."""

from collections.abc import Iterator

from pydantic_core import to_json

from vigilo.loading.documents.document import Doubt, leaves
from vigilo.model.case import Case
from vigilo.model.errors import KeyPath, Problem
from vigilo.model.jsonvalue import Json, shorten

_PREFIX = "file://"


def in_case(case: Case) -> Iterator[Doubt]:
    values = {"input": case.input, "expected": case.expected, "context": case.context}
    if f'"{_PREFIX}'.encode() in to_json(values):  # Far quicker than a walk through every case.
        for path, text in _references(values):
            yield _doubt(path, text, "If you meant the file's text, put that text in the dataset.")
            return


def in_profile(profile: Json) -> Iterator[Doubt]:
    for path, text in _references(profile):
        setting = f'--set {".".join(map(str, path))}="$(cat FILE)"'
        yield _doubt(path, text, f"If you meant the file's text, put that text in the profile, or pass `{setting}`.")


def _references(value: Json) -> Iterator[tuple[KeyPath, str]]:
    for path, leaf in leaves(value):
        if isinstance(leaf, str) and leaf.startswith(_PREFIX) and "\n" not in leaf.rstrip():
            yield path, leaf.rstrip()


def _doubt(path: KeyPath, text: str, remedy: str) -> Doubt:
    return Doubt(_PREFIX, Problem(f"`{shorten(text, 80)}` is taken as written: no file is read", remedy, path))
