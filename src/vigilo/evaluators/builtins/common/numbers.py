"""Reads numbers out of prose, as decimals, so that 1.1 is exactly 0.1 from 1.

The text is first given one spelling for each digit and sign. Then each numeral is found whole, so that a part of one is
never taken for a number, and last its value is worked out.
"""

import math
import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Any, Literal, TypeAlias

from pydantic import Field

from vigilo.evaluators.builtins.common.magnitudes import magnitude_at
from vigilo.evaluators.builtins.common.text import Translation, typed_character
from vigilo.model.jsonvalue import Json, shorten

_VULGAR = "¼-¾⅐-⅞"
_SUPERSCRIPT = "⁰¹²³⁴-⁹⁺⁻"
_TIMES = r"[ \xa0]?(?:[×x*·⋅]|\\times|\\cdot)[ \xa0]?"

# The em dash and the full-width comma also punctuate sentences, so they stay apart from the minus and the comma.
_SPECIAL = {"—": "—", "―": "—", "，": "，", "⁄": "/", "∕": "/", "∶": ":", "\u2002": " ", "\u2003": " ", "\u3000": " "}


def _standard_character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    category = unicodedata.category(character)
    if category == "Zs" and character != " ":
        return "\xa0"
    return "$" if category == "Sc" else typed_character(character)


# Unlike a hyphen, the true minus is no bullet: with nothing to subtract from, it is a sign.
_DETACHED_MINUS = re.compile(r"−(?<![\d)\]%]−)(?<![\d)\]%]\s−)[ \xa0\u2009\u202f]")
_STANDARD = Translation(_standard_character)


def standard(text: str) -> str:
    """The text with one spelling for each digit and sign. It is the form that `numbers_in` takes."""
    return text if text.isascii() else _DETACHED_MINUS.sub("-", text).translate(_STANDARD)


def _braced(depth: int) -> str:
    inner = f"|{_braced(depth - 1)}" if depth else ""
    return rf"\{{(?>(?:[^{{}}\n]{inner}){{0,60}})\}}"


_ARGUMENT = rf"[ ]?(?:{_braced(2)}|\d|\\[a-z]+|[a-z])"
_SYMBOL = rf"""(?:
    [{_VULGAR}π] | \\pi(?![a-z]) | \\[dtc]?frac (?:{_ARGUMENT}){{2}}
    | [√∛] (?:\d+|\([^()\n]{{0,60}}\)) | \\sqrt (?:\[\d\])? {_ARGUMENT}
)"""
_JOINT = rf"""(?:
    [.,，،٫٬:'_·十百千万萬亿億만천] | \{{[,.]\}} | ,\\! | \\[,;:!\ ]
    | %?[-—~]\$? | h(?=\d\d) | °                                   # a range, a date, a time or an angle
    | [ \xa0]?/[ \xa0]?-? | [eE][-+]? | (?:\^|[ ]\^[ ]|\*\*)[-+]?
    | {_TIMES} (?=10(?:\^|\*\*|[{_SUPERSCRIPT}]))
    | (?<!\d{{4}}) [ \xa0] (?=\d{{3}}(?!\d) | \d+/\d | [{_VULGAR}] | \\[dtc]?frac)
)"""
_CURRENCY = r"(?: (?: (?:\\|[A-Z]{1,3})? \$ | USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL ) [ \xa0]? )"
# Before Python 3.11.5, a group that is repeated possessively keeps part of a failed repeat. An atomic group does not.
_NUMERAL = re.compile(
    rf"""
    (?=[-—\d.^/\\π√∛{_VULGAR}])
    (?:
        (?: (?<=[a-zA-Z]) | (?<=[a-zA-Z]\}}) ) \^ \{{? -? \d+      # the power of a unit is no number
        | (?P<minus>                                               # not the hyphen in COVID-19, nor a bullet
            (?: (?<==[ ]) -[ ] | (?<![a-zA-Z\d)\]%-]) (?<!\d\$) - | (?<![^\s=(]) — ) \*{{0,2}} {_CURRENCY}?
          )?
          (?P<body>
            (?: (?<![\w.]) \. | (?<=[)}}]) [/^] \{{? -? | (?<=\b[a-z]) / )?  # .5, or the end of a formula
            (?: \d++ | {_SYMBOL} )
            (?>(?:
                {_JOINT} (?: \d++ | {_SYMBOL} ) | {_SYMBOL} | [{_SUPERSCRIPT}]++
                | \^ (?: (?!\{{\\) {_braced(1)} | \([^()\n]{{0,60}}\) | [a-z]\b )
            )*)
          )
    )
    """,
    re.VERBOSE,
)
_DIGIT = re.compile(rf"[\d{_VULGAR}]")
_TO_LAST_DIGIT = re.compile(rf".*{_DIGIT.pattern}", re.DOTALL)


