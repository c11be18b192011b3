"""The class that every evaluator extends, built in or not."""

import re
from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from vigilo.model.case import Case
from vigilo.model.config import ConfigModel, explain
from vigilo.model.errors import InputError
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.output import AgentOutput

REF = re.compile(r"[\w.-]+/[\w.-]+:[\w.+-]+", re.ASCII)

_E = TypeVar("_E", bound=BaseModel)

DECLARED: dict[type["Evaluator"], str] = {}
"""Each class in this process that was given a ref, in the order of definition."""


class Evaluator(ConfigModel):
    """Judges a reply. Subclass it with `ref="namespace/name:version"`; its fields are the binding's `config`."""

    def __init_subclass__(cls, ref: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if ref is None:
            return
        if not isinstance(ref, str) or not REF.fullmatch(ref):
            raise ValueError(f"the ref {ref!r} is not `namespace/name:version`, such as `acme/max-words:1.0.0`")
        DECLARED[cls] = ref

    @abstractmethod
    def evaluate(
        self, case: Case, actual: AgentOutput
    ) -> Finding | Sequence[Finding] | Awaitable[Finding | Sequence[Finding]]:
        """Return a finding, or a list of them. This may be `async def`."""


def configure(evaluator: type[_E], config: JsonObject) -> _E:
    """Builds an evaluator from a binding's config. Raises InputError, with paths relative to the binding."""
    try:
        return evaluator.model_validate(config)
    except ValidationError as error:
        raise InputError(*(problem.under("config") for problem in explain(error, evaluator))) from None
