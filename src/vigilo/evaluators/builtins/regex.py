"""A regular expression that the reply must, or must not, match."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from vigilo.evaluators.builtins.common.evidence import absent, compared
from vigilo.evaluators.builtins.common.patterns import Pattern, PatternSource, timed_out
from vigilo.evaluators.builtins.common.search import Search, nothing_forbidden_in, shown, unescaped
from vigilo.evaluators.builtins.common.text import composed, searchable, typed
from vigilo.model.case import Case
from vigilo.model.config import invalid, quote
from vigilo.model.errors import Problem
from vigilo.model.finding import Finding
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent
from vigilo.support.jsonpath import MISSING

_LOOKS_AT_SURROUNDINGS = re.compile(r"\$|\\[ZzbB]|\(\?<?[=!]|\(\*")
_LITERAL = re.compile(r"\\[^ZzbB]|\[(?:\\.|[^\]\\])*\]")
_IN_SLASHES = re.compile(r"/.+/[gimsu]*")
_NEGATES = re.compile(r"\[\^|\(\?<?!")
_CODE_POINT = re.compile(r"\\u([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})")
# Only marks in pairs count, since a pattern for a key must not find the masked `sk-****abcd`.
_EMPHASISED = re.compile(r"(?<![\w*`])([*_`]{1,3})([^\s*_`](?:[^*`\n]{0,200}?[^\s*_`])?)\1(?![\w*`])")
_CURLY_IN_A_WORD = re.compile(r"\w’\w")


class Regex(Search, ref="core/regex:1.0.0"):
    """A regular expression matches somewhere in the reply, or nowhere.

    The syntax is Python's. Anchor it with `^` and `$`, and start it with `(?i)` to ignore case. A search that takes
    more than a quarter of a second, and as much again for each MiB, is an error.

    With `turns: all`, each of the assistant's turns is searched by itself, and a match in any of them counts. A
    conversation that ran out of steps fails.

    `must_match: false` fails when in doubt. It searches the text as it is written, and again with plain quotes, dashes,
    spaces and letters and without JSON's escapes, so `don't` finds `don’t`. Unless the pattern has `[^` or `(?!`, it
    looks behind Markdown's emphasis too. A pattern with no letter or digit, such as `"`, sees only what is written. It
    also searches what came before a `</think>` that no tag opened. A reply whose text is absent or blank fails.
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
        if not _LOOKS_AT_SURROUNDINGS.search(_LITERAL.sub("x", self.pattern)) and self._pattern.first(""):
            remedy = "Make it match at least one character: look for a `*`, a `?` or a stray `|`."
            raise invalid(f"the pattern `{self.pattern}` matches every reply", remedy)
        return self

    @property
    def forbids(self) -> bool:
        return not self.must_match

    def warnings(self, agent: Agent) -> Iterable[Problem]:
        yield from super().warnings(agent)
        if self.forbids and _IN_SLASHES.fullmatch(self.pattern):
            message = f"the slashes in {quote(self.pattern)} are part of the pattern"
            yield Problem(message, "Leave them out. To ignore case, start it with `(?i)`.", ("config", "pattern"))

    def evaluate(self, case: Case, actual: AgentOutput) -> Finding:
        passages = self.value_to_check(case, actual)
        if passages is MISSING:
            return absent(self._actual, actual)
        for passage in passages:
            for text in dict.fromkeys(self._readings(composed(searchable(passage)))):
                try:
                    match = self._pattern.first(text)
                except TimeoutError:
                    return timed_out(text)
                if match and self.must_match:
                    return Finding(status="passed", score=1.0)
                if match:
                    detail = f"It matches {quote(match[0])} at character {match.start() + 1}."
                    evidence = compared(f"no match of {self.pattern}", passage, detail)
                    return Finding.check(False, reason="the reply matches a forbidden pattern", evidence=evidence)
        if self.forbids:
            return nothing_forbidden_in(passages)
        evidence = compared(f"a match of {self.pattern}", shown(passages))
        return Finding.check(False, reason="the reply does not match the pattern", evidence=evidence)

    def _readings(self, text: str) -> Iterator[str]:
        """The pattern is never rewritten, so one that names a typographic character still finds just that."""
        yield text
        if self.must_match or not any(map(str.isalnum, self.pattern)):
            return
        for each in dict.fromkeys([text, composed(unescaped(text))]):
            yield each
            yield (plain := typed(each, keep=self._excepted))
            # A pattern such as `^(?!\*\*Answer)` may be there to require the emphasis.
            if not _NEGATES.search(self.pattern):
                yield _EMPHASISED.sub(r"\2", plain)
            if _CURLY_IN_A_WORD.search(self.pattern):
                yield plain.replace("'", "’")

    @cached_property
    def _excepted(self) -> str:
        """The characters that a pattern such as `[^\\w’]` may allow, and whose plain forms it would find."""
        if not _NEGATES.search(self.pattern):
            return ""
        return _CODE_POINT.sub(lambda code: chr(int(code[1] or code[2], 16)), self.pattern)

    @cached_property
    def _pattern(self) -> Pattern:
        return Pattern(composed(self.pattern))
