"""Compiles and checks a component, once on each machine. A child does it, so that it can be interrupted.

The result is native code and loads unchecked, so it is cached where only this user can write.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from wasmtime import WasmtimeError, wat2wasm
from wasmtime.component import Component

from vigilo.evaluators.wasm import limits
from vigilo.evaluators.wasm.conformance import interface_mismatches
from vigilo.evaluators.wasm.outputs import cause_of
from vigilo.evaluators.wasm.sandbox import Sandbox, engine
from vigilo.isolation.child import CallTimeoutError, ChildGoneError
from vigilo.isolation.process import Child
from vigilo.model.errors import InputError, Problem, RunError
from vigilo.model.limits import MIB
from vigilo.policy.identity import digest

_UNUSED_DAYS = 30
_MAGIC = b"\0asm"
_CORE_MODULE = _MAGIC + b"\1\0\0\0"
_REBUILD = "Build it for the world `evaluator-world` in the file that `vigilo schema wit` prints."


def compiled(content_hash: str, fetch: Callable[[], bytes]) -> Path:
    """Returns the file with a checked component's native code. Raises InputError.

    `fetch` is called only if there is no such file yet.
    """
    try:
        path = _place_for(content_hash)
        if not _is_usable(path):
            with FileLock(path.with_suffix(".lock")):
                if not _is_usable(path):
                    _add(_verified(fetch(), content_hash), path)
    except OSError as error:
        raise InputError(_unwritable(error)) from None
    return path


def _verified(content: bytes, content_hash: str) -> bytes:
    if digest(content) != content_hash:
        raise RunError(f"the store is damaged: the component {content_hash[:12]} is not the one that was published")
    return content


def _add(content: bytes, path: Path) -> None:
    _remove_unused(path.parent)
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
        first_line = str(error).partition("\n")[0]
        return [Problem(f"this is not WebAssembly, in binary or in text: {first_line}", _REBUILD)]
    if binary.startswith(_CORE_MODULE):
        remedy = "Build for WASI 0.2 (in Rust, the target wasm32-wasip2), or wrap it with `wasm-tools component new`."
        return [Problem("this is a core WebAssembly module, not a component", remedy)]
    try:
        component = Component(engine(), binary)
    except WasmtimeError as error:
        return [Problem(f"this is not a valid component: {cause_of(error)}", "Build or copy the file again.")]
    if found := list(interface_mismatches(component)):
        return [Problem(f"the component has another interface: {each}", _REBUILD) for each in found]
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


def _unwritable(error: OSError) -> Problem:
    return Problem(
        f"compiled evaluators cannot be kept: {error}", "Set XDG_CACHE_HOME to a folder that you can write to."
    )


def _place_for(content_hash: str) -> Path:
    # The hash comes from a store that others can write to, so it is hashed again rather than used as a path.
    return _folder() / f"{digest(_compiler_identity() + content_hash.encode())}.cwasm"


def _is_usable(compiled: Path) -> bool:
    """Asking counts as a use, which keeps the file from being removed."""
    try:
        Component.deserialize_file(engine(), str(compiled)).close()
    except WasmtimeError:
        return False
    os.utime(compiled)
    return True


def _remove_unused(folder: Path) -> None:
    oldest_kept = time.time() - _UNUSED_DAYS * 24 * 3600
    for file in folder.iterdir():
        with suppress(FileNotFoundError):
            if file.suffix in (".cwasm", ".partial") and file.stat().st_mtime < oldest_kept:
                file.unlink()


@cache
def _compiler_identity() -> bytes:
    """Even an empty component, once compiled, records wasmtime's version, its settings and the processor's features."""
    return bytes(Component(engine(), "(component)").serialize())


def _folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "vigilo-wasm").absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        message = f"other users can write to {folder}, so the compiled evaluators in it cannot be trusted"
        raise InputError(Problem(message, "Remove that folder, or set XDG_CACHE_HOME to a folder of your own."))
    return folder
