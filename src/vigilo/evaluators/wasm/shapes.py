"""Types of the component model as plain values, and the differences between two of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from wasmtime import component as types


@dataclass(frozen=True, slots=True)
class Shape:
    kind: str
    members: dict[str, "Shape"] = field(default_factory=dict)
    """In order. Those of a list, option, tuple or result are numbered."""

    def __str__(self) -> str:
        if self.kind in ("list", "option", "tuple", "result"):
            return f"{self.kind}<{', '.join(map(str, self.members.values()))}>"
        return self.kind


NOTHING = Shape("nothing")


def of(kind: str, *members: Shape) -> Shape:
    return Shape(kind, {str(place): member for place, member in enumerate(members)})


def shape_of(item: object) -> Shape:
    match item:
        case None:
            return NOTHING
        case types.FuncType():
            parameters = of("tuple", *(shape_of(parameter) for _, parameter in item.params))
            return Shape("function", {"parameters": parameters, "result": shape_of(item.result)})
        case types.RecordType():
            return Shape("record", {name: shape_of(member) for name, member in item.fields})
        case types.VariantType():
            return Shape("variant", {name: shape_of(member) for name, member in item.cases})
        case types.EnumType():
            return Shape("enum", dict.fromkeys(item.names, NOTHING))
        case types.ListType():
            return of("list", shape_of(item.element))
        case types.OptionType():
            return of("option", shape_of(item.payload))
        case types.TupleType():
            return of("tuple", *map(shape_of, item.elements))
        case types.ResultType():
            return of("result", shape_of(item.ok), shape_of(item.err))
    return Shape(type(item).__name__.removesuffix("Type").lower())


def differences(found: Shape, wanted: Shape, place: str) -> Iterator[str]:
    if str(found) != str(wanted):
        yield f"`{place}` is {found}, where the interface has {wanted}"
        return
    if missing := [name for name in wanted.members if name not in found.members]:
        yield f"`{place}` lacks {_names(missing)}"
    if unknown := [name for name in found.members if name not in wanted.members]:
        yield f"`{place}` has {_names(unknown)}, which the interface does not"
    if not missing and not unknown and list(found.members) != list(wanted.members):
        yield f"`{place}` is in another order than the interface's {_names(list(wanted.members))}"
    for name, member in wanted.members.items():
        if name in found.members:
            yield from differences(found.members[name], member, place if name.isdigit() else f"{place}.{name}")


def _names(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
