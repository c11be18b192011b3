"""Opens a profile or a dataset that is one document: a YAML file, a JSON file, or values given from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from vigilo.loading.documents.document import Document
from vigilo.loading.documents.inclusion import PARSERS, Confinement, with_files
from vigilo.loading.documents.text import TextFile
from vigilo.loading.documents.yaml import YamlDocument
from vigilo.model.errors import InputError, Problem

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
DatasetSource: TypeAlias = Source | Sequence[str | os.PathLike[str]] | Sequence[Mapping[str, Any]]

_OWN_KEYS = {"profile": {"profile_id", "agent"}, "dataset": {"dataset_id", "cases"}}
_HOW_TO_START = {
    "profile": "Write `key: value` pairs, starting with `agent`.",
    "dataset": "Write a list of cases, each starting with `- input:`.",
}


def file_of(source: object, kind: str, encoding: str | None) -> TextFile:
    if not isinstance(source, str | os.PathLike):
        raise InputError(Problem(f"the {kind} is of type {type(source).__name__}", "Give a path or a mapping."))
    return TextFile(os.fsdecode(source), encoding)


def is_in_memory(source: object) -> bool:
    """Tells values given from Python from a path, or a list of paths."""
    items = source if isinstance(source, list | tuple) else [source]
    return any(isinstance(item, Mapping) for item in items)


def read_document(
    source: DatasetSource, kind: str, encoding: str | None = None, datasets: Sequence[Path] = ()
) -> Document:
    """Reads a `profile`, which is a mapping, or a `dataset`, which may be a list too. Raises InputError.

    `datasets` are all the dataset files of the run, none of which a dataset may name with `$file`.
    """
    if is_in_memory(source):
        document, folder = Document(source, f"<{kind}>"), Path()
    else:
        file = file_of(source, kind, encoding)
        if not (text := file.read()) or text.isspace():
            raise file.error("the file is empty", f"Write a {kind} in it; `vigilo init` makes an example.")
        document, folder = PARSERS.get(file.suffix, YamlDocument)(text, file.name), file.path.parent
    if kind == "profile":
        document = with_files(document, folder)
    elif isinstance(document.value, list):
        document = with_files(document, folder, Confinement(folder, datasets))
    if problem := _wrong_shape(document.value, kind):
        raise InputError(document.locate(problem))
    return document


def _wrong_shape(value: object, kind: str) -> Problem | None:
    if isinstance(value, list) and kind == "dataset":
        return None
    if not isinstance(value, dict):
        return Problem(f"the file holds no {kind}", _HOW_TO_START[kind])
    for other, keys in _OWN_KEYS.items():
        if not keys.isdisjoint(value) and _OWN_KEYS[kind].isdisjoint(value):
            return Problem(
                f"this is a {other}, not a {kind}", "Check which is --profile-file and which --dataset-file."
            )
    return None
