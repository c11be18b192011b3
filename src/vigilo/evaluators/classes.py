"""What can be done with an evaluator's class, in whichever process it was imported."""

import inspect
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from vigilo.evaluators.base import Evaluator
from vigilo.model.errors import InputError
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.validation import explain

_E = TypeVar("_E", bound=Evaluator)


@dataclass(frozen=True, slots=True)
class Description:
    """An entry in the catalogue."""

    ref: str
    origin: str
    """`built-in`, a file, a distribution or a component."""
    doc: str
    config_schema: JsonObject

    @property
    def summary(self) -> str:
        return " ".join(self.doc.split("\n\n")[0].split())


def describe(evaluator: type[Evaluator], ref: str, origin: str) -> Description:
    schema = evaluator.model_json_schema()
    schema.pop("description", None)
    return Description(ref, origin, inspect.cleandoc(evaluator.__doc__ or ""), schema)


def configure(evaluator: type[_E], config: JsonObject) -> _E:
    """Raises InputError, with paths relative to the binding."""
    try:
        return evaluator.model_validate(config)
    except ValidationError as error:
        raise InputError(*(problem.under("config") for problem in explain(error, evaluator))) from None
