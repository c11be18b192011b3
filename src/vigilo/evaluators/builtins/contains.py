"""Words that must, or must not, be in the reply."""

from decimal import Decimal
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from vigilo.evaluators.builtins.builtin import Comparison, UnusableError, expected_at, one_or_many
from vigilo.evaluators.builtins.evidence import compared, listed
from vigilo.evaluators.builtins.numbers import numbers_in
from vigilo.evaluators.builtins.selector import ExpectedPath
from vigilo.evaluators.builtins.values import composed, folded, is_text_or_number, searchable
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, as_text
from vigilo.model.validation import invalid, quote


class Contains(Comparison, ref="core/contains:1.0.0"):
    """The reply contains all, any or none of some values.

    Give `values` or `expected_path`. A text is found anywhere, inside a word too. A number must stand whole, so `5` is
    not found in `25` or `-5`, and `1250` is found in `$1,250.00`. With `mode: none`, its digits alone are enough to
    fail. The score is 1 or 0.
    """

    values: list[Json] | None = Field(None, description="The texts or numbers to look for.")
    expected_path: ExpectedPath | None = expected_at(None, "Where the case has a value, or a list of them.")
    mode: Literal["all", "any", "none"] = Field("all", description="How many of the values the reply must hold.")
    ignore_case: bool = Field(False, description="Treat upper and lower case alike.")

    example = """
        config: {values: [refund, 30 days], ignore_case: true}
        passes: {text: Refunds are possible for 30 days.}
        fails: {text: Refunds are possible for a while.}
    """

    @field_validator("values")
    @classmethod
    def _check_values(cls, values: list[Json] | None) -> list[Json] | None:
        try:
            return None if values is None else _sought(values)
        except UnusableError as error:
            raise invalid(f"{quote(values)} {error}", error.remedy) from None

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.values is None) == (self.expected_path is None):
            raise invalid("exactly one of `values` and `expected_path` is needed", "Say what to look for, in one way.")
        return self

    def configured_expected(self) -> Json:
        return self.values

    def read_expected(self, value: Json) -> list[Json]:
        return _sought(one_or_many(value))

    def compare(self, expected: list[Json], found: Json) -> Finding:
        text = self._normal(searchable(found))
        held = [self._holds(text, value) for value in expected]
        if self.mode == "none":
            if not any(held):
                return Finding(status="passed", score=1.0)
            forbidden = [quote(value) for value, there in zip(expected, held, strict=True) if there]
            evidence = compared({"none of": expected}, found, f"Found: {listed(forbidden, ', ')}.")
            return Finding.check(False, reason="the reply holds a forbidden value", evidence=evidence)
        if all(held) or (self.mode == "any" and any(held)):
            return Finding(status="passed", score=1.0)
        lacking = [quote(value) for value, there in zip(expected, held, strict=True) if not there]
        reason = "the reply lacks a required value" if self.mode == "all" else "the reply holds none of the values"
        evidence = compared({f"{self.mode} of": expected}, found, f"Not found: {listed(lacking, ', ')}.")
        return Finding.check(False, reason=reason, evidence=evidence)

    def _holds(self, text: str, value: Json) -> bool:
        if isinstance(value, str):
            return self._normal(value) in text
        return (self.mode == "none" and as_text(value) in text) or Decimal(repr(value)) in numbers_in(text)

    def _normal(self, text: str) -> str:
        return folded(text) if self.ignore_case else composed(text)


def _sought(values: list[Json]) -> list[Json]:
    if not values:
        raise UnusableError("gives nothing to look for", "List at least one value.")
    if "" in values:
        raise UnusableError("has an empty text, which is in every reply", "Remove it, or give it a value.")
    if not all(map(is_text_or_number, values)):
        raise UnusableError("has a value that is neither text nor a number", "Put the value in quotes.")
    return values
