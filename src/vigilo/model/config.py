"""The base of every model that people write by hand, and pydantic's errors put in their terms."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from vigilo.model.errors import KeyPath, Problem, nearest_name, suggest
from vigilo.model.jsonvalue import dump, shorten


def is_ignored_key(key: object) -> bool:
    return isinstance(key, str) and (key.startswith("x-") or key == "$schema")


class ConfigModel(BaseModel):
    """A block of a file. Unknown keys are errors, since a misspelt key must not disarm a gate."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_ignored_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        # `tags_any:` with nothing after it is null in YAML, and means an empty block.
        blocks = {name for name, field in cls.model_fields.items() if field.default_factory}
        return {
            key: value
            for key, value in data.items()
            if not is_ignored_key(key) and (value is not None or key not in blocks)
        }


def invalid(message: str, remedy: str) -> PydanticCustomError:
    """The error for a validator to raise, so that the problem carries its own remedy."""
    return PydanticCustomError("vigilo", "{message}", {"remedy": remedy, "message": message})


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise invalid(f"{dump(value)} is not a number", "Write a number.")
    return value


_NUMBER = BeforeValidator(_refuse_boolean)
Fraction = Annotated[float, Field(ge=0, le=1), _NUMBER]
NonNegative = Annotated[float, Field(ge=0), _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
Count = Annotated[int, Field(ge=0, lt=2**32), _NUMBER]
PositiveCount = Annotated[int, Field(ge=1, lt=2**32), _NUMBER]
Name = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00-\x1f]*$")]

_REMEDIES = {
    "string_type": "Write it as text, in quotes.",
    "string_too_short": "Give it a value.",
    "string_pattern_mismatch": "Remove line breaks and control characters.",
    "list_type": "Write a list, such as `[a, b]`, or check the indentation.",
    "dict_type": "Write `key: value` pairs, or check the indentation.",
    "model_type": "Write `key: value` pairs, or check the indentation.",
    "bool_type": "Write `true` or `false`.",
    "bool_parsing": "Write `true` or `false`.",
    "float_parsing": "Write a plain number, such as `0.85` or `60`: a point for decimals, and no unit or %.",
    "float_type": "Write a number.",
    "int_parsing": "Write a whole number, in digits alone.",
    "int_from_float": "Write a whole number.",
    "int_type": "Write a whole number.",
    "greater_than": "Write a larger number.",
    "greater_than_equal": "Write a larger number.",
    "less_than": "Write a smaller number.",
    "less_than_equal": "Write a smaller number.",
    "literal_error": "Write one of those, spelt exactly so.",
}


def quote(value: object) -> str:
    """A bad value, short enough to show in a message."""
    return shorten(dump(value), 80)


def explain(error: ValidationError, model: type[BaseModel]) -> list[Problem]:
    return [_problem(detail, model) for detail in error.errors(include_url=False)]


def _problem(detail: ErrorDetails, model: type[BaseModel]) -> Problem:
    path, kind, context = detail["loc"], detail["type"], detail.get("ctx", {})
    if kind == "vigilo":
        return Problem(context["message"], context["remedy"], path)
    if kind == "missing":
        return Problem(f"`{path[-1]}` is required", context.get("remedy", f"Add `{path[-1]}`."), path)
    if kind == "extra_forbidden":
        return Problem(f"unknown key `{path[-1]}`", _remedy_for_unknown_key(model, path), path)
    wanted = "Input should be a mapping" if kind in ("model_type", "dict_type") else detail["msg"]
    wanted = wanted.removeprefix("Value error, ").replace("Input should", "it should", 1).partition(", unable to")[0]
    # pydantic writes a tiny bound with all its zeros.
    wanted = re.sub(r"0\.0{9,}\d+", lambda bound: repr(float(bound[0])), wanted)
    remedy = _REMEDIES.get(kind, "Correct the value.")
    if context.get("le") == 1:
        remedy = "Write it as a fraction: 85% is `0.85`."
    elif detail["input"] is None:
        remedy = "Give it a value, or remove the key."
    # A misplaced header may hold a credential.
    value = "this value" if "headers" in path or '"headers":' in dump(detail["input"]) else quote(detail["input"])
    return Problem(f"{value} is not valid: {wanted}", remedy, path)


def _remedy_for_unknown_key(model: type[BaseModel], path: KeyPath) -> str:
    key = str(path[-1])
    *outer, own = _blocks_along(model, path[:-1])
    if any(key in _keys_of(block) for block in outer):
        return f"`{key}` belongs to an outer block: indent it less."
    for name, field in own.model_fields.items():
        if any(key in _keys_of(inner) for inner in _models_in(field.annotation)):
            return f"`{key}` belongs under `{name}`: move it there."
    remedy = suggest(key, _keys_of(own))
    if "config" in own.model_fields and nearest_name(key, _keys_of(own)) is None:
        return f"{remedy} Other settings go under `config`."
    return remedy


def _keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _blocks_along(model: type[BaseModel], path: KeyPath) -> Iterator[type[BaseModel]]:
    yield model
    for key in path:
        fields = dict(zip(_keys_of(model), model.model_fields.values(), strict=True))
        if key in fields and (inner := next(_models_in(fields[str(key)].annotation), None)):
            model = inner
            yield model


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
