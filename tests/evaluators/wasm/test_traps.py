"""Crashes of runtimes that the tests build no guest for."""

import pytest
from wasmtime import WasmtimeError

from tests.evaluators.wasm.harness import the_error
from vigilo.evaluators.wasm.outputs import trapped


@pytest.mark.parametrize(
    ("stderr", "reason", "detail"),
    [
        ("thread 'main' panicked at src/lib.rs:9:5:\nno label\nnote: run with…", "the evaluator crashed", "no label"),
        ("memory allocation of 1024 bytes failed", "the evaluator ran out of memory", "A component has 256 MiB."),
        ("some other runtime's words", "the evaluator crashed", "wasm trap"),
    ],
)
def test_stderr_explains_a_trap_where_its_form_is_known(stderr, reason, detail):
    finding = the_error(trapped(WasmtimeError("wasm trap"), stderr))
    assert (finding.reason, finding.evidence) == (reason, {"detail": detail, "traceback": stderr})
