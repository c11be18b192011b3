"""The text that a spreadsheet shows for a value under a number format (ECMA-376, 18.8.31), in English.

Padding and colour are left out. Whatever could not be shown faithfully raises FormatError.
"""

import operator
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      "(?P<quoted>[^"]*)" | \\(?P<escaped>.) | [_*].
    | \[(?:black|blue|cyan|green|magenta|red|white|yellow|color\ ?\d+)\]
    | \[\$(?P<currency>[^]-]*)(?:-(?P<locale>[^]]+))?\]
    | \[(?P<condition>(?:<=|>=|<>|[<>=])-?\d+(?:\.\d+)?)\]
    | (?P<general>general) | (?P<text>@)
    | (?P<time>\[(?:h+|m+|s+)\]|am/pm|y+|m+|d+|h+|s+(?:\.0{1,3})?)
    | (?P<number>e[+-]0+|[0#?.,%])
    | (?P<unknown>a/p|[]["\\_*begn])
    | (?P<end>;)
    | (?P<literal>.)
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL | re.ASCII,
)
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_SYSTEM_LOCALE = re.compile(r"f[48]00|x-sys\w+", re.IGNORECASE)
_ENGLISH = re.compile(r"0*[0-9a-f]{0,2}09|en(?:-\w+)?", re.IGNORECASE)
# A longer code, or one with a comma, chooses another calendar or other digits.
_PLAIN_LOCALE = re.compile(r"0*[0-9a-f]{1,4}|[a-z]{2,3}(?:-\w+)*|x-euro\d", re.IGNORECASE)
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_PADDING = {"0": "0", "?": " ", "#": ""}
_DIGITS_KEPT = 15
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)
# Excel takes 1900 for a leap year, and other programs do not.
_FIRST_AGREED_DAY = datetime(1900, 3, 1)

REGIONAL = "whose look depends on each computer's regional settings"
_UNSUPPORTED = "which Vigilo cannot show"


class FormatError(ValueError):
    """Its text is a clause that follows the format's name."""


class _Token(NamedTuple):
    kind: str
    text: str


@dataclass(slots=True)
class _Section:
    tokens: list[_Token]
    condition: str = ""
    locale: str = ""

    def has(self, kind: str) -> bool:
        return any(token.kind == kind for token in self.tokens)


def shown_text(text: str, code: str) -> str:
    last = _sections(code)[-1]
    if not last.has("text") and len(_sections(code)) < 4:
        return text
    return _visible("".join(text if kind in ("general", "text") else written for kind, written in last.tokens), text)


def shown_number(value: float, code: str, epoch: datetime) -> str:
    """`epoch` is the day that the workbook counts dates from."""
    number = Decimal(f"{value:.{_DIGITS_KEPT}g}")
    section, is_signed = _section_for(number, code)
    if _SYSTEM_LOCALE.fullmatch(section.locale):
        raise FormatError(REGIONAL)
    if section.has("unknown") or (section.locale and not _PLAIN_LOCALE.fullmatch(section.locale)):
        raise FormatError(_UNSUPPORTED)
    if section.has("time"):
        return _moment(number, section, epoch).strip()
    if section.has("general") or section.has("text"):
        digits = _general(abs(number))
        text = "".join(digits if kind in ("general", "text") else written for kind, written in section.tokens)
        is_zero = not number
    else:
        text, is_zero = _fixed(abs(number), section.tokens)
    return ("-" if is_signed and number < 0 and not is_zero else "") + _visible(text.strip(), str(number))


def _visible(shown: str, value: str) -> str:
    # As an empty cell, it would leave out what a case expects.
    if value.strip() and not shown.strip():
        raise FormatError("which hides the value")
    return shown


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[_Section]:
    sections = [_Section([])]
    for match in _TOKEN.finditer(code or "General"):
        section, kind = sections[-1], match.lastgroup
        if kind == "end":
            sections.append(_Section([]))
        elif kind == "condition":
            section.condition = match[kind]
        elif kind in ("currency", "locale"):
            section.tokens.append(_Token("literal", match["currency"]))
            section.locale = match["locale"] or section.locale
        elif kind:
            section.tokens.append(_Token("literal" if kind in ("quoted", "escaped") else kind, match[kind]))
    return sections


def _section_for(number: Decimal, code: str) -> tuple[_Section, bool]:
    """Also tells whether a minus sign is due, as it is unless the section is the one for negative numbers."""
    sections = [each for each in _sections(code)[:3] if not each.has("text")] or _sections("General")
    if any(each.condition for each in sections):
        holding = (each for each in sections if not each.condition or _holds(each.condition, number))
        # Programs differ over the sign, and over a second section with no condition before a third.
        if number < 0 or not all(each.condition for each in sections[:-1]) or not (section := next(holding, None)):
            raise FormatError(_UNSUPPORTED)
        return section, False
    if number < 0 and len(sections) > 1:
        return sections[1], False
    return sections[2 if number == 0 and len(sections) > 2 else 0], True


def _holds(condition: str, number: Decimal) -> bool:
    bound = condition.lstrip("<>=")
    return bool(_COMPARISONS[condition.removesuffix(bound)](number, Decimal(bound)))


def _general(number: Decimal) -> str:
    """Gives all the digits, as in the formula bar. How many of them the cell shows depends on its column's width."""
    number = number.normalize()
    if -10 < number.adjusted() < _DIGITS_KEPT:
        return f"{number:f}"
    if number > 1 and len(number.as_tuple().digits) > 6:
        raise FormatError(f"and a number of more than the {_DIGITS_KEPT} digits that a spreadsheet keeps")
    return f"{number.scaleb(-number.adjusted()):f}E{number.adjusted():+03}"


def _rounded(number: Decimal, places: int) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-places), context=_EXACT)


