"""Why a component stopped without returning. wasmtime tells it only in text."""

import re

from wasmtime import ExitTrap, WasmtimeError

from vigilo.evaluators.findings import errored
from vigilo.evaluators.wasm.limits import MAX_MEMORY_BYTES
from vigilo.evaluators.wasm.outputs import TOO_MUCH_OUTPUT
from vigilo.model.finding import Evaluation
from vigilo.model.jsonvalue import shorten
from vigilo.model.limits import MIB

_OUT_OF_MEMORY = re.compile(r"^(?:object type name: )?MemoryError|^memory allocation of \d+ bytes failed", re.MULTILINE)
# A guest's runtime may write more after the error itself, so the last line of stderr is seldom the cause.
_PYTHON_EXCEPTION = re.compile(r"^Traceback \(most recent call last\):\n(?: .*\n)+(.+)", re.MULTILINE)
_RUST_PANIC = re.compile(r"panicked at .*\n(.+)")


def trapped(trap: WasmtimeError, stderr: str) -> Evaluation:
    """What the guest wrote may quote the case or the reply, so it goes in the evidence."""
    reason, detail = _diagnosis(trap, stderr)
    return errored(reason, detail=shorten(detail, 500), traceback=stderr or shorten(str(trap), 4000))


def _diagnosis(trap: WasmtimeError, stderr: str) -> tuple[str, str]:
    if isinstance(trap, ExitTrap):
        return "the evaluator exited instead of returning", f"Its exit code was {trap.code}."
    cause = cause_of(trap)
    if "fuel allocated for hostcalls" in cause:
        return TOO_MUCH_OUTPUT, cause
    if _OUT_OF_MEMORY.search(stderr):
        return "the evaluator ran out of memory", f"A component has {MAX_MEMORY_BYTES // MIB} MiB."
    explanations = _PYTHON_EXCEPTION.findall(stderr) or _RUST_PANIC.findall(stderr) or [cause]
    return "the evaluator crashed", explanations[-1]


def cause_of(error: WasmtimeError) -> str:
    """The chain of causes on one line, without the backtrace."""
    headline, _, causes = str(error).partition("\n\nCaused by:\n")
    parts = [] if "backtrace" in headline and causes else [headline]
    parts += re.split(r"^ +\d+: ", causes, flags=re.MULTILINE)
    return shorten(": ".join(" ".join(part.split()) for part in parts if part.strip()), 500)
