"""Compiled components. They are native code and load unchecked, so they are kept where only this user can write."""

import os
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from wasmtime import Engine, WasmtimeError
from wasmtime.component import Component

from vigilo.model.errors import InputError, Problem
from vigilo.policy.identity import digest

UNUSED_DAYS = 30


@cache
def engine() -> Engine:
    return Engine()


def place_for(content_hash: str) -> Path:
    # The hash comes from a store that others can write to, so it is hashed again rather than used as a path.
    return _folder() / f"{digest(_compiler_identity() + content_hash.encode())}.cwasm"


def is_usable(compiled: Path) -> bool:
    """Asking counts as a use."""
    try:
        Component.deserialize_file(engine(), str(compiled)).close()
    except WasmtimeError:
        return False
    os.utime(compiled)
    return True


def remove_unused(folder: Path) -> None:
    oldest_kept = time.time() - UNUSED_DAYS * 24 * 3600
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
