"""A profile's document with a variant and `--set a.b=x` applied."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vigilo.loading.documents.document import FILE_KEY, TOO_DEEP, Document, Doubt, is_within, value_at
from vigilo.loading.documents.inclusion import with_files
from vigilo.loading.documents.yaml import YamlDocument
from vigilo.model.config import is_ignored_key
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.jsonvalue import Json, well_formed
from vigilo.model.limits import MAX_NESTING

VARIANTS = "variants"

_FLAG = "--set"
_NAME_A_FILE = "To name a file, use single quotes: --set 'KEY={$file: PATH}'"
_KEY = re.compile(r"[^.\[\]]+")
_KEY_PATH = re.compile(r"[^.\[\]]+(?:\.[^.\[\]]+|\[[0-9]+\])*")
# A word, a list, a mapping or quoted text. The rest stays as typed, or YAML would cut `Be brief: see #1` to pieces.
_YAML_VALUE = re.compile(r"""\s*(?:[+-]?[\w.~][\w.+-]*\s*\Z|[\["']|\{(?![{%]))""")


def typed_value(text: str, option: str) -> Document:
    """Reads the value of a command-line option. Raises InputError if it looks like YAML and is not valid."""
    return (YamlDocument if _YAML_VALUE.match(text) else Document)(text, option)


class _Excerpt(Document):
    """The value at one place in a document, with its flaws, doubts, spellings and lines."""

    def __init__(self, whole: Document, root: KeyPath) -> None:
        super().__init__(None, whole.name)
        self._whole, self._root = whole, root
        self.value = deepcopy(value_at(whole.value, root))
        flaws = (self._within(flaw) for place, flaw in whole.flaws.items() if is_within(place, root))
        self.flaws = {flaw.path: flaw for flaw in flaws}
        self.doubts = [Doubt(kind, self._within(each)) for kind, each in whole.doubts if is_within(each.path, root)]

    def spelling(self, path: KeyPath, number: float) -> str | None:
        return self._whole.spelling((*self._root, *path), number)

    def locate(self, problem: Problem) -> Problem:
        return self._whole.locate(problem.under(*self._root))

    def _within(self, problem: Problem) -> Problem:
        return replace(problem, path=problem.path[len(self._root) :])


class _Change(NamedTuple):
    path: KeyPath
    given: Document
    variant: str | None
    """It is None for a `--set`."""
    scope: KeyPath
    """This is `path`, or the outermost block that had to be made on the way to it."""


class OverriddenDocument:
    """A document with changes applied, which locates each problem in the file, in a variant or in `--set`.

    It lacks the `variants` block, so nothing of a variant that was not applied can reach a run. Its messages quote no
    value, since that may be a secret.
    """

    def __init__(self, document: Document) -> None:
        self._document = document
        self._changes: list[_Change] = []
        self.value = {key: value for key, value in document.value.items() if key != VARIANTS}
        self.flaws = dict(document.flaws)
        self.doubts = [doubt.problem for doubt in document.doubts]
        self.warnings: list[Problem] = []
        """These are located already."""
        self._forget((VARIANTS,))

    def apply(self, override: str) -> None:
        """Applies one `--set`. Raises InputError."""
        name, equals, text = well_formed(override).partition("=")
        if not equals or not _KEY_PATH.fullmatch(name := name.strip()):
            shown = re.split(r"[\s:]", name)[0]
            remedy = "Write it as KEY=VALUE, such as `--set agent.model=small` or `--set case_groups.0.id=qa`."
            raise InputError(Problem(f"`{shown}` is not a key and a value", remedy, file=_FLAG))
        keys = _KEY.findall(name)
        if problem := _unsettable(keys, _NAME_A_FILE):
            raise InputError(replace(problem, file=_FLAG))
        if text.startswith("{:"):
            message = f"a key is missing, as when a shell takes `{FILE_KEY}` for a variable"
            raise InputError(Problem(message, _NAME_A_FILE, tuple(keys), _FLAG))
        try:
            given = typed_value(text, _FLAG)
        except InputError as error:
            remedy = f"The value is read as YAML. For plain text, put it in quotes: --set '{name}=\"text\"'"
            raise InputError(Problem(error.problems[0].message, remedy, tuple(keys), _FLAG)) from None
        self._change(keys, with_files(given, Path()), None)

    def apply_variant(self, variant: str) -> None:
        """Applies the keys of a variant that the document has, in order. Raises InputError, having tried them all."""
        whole, root = self._document, (VARIANTS, variant)
        names = value_at(whole.value, root) or {}
        # A key that is not text was left out of the value, and only its flaw remains.
        inner = {place: flaw for place, flaw in whole.flaws.items() if place[:-1] == root}
        problems = [whole.locate(flaw) for place, flaw in inner.items() if place[-1] not in names]
        for name in names:
            given, keys = _Excerpt(whole, (*root, name)), _KEY.findall(name)
            if not _KEY_PATH.fullmatch(name) or "=" in name:
                remedy = "Write it as KEY: VALUE, such as `agent.model: small` or `case_groups.0.id: qa`."
                problems.append(given.locate(Problem("this is not a key of the profile", remedy)))
            elif problem := _unsettable(keys, "Name the file in the value: `KEY: {$file: PATH}`."):
                problems.append(given.locate(problem))
            else:
                try:
                    self._change(keys, given, variant)
                except InputError as error:
                    problems += error.problems
        if problems:
            raise InputError(*problems)

    def spelling(self, path: KeyPath, number: float) -> str | None:
        for change in reversed(self._changes):
            if is_within(path, change.path):
                return change.given.spelling(path[len(change.path) :], number)
        return self._document.spelling(path, number)

    def is_overridden(self, path: KeyPath) -> bool:
        return any(is_within(path, change.scope) for change in self._changes)

    def locate(self, problem: Problem) -> Problem:
        for change in reversed(self._changes):
            if is_within(problem.path, change.scope):
                return _locate(problem, change)
        return self._document.locate(problem)

    def _change(self, keys: list[str], given: Document, variant: str | None) -> None:
        try:
            path, scope, replaced = self._put(keys, given.value)
        except InputError as error:
            raise InputError(_locate(error.problems[0], _Change(tuple(keys), given, variant, ()))) from None
        self._changes.append(change := _Change(path, given, variant, scope))
        self._forget(path)
        self.doubts += [doubt.problem.under(*path) for doubt in given.doubts]
        self.flaws |= {(*path, *place): flaw.under(*path) for place, flaw in given.flaws.items()}
        self.warnings += (_locate(warning, change) for warning in _warnings(change, replaced))

    def _forget(self, path: KeyPath) -> None:
        self.doubts = [doubt for doubt in self.doubts if not is_within(doubt.path, path)]
        self.flaws = {place: flaw for place, flaw in self.flaws.items() if not is_within(place, path)}

    def _put(self, keys: list[str], value: Json) -> tuple[KeyPath, KeyPath, Json]:
        """Returns the value's path, the outermost place that was written, and the value that was there before."""
        parent: Json = self.value
        path: KeyPath = ()
        scope: KeyPath = ()
        for name in keys:
            key = _key_in(parent, name, path)
            path = (*path, key)
            if isinstance(parent, list) and key == len(parent):
                parent.append(None)
            is_last = len(path) == len(keys)
            present = parent.get(key) if isinstance(parent, dict) else parent[key]
            if is_last or present is None:
                parent[key] = value if is_last else [] if keys[len(path)] == "0" else {}
                scope = scope or path
            parent = parent[key]
        return path, scope, present


def _unsettable(keys: list[str], how_to_name_a_file: str) -> Problem | None:
    if len(keys) > MAX_NESTING // 2:
        return TOO_DEEP
    if FILE_KEY in keys:
        return Problem(f"`{FILE_KEY}` cannot be part of a key", how_to_name_a_file)
    if keys[0] == VARIANTS:
        remedy = "Set the profile's own key, such as `agent.model`, or edit the variant in the file."
        return Problem(f"`{VARIANTS}` cannot be changed by a variant or by `{_FLAG}`", remedy)
    return None


def _locate(problem: Problem, change: _Change) -> Problem:
    if change.variant is None:
        return replace(problem, file=_FLAG, line=None)
    within = problem.path[len(change.path) :] if is_within(problem.path, change.path) else ()
    written = change.given.locate(replace(problem, path=within))
    # The keys stay apart, whatever dots joined them in the file, so that redaction can tell what a warning is about.
    return replace(written, path=(VARIANTS, change.variant, *problem.path))


def _warnings(change: _Change, replaced: Json) -> Iterator[Problem]:
    path, value = change.path, change.given.value
    # A mapping may look like an update. An empty one, like null, is plainly meant to clear the block.
    is_replaced_block = isinstance(replaced, dict) and isinstance(value, dict) and value
    if is_replaced_block and (lost := [f"`{key}`" for key in replaced if key not in value and not is_ignored_key(key)]):
        key = f"{'.'.join(map(str, path))}.KEY"
        one_key = f"{_FLAG} {key}=VALUE" if change.variant is None else f"{key}: VALUE"
        remedy = f"To keep the rest, set one key at a time: `{one_key}`."
        yield Problem(f"the whole block is replaced, which drops {', '.join(lost)}", remedy, path)
    if is_ignored_key(path[0]):
        remedy = "Aliases were copied when the file was read. Set the key where the alias is used."
        yield Problem(f"`{path[0]}` is ignored, so this changes nothing", remedy, path)


def _key_in(parent: Json, name: str, path: KeyPath) -> str | int:
    if isinstance(parent, dict):
        return name
    if not isinstance(parent, list):
        raise InputError(Problem(f"this is a single value, so it has no `{name}`", "Set it as a whole.", path))
    if not re.fullmatch("[0-9]{1,9}", name) or int(name) > len(parent):
        remedy = f"Items are counted from 0, and {len(parent)} adds one at the end."
        raise InputError(Problem(f"this list has no item `{name}`", remedy, path))
    return int(name)
