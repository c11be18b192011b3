"""Every evaluator that a ref can name: built in, in the user's files, installed, or published."""

import difflib
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from vigilo.evaluators import builtins
from vigilo.evaluators.base import DECLARED, configure
from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.builtins.common.base import Builtin
from vigilo.evaluators.description import Description, describe
from vigilo.model.checks import JUDGE_REF
from vigilo.model.errors import InputError, Problem
from vigilo.model.profile import Agent, Binding
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Functions

if TYPE_CHECKING:
    from vigilo.evaluators.python.discovery import Discovery, Inspector
    from vigilo.isolation.process import Child


class Components(Protocol):
    """Published WebAssembly evaluators."""

    def hashes(self) -> dict[str, str]:
        """The content hash of each ref."""

    def content(self, content_hash: str) -> bytes: ...


class Entry(Protocol):
    """One evaluator of any kind, before it has a config. Both methods raise InputError."""

    def describe(self) -> Description: ...

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator: ...


@dataclass(frozen=True, slots=True)
class _BuiltinEntry:
    builtin: type[Builtin]

    def describe(self) -> Description:
        return describe(self.builtin, DECLARED[self.builtin], "built-in", self.builtin.example)

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator:
        builtin = configure(self.builtin, binding.config)
        builtin.configure_for_agent(agent)
        return BoundEvaluator(binding, builtin)


@dataclass(frozen=True, slots=True)
class _JudgeEntry:
    functions: Functions

    def describe(self) -> Description:
        from vigilo.evaluators.judge.calling import describe_judge

        return describe_judge()

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator:
        from vigilo.evaluators.judge.calling import bind_judge

        return bind_judge(binding, secrets, self.functions)


def builtin_entries(name: str | None = None, functions: Functions | None = None) -> dict[str, Entry]:
    """Returns the `core/` evaluators by ref. Given a name such as `exact-match`, it imports only that one's module."""
    entries: dict[str, Entry] = {JUDGE_REF: _JudgeEntry(functions or Functions())}
    for module_name in _builtin_modules():
        if name in (None, module_name.replace("_", "-")):
            module = import_module(f"{builtins.__name__}.{module_name}")
            for found in vars(module).values():
                if isinstance(found, type) and issubclass(found, Builtin) and found in DECLARED:
                    entries[DECLARED[found]] = _BuiltinEntry(found)
    return dict(sorted(entries.items()))


@cache
def _builtin_modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(builtins.__path__)]


class Catalog:
    """Finds an evaluator by its ref. It looks in each place only when the ref was not in the places before it."""

    def __init__(
        self,
        paths: Sequence[Path] = (),
        components: Components | None = None,
        functions: Functions | None = None,
        given: Mapping[str, Entry] | None = None,
    ) -> None:
        """`given` are the classes of the caller's own process, by ref."""
        self.functions = functions or Functions()
        """Judges that are Python functions are found here."""
        self.problems: list[Problem] = []
        """What is wrong with the files in `paths`."""
        # Each case may have checks of its own to bind.
        self._builtins_named = cache(partial(builtin_entries, functions=self.functions))
        self._components = components
        self._inspector: Inspector | None = None
        self._files: Mapping[str, Entry] = {}
        if paths:
            found = self._new_discovery()
            found.add_paths(paths)
            self._files, self.problems = found.entries, found.problems
        self._given = given or {}
        for ref in self._given.keys() & self._files.keys():
            self.problems.append(Problem(f"{ref} is in `evaluator_paths` too", "Keep one.", file="evaluators"))

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator:
        """Raises InputError, with paths relative to the binding. `agent` is the agent under test."""
        bound = self.find(binding.ref).bind(binding, agent, secrets)
        if bound.fingerprint and secrets:
            secrets.learn_inherited_keys()
        return bound

    def find(self, ref: str) -> Entry:
        builtin = self._builtins_named(_name(ref)).get(ref) if ref.startswith("core/") else None
        own = self._given.get(ref) or self._files.get(ref)
        entry = builtin or own or self._plugins.entries.get(ref) or self._published().get(ref)
        if entry is None:
            # A plugin that failed to load may be the very one that is wanted.
            raise InputError(self._unknown(ref), *self.plugin_problems)
        return entry

    def entries(self) -> dict[str, Entry]:
        return {**self._published(), **self._plugins.entries, **self._files, **self._given, **builtin_entries()}

    @property
    def plugin_problems(self) -> list[Problem]:
        return self._plugins.problems

    def spare_child(self) -> "Child | None":
        """The process that inspected users' code, for a host to keep."""
        return self._inspector.hand_over() if self._inspector else None

    def close(self) -> None:
        """Ends that process and the functions', unless a run has taken them. A worker outlives many catalogues."""
        self.functions.close()
        if child := self.spare_child():
            child.close()

    @cached_property
    def _plugins(self) -> "Discovery":
        found = self._new_discovery()
        found.add_plugins()
        return found

    def _published(self) -> dict[str, Entry]:
        """The store is read each time, since a component may be published while a worker runs."""
        if (store := self._components) is None:
            return {}
        from vigilo.evaluators.wasm.entry import ComponentEntry

        return {ref: ComponentEntry(ref, content_hash, store.content) for ref, content_hash in store.hashes().items()}

    def _new_discovery(self) -> "Discovery":
        from vigilo.evaluators.python.discovery import Discovery, Inspector

        self._inspector = self._inspector or Inspector()
        return Discovery(self._inspector)

    def _unknown(self, ref: str) -> Problem:
        known = self.entries()
        # Every ref shares its punctuation and most of its version, so names are compared alone.
        names = difflib.get_close_matches(_name(ref), map(_name, known), n=1)
        nearest = [other for other in known if _name(other) in names]
        hints = [f"Did you mean {' or '.join(f'`{other}`' for other in sorted(nearest))}?"] if nearest else []
        # In a namespace of the user's own, a missing file or publication is as likely as a typo.
        if not nearest or (names != [_name(ref)] and "/" in ref and not ref.startswith("core/")):
            hints.append(
                "`vigilo evaluators list` shows what there is. Name your own files in `evaluator_paths`, "
                "or add WebAssembly to this store with `vigilo evaluators publish`."
            )
        return Problem(f"unknown evaluator `{ref}`", " ".join(hints), ("ref",))


def _name(ref: str) -> str:
    return ref.rpartition("/")[2].partition(":")[0].partition("@")[0].lower()
