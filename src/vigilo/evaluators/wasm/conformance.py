"""Compares a component with evaluator.wit. wasmtime reads no WIT, so the functions' types are repeated here."""

from collections.abc import Iterator

from wasmtime.component import Component, ComponentInstanceType

from vigilo.evaluators.wasm.cache import engine
from vigilo.evaluators.wasm.interface import EVALUATOR, EXECUTOR, LOG_LEVELS
from vigilo.evaluators.wasm.shapes import NOTHING, Shape, differences, of, shape_of
from vigilo.model.jsonvalue import shorten


def _named(kind: str, /, **members: Shape) -> Shape:
    return Shape(kind, {name.replace("_", "-"): member for name, member in members.items()})


def _cases(names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), NOTHING)


def _function(parameter: Shape, result: Shape) -> Shape:
    return _named("function", parameters=of("tuple", parameter), result=result)


_TEXT, _BOOL, _F64 = Shape("string"), Shape("bool"), Shape("f64")
_MAYBE_TEXT, _TEXTS, _BYTES = of("option", _TEXT), of("list", _TEXT), of("list", Shape("u8"))
_SEVERITY = Shape("enum", _cases("none low medium high critical"))

_TEST_CASE = _named(
    "record",
    id=_TEXT,
    task_type=_TEXT,
    case_group=_MAYBE_TEXT,
    input_json=_TEXT,
    expected_json=_MAYBE_TEXT,
    context_json=_MAYBE_TEXT,
    tags=_TEXTS,
    metadata_json=_TEXT,
)
_AGENT_OUTPUT = _named(
    "record",
    text=_MAYBE_TEXT,
    structured_json=_MAYBE_TEXT,
    tool_calls=of("list", _named("record", name=_TEXT, arguments_json=_TEXT, result_json=_MAYBE_TEXT)),
    trace=of("list", _named("record", kind=_TEXT, name=_MAYBE_TEXT, payload_json=_TEXT)),
    raw_json=_TEXT,
    metadata_json=_TEXT,
)
_INPUT = _named(
    "record",
    run_id=_TEXT,
    execution_id=_TEXT,
    attempt_id=_TEXT,
    test_case=_TEST_CASE,
    actual=_AGENT_OUTPUT,
    evaluator_config_json=_TEXT,
)
_SCORE = _named(
    "variant",
    binary=_BOOL,
    range=of("tuple", _F64, _F64, _F64),
    normalized=_F64,
    severity_mapped=_SEVERITY,
    preference=Shape("enum", _cases("preferred tie not-preferred")),
    informational=NOTHING,
)
_FINDING = _named(
    "record",
    dimension=_named(
        "variant", **_cases("correctness format safety quality latency tool-use calibration"), other=_TEXT
    ),
    status=Shape("enum", _cases("passed failed error skipped")),
    score=_SCORE,
    blocking=_BOOL,
    severity=_SEVERITY,
    failure_category=_MAYBE_TEXT,
    reason=_MAYBE_TEXT,
    evidence_json=_TEXT,
    tags=_TEXTS,
)
_IDENTITY = _named(
    "record", namespace=_TEXT, name=_TEXT, version=_TEXT, content_hash=_MAYBE_TEXT, interface_version=_MAYBE_TEXT
)
_OUTPUT = _named("record", evaluator=_IDENTITY, results=of("list", _FINDING), metadata_json=_TEXT)
_EVALUATE = _function(_INPUT, of("result", _OUTPUT, _TEXT))

_HEADERS = of("list", _named("record", name=_TEXT, value=_TEXT))
_REQUEST = _named(
    "record",
    method=_TEXT,
    uri=_TEXT,
    headers=_HEADERS,
    body=of("option", _BYTES),
    timeout_ms=of("option", Shape("u32")),
)
_RESPONSE = _named("record", status=Shape("u16"), headers=_HEADERS, body=_BYTES)
_OFFERED = {
    **dict.fromkeys(LOG_LEVELS, _function(_TEXT, NOTHING)),
    "send-http-request": _function(_REQUEST, of("result", _RESPONSE, _TEXT)),
}


def departures(component: Component) -> Iterator[str]:
    """Other imports, WASI's among them, are checked by wasmtime when the component is first started."""
    exports, imports = component.type.exports(engine()), component.type.imports(engine())
    if EVALUATOR not in exports:
        instead = shorten(", ".join(f"`{name}`" for name in exports), 300) or "nothing"
        yield f"it does not export `{EVALUATOR}`; it exports {instead}"
    elif evaluate := _functions(exports[EVALUATOR].ty).get("evaluate"):
        yield from differences(evaluate, _EVALUATE, "evaluate")
    else:
        yield f"its `{EVALUATOR}` has no function `evaluate`"
    if EXECUTOR in imports:
        for name, function in _functions(imports[EXECUTOR].ty).items():
            if name in _OFFERED:
                yield from differences(function, _OFFERED[name], f"executor.{name}")
            else:
                yield f"it imports `executor.{name}`, which the interface does not have"


def _functions(instance: object) -> dict[str, Shape]:
    members = instance.exports(engine()) if isinstance(instance, ComponentInstanceType) else {}
    shapes = {name: shape_of(member.ty) for name, member in members.items()}
    return {name: shape for name, shape in shapes.items() if shape.kind == "function"}
