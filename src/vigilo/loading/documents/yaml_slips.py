"""Finds where YAML is valid, yet reads as something other than what its writer probably meant.

Each slip has a quick pattern that may match too much, as inside quotes. Only if it matches is the text parsed again,
with a sign after each match, and where the sign ends up tells whether the slip is real.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from vigilo.loading.documents.document import Doubt, leaves, value_at
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, dump, shorten

_SIGN = "\ufdd2"
# People put a space after the `#` of a comment, and none in `order #12` or `#fff`.
_HASH_IN_TEXT = re.compile(r"#(?<= #)[^\s#]")


def _changed_number(key: str, signed: Any, value: Json) -> Problem | None:
    if type(value) not in (int, float) or not isinstance(signed, str):
        return None
    written = shorten(signed.removesuffix(_SIGN), 80)
    number = shorten(dump(value), 80)
    remedy = f'If it is text, write "{written}", in quotes. If it is a number, write {number}.'
    return Problem(f"`{written}` is read as the number {number}", remedy)


def _cut_by_comment(key: str, signed: Any, value: Json) -> Problem | None:
    if _SIGN in key or (value is not None and not (isinstance(value, str) and signed.endswith(_SIGN))):
        return None
    remedy = "Put the whole text in quotes, or if it is a comment, put a space after the `#`."
    return Problem("the text from `#` on is read as a comment, and is lost", remedy)


def _cut_by_comma(key: str, signed: Any, value: Json) -> Problem | None:
    if _SIGN not in key or value is not None:
        return None
    remedy = "Put text that holds a comma in quotes. For a key without a value, write `KEY: null`."
    return Problem("between `{` and `}` a comma ends the text, so this part is read as a key", remedy)


class _Slip(NamedTuple):
    pattern: re.Pattern[str]
    confirm: Callable[[str, Any, Json], Problem | None]
    hint: re.Pattern[str] = re.compile("")
    """Found in the text whenever the slip is, and quicker to search for."""


_SLIPS = (
    # A postcode, a code, a telephone number, a commit hash or a version. 0.50, 19.90 and 1e-6 are plainly numbers.
    _Slip(
        re.compile(
            r"[\n \[,](?=[-+\d])(?<!dataset_version: )"
            r"(?:-?0\d[\d.]*+|0[xo][\da-fA-F]++|\+\d{7,}+|\d{2,}+[eE]\d{2,}+|\d[eE]\d{3,}+|[1-9]\d?\.10)"
            r"(?= *(?:[,\]}#\n]|\Z))"
        ),
        _changed_number,
    ),
    _Slip(re.compile(r"(?<=[\w.?!)])(?= +#[^\s#])"), _cut_by_comment, _HASH_IN_TEXT),
    _Slip(
        re.compile(r"\n( *+)[\w-]++: +(?=#[^\s#].*+(?:\n *(?:#.*)?$)*+(?!\n\1[ -]))", re.M),
        _cut_by_comment,
        _HASH_IN_TEXT,
    ),
    _Slip(re.compile(r""", *+(?=[^,:{}\[\]"'\s][^,:{}\[\]"\n]{0,500}+(?:,[^{}\[\]"\n]{0,500}+)?\})"""), _cut_by_comma),
)


def slips(text: str, value: Json, parse: Callable[[str], Any]) -> Iterator[Doubt]:
    """`parse` gives None for text that the signs have broken."""
    for pattern, confirm, hint in _SLIPS:
        if not hint.search(text):
            continue
        signed_text, count = pattern.subn(rf"\g<0>{_SIGN}", f"\n{text}")
        for signed_path, signed in leaves(parse(signed_text)) if count else ():
            key = str(signed_path[-1]) if signed_path else ""
            if _SIGN in key or (isinstance(signed, str) and _SIGN in signed):
                path = tuple(each.replace(_SIGN, "") if isinstance(each, str) else each for each in signed_path)
                try:
                    problem = confirm(key, signed, value_at(value, path))
                except (LookupError, TypeError):  # The place has a flaw, which is reported as that.
                    continue
                if problem:
                    yield Doubt(confirm, problem.under(*path))
