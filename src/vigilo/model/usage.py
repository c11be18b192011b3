"""Tokens and what they cost."""

from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class Usage:
    """Tokens spent on calls. None means that some reply did not say, or for `cost` that there is no pricing."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        def total(one: Any, another: Any) -> Any:
            return None if one is None or another is None else one + another

        return Usage(
            total(self.input_tokens, other.input_tokens),
            total(self.output_tokens, other.output_tokens),
            total(self.cost, other.cost),
        )
