"""A score for how near a number is to the expected one."""

from decimal import Decimal
from typing import Self

from pydantic import Field, model_validator

from vigilo.evaluators.builtins.common.base import passing_score
from vigilo.evaluators.builtins.common.tolerance import ToleranceCheck
from vigilo.model.config import Fraction, Positive, invalid
from vigilo.model.finding import Finding


class AbsoluteError(ToleranceCheck, ref="core/absolute-error:1.0.0"):
    """Scores the reply's number by how near it is to the expected one.

    The score is 1 within the tolerance, and falls in a straight line to 0 at `max_error`. Numbers are read as in
    `within-tolerance`.
    """

    max_error: Positive = Field(description="The error at which the score reaches 0.")
    threshold: Fraction = passing_score()

    example = """
        config: {max_error: 10, threshold: 0.8}
        expected: 72
        passes: {text: About 70 degrees.}
        fails: {text: About 65 degrees.}
    """

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.max_error <= self.tolerance:
            raise invalid("`max_error` is not above `tolerance`", "Raise `max_error`, or use `within-tolerance`.")
        return self

    def grade(self, error: Decimal, allowed: Decimal) -> Finding:
        limit = Decimal(repr(self.max_error))
        return Finding.scored(float((limit - error) / (limit - allowed)) if error < limit else 0.0, self.threshold)
