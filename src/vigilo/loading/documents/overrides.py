"""A profile's document with `--set a.b=x` applied."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from vigilo.loading.documents.document import FILE_KEY, TOO_DEEP, Document, is_within
from vigilo.loading.documents.inclusion import with_files
from vigilo.loading.documents.yaml import YamlDocument
from vigilo.model.config import is_ignored_key
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.jsonvalue import Json, well_formed
from vigilo.model.limits import MAX_NESTING

_FLAG = "--set"
_NAME_A_FILE = "To name a file, use single quotes: --set 'KEY={$file: PATH}'"
_KEY_PATH = re.compile(r"[^.\[\]]+(?:\.[^.\[\]]+|\[[0-9]+\])*")
# A word, a list, a mapping or quoted text. The rest stays as typed, or YAML would cut `Be brief: see #1` to pieces.
_YAML_VALUE = re.compile(r"""\s*(?:[+-]?[\w.~][\w.+-]*\s*\Z|[\["']|\{(?![{%]))""")


def typed_value(text: str, option: str) -> Document:
    """Reads the value of a command-line option. Raises InputError if it looks like YAML and is not valid."""
    return (YamlDocument if _YAML_VALUE.match(text) else Document)(text, option)


class OverriddenDocument:
    """A document with overrides applied, which locates each problem in the file or in `--set`.

    Its messages quote no value, since that may be a secret.
    """

    def __init__(self, document: Document) -> None:
        self._document = document
        self._values: list[tuple[KeyPath, Document]] = []
        self._changed: list[KeyPath] = []
        self.value = document.value
        self.flaws = dict(document.flaws)
        self.doubts = [doubt.problem for doubt in document.doubts]
        self.warnings: list[Problem] = []

    def apply(self, override: str) -> None:
        name, equals, text = well_formed(override).partition("=")
        if not equals or not _KEY_PATH.fullmatch(name := name.strip()):
            shown = re.split(r"[\s:]", name)[0]
            remedy = "Write it as KEY=VALUE, such as `--set agent.model=small` or `--set case_groups.0.id=qa`."
            raise InputError(Problem(f"`{shown}` is not a key and a value", remedy, file=_FLAG))
        keys = re.findall(r"[^.\[\]]+", name)
        if len(keys) > MAX_NESTING // 2:
            raise InputError(replace(TOO_DEEP, file=_FLAG))
        if FILE_KEY in keys:
            raise InputError(Problem(f"`{FILE_KEY}` cannot be part of a key", _NAME_A_FILE, file=_FLAG))
        if text.startswith("{:"):
            message = f"a key is missing, as when a shell takes `{FILE_KEY}` for a variable"
            raise InputError(Problem(message, _NAME_A_FILE, tuple(keys), _FLAG))
        try:
            given = typed_value(text, _FLAG)
        except InputError as error:
            remedy = f"The value is read as YAML. For plain text, put it in quotes: --set '{name}=\"text\"'"
            raise InputError(Problem(error.problems[0].message, remedy, tuple(keys), _FLAG)) from None
        given = with_files(given, Path())
        path = self._put(keys, given.value)
        self.doubts = [doubt for doubt in self.doubts if not is_within(doubt.path, path)]
        self.doubts += [doubt.problem.under(*path) for doubt in given.doubts]
        if is_ignored_key(keys[0]):
            remedy = "Aliases were copied when the file was read. Set the key where the alias is used."
            self.warnings.append(Problem(f"`{keys[0]}` is ignored, so this changes nothing", remedy, path, _FLAG))
        self._values.append((path, given))
        self.flaws = {place: flaw for place, flaw in self.flaws.items() if not is_within(place, path)}
        self.flaws |= {(*path, *place): flaw.under(*path) for place, flaw in given.flaws.items()}

    def spelling(self, path: KeyPath, number: float) -> str | None:
        for root, given in reversed(self._values):
            if is_within(path, root):
                return given.spelling(path[len(root) :], number)
        return self._document.spelling(path, number)

    def is_overridden(self, path: KeyPath) -> bool:
        return any(is_within(path, changed) for changed in self._changed)

    def locate(self, problem: Problem) -> Problem:
        if self.is_overridden(problem.path):
            return replace(problem, file=_FLAG, line=None)
        return self._document.locate(problem)

    def _put(self, keys: list[str], value: Json) -> KeyPath:
        parent = self.value
        path: KeyPath = ()
        for name in keys:
            key = _key_in(parent, name, path)
            path = (*path, key)
            if isinstance(parent, list) and key == len(parent):
                parent.append(None)
            is_last = len(path) == len(keys)
            present = parent.get(key) if isinstance(parent, dict) else parent[key]
            if is_last:
                self.warnings += _lost_keys(present, value, path)
            if is_last or present is None:
                parent[key] = value if is_last else [] if keys[len(path)] == "0" else {}
                self._changed.append(path)
            parent = parent[key]
        return path


def _lost_keys(block: Json, value: Json, path: KeyPath) -> Iterator[Problem]:
    """A mapping may look like an update. An empty one, like null, is plainly meant to clear the block."""
    if not (isinstance(block, dict) and isinstance(value, dict) and value):
        return
    if lost := [f"`{key}`" for key in block if key not in value and not is_ignored_key(key)]:
        remedy = f"To keep the rest, set one key at a time: `--set {'.'.join(map(str, path))}.KEY=VALUE`."
        yield Problem(f"the whole block is replaced, which drops {', '.join(lost)}", remedy, path, _FLAG)


def _key_in(parent: Json, name: str, path: KeyPath) -> str | int:
    if isinstance(parent, dict):
        return name
    if not isinstance(parent, list):
        raise InputError(Problem(f"this is a single value, so it has no `{name}`", "Set it as a whole.", path, _FLAG))
    if not re.fullmatch("[0-9]{1,9}", name) or int(name) > len(parent):
        remedy = f"Items are counted from 0, and {len(parent)} adds one at the end."
        raise InputError(Problem(f"this list has no item `{name}`", remedy, path, _FLAG))
    return int(name)
