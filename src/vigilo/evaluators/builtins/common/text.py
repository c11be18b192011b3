"""Reads JSON values as text, and evens out what a reader does not notice: letter case, and the shape of a quote."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Literal

from vigilo.model.jsonvalue import Json, as_list, as_text, dump, leaves_with_paths

# No script stacks this many marks. To `re`, a mark is neither a letter nor a space.
_LONG_STACK = re.compile(r"([^\w\s\x00-\u02ff]{30})")


def _normalized(form: Literal["NFC", "NFD"], text: str) -> str:
    """Sorting a stack of combining marks takes quadratic time, so a long one is done in pieces."""
    return text if text.isascii() else "".join(unicodedata.normalize(form, each) for each in _LONG_STACK.split(text))


def composed(text: str) -> str:
    """NFC. The looser NFKC would make `2²` equal `22`."""
    return _normalized("NFC", text)


def folded(text: str) -> str:
    """Removes letter case. Unicode alone folds the Turkish `İ` to an `i` with a second dot."""
    return composed(composed(text).casefold().replace("i\u0307", "i"))


def is_text_or_number(value: Json) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def text_of(value: Json) -> str:
    """A value as text to search. A list has an item a line, so that its texts are not escaped."""
    return "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def leaves(value: Json) -> Iterator[Json]:
    """Each value that is neither a list nor an object, at any depth."""
    return (leaf for _, leaf in leaves_with_paths(value))


def texts_in(value: Json) -> Iterator[str]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, str))


def searchable(value: Json) -> str:
    """`text_of`, and then any text that JSON's escaping of a quote, a backslash or a line break hid in it."""
    whole = text_of(value)
    if isinstance(value, str) or "\\" not in whole:
        return whole
    items = as_list(value)
    nested = (text for item in items if not isinstance(item, str) for text in texts_in(item))
    return "\n".join([whole, *(text for text in nested if dump(text)[1:-1] != text)])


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
    """In Turkish, `I` is the capital of the dotless i."""
    return folded(text.replace("I", "\u0131"))


def folded_loosely(text: str) -> str:
    """Also merges the letters that share a capital: the two Turkish i's, and Greek vowels with and without accents."""
    if text.isascii():
        return text.lower()
    return composed(_GREEK_ACCENT.sub("", _normalized("NFD", folded(text).replace("\u0131", "i"))))
