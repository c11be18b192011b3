"""Checks values against a model, letting a number stand where text is due."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from vigilo.loading.documents.document import value_at
from vigilo.model.config import explain
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.jsonvalue import Json

Model = TypeVar("Model", bound=BaseModel)
Spelling: TypeAlias = Callable[[KeyPath, float], str | None]


def checked(model: type[Model], value: Json, spelling: Spelling, flaws: dict[KeyPath, Problem]) -> Model:
    """Raises InputError with the `flaws` and the model's objections. Numbers are respelt in `value` itself."""
    flaws = dict(flaws)
    while True:
        try:
            instance = model.model_validate(value)
        except ValidationError as error:
            if not _respell(error, value, spelling, flaws):
                objections = [problem for problem in explain(error, model) if problem.path not in flaws]
                raise InputError(*flaws.values(), *objections) from None
        else:
            if flaws:
                raise InputError(*flaws.values())
            return instance


def _respell(error: ValidationError, value: Json, spelling: Spelling, flaws: dict[KeyPath, Problem]) -> bool:
    changed = False
    for detail in error.errors(include_url=False):
        path, number = detail["loc"], detail["input"]
        if detail["type"] == "string_type" and type(number) in (int, float) and (text := spelling(path, number)):
            value_at(value, path[:-1])[path[-1]] = text
            changed = True
            # A commit hash such as 12e4567 is too large for a number, and is fine as text.
            if isinstance(number, float) and path in flaws and "finite" in flaws[path].message:
                del flaws[path]
    return changed
