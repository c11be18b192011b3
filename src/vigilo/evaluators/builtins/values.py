"""Reads JSON values as text."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from vigilo.model.jsonvalue import Json, as_text, dump, parse


def composed(text: str) -> str:
    """NFC. The looser NFKC would make `2²` equal `22`."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Without letter case. Unicode alone folds the Turkish `İ` to an `i` with a second dot."""
    return composed(composed(text).casefold().replace("i\u0307", "i"))


def is_text_or_number(value: Json) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def text_of(value: Json) -> str:
    """A value as text to search. A list has an item a line, so that its texts are not escaped."""
    return "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def leaves(value: Json) -> Iterator[Json]:
    """Each value that is neither a list nor an object, at any depth."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def texts_in(value: Json) -> Iterator[str]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, str))


def as_data(value: Json) -> Json:
    """The object or list that a text spells in JSON, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return parse(value)
    return value


def searchable(value: Json) -> str:
    """`text_of`, and then any text that JSON's escaping of a quote, a backslash or a line break hid in it."""
    whole = text_of(value)
    if isinstance(value, str) or "\\" not in whole:
        return whole
    items = value if isinstance(value, list) else [value]
    nested = (text for item in items if not isinstance(item, str) for text in texts_in(item))
    return "\n".join([whole, *(text for text in nested if dump(text)[1:-1] != text)])
