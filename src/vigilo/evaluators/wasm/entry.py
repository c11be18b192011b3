"""A published component in the catalogue. Listing it does not need the `wasm` extra, and running it does."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec

from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.classes import Description
from vigilo.evaluators.isolated import IsolatedEvaluator
from vigilo.model.agent import Agent
from vigilo.model.errors import InputError, missing_extra
from vigilo.model.profile import Binding
from vigilo.support.secrets import Secrets


@dataclass(frozen=True, slots=True)
class ComponentEntry:
    ref: str
    content_hash: str
    fetch: Callable[[str], bytes]

    def describe(self) -> Description:
        doc = (
            f"A WebAssembly component ({self.content_hash[:12]}).\n\n"
            f"Its BLAKE3 hash is {self.content_hash}. It is given the binding's `config` as written, unchecked."
        )
        return Description(self.ref, "published", doc, {"type": "object"})

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator:
        """Compiles now, so that a component that cannot run here is known before any reply is paid for."""
        try:
            require_wasmtime(self.ref)
            from vigilo.evaluators.wasm import compiler, sandbox

            compiled = compiler.compiled(self.content_hash, partial(self.fetch, self.content_hash))
        except InputError as error:
            raise InputError(*(replace(problem, path=("ref",)) for problem in error.problems)) from None
        build = partial(sandbox.build, compiled, binding.config)
        return BoundEvaluator(binding, IsolatedEvaluator(build), self.content_hash)


def require_wasmtime(purpose: str) -> None:
    if not find_spec("wasmtime"):
        raise missing_extra("wasm", purpose)
