"""A parsed document as JSON values, with the way back to its text, and its check against a model."""

import math
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar
from uuid import UUID

from pydantic import BaseModel, ValidationError

from vigilo.model.config import explain
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.jsonvalue import Json, JsonObject, NestingError, dump, leaves_with_paths, shorten, well_formed
from vigilo.model.limits import MAX_NESTING

Model = TypeVar("Model", bound=BaseModel)
Spelling: TypeAlias = Callable[[KeyPath, float], str | None]
"""Tells how the number at a path was written, or None if that is not known."""

FILE_KEY = "$file"
FILE_URL = "file://"
TOO_DEEP = Problem(f"the value is {NestingError()}, or holds itself", "Flatten it.")
KEY_NOT_TEXT = Problem("a key here is not text", "A value that starts with `{{` needs quotes around it.")

# Python refuses to write out an integer of more than 4,300 digits.
_MAX_INTEGER_BITS = 14_000
_NAMES_A_FILE = re.compile(r"""file://|\{?\s*["']?\$file["']?\s*:""")
_SEQUENCES = (list, tuple)
_COLLECTIONS = (dict, *_SEQUENCES, Mapping)


class Doubt(NamedTuple):
    """A warning about a valid value. Of the doubts that share a `kind`, only the first is listed."""

    kind: Hashable
    problem: Problem


@dataclass(slots=True)
class Repeated:
    """The last value of a key that a mapping has more than once."""

    value: Any


def from_pairs(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Builds a mapping for a `Document`, which will report the keys that came twice."""
    mapping: dict[Any, Any] = {}
    for key, value in pairs:
        mapping[key] = Repeated(value) if key in mapping else value
    return mapping


class Document:
    """A document that was given as Python values. Subclasses parse a text, and so know lines and spellings.

    `value` is a copy of what was given, and each of the `flaws` is a place in it that JSON cannot hold.
    Creating one raises InputError if it is nested too deeply, or if its text cannot be parsed.
    """

    def __init__(self, parsed: object, name: str) -> None:
        self.name = name
        self.flaws: dict[KeyPath, Problem] = {}
        self.doubts: list[Doubt] = []
        """A warning for each value that is probably not what the writer meant."""
        self.value: Json = self._copy(parsed, ())

    def line(self, path: KeyPath) -> int | None:
        """Returns the line of the value at `path`, or else of its nearest ancestor."""
        return None

    def spelling(self, path: KeyPath, number: float) -> str | None:
        """Returns how the number at `path` was written."""
        return dump(number) if math.isfinite(number) else None

    def locate(self, problem: Problem) -> Problem:
        return replace(problem, file=self.name, line=self.line(problem.path))

    def _copy(self, value: Any, path: KeyPath) -> Json:
        if isinstance(value, str):
            return well_formed(str.__str__(value))
        if isinstance(value, _COLLECTIONS):
            if len(path) >= MAX_NESTING:
                raise InputError(self.locate(replace(TOO_DEEP, path=path[:4])))
            if isinstance(value, _SEQUENCES):
                return [self._copy(item, (*path, index)) for index, item in enumerate(value)]
            return self._copy_mapping(value, path)
        return self._copy_scalar(value, path)

    def _copy_mapping(self, mapping: Mapping[Any, Any], path: KeyPath) -> JsonObject:
        copy = {}
        for key, item in mapping.items():
            if type(item) is str and type(key) is str and item.isascii() and key.isascii():  # Most of any document.
                copy[key] = item
            elif isinstance(key, str):
                key = well_formed(str.__str__(key))
                copy[key] = self._copy(item, (*path, key))
            elif key is None or isinstance(key, int | float):
                self._flaw((*path, dump(key)), f"the key {dump(key)} is not text", "Put it in quotes.")
            else:
                self.flaws[path] = KEY_NOT_TEXT.under(*path)
        return copy

    def _copy_scalar(self, value: Any, path: KeyPath) -> Json:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, float):
            if not math.isfinite(value):
                self.flaws[path] = _not_finite(value, path)
            return float(value)
        if isinstance(value, int):
            if value.bit_length() <= _MAX_INTEGER_BITS:
                return int(value)
            self._flaw(path, "the number has too many digits", "Put it in quotes.")
        elif isinstance(value, Repeated):
            self._flaw(path, f"the key `{path[-1]}` is repeated", "Keep one, or check the indentation.")
            return self._copy(value.value, path)
        elif isinstance(value, UUID | os.PathLike):
            return well_formed(str(value))
        else:
            message = f"{shorten(repr(value), 80)} is of type {type(value).__name__}, which JSON lacks"
            self._flaw(path, message, "Use text, a number, true, false, null, a list or a mapping.")
        return None

    def _flaw(self, path: KeyPath, message: str, remedy: str) -> None:
        self.flaws[path] = Problem(message, remedy, path)


def _not_finite(number: float, path: KeyPath) -> Problem:
    return Problem(f"{number} is not a finite number", "Write a number or null, or put it in quotes.", path)


def value_at(value: Json, path: KeyPath) -> Json:
    for key in path:
        value = value[key]
    return value


def is_within(path: KeyPath, ancestor: KeyPath) -> bool:
    return path[: len(ancestor)] == ancestor


def file_references(value: Json) -> Iterator[Problem]:
    """Warns of each value that seems to ask for a file's text in vain. The caller adds the remedy.

    A warning's path leads to the mapping that has `$file` as a key, or to the text that names a file.
    """
    for path, leaf in leaves_with_paths(value):
        if path[-1:] == (FILE_KEY,):
            yield Problem(f"`{FILE_KEY}` is an ordinary key here: no file is read", path=path[:-1])
        elif isinstance(leaf, str) and _NAMES_A_FILE.match(leaf) and "\n" not in leaf.rstrip():
            yield Problem(f"`{shorten(leaf.rstrip(), 80)}` is taken as written: no file is read", path=path)


def checked(model: type[Model], value: Json, spelling: Spelling, flaws: dict[KeyPath, Problem]) -> Model:
    """Validates `value` as a `model`. A number where text is due becomes its spelling, in `value` itself.

    Raises InputError with the `flaws` and the model's objections.
    """
    flaws = dict(flaws)
    while True:
        try:
            instance = model.model_validate(value)
        except ValidationError as error:
            if not _respell(error, value, spelling, flaws):
                objections = [problem for problem in explain(error, model) if problem.path not in flaws]
                raise InputError(*flaws.values(), *objections) from None
        else:
            if flaws:
                raise InputError(*flaws.values())
            return instance


def _respell(error: ValidationError, value: Json, spelling: Spelling, flaws: dict[KeyPath, Problem]) -> bool:
    changed = False
    for detail in error.errors(include_url=False):
        path, number = detail["loc"], detail["input"]
        if detail["type"] == "string_type" and type(number) in (int, float) and (text := spelling(path, number)):
            value_at(value, path[:-1])[path[-1]] = text
            changed = True
            # A commit hash such as 12e4567 is too large for a number, and is fine as text.
            if isinstance(number, float) and flaws.get(path) == _not_finite(number, path):
                del flaws[path]
    return changed
