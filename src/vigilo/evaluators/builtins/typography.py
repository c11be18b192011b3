"""Takes away the differences that a reader does not notice: the shape of a quote or a dash, and letter case."""

import re
import unicodedata
from collections.abc import Callable

from vigilo.evaluators.builtins.values import composed, folded

# Superscripts and fractions are left out, since they would make `2²` equal `22`.
_SAME_CHARACTER = re.compile(r"<(?:wide|narrow|small|font|noBreak|compat|initial|medial|final|isolated|vertical)>")
_INVISIBLE = re.compile(r"VARIATION SELECTOR|GRAPHEME JOINER|HANGUL .*FILLER")
_DASH = re.compile(r"(?:HEAVY |MODIFIER LETTER |COMMERCIAL )?MINUS SIGN|HYPHEN BULLET")
_APOSTROPHE = re.compile(r".*SINGLE .*QUOTATION MARK.*|(?:MODIFIER LETTER )?(?:APOSTROPHE|PRIME)|ACUTE ACCENT")
_WHITESPACE = re.compile(r"\s\s+|[^\S ]")
_GREEK_ACCENT = re.compile("(?<=[\u03b1-\u03c9])[\u0301\u0308]+")


class Translation(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        self[code] = result = self._rule(chr(code))
        return result


def typed_character(character: str) -> str:
    """What one types for it on a plain keyboard. That is nothing if it is invisible."""
    if character.isascii():
        return character
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category == "Cf" or _INVISIBLE.search(name):
        return ""
    if character.isspace():
        return " " if category == "Zs" else "\n"
    if category == "Pd" or _DASH.fullmatch(name):
        return "-"
    if _APOSTROPHE.fullmatch(name):
        return "'"
    if "QUOTATION MARK" in name or name == "DOUBLE PRIME":
        return '"'
    if _SAME_CHARACTER.match(unicodedata.decomposition(character)):
        return unicodedata.normalize("NFKC", character)
    return character


_TYPED = Translation(typed_character)


def typed(text: str, keep: str = "") -> str:
    """The text with plain quotes, dashes, spaces and letters, apart from the characters in `keep`."""
    if text.isascii():
        return text
    table = Translation(lambda each: each if each in keep else typed_character(each)) if keep else _TYPED
    return composed(text.translate(table))


def on_one_line(text: str) -> str:
    return _WHITESPACE.sub(" ", text)


def folded_as_turkish(text: str) -> str:
    """There `I` is the capital of the dotless i."""
    return folded(text.replace("I", "\u0131"))


def folded_loosely(text: str) -> str:
    """Also merges the letters that share a capital: the two Turkish i's, and Greek vowels with and without accents."""
    if text.isascii():
        return text.lower()
    return composed(_GREEK_ACCENT.sub("", unicodedata.normalize("NFD", folded(text).replace("\u0131", "i"))))
