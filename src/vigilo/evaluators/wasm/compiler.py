"""Compiles and checks a component, once on each machine. A child does it, so that it can be interrupted."""

import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from wasmtime import WasmtimeError, wat2wasm
from wasmtime.component import Component

from vigilo.evaluators.wasm import cache, limits
from vigilo.evaluators.wasm.conformance import departures
from vigilo.evaluators.wasm.sandbox import Sandbox
from vigilo.evaluators.wasm.traps import cause_of
from vigilo.isolation.errors import CallTimeoutError, ChildGoneError
from vigilo.isolation.process import Child
from vigilo.model.errors import InputError, Problem, RunError
from vigilo.model.limits import MIB
from vigilo.policy.identity import digest

_MAGIC = b"\0asm"
_CORE_MODULE = _MAGIC + b"\1\0\0\0"
_REBUILD = "Build it for the world `evaluator-world` in the file that `vigilo schema wit` prints."


def compiled(content_hash: str, fetch: Callable[[], bytes]) -> Path:
    """The native code of a sound evaluator. `fetch` is called only if there is none yet. Raises InputError."""
    try:
        path = cache.place_for(content_hash)
        if not cache.is_usable(path):
            with FileLock(path.with_suffix(".lock")):
                if not cache.is_usable(path):
                    _add(_verified(fetch(), content_hash), path)
    except OSError as error:
        raise InputError(_unwritable(error)) from None
    return path


def _verified(content: bytes, content_hash: str) -> bytes:
    if digest(content) != content_hash:
        raise RunError(f"the store is damaged: the component {content_hash[:12]} is not the one that was published")
    return content


def _add(content: bytes, path: Path) -> None:
    cache.remove_unused(path.parent)
    draft, child = path.with_suffix(".partial"), Child()
    try:
        _ask(child, "compile", limits.COMPILE_TIMEOUT_SECS, _compile, content, draft)
        _ask(child, "start", limits.START_TIMEOUT_SECS, _start, draft)
        draft.replace(path)
    finally:
        child.kill()
        child.close()
        draft.unlink(missing_ok=True)


def _ask(child: Child, verb: str, timeout: float, task: Callable[..., list[Problem]], *arguments: object) -> None:
    try:
        problems = child.call(task, *arguments, timeout=timeout)
    except CallTimeoutError as late:
        problems = [Problem(f"the component {late} to {verb}", "Make it smaller or simpler.")]
    except ChildGoneError as gone:
        raise RunError(f"the process that was to {verb} a component {gone}; is there enough memory?") from None
    if problems:
        raise InputError(*problems)


def _compile(content: bytes, draft: Path) -> list[Problem]:
    try:
        binary = content if content.startswith(_MAGIC) else wat2wasm(content)
    except WasmtimeError as error:
        return [Problem(f"this is not WebAssembly, in binary or in text: {_first_line(error)}", _REBUILD)]
    if binary.startswith(_CORE_MODULE):
        remedy = "Build for WASI 0.2 (in Rust, the target wasm32-wasip2), or wrap it with `wasm-tools component new`."
        return [Problem("this is a core WebAssembly module, not a component", remedy)]
    try:
        component = Component(cache.engine(), binary)
    except WasmtimeError as error:
        return [Problem(f"this is not a valid component: {cause_of(error)}", "Build or copy the file again.")]
    if found := list(departures(component)):
        return [Problem(f"the component has another interface: {departure}", _REBUILD) for departure in found]
    try:
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(component.serialize())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        return [_unwritable(error)]
    return []


def _start(draft: Path) -> list[Problem]:
    try:
        with Sandbox(draft).instance():
            return []
    except WasmtimeError as error:
        remedy = (
            "A component may import Vigilo's interface and WASI 0.2 without `wasi:http`, "
            f"and may have one memory of up to {limits.MAX_MEMORY_BYTES // MIB} MiB."
        )
        return [Problem(f"the component does not start: {cause_of(error)}", remedy)]


def _first_line(error: WasmtimeError) -> str:
    return str(error).partition("\n")[0]


def _unwritable(error: OSError) -> Problem:
    return Problem(
        f"compiled evaluators cannot be kept: {error}", "Set XDG_CACHE_HOME to a folder that you can write to."
    )
