"""What is refused at publication, and how the difference is named."""

from pathlib import Path

import pytest
from wasmtime import wat2wasm

from tests.evaluators.wasm.guests import guest
from vigilo.evaluators.wasm import limits
from vigilo.evaluators.wasm.entry import check_component, check_ref, read_component
from vigilo.model.errors import InputError


def refusal(content):
    with pytest.raises(InputError) as refused:
        check_component(bytes(content), Path("mine.wasm"))
    assert all(problem.file == "mine.wasm" and problem.remedy for problem in refused.value.problems)
    return "\n".join(problem.message for problem in refused.value.problems)


def altered(old, new):
    assert old.encode() in guest()
    return guest().replace(old.encode(), new.encode())


def importing(interface, function):
    return guest(imports=f'(import "{interface}" (instance (export {function})))')


REFUSED = {
    "empty": (b"", "this is not WebAssembly"),
    "source code": (b"import json\n", "this is not WebAssembly"),
    "another format": (b"\x7fELF\x02\xff\x00", "this is not WebAssembly"),
    "core module": (wat2wasm("(module)"), "this is a core WebAssembly module, not a component"),
    "cut short": (wat2wasm(guest())[:-9], "this is not a valid component"),
    "no exports": (b"(component)", "it does not export `vigilo:evaluator/evaluator@0.1.0`; it exports nothing"),
    "another version": (altered("evaluator@0.1.0", "evaluator@0.2.0"), "exports `vigilo:evaluator/evaluator@0.2.0`"),
    "another function": (altered('(export "evaluate" (func $e', '(export "run" (func $e'), "no function `evaluate`"),
    "renamed field": (
        altered('"reason"', '"why"'),
        "`evaluate.result.results` lacks `reason`\n"
        "the component has another interface: `evaluate.result.results` has `why`, which the interface does not",
    ),
    "field of another type": (
        altered('"expected-json" (option string)', '"expected-json" string'),
        "`evaluate.parameters.test-case.expected-json` is string, where the interface has option<string>",
    ),
    "payload of another type": (
        altered('"normalized" f64', '"normalized" f32'),
        "`evaluate.result.results.score.normalized` is f32, where the interface has f64",
    ),
    "cases out of order": (
        altered('"passed" "failed"', '"failed" "passed"'),
        "`evaluate.result.results.status` is in another order than the interface's `passed`, `failed`",
    ),
    "error of another type": (
        altered("(error string)", "(error u32)"),
        "`evaluate.result` is result<record, u32>, where the interface has result<record, string>",
    ),
    "unknown host function": (
        importing("vigilo:evaluator/executor@0.1.0", '"info" (func (param "msg" string))'),
        "it imports `executor.info`, which the interface does not have",
    ),
    "host function of another type": (
        importing("vigilo:evaluator/executor@0.1.0", '"warn" (func (param "msg" u32))'),
        "`executor.warn.parameters` is tuple<u32>, where the interface has tuple<string>",
    ),
    "foreign import": (importing("acme:db/query", '"run" (func)'), "`acme:db/query`"),
    "too much memory": (guest(pages=4097), "exceeds memory limits"),
    "a second memory": (guest(fields="(memory 1)"), "memory count too high"),
    "trap at the start": (guest(fields="(func $go unreachable) (start $go)"), "does not start: wasm trap"),
}


@pytest.mark.parametrize(("content", "difference"), REFUSED.values(), ids=REFUSED)
def test_the_difference_is_named_and_nothing_is_cached(empty_cache, content, difference):
    assert difference in refusal(content)
    assert [file for file in empty_cache.iterdir() if file.suffix != ".lock"] == []


def test_a_component_that_never_finishes_starting_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "START_TIMEOUT_SECS", 0.1)
    spinning = guest(fields="(func $go (loop (br 0))) (start $go)")
    assert refusal(spinning) == "the component took more than 0.1 s to start"


def test_a_component_may_import_only_part_of_the_executor(bench):
    imports = """(import "vigilo:evaluator/executor@0.1.0"
          (instance $executor (export "warn" (func (param "msg" string)))))
        (core func $warn (canon lower (func $executor "warn") (memory $memory)))"""
    content = guest(
        imports=imports,
        lowered='(export "warn" (func $warn))',
        fields='(import "host" "warn" (func $warn (param i32 i32)))',
        body="(i32.store16 (i32.const 0) (i32.const 0x6968)) (call $warn (i32.const 0) (i32.const 2))",
    )
    assert bench.evaluate(bytes(wat2wasm(content))).extra["log"] == "warn: hi"


@pytest.mark.parametrize("ref", ["", "name", "acme/name", "acme/name@1", "a/b/c:1", "a/b:1\n", "a/b:" + "1" * 200])
def test_a_malformed_ref_is_refused(ref):
    with pytest.raises(InputError, match="is not `namespace/name:version`"):
        check_ref(ref)


@pytest.mark.parametrize("ref", ["core/mine:1.0.0", "Core/regex:1.0.0"])
def test_the_core_namespace_is_refused(ref):
    with pytest.raises(InputError, match="kept for built-ins"):
        check_ref(ref)


def test_a_file_that_is_missing_a_folder_or_too_large_is_refused(tmp_path):
    with (tmp_path / "large.wasm").open("wb") as file:
        file.truncate(limits.MAX_COMPONENT_BYTES + 1)
    for name, message in {"absent": "No such file", ".": "Is a directory", "large.wasm": "larger than 128 MiB"}.items():
        with pytest.raises(InputError, match=message):
            read_component(tmp_path / name)
