"""Words that must, or must not, be in the reply."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from vigilo.evaluators.builtins.common.base import ExpectedValueCheck, UnusableError, expected_at, one_or_many
from vigilo.evaluators.builtins.common.evidence import compared, listed
from vigilo.evaluators.builtins.common.literals import list_in_one_text, number_as_text
from vigilo.evaluators.builtins.common.numbers import DecimalMark, decimal_mark_field, may_hold, numbers_in, standard
from vigilo.evaluators.builtins.common.search import Search, nothing_forbidden_in, shown, unescaped
from vigilo.evaluators.builtins.common.selector import ExpectedPath
from vigilo.evaluators.builtins.common.text import (
    folded,
    folded_as_turkish,
    folded_loosely,
    is_text_or_number,
    leaves,
    on_one_line,
    searchable,
    texts_in,
    typed,
)
from vigilo.model.config import invalid, quote
from vigilo.model.errors import Problem
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, as_data
from vigilo.model.profile import Agent

_EMPHASIS = re.compile(r"(?<!\w)[*_`]{1,3}|[*_`]{1,3}(?!\w)")


class Contains(Search, ExpectedValueCheck, ref="core/contains:1.0.0"):
    """The reply contains all, any or none of some values.

    Give `values` or `expected_path`. A text is found anywhere, inside a word too. Typography makes no difference on
    either side: curly quotes, dashes, no-break spaces, full-width letters, invisible characters, or a line break in
    place of a space. A value with no letter or digit, such as `—`, is looked for as it is written.

    A number is read as in `within-tolerance`, and does not match part of a longer one. So `5` is not found in `25`,
    `-5`, `12,5` or `5-10`, and `1250` is found in `$1,250.00`. Where a letter or a word may or may not multiply it,
    the numeral is found as it is written: `12` is in `seat 12B`, but not in `12 million`. The score is 1 or 0.

    With `turns: all`, a value may be in any of the assistant's turns, and a conversation that ran out of steps fails.

    `mode: none` fails when in doubt. It finds a number by its digits alone, or by any way of reading them. It also
    looks behind JSON's escapes and Markdown's emphasis, and at what came before a `</think>` that no tag opened. A
    reply whose text is absent or blank fails.
    """

    values: list[Json] | None = Field(None, description="The texts or numbers to look for.")
    expected_path: ExpectedPath | None = expected_at(None, "Where the case has a value, or a list of them.")
    mode: Literal["all", "any", "none"] = Field("all", description="How many of the values the reply must hold.")
    ignore_case: bool = Field(False, description="Treat upper and lower case alike, in any language.")
    decimal_mark: DecimalMark = decimal_mark_field()

    takes_many = True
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

    @property
    def forbids(self) -> bool:
        return self.mode == "none"

    def warnings(self, agent: Agent) -> Iterable[Problem]:
        yield from super().warnings(agent)
        for index, value in enumerate(self.values or ()):
            yield from (each.under("config", "values", index) for each in self.literal_warnings(value))

    def literal_warnings(self, value: Json) -> Iterable[Problem]:
        yield from super().literal_warnings(value)
        for item in texts_in(value):
            yield from list_in_one_text(item) if self.forbids else number_as_text(item)

    def configured_expected(self) -> Json:
        return self.values

    def read_expected(self, value: Json) -> list[Json]:
        return _sought(one_or_many(value))

    def compare(self, expected: list[Json], found: Json) -> Finding:
        held = self._held(expected, found)
        passages, found = found, shown(found)
        if self.forbids:
            if not any(held):
                return nothing_forbidden_in(passages)
            forbidden = [quote(value) for value, there in zip(expected, held, strict=True) if there]
            evidence = compared({"none of": expected}, found, f"Found: {listed(forbidden, ', ')}.")
            return Finding.check(False, reason="the reply holds a forbidden value", evidence=evidence)
        if all(held) or (self.mode == "any" and any(held)):
            return Finding(status="passed", score=1.0)
        lacking = [value for value, there in zip(expected, held, strict=True) if not there]
        reason = "the reply lacks a required value" if self.mode == "all" else "the reply holds none of the values"
        detail = f"Not found: {listed([quote(value) for value in lacking], ', ')}."
        if any(_may_hold(passages, value) for value in lacking if not isinstance(value, str)):
            detail += " A number does not count where it is part of another, or can be read in two ways."
        return Finding.check(False, reason=reason, evidence=compared({f"{self.mode} of": expected}, found, detail))

    def _held(self, values: list[Json], passages: list[Json]) -> list[bool]:
        texts = [value for value in values if isinstance(value, str)]
        held = self._texts_held(texts, passages) if texts else set()
        if self.forbids:
            return [value in held if isinstance(value, str) else _may_hold(passages, value) for value in values]
        numbers = self._numbers(passages) if len(texts) < len(values) else set()
        return [value in held if isinstance(value, str) else Decimal(repr(value)) in numbers for value in values]

    def _texts_held(self, values: list[str], passages: list[Json]) -> set[str]:
        written = {searchable(passage) for passage in passages}
        held = {value for value in values if any(value in text for text in written)}
        # A value without a letter or a digit is about its very characters.
        phrases = {value: typed(value) for value in values if value not in held and any(map(str.isalnum, value))}
        if not phrases:
            return held
        readings = self._readings(written, passages)
        for fold in self._folds():
            texts = [fold(text) for text in readings]
            for value, phrase in phrases.items():
                sought = fold(on_one_line(phrase) if self.forbids else phrase)
                if sought and any(sought in text for text in texts):
                    held.add(value)
        return held

    def _readings(self, written: set[str], passages: list[Json]) -> set[str]:
        if self.forbids:
            lines = {on_one_line(typed(text)) for text in written | set(map(unescaped, written))}
            return lines | {_EMPHASIS.sub("", line) for line in lines}
        # Each text is put on one line by itself, so that two items of a list never make a phrase.
        return set(map(typed, written)) | {on_one_line(typed(text)) for text in texts_in(passages)}

    def _folds(self) -> list[Callable[[str], str]]:
        if not self.ignore_case:
            return [str]
        return [folded_loosely] if self.forbids else [folded, folded_as_turkish]

    def _numbers(self, passages: list[Json]) -> set[Decimal | None]:
        """JSON is read value by value, since its commas are no decimal marks."""
        numbers: set[Decimal | None] = set()
        for leaf in leaves([as_data(passage) for passage in passages]):
            if isinstance(leaf, str):
                for number in numbers_in(standard(leaf), self.decimal_mark):
                    numbers |= {number.value, number.bare}
            elif is_text_or_number(leaf):
                numbers.add(Decimal(repr(leaf)))
        return numbers


def _may_hold(passages: list[Json], number: Json) -> bool:
    return any(may_hold(unescaped(searchable(passage)), Decimal(repr(number))) for passage in passages)


def _sought(values: list[Json]) -> list[Json]:
    if not values:
        raise UnusableError("gives nothing to look for", "List at least one value.")
    if "" in values:
        raise UnusableError("has an empty text, which is in every reply", "Remove it, or give it a value.")
    if not all(map(is_text_or_number, values)):
        raise UnusableError("has a value that is neither text nor a number", "Put the value in quotes.")
    return values
