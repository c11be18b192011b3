"""A component in the catalogue, and the checks that it must pass to be published. Listing it needs no `wasm` extra."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from vigilo.evaluators.base import REF
from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.description import Description
from vigilo.evaluators.isolated import IsolatedEvaluator
from vigilo.evaluators.wasm.limits import MAX_COMPONENT_BYTES
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem, missing_extra
from vigilo.model.limits import MIB
from vigilo.model.profile import Agent, Binding
from vigilo.policy.identity import digest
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


_MAX_REF_CHARS = 200


def check_ref(ref: str) -> None:
    if not REF.fullmatch(ref) or len(ref) > _MAX_REF_CHARS:
        remedy = (
            f"Write one like `acme/word-budget:1.0.0`, of up to {_MAX_REF_CHARS} letters, digits, `.`, `-` and `_`."
        )
        raise InputError(Problem(f"the ref {quote(ref)} is not `namespace/name:version`", remedy))
    if ref.lower().startswith("core/"):
        message = f"{ref} is in the `core` namespace, which is kept for built-ins"
        raise InputError(Problem(message, "Use a namespace of your own."))


def read_component(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_COMPONENT_BYTES + 1)
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror}", "Name a .wasm file.", file=str(file))) from None
    if len(content) > MAX_COMPONENT_BYTES:
        message = f"is larger than {MAX_COMPONENT_BYTES // MIB} MiB"
        raise InputError(Problem(message, "Build it without debug information.", file=str(file)))
    return content


def check_component(content: bytes, file: Path) -> None:
    require_wasmtime("Publishing a WebAssembly evaluator")
    from vigilo.evaluators.wasm.compiler import compiled

    try:
        compiled(digest(content), lambda: content)
    except InputError as error:
        raise InputError(*(replace(problem, file=str(file)) for problem in error.problems)) from None
