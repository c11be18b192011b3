"""What can be done with an evaluator's class, in whichever process it was imported."""

import inspect
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from vigilo.model.config import explain
from vigilo.model.errors import InputError
from vigilo.model.jsonvalue import JsonObject

_E = TypeVar("_E", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Description:
    """An entry in the catalogue."""

    ref: str
    origin: str
    """`built-in`, a file, a distribution or a component."""
    doc: str
    config_schema: JsonObject
    example: str | None = None
    """A built-in's, in YAML."""

    @property
    def summary(self) -> str:
        return " ".join(self.doc.split("\n\n")[0].split())


def describe(evaluator: type[BaseModel], ref: str, origin: str, example: str | None = None) -> Description:
    schema = evaluator.model_json_schema()
    schema.pop("description", None)
    return Description(
        ref, origin, inspect.cleandoc(evaluator.__doc__ or ""), schema, example and inspect.cleandoc(example)
    )


def configure(evaluator: type[_E], config: JsonObject) -> _E:
    """Raises InputError, with paths relative to the binding."""
    try:
        return evaluator.model_validate(config)
    except ValidationError as error:
        raise InputError(*(problem.under("config") for problem in explain(error, evaluator))) from None
