"""What `within-tolerance` and `absolute-error` share: how far the reply's number is from the expected one."""

import re
from abc import abstractmethod
from collections import deque
from decimal import Decimal
from functools import cached_property
from itertools import takewhile

from pydantic import Field

from vigilo.evaluators.builtins.common.base import GivenValueCheck, UnusableError, expected_at
from vigilo.evaluators.builtins.common.evidence import compared
from vigilo.evaluators.builtins.common.numbers import (
    ARITHMETIC,
    DecimalMark,
    Number,
    as_json,
    decimal_mark_field,
    number_in,
    numbers_in,
    standard,
)
from vigilo.evaluators.builtins.common.patterns import Pattern, PatternSource, timed_out
from vigilo.evaluators.builtins.common.selector import ExpectedPath
from vigilo.evaluators.builtins.common.text import text_of, texts_in
from vigilo.model.config import NonNegative, quote
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json

# Where `.`, `^`, `:`, `-` and `,` are a pattern's syntax, and do not stand for themselves.
_SYNTAX = re.compile(r"(?<!\\)[.^]|\(\?:|(?<=\w)-(?=\w[^\[\]]*\])|\{\d*,\d*\}")


class ToleranceCheck(GivenValueCheck):
    expected_path: ExpectedPath = expected_at("$.expected")
    tolerance: NonNegative = Field(0, description="How far off the number may be.")
    tolerance_percent: NonNegative | None = Field(
        None, description="The same, as a percentage of the expected number. The wider of the two applies."
    )
    pattern: PatternSource | None = Field(
        None, description="A regular expression. The number is read from the first group of its last match."
    )
    decimal_mark: DecimalMark = decimal_mark_field()

    @abstractmethod
    def grade(self, error: Decimal, allowed: Decimal) -> Finding:
        """The status and score for an error beyond the tolerance."""

    def read_expected(self, value: Json) -> Decimal:
        number = number_in(value, self.decimal_mark)
        # Of a spreadsheet's errors, this one alone has a digit.
        if number is None or value == "#DIV/0!":
            raise UnusableError("holds no number", "Give a number, or point `config.expected_path` at one.")
        if number.value is None:
            flaw = f"would be read as {quote(number.written)}, which is not one number, or can be read in two ways"
            raise UnusableError(flaw, "Write a plain number, such as 0.75 or 1250.5.")
        return number.value

    def compare(self, expected: Decimal, found: Json) -> Finding:
        try:
            read = self._picked(self._pattern, found) if self._pattern else number_in(found, self.decimal_mark)
        except TimeoutError:
            return timed_out(text_of(found))
        if read is None:
            reason = "the pattern found no number in the reply" if self.pattern else "the reply holds no number"
            return Finding.check(False, reason=reason, evidence=compared(as_json(expected), found))
        number = read.value
        if number is None:
            detail = f"{quote(read.written)} has no single value. To take a part, spell out the rest in `pattern`."
            reason = "the reply's number is part of something longer, or can be read in two ways"
            return Finding.check(False, reason=reason, evidence=compared(as_json(expected), found, detail))
        error, allowed = ARITHMETIC.subtract(number, expected).copy_abs(), self._allowed(expected)
        if error <= allowed:
            return Finding.check(True, evidence=compared(as_json(expected), as_json(number)))
        finding = self.grade(error, allowed)
        if finding.status == "failed":
            finding.reason = "the number is not the expected one"
        detail = f"Off by {as_json(error)}" + (f"; the tolerance is {as_json(allowed)}." if allowed else ".")
        finding.evidence = compared(as_json(expected), as_json(number), detail)
        return finding

    def _picked(self, pattern: Pattern, found: Json) -> Number | None:
        """The last number that the group touches. It is read whole, unless the pattern itself takes it apart."""
        written = text_of(found)
        match = pattern.last(written)
        if match is None:
            return None
        groups = range(1, len(match.groups()) + 1) or [0]
        group = next((each for each in groups if match[each] is not None), None)
        if group is None:
            return None
        text, mark = standard(written), self.decimal_mark if any(texts_in(found)) else "."
        start, end, first, last = (len(standard(written[:place])) for place in (*match.span(group), *match.span()))
        line = text.rfind("\n", 0, start) + 1
        before_end = takewhile(lambda each: each.start < end, numbers_in(text, mark, line))
        number = next(iter(deque(before_end, maxlen=1)), None)
        part = number_in(match[group], mark)
        if number is None or number.end <= start or part is None:
            return part
        cuts = [text[number.start : start].rstrip()[-1:], text[end : number.end].lstrip()[:1]]
        is_spelt_out = first <= number.start and number.end <= last and all(map(self._names, filter(None, cuts)))
        return part if any(cuts) and is_spelt_out else number

    def _names(self, joint: str) -> bool:
        """Whether the pattern has this character as itself, as `(\\d+)/10` has the slash."""
        source = _SYNTAX.sub("", standard(self.pattern or ""))
        return not joint.isdigit() and joint in source

    def _allowed(self, expected: Decimal) -> Decimal:
        share = ARITHMETIC.multiply(expected.copy_abs(), Decimal(f"{self.tolerance_percent or 0}").scaleb(-2))
        return max(Decimal(repr(self.tolerance)), share)

    @cached_property
    def _pattern(self) -> Pattern | None:
        return None if self.pattern is None else Pattern(self.pattern)
