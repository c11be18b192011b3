"""How far a number is from the expected one."""

from abc import abstractmethod
from decimal import Decimal
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from vigilo.evaluators.builtins.builtin import Comparison, UnusableError, expected_at, passing_score
from vigilo.evaluators.builtins.evidence import compared
from vigilo.evaluators.builtins.numbers import ARITHMETIC, as_json, ends_in_compound, number_in
from vigilo.evaluators.builtins.patterns import Pattern, PatternSource, timed_out
from vigilo.evaluators.builtins.selector import ExpectedPath
from vigilo.evaluators.builtins.values import text_of
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json
from vigilo.model.validation import Fraction, NonNegative, Positive, invalid


class _NumberComparison(Comparison):
    expected_path: ExpectedPath = expected_at("$.expected")
    tolerance: NonNegative = Field(0, description="How far off the number may be.")
    tolerance_percent: NonNegative | None = Field(
        None, description="The same, as a percentage of the expected number. The wider of the two applies."
    )
    pattern: PatternSource | None = Field(
        None, description="A regular expression. The number is read from the first group of its last match."
    )

    @abstractmethod
    def grade(self, error: Decimal, allowed: Decimal) -> Finding:
        """The status and score for an error beyond the tolerance."""

    def read_expected(self, value: Json) -> Decimal:
        number = number_in(value)
        if number is None:
            raise UnusableError("holds no number", "Give a number, or point `config.expected_path` at one.")
        if isinstance(value, str) and ends_in_compound(value):
            raise UnusableError(f"would be read as {as_json(number)}", "Write a plain number, such as 0.75 or 1250.5.")
        return number

    def compare(self, expected: Decimal, found: Json) -> Finding:
        try:
            number = number_in(self._narrow(found))
        except TimeoutError:
            return timed_out(text_of(found))
        if number is None:
            reason = "the pattern found no number in the reply" if self.pattern else "the reply holds no number"
            return Finding.check(False, reason=reason, evidence=compared(as_json(expected), found))
        error, allowed = ARITHMETIC.subtract(number, expected).copy_abs(), self._allowed(expected)
        if error <= allowed:
            return Finding.check(True, evidence=compared(as_json(expected), as_json(number)))
        finding = self.grade(error, allowed)
        if finding.status == "failed":
            finding.reason = "the number is not the expected one"
        detail = f"Off by {as_json(error)}" + (f"; the tolerance is {as_json(allowed)}." if allowed else ".")
        finding.evidence = compared(as_json(expected), as_json(number), detail)
        return finding

    def _narrow(self, found: Json) -> Json:
        if self._pattern is None:
            return found
        match = self._pattern.last(text_of(found))
        return match and next((group for group in match.groups() or [match[0]] if group is not None), None)

    def _allowed(self, expected: Decimal) -> Decimal:
        share = ARITHMETIC.multiply(expected.copy_abs(), Decimal(f"{self.tolerance_percent or 0}").scaleb(-2))
        return max(Decimal(repr(self.tolerance)), share)

    @cached_property
    def _pattern(self) -> Pattern | None:
        return None if self.pattern is None else Pattern(self.pattern)


class WithinTolerance(_NumberComparison, ref="core/within-tolerance:1.0.0"):
    """The reply's number is the expected one, give or take a tolerance.

    From text, on either side, it takes the last number: `-5`, `1,250.5`, `$18.` and `2e3` are all read. A comma groups
    thousands and is never a decimal mark. Words, fractions and units are not interpreted: `50%` gives 50, and
    `3/4` gives 4 in a reply and is refused as an expected value. Use `pattern` where the answer is not the last number.
    """

    example = """
        config: {tolerance: 0.5}
        expected: 1250
        passes: {text: "That makes $1,250.50."}
        fails: {text: "That makes $1,205."}
    """

    def grade(self, error: Decimal, allowed: Decimal) -> Finding:
        return Finding.check(False)


class AbsoluteError(_NumberComparison, ref="core/absolute-error:1.0.0"):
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
