"""The words and letters that multiply the numeral before them, as in `42 million` and `42k`."""

import re
from typing import NamedTuple

_WORDS = {
    2: "hundred hundreds 百",
    3: "thousand thousands tausend тыс тысяч тысячи тысяча 千 천",
    4: "万 萬 만",
    5: "lakh lakhs",
    6: "million millions millionen millón millones milhão milhões milione milioni miljoen mio mln"
    " млн миллион миллиона миллионов",
    7: "crore crores",
    8: "亿 億 억",
    9: "billion billions milliard milliards milliarde milliarden miliardo miliardi miljard bilhão bilhões mrd bln bn"
    " млрд миллиард миллиарда миллиардов",
    12: "trillion trillions",
}
_LETTERS = {"k": 3, "m": 6, "mm": 6, "mn": 6, "b": 9, "t": 12}
_EXPONENTS = {word: exponent for exponent, words in _WORDS.items() for word in words.split()}
_UNSPACED = "".join(word for word in _EXPONENTS if len(word) == 1)
_SPACED = "|".join(word for word in _EXPONENTS if len(word) > 1)

# Markup may close the numeral before its word comes.
_WORD = re.compile(
    rf"[*_`$}}]{{0,3}}[ \xa0-]?(?:\\text\{{ ?)?((?:{_SPACED})(?![^\W\d_])|[{_UNSPACED}])(-[a-z])?", re.IGNORECASE
)
# These characters also begin words, such as 千克 for a kilogram. Only before a counter are they sure to be numbers.
_OTHER_WORD = re.compile(r"[百千][克米瓦卡焦赫分伏帕欧歐]|만큼")
_PERHAPS_OTHER_WORD = re.compile(rf"[百千천만](?![{_UNSPACED}元円块人个個件名次年원명개])[一-鿿가-힣]")
_COUNTED = re.compile(r"-(?:dollar|euro|pound) [a-z]+(?<![siu])s\b")
_LETTER_OF_MONEY = re.compile(r"([ \xa0]?)(k|m[mn]?|b|t)(?![\w$^&-]|(?<=[ \xa0]b)/c\b)(/?)", re.IGNORECASE)
# The dollar sign before the numeral opened a formula, in which a letter is a unit or a variable.
_REST_OF_FORMULA = re.compile(r"(?:[ ^{}*\d]|\\[a-z]++|/[a-z]{0,3}+|[a-z]\b){1,20}(?<! )\$(?!\d)", re.IGNORECASE)
# The `m` of `5m` and the `K` of `300 K` are units far more often than not.
_LETTER = re.compile(r"(?:|[ \xa0](?=k(?!-)|[KM]\$|[mM]n))([kKMB]|[mM]n)(?!\w)")
_PENSION_PLAN = re.compile(r"(?<=(?<![\d.,$])401)k")


class Magnitude(NamedTuple):
    exponent: int
    end: int
    is_certain: bool
    """`300K` may be kelvin, and `12B` a seat."""


def magnitude_at(text: str, place: int, *, is_money: bool) -> Magnitude | None:
    """Gives what multiplies the numeral that ends at `place`, in a text whose every currency sign is `$`."""
    if (found := _WORD.match(text, place)) and found[1].lower() in _EXPONENTS:
        return _of_word(found, is_money=is_money and "$" not in found[0])
    is_formula = is_money and _REST_OF_FORMULA.match(text, place)
    if is_money and not is_formula and (found := _LETTER_OF_MONEY.match(text, place)):
        gap, letter, slash = found.groups()
        is_certain = not gap or (letter in ("k", "K", "M", "MM", "mn", "B") and not slash)
        return Magnitude(_LETTERS[letter.casefold()], found.end(2), is_certain)
    if found := _LETTER.match(text, place):
        is_certain = found[0] == "k" and not is_formula and not _PENSION_PLAN.match(text, place)
        return Magnitude(_LETTERS[found[1].lower()], found.end(), is_certain)
    return None


def _of_word(found: re.Match[str], *, is_money: bool) -> Magnitude | None:
    text, (start, end) = found.string, found.span(1)
    # `10 billion-dollar firms` are ten, but a `10 billion-dollar deal` may be one.
    may_lean_right = bool(found[2]) and not is_money and text[start - 1] != "-"
    if _OTHER_WORD.match(text, start) or (may_lean_right and _COUNTED.match(text, end)):
        return None
    return Magnitude(_EXPONENTS[found[1].lower()], end, not (may_lean_right or _PERHAPS_OTHER_WORD.match(text, start)))
