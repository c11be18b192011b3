"""Reads numbers out of prose, as decimals, so that 1.1 is exactly 0.1 from 1."""

import math
import re
from collections import deque
from collections.abc import Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from vigilo.model.jsonvalue import Json, shorten

ARITHMETIC = Context(prec=50, Emax=MAX_EMAX, Emin=MIN_EMIN)

_NUMBER = re.compile(
    r"""
    (?P<minus>(?<![a-zA-Z\d)\]%-])[-−–][$€£¥₹]?)?     # not the hyphen in 10-5 or COVID-19
    (?P<digits>
        (?: \d{1,3} (?:,\d\d){0,3} (?: (?:,|\{,\}|\\,|[\u2009\u202f]) \d{3} (?!\d) )+ | \d+ ) (?:\.\d+)?
        | (?<![\w.]) \.\d+
    )
    (?P<exponent>[eE][-+]?\d{1,4}(?!\d))?
    """,
    re.VERBOSE,
)
_TO_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
_COMPOUND_TAIL = re.compile(r"(?<=\d[/:,.^'-])|(?<=\d[ \xa0])\d{3}(?!\d)")
_GROUPING = re.compile(r"[^\d.]")


def number_in(value: Json) -> Decimal | None:
    """A JSON number, the last number in a text, or the number in a list of one such value."""
    if isinstance(value, str):
        last = _last_number(value)
        return None if last is None else _value(last)
    if isinstance(value, list) and len(value) == 1:
        return number_in(value[0])
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return Decimal(repr(value))


def numbers_in(text: str) -> Iterator[Decimal]:
    return map(_value, _NUMBER.finditer(text))


def as_json(number: Decimal) -> Json:
    if number.adjusted() < 18 and number == number.to_integral_value():
        return int(number)
    nearest = float(number)
    return nearest if math.isfinite(nearest) and Decimal(repr(nearest)) == number else shorten(str(number), 60)


def ends_in_compound(text: str) -> bool:
    """Whether the last number is only the tail of something such as `3/4`, `12:30`, `2,5` or `1 000`."""
    last = _last_number(text)
    return last is not None and _COMPOUND_TAIL.match(text, last.start()) is not None


def _last_number(text: str) -> re.Match[str] | None:
    prefix = _TO_LAST_DIGIT.match(text)
    if prefix is None:
        return None
    end = prefix.end()
    word_start = max(text.rfind(" ", 0, end), text.rfind("\n", 0, end), 0)
    [last] = deque(_NUMBER.finditer(text, word_start, end), maxlen=1)
    return last


def _value(found: re.Match[str]) -> Decimal:
    return Decimal(f"{'-' if found['minus'] else ''}{_GROUPING.sub('', found['digits'])}{found['exponent'] or ''}")
