"""What a spreadsheet does to the text of a CSV cell."""

import re

_FORMULA = re.compile(r"[\s']*[=+\-@＝＋－＠]|[\t\r]")
_INNER_FORMULA = re.compile(r"(?<=[;\t])(?=[=+\-@])")
_MONTHS = "january february march april may june july august september october november december"
_DATE_WORDS = {*(month[:length] for month in _MONTHS.split() for length in (3, 4, 9)), "am", "pm"}
_WORD = re.compile(r"[^\W\d]+")
_EXPONENT_OR_TIME = re.compile(r"(?<=\d)[et](?=[\d+-])|(?<=\d)z$")
_SHORT_INTEGER = re.compile("0|[1-9][0-9]{0,10}")


def escaped(text: str) -> str:
    """Puts an apostrophe before text that would be run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def without_inner_formulas(text: str) -> str:
    """Where the decimal mark is a comma, Excel splits a line at its semicolons, and each part is then a cell."""
    return _INNER_FORMULA.sub("'", text)


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def may_be_retyped(text: str) -> bool:
    """Whether it may be taken for a number, a date or a truth value and saved in another spelling, as `007` is."""
    words = set(_WORD.findall(_EXPONENT_OR_TIME.sub("", text.lower())))
    return not _SHORT_INTEGER.fullmatch(text) and (words <= _DATE_WORDS or text.lower() in ("true", "false"))
