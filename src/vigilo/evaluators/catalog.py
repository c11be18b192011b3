"""Every evaluator that a ref can name: built in, in the user's files, installed, or published."""

import difflib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.builtins.index import BUILTINS
from vigilo.evaluators.classes import Description
from vigilo.evaluators.wasm.entry import ComponentEntry
from vigilo.model.agent import Agent
from vigilo.model.errors import InputError, Problem
from vigilo.model.profile import Binding
from vigilo.support.secrets import Secrets

if TYPE_CHECKING:
    from vigilo.evaluators.python.discovery import Discovery
    from vigilo.evaluators.python.inspector import Inspector
    from vigilo.isolation.process import Child


class Components(Protocol):
    """Published WebAssembly evaluators."""

    def hashes(self) -> dict[str, str]:
        """The content hash of each ref."""

    def content(self, content_hash: str) -> bytes: ...


class Entry(Protocol):
    """One evaluator of any kind. Both methods raise InputError."""

    def describe(self) -> Description: ...

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator: ...


class Catalog:
    """Looks in each place only when a ref was not in the places before it."""

    def __init__(self, paths: Sequence[Path] = (), components: Components | None = None) -> None:
        self.problems: list[Problem] = []
        """What is wrong with the files in `paths`."""
        self._components = components
        self._inspector: Inspector | None = None
        self._files: Mapping[str, Entry] = {}
        if paths:
            found = self._new_discovery()
            found.add_paths(paths)
            self._files, self.problems = found.entries, found.problems

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator:
        """Raises InputError, with paths relative to the binding. `agent` is the agent under test."""
        return self.find(binding.ref).bind(binding, agent, secrets)

    def find(self, ref: str) -> Entry:
        entry = (
            BUILTINS.get(ref) or self._files.get(ref) or self._plugins.entries.get(ref) or self._published().get(ref)
        )
        if entry is None:
            # A plugin that failed to load may be the very one that is wanted.
            raise InputError(self._unknown(ref), *self.plugin_problems)
        return entry

    def entries(self) -> dict[str, Entry]:
        return {**self._published(), **self._plugins.entries, **self._files, **BUILTINS}

    @property
    def plugin_problems(self) -> list[Problem]:
        return self._plugins.problems

    def spare_child(self) -> "Child | None":
        """The process that inspected users' code, for a host to keep."""
        return self._inspector.hand_over() if self._inspector else None

    def close(self) -> None:
        """Ends that process now, unless a host has it. A worker outlives many catalogues."""
        if child := self.spare_child():
            child.close()

    @cached_property
    def _plugins(self) -> "Discovery":
        found = self._new_discovery()
        found.add_plugins()
        return found

    def _published(self) -> dict[str, Entry]:
        """Read each time, since a worker outlives publications."""
        if (store := self._components) is None:
            return {}
        return {ref: ComponentEntry(ref, content_hash, store.content) for ref, content_hash in store.hashes().items()}

    def _new_discovery(self) -> "Discovery":
        from vigilo.evaluators.python.discovery import Discovery
        from vigilo.evaluators.python.inspector import Inspector

        self._inspector = self._inspector or Inspector()
        return Discovery(self._inspector)

    def _unknown(self, ref: str) -> Problem:
        known = self.entries()
        # Every ref shares its punctuation and most of its version, so names are compared alone.
        names = difflib.get_close_matches(_name(ref), map(_name, known), n=1)
        nearest = [other for other in known if _name(other) in names]
        hints = [f"Did you mean {' or '.join(f'`{other}`' for other in sorted(nearest))}?"] if nearest else []
        # In a namespace of the user's own, a missing file or publication is as likely as a slip of the pen.
        if not nearest or (names != [_name(ref)] and "/" in ref and not ref.startswith("core/")):
            hints.append(
                "`vigilo evaluators list` shows what there is. Name your own files in `evaluator_paths`, "
                "or add WebAssembly to this store with `vigilo evaluators publish`."
            )
        return Problem(f"unknown evaluator `{ref}`", " ".join(hints), ("ref",))


def _name(ref: str) -> str:
    return ref.rpartition("/")[2].partition(":")[0].partition("@")[0].lower()
