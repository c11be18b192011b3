"""Marks put into YAML text before it is parsed, to learn what the parser does not tell.

yaml-rs is some seventy times faster than a parser in Python, but gives no positions or spellings, drops tags and reads
some text as numbers. A mark is a run of Unicode noncharacters. It changes no structure, and is taken out of each string
afterwards, so a pattern here may match too much (inside quotes, say) and do no harm.
"""

import re
from typing import NamedTuple

from vigilo.loading.documents.document import TOO_DEEP
from vigilo.model.errors import Problem
from vigilo.model.limits import MAX_NESTING

_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_AS_TEXT = _OPEN + _CLOSE
_ANY_MARK = re.compile(rf"@{_OPEN}!\d{_CLOSE}|{_OPEN}\d*{_CLOSE}|(?<=\ufffd){_OPEN}u\w{{4}}")
_OFFSET = re.compile(rf"{_OPEN}(\d+){_CLOSE}")

_VALUE_START = r"(?<![^\s\[{,:])"
_NUMBER = re.compile(rf"{_VALUE_START}(?=[-+]?\.?\d)(?<!%YAML )(?<!!!int )(?<!!!float )")
# The patterns that every file meets start with a character, not an assertion, which makes the search far quicker.
# YAML 1.2 has no `1_000`, `0b11` or `-0x1F`; and a key is text even if it looks like a number, true or null.
_TEXT_IN_DISGUISE = re.compile(
    r"[\s\[{,:](?=[-+\d._~tTfFnN])"
    r"(?=[-+]?(?:(?:[\d.][\d.eE+-]{0,99})?_|0[bBXO])|[-+]0[xo]|0[xo]\w*_"
    r"|(?:[-+]?\.?\d[\w.+-]{0,99}+|~|(?i:true|false|null)) *:\s)"
)
_QUOTED_MERGE_KEY = re.compile(r"""<<(?<=['"]<<)(?=['"])""")
_SURROGATE_ESCAPES = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u([dD][89a-fA-F][0-9a-fA-F]{2})")
_KEY_END = re.compile(r"""(?<=[^\s\\'"\[\]{},:?-])(?=['"] *:| *:(?:\s|\Z))""")
_ITEM_START = re.compile(r"""^ *- +['"]?(?=\w)""", re.MULTILINE)


class _Hazard(NamedTuple):
    sign: str
    """The text holds this if it holds the hazard."""
    before: re.Pattern[str]
    problem: Problem


# An `@` cannot start a value, so the parser stops at one of these just when it is syntax and not part of some text.
_HAZARDS = (
    _Hazard(
        "!",
        re.compile(r"[\s\[{,](?=!(?!!(?:str|int|float|bool|null|map|seq)\s))"),
        Problem("`!` starts a YAML tag here, and JSON has no tags", "Remove the tag, or put the text in quotes."),
    ),
    # The parser recurses, and would overflow the stack.
    _Hazard(
        "",
        re.compile(rf"\n(?:(?:[ \t]*+[-?:](?=[ \t])){{{MAX_NESTING + 1}}}[ \t]*| {{1000,}}+(?=\S))"),
        TOO_DEEP,
    ),
    _Hazard(
        "\xa0",
        re.compile(r"\n *+(?:- +)?(?=-?\xa0|[\w-]+:\xa0)"),
        Problem("a no-break space (U+00A0) stands where YAML needs a space", "Type an ordinary space in its place."),
    ),
)


def guarded(text: str) -> str:
    """`text`, marked so that the parser reads it as YAML 1.2 and stops at what JSON lacks."""
    text = f"\n{text}"
    for index, hazard in enumerate(_HAZARDS):
        if hazard.sign in text:
            text = hazard.before.sub(rf"\g<0>@{_OPEN}!{index}{_CLOSE}", text)
    text = _SURROGATE_ESCAPES.sub(lambda match: f"\\uFFFD{_OPEN}u{match[1]}" if match[1] else match[0], text)
    text = _QUOTED_MERGE_KEY.sub(f"{_AS_TEXT}<<", text)
    return _TEXT_IN_DISGUISE.sub(rf"\g<0>{_AS_TEXT}", text)[1:]


def hazard_at(rest_of_line: str) -> Problem | None:
    match = re.match(f"@{_OPEN}!(.)", rest_of_line)
    return _HAZARDS[int(match[1])].problem if match else None


def with_numbers_as_text(text: str) -> str:
    return _NUMBER.sub(_AS_TEXT, text)


def with_key_offsets(text: str) -> str:
    return _KEY_END.sub(lambda match: f"{_OPEN}{match.end()}{_CLOSE}", text)


def with_offsets(text: str) -> str:
    """Each key and each item of a block list is marked with its place in `text`."""
    either = re.compile(f"{_KEY_END.pattern}|{_ITEM_START.pattern}", re.MULTILINE)
    return either.sub(lambda match: f"{match[0]}{_OPEN}{match.end()}{_CLOSE}", text)


def offset_in(marked: object) -> int | None:
    match = _OFFSET.search(marked) if isinstance(marked, str) else None
    return int(match[1]) if match else None


def has_marks(text: str) -> bool:
    return _OPEN in text


def is_merge_key(marked: object) -> bool:
    return isinstance(marked, str) and marked.startswith("<<") and unmarked(marked) == "<<"


def unmarked(text: str) -> str:
    # Outside double quotes, what looked like the escape of a lone surrogate was plain text.
    return _ANY_MARK.sub("", text.replace(f"\\uFFFD{_OPEN}", "\\")) if _OPEN in text else text
