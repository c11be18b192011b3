"""Finds where each number in a text starts and ends, so that a part of one is never taken for the whole."""

import re
import unicodedata
from collections.abc import Iterator

from vigilo.evaluators.builtins.typography import Translation, typed_character

VULGAR = "¼-¾⅐-⅞"
SUPERSCRIPT = "⁰¹²³⁴-⁹⁺⁻"
TIMES = r"[ \xa0]?(?:[×x*·⋅]|\\times|\\cdot)[ \xa0]?"

# The em dash and the full-width comma also punctuate sentences, so they stay apart from the minus and the comma.
_SPECIAL = {"—": "—", "―": "—", "，": "，", "⁄": "/", "∕": "/", "∶": ":", "\u2002": " ", "\u2003": " ", "\u3000": " "}


def _standard_character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    category = unicodedata.category(character)
    if category == "Zs" and character != " ":
        return "\xa0"
    return "$" if category == "Sc" else typed_character(character)


# Unlike a hyphen, the true minus is no bullet: with nothing to subtract from, it is a sign.
_DETACHED_MINUS = re.compile(r"−(?<![\d)\]%]−)(?<![\d)\]%]\s−)[ \xa0\u2009\u202f]")
_STANDARD = Translation(_standard_character)


def standard(text: str) -> str:
    """The text with one spelling for each digit and sign. It is the form that `numerals` takes."""
    return text if text.isascii() else _DETACHED_MINUS.sub("-", text).translate(_STANDARD)


def _braced(depth: int) -> str:
    inner = f"|{_braced(depth - 1)}" if depth else ""
    return rf"\{{(?:[^{{}}\n]{inner}){{0,60}}+\}}"


_ARGUMENT = rf"[ ]?(?:{_braced(2)}|\d|\\[a-z]+|[a-z])"
_SYMBOL = rf"""(?:
    [{VULGAR}π] | \\pi(?![a-z]) | \\[dtc]?frac (?:{_ARGUMENT}){{2}}
    | [√∛] (?:\d+|\([^()\n]{{0,60}}\)) | \\sqrt (?:\[\d\])? {_ARGUMENT}
)"""
_JOINT = rf"""(?:
    [.,，،٫٬:'_·十百千万萬亿億만천] | \{{[,.]\}} | ,\\! | \\[,;:!\ ]
    | %?[-—~]\$? | h(?=\d\d) | °                                   # a range, a date, a time or an angle
    | [ \xa0]?/[ \xa0]?-? | [eE][-+]? | (?:\^|[ ]\^[ ]|\*\*)[-+]?
    | {TIMES} (?=10(?:\^|\*\*|[{SUPERSCRIPT}]))
    | (?<!\d{{4}}) [ \xa0] (?=\d{{3}}(?!\d) | \d+/\d | [{VULGAR}] | \\[dtc]?frac)
)"""
_NUMERAL = re.compile(
    rf"""
    (?=[-—\d.^/\\π√∛{VULGAR}])
    (?:
        (?<=[a-zA-Z]) \^ \{{? -? \d+                               # the power of a unit is no number
        | (?P<minus>                                               # not the hyphen in COVID-19, nor a bullet
            (?: (?<==[ ]) -[ ] | (?<![a-zA-Z\d)\]%-]) - | (?<![^\s=(]) — ) \*{{0,2}} \$?
          )?
          (?P<body>
            (?: (?<![\w.]) \. | (?<=[)}}]) [/^] \{{? -? | (?<=\b[a-z]) / )?  # .5, or the end of a formula
            (?: \d++ | {_SYMBOL} )
            (?:
                {_JOINT} (?: \d++ | {_SYMBOL} ) | {_SYMBOL} | [{SUPERSCRIPT}]++
                | \^ (?: (?!\{{\\) {_braced(1)} | \([^()\n]{{0,60}}\) | [a-z]\b )
            )*+
          )
    )
    """,
    re.VERBOSE,
)
_DIGIT = re.compile(rf"[\d{VULGAR}]")
_TO_LAST_DIGIT = re.compile(rf".*{_DIGIT.pattern}", re.DOTALL)


def numerals(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Each has a `body`, and perhaps a `minus`. None spans two lines."""
    return (found for found in _NUMERAL.finditer(text, start) if found["body"] and _DIGIT.search(found["body"]))


def last_line_with_digits(text: str) -> int:
    prefix = _TO_LAST_DIGIT.match(text)
    return text.rfind("\n", 0, prefix.end()) + 1 if prefix else len(text)
