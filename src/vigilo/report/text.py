"""Users' text made fit to show: nothing in it moves a cursor, reorders a line or breaks an XML parser."""

import re

from vigilo.model.jsonvalue import shorten

# These are the controls but tab and line feed, line separators, direction overrides, and what XML cannot hold.
_UNSHOWABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CONTROL_PICTURES = 0x2400
_SPLIT_WORDS = re.compile(r"(?<=.{24}) \S{0,12}…\S{0,12} (?=.{12})")


def _symbol(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(_CONTROL_PICTURES + code) if code < 0x20 else f"\\u{code:04x}"


def visible(text: str) -> str:
    """Control characters become symbols, such as `␛`. Line breaks and tabs stay."""
    return text if text.isprintable() else _UNSHOWABLE.sub(_symbol, text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """Makes the text visible, with `↵` for each line break, and cuts out its middle if it is longer than `limit`."""
    # Cut first, so that a huge text costs nothing, and again, since a symbol can be longer than what it replaces.
    text = _cut(text, limit)
    return text if text.isprintable() else _cut(visible(text).replace("\n", "↵").replace("\t", "␉"), limit)


def _cut(text: str, limit: int | None) -> str:
    """Cuts between words, where that loses little."""
    if limit is None or len(text) <= limit:
        return text
    return _SPLIT_WORDS.sub(" … ", shorten(text, limit), count=1)
