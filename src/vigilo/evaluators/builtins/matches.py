"""A regular expression that the reply must, or must not, match."""

import re
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from vigilo.agent.jsonpath import MISSING
from vigilo.evaluators.builtins.builtin import Inspection
from vigilo.evaluators.builtins.evidence import absent, compared
from vigilo.evaluators.builtins.patterns import Pattern, PatternSource, timed_out
from vigilo.evaluators.builtins.values import composed, searchable
from vigilo.model.case import Case
from vigilo.model.finding import Finding
from vigilo.model.output import AgentOutput
from vigilo.model.validation import invalid, quote

_LOOKS_AT_SURROUNDINGS = re.compile(r"\$|\\[ZzbB]|\(\?<?[=!]|\(\*")


class Regex(Inspection, ref="core/regex:1.0.0"):
    """A regular expression matches somewhere in the reply, or nowhere.

    The syntax is Python's. Anchor it with `^` and `$`, and start it with `(?i)` to ignore case. A search that takes
    more than a quarter of a second, and as much again for each MiB, is an error.
    """

    pattern: PatternSource = Field(description="The regular expression. In YAML, put it in single quotes.")
    must_match: bool = Field(True, description="With `false`, a match fails.")

    example = r"""
        config: {pattern: '\bORD-\d{6}\b'}
        passes: {text: Your order is ORD-204817.}
        fails: {text: Your order is on its way.}
    """

    @model_validator(mode="after")
    def _check_selective(self) -> Self:
        if not _LOOKS_AT_SURROUNDINGS.search(self.pattern) and self._pattern.first(""):
            remedy = "Make it match at least one character: look for a `*`, a `?` or a stray `|`."
            raise invalid(f"the pattern `{self.pattern}` matches every reply", remedy)
        return self

    def evaluate(self, case: Case, actual: AgentOutput) -> Finding:
        found = self._actual.find(case, actual)
        if found is MISSING:
            return absent(self._actual, actual)
        text = composed(searchable(found))
        try:
            match = self._pattern.first(text)
        except TimeoutError:
            return timed_out(text)
        if (match is not None) == self.must_match:
            return Finding(status="passed", score=1.0)
        if match is None:
            evidence = compared(f"a match of {self.pattern}", found)
            return Finding.check(False, reason="the reply does not match the pattern", evidence=evidence)
        detail = f"It matches {quote(match[0])} at character {match.start() + 1}."
        evidence = compared(f"no match of {self.pattern}", found, detail)
        return Finding.check(False, reason="the reply matches a forbidden pattern", evidence=evidence)

    @cached_property
    def _pattern(self) -> Pattern:
        return Pattern(composed(self.pattern))
