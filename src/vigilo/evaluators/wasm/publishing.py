"""The checks that a ref and a file must pass to be published. What is published stays for ever."""

from dataclasses import replace
from pathlib import Path

from vigilo.evaluators.base import REF
from vigilo.evaluators.wasm.entry import require_wasmtime
from vigilo.evaluators.wasm.limits import MAX_COMPONENT_BYTES
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem
from vigilo.model.limits import MIB
from vigilo.policy.identity import digest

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