def _numerals(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Each match has a `body`, and perhaps a `minus`. No match spans two lines."""
    return (found for found in _NUMERAL.finditer(text, start) if found["body"] and _DIGIT.search(found["body"]))


def _last_line_with_digits(text: str) -> int:
    prefix = _TO_LAST_DIGIT.match(text)
    return text.rfind("\n", 0, prefix.end()) + 1 if prefix else len(text)


ARITHMETIC = Context(prec=50, Emax=MAX_EMAX, Emin=MIN_EMIN)

DecimalMark: TypeAlias = Literal[".", ","]

_LONGEST_FORMULA = 200

_LATEX_MARK = re.compile(r"\{([,.])\}|(,)\\!|\\[,;:! ]")
_DECIMAL = re.compile(
    r"""
    (?P<whole>
        [1-9]\d{0,2} (?P<group>[,.，٬'_\xa0]) (?:\d\d(?P=group)){0,3} \d{3} (?>(?:(?P=group)\d{3})*) (?!\d) | \d*+
    )
    (?: (?P<mark>[.,٫]) (?P<decimals>\d++(?>(?:\xa0\d{3})*)) )?
    """,
    re.VERBOSE,
)
_TWO_WAYS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_POWER = re.compile(
    rf"(?:(?P<factor>.+?)(?:[eE]|{_TIMES}10(?:\^|\*\*))|10(?:\^|\*\*))[{{(]?(?P<exponent>[-+]?\d{{1,4}})[)}}]?"
)
_RAISED = re.compile(rf"[{_SUPERSCRIPT}]+")
_VULGAR_FRACTION = re.compile(rf"[{_VULGAR}]")
_LATEX_FRACTION = re.compile(r"\\[dtc]?frac ?(?:\{([^{}]+)\}|(\d)) ?(?:\{([^{}]+)\}|(\d))")
# A leading zero, as in 05/20, is a date's.
_FRACTION = re.compile(r"(?:([^/ ]++) (?=\d++/)| )?(-?(?!0\d)[^/ ]++) ?/ ?(-?(?!0\d)[^/ ]++)")
_GAP = re.compile(r"[ \xa0]{2,}|\xa0(?!\d{3}\b)")
_LIST = re.compile(r"\d\d?(?:\.\d+)?(?>(?:,\d\d?(?:\.\d+)?){2,})")
_PAIR = re.compile(r"(?<=[(\[{])-?\d+,(?!\d{3}\b)\d+[)\]}]")
_GROUPING = re.compile(r"(?<=\d)[ ,，٬'_\xa0](?=\d{3}|\d\d,\d)")
_LINK = re.compile(r",?[ \xa0]and[ \xa0]|,[ \xa0]")
_RANGE_GAP = re.compile(r"(?P<unit>[ \xa0]?[^\s\d-]{1,8})?[ \xa0]?-[ \xa0]?\\?\$?")
_AFTER_SIGN_WORD = re.compile(r"(?<=\bminus )|(?<=\bnegative )|(?<=\bminus \$)|(?<=\bnegative \$)", re.IGNORECASE)
_SWAP_MARKS = str.maketrans(".,", ",.")


@dataclass(frozen=True, slots=True)
class Number:
    written: str
    value: Decimal | None
    """None for a time, a date, a range or a version, and for whatever can be read in two ways."""
    start: int = 0
    end: int = 0
    """Its place in the `standard` text."""
    bare: Decimal | None = None
    """The numeral's own value, where it has no `value` only because what stands beside it may be a part of it."""


def decimal_mark_field() -> Any:
    return Field(".", description='With `","`, `1,250` is 1.25 and `1.250` is 1250.')


def number_in(value: Json, mark: DecimalMark) -> Number | None:
    """A JSON number, the last number in a text, or the number in a list of one such value."""
    if isinstance(value, str):
        text = standard(value)
        line = _last_line_with_digits(text)
        last = deque(numbers_in(text, mark, line), maxlen=1) or deque(numbers_in(text[:line], mark), maxlen=1)
        return last[0] if last else None
    if isinstance(value, list) and len(value) == 1:
        return number_in(value[0], mark)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return Number(repr(value), Decimal(repr(value)))


def numbers_in(text: str, mark: DecimalMark, start: int = 0) -> Iterator[Number]:
    """`text` is in `standard` form. No part of `1 million 500` or of `1 million and 500 thousand` has a value."""
    held, unit = None, 0
    for numeral in numerals_in(text, mark, start):
        number, exponent = _scaled(text, numeral)
        if held and unit:
            gap = text[held.end : number.start]
            is_next = gap in ("", " ", "\xa0")
            size = numeral.value and numeral.value.adjusted() + exponent
            may_be_rest = (is_next or _LINK.fullmatch(gap)) and size is not None and size < unit
            if may_be_rest and exponent:
                held, number = replace(held, value=None), replace(number, value=None)
            elif is_next and held.bare is None:
                number = replace(number, value=None, bare=None)
            elif is_next or (may_be_rest and "and" in gap and held.bare is None):
                number = replace(number, value=None, bare=number.bare if exponent else numeral.value)
        if _AFTER_SIGN_WORD.match(text, number.start) or (held and _may_be_range(text, held, number)):
            number = replace(number, value=None, bare=number.bare if number.value is None else number.value)
        if held:
            yield held
        held, unit = number, exponent
    if held:
        yield held


def _may_be_range(text: str, low: Number, high: Number) -> bool:
    """With spaces or a unit beside its dash, a range looks much like a subtraction, or a label and its value."""
    gap = _RANGE_GAP.fullmatch(text, low.end, high.start)
    if gap is None or low.value is None or high.value is None:
        return False
    before = text[low.start - 1 : low.start]
    is_label = before.isalpha() or (gap[0].endswith("$") and before != "$")
    return low.value < high.value and text.startswith(gap["unit"] or "", high.end) and not is_label


def _scaled(text: str, numeral: Number, *, guesses: bool = False) -> tuple[Number, int]:
    """Gives the numeral with all that multiplies it, and that power of ten. `guesses` takes what may, too."""
    value, bare, end, exponent = numeral.value, None, numeral.end, 0
    is_money = "$" in text[max(numeral.start - 1, 0) : end]
    while magnitude := magnitude_at(text, end, is_money=is_money):
        if magnitude.is_certain or guesses:
            value, bare = value and value.scaleb(magnitude.exponent, ARITHMETIC), None
        else:
            value, bare = None, value
        end, exponent = magnitude.end, exponent + magnitude.exponent
    return Number(text[numeral.start : end], value, numeral.start, end, bare) if exponent else numeral, exponent


def numerals_in(text: str, mark: DecimalMark, start: int = 0) -> Iterator[Number]:
    """Like `numbers_in`, but takes no word or letter after a numeral for a part of it."""
    for found in _numerals(text, start):
        body, place = found["body"], found.start()
        if body.isdecimal():
            yield Number(found[0], Decimal(f"-{body}" if found["minus"] else body), *found.span())
        elif mark == "." and _LIST.fullmatch(body):
            sign = "-" if found["minus"] else ""
            for written, digits in zip(found[0].split(","), (sign + body).split(","), strict=True):
                yield Number(written, Decimal(digits), place, place + len(written))
                place += len(written) + 1
        else:
            # In brackets, `3,5` is as likely a point or a list.
            value = None if mark == "." and _PAIR.match(text, place) else _value(body, mark)
            yield Number(found[0], value.copy_negate() if value and found["minus"] else value, *found.span())


def may_hold(text: str, number: Decimal) -> bool:
    """Whether any reading of the text has the number, or even just its digits."""
    text = standard(text)
    spellings = (text, *(_GROUPING.sub("", each).replace("٫", ".") for each in (text, text.translate(_SWAP_MARKS))))
    digits = f"{number:f}".removesuffix(".0")
    if any(digits in spelling for spelling in spellings):
        return True
    numerals = (each for mark in (".", ",") for each in numerals_in(text, mark))
    return any(number in (each.value, _scaled(text, each, guesses=True)[0].value) for each in numerals)


def as_json(number: Decimal) -> Json:
    if number.adjusted() < 18 and number == number.to_integral_value():
        return int(number)
    nearest = float(number)
    return nearest if math.isfinite(nearest) and Decimal(repr(nearest)) == number else shorten(str(number), 60)


def _value(body: str, mark: DecimalMark) -> Decimal | None:
    body = _LATEX_MARK.sub(lambda found: found[1] or found[2] or "\xa0", body)
    if (plain := _decimal(body, mark)) is not None:
        return plain
    if len(body) > _LONGEST_FORMULA:
        return None
    # A raised digit after a bare 10 may be a footnote's.
    if "⁻" in body or re.search(_TIMES, body):
        body = _RAISED.sub(lambda found: "^" + standard(unicodedata.normalize("NFKC", found[0])), body)
    if power := _POWER.fullmatch(body):
        factor = _decimal(power["factor"] or "1", mark)
        return factor and Decimal(f"{factor:f}e{power['exponent']}")
    body = _VULGAR_FRACTION.sub(lambda found: " " + standard(unicodedata.normalize("NFKC", found[0])), body)
    body = _LATEX_FRACTION.sub(lambda found: " " + "/".join(each.strip() for each in found.groups() if each), body)
    return _fraction(body, mark)


def _fraction(body: str, mark: DecimalMark) -> Decimal | None:
    found = _FRACTION.fullmatch(_GAP.sub(" ", body))
    if found is None:
        return None
    whole, above, below = (_decimal(each.removeprefix("-"), mark) for each in found.groups("0"))
    if whole is None or above is None or not below or (found[1] and (above >= below or "-" in body)):
        return None
    value = ARITHMETIC.divide(ARITHMETIC.fma(whole, below, above), below)
    return value.copy_negate() if body.count("-") == 1 else value


def _decimal(body: str, mark: DecimalMark) -> Decimal | None:
    if two_ways := _TWO_WAYS.fullmatch(body):
        return Decimal(body.replace(two_ways[1], "." if two_ways[1] == mark else ""))
    found = _DECIMAL.fullmatch(body)
    if found is None or not body:
        return None
    group = found["group"]
    # Without a second kind of mark to settle it, `192.168.100.200` is no number.
    if group and group == (found["mark"] or mark):
        return None
    whole = found["whole"].replace(group, "") if group else found["whole"]
    return Decimal(f"{whole}.{found['decimals'] or ''}".replace("\xa0", ""))
