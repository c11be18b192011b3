"""wasmtime's binding reads a function's types anew, over FFI, for every value of every call. They never change."""

from functools import cached_property

from wasmtime import component as types

_MEMBERS = {
    types.FuncType: ("params", "result"),
    types.RecordType: ("fields",),
    types.VariantType: ("cases",),
    types.TupleType: ("elements",),
    types.ListType: ("element",),
    types.OptionType: ("payload",),
    types.ResultType: ("ok", "err"),
}


def remember_members() -> None:
    """Makes each type read its members once, which saves a fifth of a call. Only children do this."""
    for kind, names in _MEMBERS.items():
        for name in names:
            if isinstance(reader := vars(kind).get(name), property) and reader.fget:
                remembered = cached_property(reader.fget)
                remembered.__set_name__(kind, name)
                setattr(kind, name, remembered)