def _fixed(number: Decimal, tokens: list[_Token]) -> tuple[str, bool]:
    """Fills in the digits' places. Also tells whether all the digits are 0."""
    codes = "".join(text for kind, text in tokens if kind == "number")
    shape = re.fullmatch(
        r"(?P<whole>[0#?](?:,?[0#?])*)?(?:\.(?P<part>[0#?]*))?(?P<scale>,*)(?P<power>[eE][+-]0+)?",
        codes.replace("%", ""),
    )
    if not shape or len(codes) > 255 or _Token("literal", "/") in tokens:
        raise FormatError(_UNSUPPORTED)
    places, decimals, power = (shape["whole"] or "").replace(",", ""), shape["part"] or "", shape["power"]
    number = number.scaleb(2 * codes.count("%") - 3 * len(shape["scale"]))
    if power:
        if places != "0":
            raise FormatError(_UNSUPPORTED)
        exponent = _rounded(number, len(decimals) - number.adjusted()).adjusted() if number else 0
        number = number.scaleb(-exponent)
        power = f"{power[0]}{'-' if exponent < 0 else power[1].strip('-')}{abs(exponent):0{len(power) - 2}}"
    number = _rounded(number, len(decimals))
    whole, _, part = f"{number:f}".partition(".")
    whole, part = whole.lstrip("0"), part.rstrip("0")

    # The first place takes the digits that the others have no room for.
    digits = [*(_PADDING[place] for place in places[: max(0, len(places) - len(whole))]), *whole]
    if "," in (shape["whole"] or ""):
        digits = [
            f"{each}," if each.isdigit() and left and not left % 3 else each
            for left, each in zip(reversed(range(len(digits))), digits, strict=True)
        ]
    extra = len(digits) - len(places) + 1
    before = ["".join(digits[:extra]), *digits[extra:]] if places else []
    fills = iter([*before, *part, *(_PADDING[place] for place in decimals[len(part) :])])
    symbols = {",": "", "%": "%", ".": "." if places else f"{whole}."}
    shown = [
        text if kind != "number" else next(fills) if text in _PADDING else symbols.get(text, power)
        for kind, text in tokens
    ]
    return "".join(shown), not number


def _moment(number: Decimal, section: _Section, epoch: datetime) -> str:
    codes = [text.lower() for kind, text in section.tokens if kind == "time"]
    if not 0 <= number <= (datetime.max - epoch).days + 1 or any(
        kind == "number" and text not in ".," for kind, text in section.tokens
    ):
        raise FormatError(_UNSUPPORTED)
    seconds = _rounded(number * 86400, max(len(code.partition(".")[2]) for code in codes))
    is_english = not section.locale or bool(_ENGLISH.fullmatch(section.locale))
    shown = (_time_part(codes, index, seconds, epoch, is_english=is_english) for index in range(len(codes)))
    return "".join(next(shown) if kind == "time" else text for kind, text in section.tokens)


def _time_part(codes: list[str], index: int, seconds: Decimal, epoch: datetime, *, is_english: bool) -> str:
    code, _, fraction = codes[index].partition(".")
    unit, width = code.lstrip("[")[0], len(code.strip("[]"))
    before, after = "".join(codes[index - 1 : index]).lstrip("["), "".join(codes[index + 1 : index + 2]).lstrip("[")
    is_minute = unit == "m" and width < 3 and (before.startswith("h") or after.startswith("s"))
    if (unit == "a" or (unit in "md" and width > 2)) and not is_english:
        raise FormatError("which has words in a language other than English")
    if code.startswith("["):
        return f"{int(seconds) // _SECONDS[unit]:0{width}}"
    hour, minute, second = int(seconds) // 3600 % 24, int(seconds) // 60 % 60, int(seconds) % 60
    if unit == "a":
        return "AM" if hour < 12 else "PM"
    if unit == "h":
        return f"{(hour % 12 or 12) if 'am/pm' in codes else hour:0{min(width, 2)}}"
    if unit == "s" or is_minute:
        decimals = f"{seconds % 1:.{len(fraction)}f}"[1:]
        return f"{minute if is_minute else second:0{min(width, 2)}}{decimals}"
    return _date_part(unit, width, int(seconds) // 86400, epoch)


def _date_part(unit: str, width: int, days: int, epoch: datetime) -> str:
    if not (_FIRST_AGREED_DAY - epoch).days <= days <= (datetime.max - epoch).days:
        raise FormatError("and a date that is not between March 1900 and the year 9999")
    day = epoch + timedelta(days)
    if unit == "y":
        return f"{day.year % 100:02}" if width < 3 else str(day.year)
    if width < 3:
        return f"{day.day if unit == 'd' else day.month:0{width}}"
    name = _DAYS[day.weekday()] if unit == "d" else _MONTHS[day.month - 1]
    return name[:3] if width == 3 else name[0] if unit == "m" and width == 5 else name
