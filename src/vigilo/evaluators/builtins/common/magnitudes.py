"""The words and letters that multiply the numeral before them, as in `42 million` and `42k`."""

import re
from typing import NamedTuple

_WORDS = {
    2: "hundred hundreds 百",
    3: "thousand thousands tausend тыс тысяч тысячи тысяча 千 천",
    4: "万 萬 만",
    5: "lakh lakhs",
    6: "million millions millionen millón millones milhão milhões milione milioni miljoen mio mln mn"
    " млн миллион миллиона миллионов",
    7: "crore crores",
    8: "亿 億 억",
    9: "billion billions milliard milliards milliarde milliarden miliardo miliardi miljard bilhão bilhões mrd bln bn"
    " млрд миллиард миллиарда миллиардов",
    12: "trillion trillions",
}
_LETTERS = {"k": 3, "m": 6, "mm": 6, "b": 9, "t": 12}
_EXPONENTS = {word: exponent for exponent, words in _WORDS.items() for word in words.split()}
_UNSPACED = "".join(word for word in _EXPONENTS if len(word) == 1)
_SPACED = "|".join(word for word in _EXPONENTS if len(word) > 1)

# Markup may close the numeral before its word comes. In 千克 and the like, the first character is the unit's "kilo".
_WORD = re.compile(
    rf"[*_`$}}]{{0,3}}[ \xa0-]?(?:\\text\{{ ?)?((?:{_SPACED})(?![^\W\d_])|[{_UNSPACED}](?![克米瓦卡焦赫分]))(-[a-z])?",
    re.IGNORECASE,
)
# A dollar sign after the letter closes a formula, in which it is a unit or a variable.
_LETTER_OF_MONEY = re.compile(r"[ \xa0]?(k|mm?|b|t)(?![\w$^-])", re.IGNORECASE)
# The `m` of `5m` and the `K` of `300 K` are units far more often than not.
_LETTER = re.compile(r"(?:|[ \xa0](?=k(?!-)|[KM]\$))[kKMB](?!\w)")


class Magnitude(NamedTuple):
    exponent: int
    end: int
    is_certain: bool
    """`300K` may be kelvin, and `5 hundred-dollar bills` are five."""


def magnitude_at(text: str, place: int, *, is_money: bool) -> Magnitude | None:
    """Gives what multiplies the numeral that ends at `place`, in a text whose every currency sign is `$`."""
    if (found := _WORD.match(text, place)) and (exponent := _EXPONENTS.get(found[1].lower())):
        return Magnitude(exponent, found.end(1), not found[2])
    if is_money and (found := _LETTER_OF_MONEY.match(text, place)):
        return Magnitude(_LETTERS[found[1].casefold()], found.end(), True)
    if found := _LETTER.match(text, place):
        return Magnitude(_LETTERS[found[0][-1].lower()], found.end(), found[0] == "k")
    return None
