"""Compares a component with evaluator.wit. wasmtime reads no WIT, so the functions' types are repeated here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from wasmtime import component as types
from wasmtime.component import Component, ComponentInstanceType

from vigilo.evaluators.wasm.limits import EVALUATOR, EXECUTOR, LOG_LEVELS
from vigilo.evaluators.wasm.sandbox import engine
from vigilo.model.jsonvalue import shorten


@dataclass(frozen=True, slots=True)
class Shape:
    """A type of the component model, as a plain value."""

    kind: str
    members: dict[str, "Shape"] = field(default_factory=dict)
    """Their order is part of the type. Those of a list, option, tuple or result are numbered."""

    def __str__(self) -> str:
        if self.kind in ("list", "option", "tuple", "result"):
            return f"{self.kind}<{', '.join(map(str, self.members.values()))}>"
        return self.kind


_NOTHING = Shape("nothing")


def _of(kind: str, *members: Shape) -> Shape:
    return Shape(kind, {str(place): member for place, member in enumerate(members)})


def _shape_of(item: object) -> Shape:
    match item:
        case None:
            return _NOTHING
        case types.FuncType():
            parameters = _of("tuple", *(_shape_of(parameter) for _, parameter in item.params))
            return Shape("function", {"parameters": parameters, "result": _shape_of(item.result)})
        case types.RecordType():
            return Shape("record", {name: _shape_of(member) for name, member in item.fields})
        case types.VariantType():
            return Shape("variant", {name: _shape_of(member) for name, member in item.cases})
        case types.EnumType():
            return Shape("enum", dict.fromkeys(item.names, _NOTHING))
        case types.ListType():
            return _of("list", _shape_of(item.element))
        case types.OptionType():
            return _of("option", _shape_of(item.payload))
        case types.TupleType():
            return _of("tuple", *map(_shape_of, item.elements))
        case types.ResultType():
            return _of("result", _shape_of(item.ok), _shape_of(item.err))
    return Shape(type(item).__name__.removesuffix("Type").lower())


def _shape_mismatches(found: Shape, wanted: Shape, place: str) -> Iterator[str]:
    if str(found) != str(wanted):
        yield f"`{place}` is {found}, where the interface has {wanted}"
        return
    if missing := [name for name in wanted.members if name not in found.members]:
        yield f"`{place}` lacks {_names(missing)}"
    if unknown := [name for name in found.members if name not in wanted.members]:
        yield f"`{place}` has {_names(unknown)}, which the interface does not"
    if not missing and not unknown and list(found.members) != list(wanted.members):
        yield f"`{place}` is in another order than the interface's {_names(wanted.members)}"
    for name, member in wanted.members.items():
        if name in found.members:
            yield from _shape_mismatches(found.members[name], member, place if name.isdigit() else f"{place}.{name}")


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _named(kind: str, /, **members: Shape) -> Shape:
    return Shape(kind, {name.replace("_", "-"): member for name, member in members.items()})


def _cases(names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), _NOTHING)


def _function(parameter: Shape, result: Shape) -> Shape:
    return _named("function", parameters=_of("tuple", parameter), result=result)


_TEXT, _BOOL, _F64 = Shape("string"), Shape("bool"), Shape("f64")
_MAYBE_TEXT, _TEXTS, _BYTES = _of("option", _TEXT), _of("list", _TEXT), _of("list", Shape("u8"))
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
    tool_calls=_of("list", _named("record", name=_TEXT, arguments_json=_TEXT, result_json=_MAYBE_TEXT)),
    trace=_of("list", _named("record", kind=_TEXT, name=_MAYBE_TEXT, payload_json=_TEXT)),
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
    range=_of("tuple", _F64, _F64, _F64),
    normalized=_F64,
    severity_mapped=_SEVERITY,
    preference=Shape("enum", _cases("preferred tie not-preferred")),
    informational=_NOTHING,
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
_OUTPUT = _named("record", evaluator=_IDENTITY, results=_of("list", _FINDING), metadata_json=_TEXT)
_EVALUATE = _function(_INPUT, _of("result", _OUTPUT, _TEXT))

_HEADERS = _of("list", _named("record", name=_TEXT, value=_TEXT))
_REQUEST = _named(
    "record",
    method=_TEXT,
    uri=_TEXT,
    headers=_HEADERS,
    body=_of("option", _BYTES),
    timeout_ms=_of("option", Shape("u32")),
)
_RESPONSE = _named("record", status=Shape("u16"), headers=_HEADERS, body=_BYTES)
_OFFERED = {
    **dict.fromkeys(LOG_LEVELS, _function(_TEXT, _NOTHING)),
    "send-http-request": _function(_REQUEST, _of("result", _RESPONSE, _TEXT)),
}


def interface_mismatches(component: Component) -> Iterator[str]:
    """Other imports, WASI's among them, are checked by wasmtime when the component is first started."""
    exports, imports = component.type.exports(engine()), component.type.imports(engine())
    if EVALUATOR not in exports:
        instead = shorten(_names(exports), 300) or "nothing"
        yield f"it does not export `{EVALUATOR}`; it exports {instead}"
    elif evaluate := _functions(exports[EVALUATOR].ty).get("evaluate"):
        yield from _shape_mismatches(evaluate, _EVALUATE, "evaluate")
    else:
        yield f"its `{EVALUATOR}` has no function `evaluate`"
    if EXECUTOR in imports:
        for name, function in _functions(imports[EXECUTOR].ty).items():
            if name in _OFFERED:
                yield from _shape_mismatches(function, _OFFERED[name], f"executor.{name}")
            else:
                yield f"it imports `executor.{name}`, which the interface does not have"


def _functions(instance: object) -> dict[str, Shape]:
    members = instance.exports(engine()) if isinstance(instance, ComponentInstanceType) else {}
    shapes = {name: _shape_of(member.ty) for name, member in members.items()}
    return {name: shape for name, shape in shapes.items() if shape.kind == "function"}
