"""JSON values: strict parsing of what comes from outside, and compact writing."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NoReturn, TypeAlias

import msgspec
import pydantic_core

from vigilo.model.errors import KeyPath
from vigilo.model.limits import MAX_NESTING

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class NestingError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_NESTING} levels deep")


def _refuse_number(spelling: str) -> NoReturn:
    raise ValueError(f"{spelling} is not a finite number")


def _finite_float(spelling: str) -> float:
    number = float(spelling)
    return number if math.isfinite(number) else _refuse_number(spelling)


def strict_decoder(**options: Any) -> json.JSONDecoder:
    """A decoder that refuses NaN and infinity, which Python accepts and JSON lacks."""
    return json.JSONDecoder(parse_constant=_refuse_number, parse_float=_finite_float, **options)


_STRICT = strict_decoder()
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def parse(text: str, decoder: json.JSONDecoder = _STRICT) -> Json:
    """Parse untrusted text, or raise ValueError. Lone surrogates become U+FFFD."""
    try:
        value = decoder.decode(text)
    except RecursionError:
        raise NestingError from None
    # Most documents need neither repair nor a depth check, and these two tests are far cheaper than the walk.
    if _SURROGATE_ESCAPE.search(text) or text.count("[") + text.count("{") > MAX_NESTING:
        return repaired(value)
    return value


def repaired(value: Json, depth: int = 1) -> Json:
    """`value` with lone surrogates replaced. Raises NestingError if it is too deep."""
    if isinstance(value, str):
        return well_formed(value)
    if not isinstance(value, dict | list):
        return value
    if depth > MAX_NESTING:
        raise NestingError
    if isinstance(value, list):
        return [repaired(item, depth + 1) for item in value]
    return {well_formed(key): repaired(item, depth + 1) for key, item in value.items()}


def well_formed(text: str) -> str:
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def load(text: str | bytes) -> Json:
    """Parse JSON that Vigilo wrote."""
    return msgspec.json.decode(text)


def dump(value: Json, indent: int | None = None) -> str:
    """Write JSON values, dataclasses and models, compactly unless `indent` is given."""
    return pydantic_core.to_json(value, indent=indent, inf_nan_mode="null").decode()


def canonical(value: Json) -> str:
    """Compact, key-sorted JSON: the form that is hashed."""
    return _CANONICAL.encode(value)


def as_text(value: Json) -> str:
    """Text as it is, and any other value as compact JSON."""
    return value if isinstance(value, str) else dump(value)


def as_data(value: Json) -> Json:
    """Gives the object or list that a text spells in JSON, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return parse(value)
        except ValueError:
            return value
    return value


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def leaves_with_paths(value: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    """Gives each value that is neither a list nor an object, with its path counted on from `path`."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves_with_paths(item, (*path, key))
    else:
        yield path, value


def shorten(text: str, limit: int) -> str:
    """Cut out the middle, since a reply's answer is as often at its end as at its start."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail - 1]}…{text[len(text) - tail :]}"
