"""YAML 1.2 text as a document. One pass over the parser's events gives the values, their lines and their spellings."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from types import NoneType
from typing import Any, TypeAlias, cast

import pyrs_yaml

from vigilo.loading.documents.document import TOO_DEEP, Document, Doubt, Repeated
from vigilo.loading.documents.text import NAME_THE_ENCODING, line_at
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.jsonvalue import Json, dump, shorten
from vigilo.model.limits import MAX_DOCUMENT_BYTES, MAX_NESTING

_Event: TypeAlias = dict[str, Any]

# The core schema of YAML 1.2, in which `no`, `12:30` and `1_000` are text.
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?\d++)|(?P<prefixed>0x[\da-fA-F]++|0o[0-7]++)"
    r"|(?P<float>[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)|[-+]?\.(?i:inf)|\.(?i:nan)",
    re.ASCII,
).fullmatch
_TAGS = {"!!str": str, "!!int": int, "!!float": float, "!!bool": bool, "!!null": NoneType, "!!map": dict, "!!seq": list}
_UNKNOWN_TAG = Problem("`!` starts a YAML tag here, and JSON has no tags", "Remove the tag, or put the text in quotes.")
_MIN_ALIASED_VALUES = 1_000_000

# These may be postcodes, telephone numbers, commit hashes or versions. 0.50, 19.90 and 1e-6 are plainly numbers.
_PROBABLY_TEXT = re.compile(r"-?0\d[\d.]*|0[xo]\w+|\+\d{7,}|\d{2,}[eE]\d{2,}|\d[eE]\d{3,}|[1-9]\d?\.10")
# People put a space after the `#` of a comment, and none in `order #12` or `#fff`.
_HASH_IN_TEXT = re.compile(r"#(?<= #)[^\s#]")
_HASH_AFTER_WORD = re.compile(r"(?<=[\w.?!)]) +#[^\s#]")
_HASH_AFTER_KEY = re.compile(r": +#[^\s#]")
_END_OF_ENTRY = re.compile(r" *[,}]")
_CUT_BY_COMMENT = Doubt(
    "comment",
    Problem(
        "the text from `#` on is read as a comment, and is lost",
        "Put the whole text in quotes, or if it is a comment, put a space after the `#`.",
    ),
)
_CUT_BY_COMMA = Doubt(
    "comma",
    Problem(
        "between `{` and `}` a comma ends the text, so this part is read as a key",
        "Put text that holds a comma in quotes. For a key without a value, write `KEY: null`.",
    ),
)

# Starting with one class of characters makes the search far quicker.
_REFUSED = re.compile(
    r"""[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\ufffe\uffff\\|>] (?:
        (?<![\\|>])                                                   # a control character
      | (?<=[\s\[{,:][|>]) (?![-+\d]{0,2}(?:[ \t]+\#.*|[ \t]*)$)      # a `|` or `>` that opens no block text
      | (?<=\\) (\\ | u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)           # a sound escape, which is skipped
      | (?<=\\) (?=u[dD][89a-fA-F][\da-fA-F]{2})                      # the backslash of a lone surrogate
    )""",
    re.MULTILINE | re.VERBOSE,
)
_EMPTY_BLOCK_AT_END = re.compile(r"[|>][+\d]*(?:[ \t].*)?\n[ \n]*\Z")
_NO_BREAK_SPACE = re.compile(r" *+(?:- +)?(?=-?\xa0|[\w-]+:\xa0)")
_NOT_A_SPACE = Problem(
    "a no-break space (U+00A0) stands where YAML needs a space", "Type an ordinary space in its place."
)

# The parser's errors have no fields, so their text is all that tells the place and the cause.
_PARSER_ERROR = re.compile(r"YAML parse error: (.*) at char \d+ line (\d+) column (\d+)", re.DOTALL)
_REMEDIES = {
    "tab": "Indent with spaces, not tabs.",
    "mapping values": "Check the indentation, and put text that holds `: ` in quotes.",
    "anchor": "Define the `&anchor` above its first use, or put text that starts with `*` or `&` in quotes.",
    "`'": "Remove the Markdown fence, or put text that starts with a backtick in quotes.",
    "escape": "Double each backslash, or use single quotes.",
    "quote": "Close the quote, and indent every line of the text.",
}
_USUAL_REMEDY = "Check the indentation of this line and the one above, and put text with punctuation in quotes."


class _Mapping(dict[Any, Any]):
    __slots__ = ("lines",)
    lines: dict[Any, int]


class _Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


@dataclass(slots=True)
class _Scalar:
    """A value with more to tell: how a number was spelt, or that it is probably not what was meant."""

    value: Json
    spelling: str | None = None
    doubt: Doubt | None = None


class YamlDocument(Document):
    def __init__(self, text: str, name: str) -> None:
        try:
            self._parsed, self._first_line = _parse(text)
        except InputError as error:
            raise InputError(replace(error.problems[0], file=name)) from None
        super().__init__(self._parsed, name)

    def line(self, path: KeyPath) -> int | None:
        return self._find(path)[1]

    def spelling(self, path: KeyPath, number: float) -> str | None:
        found, _ = self._find(path)
        return found.spelling if isinstance(found, _Scalar) else None

    def _find(self, path: KeyPath) -> tuple[Any, int | None]:
        """Returns what was parsed at `path` and its line, or else None and the line of the nearest ancestor."""
        value, line = self._parsed, self._first_line
        for key in path:
            try:
                value, line = value[key], value.lines[key]
            except (LookupError, TypeError, AttributeError):
                return None, line
            value = value.value if isinstance(value, Repeated) else value
        return value, line

    def _copy_scalar(self, value: Any, path: KeyPath) -> Json:
        if not isinstance(value, _Scalar):
            return super()._copy_scalar(value, path)
        if value.doubt:
            self.doubts.append(Doubt(value.doubt.kind, value.doubt.problem.under(*path)))
        return self._copy(value.value, path)


def _parse(text: str) -> tuple[Any, int | None]:
    """Returns the value of the only document, and the line that it starts on."""
    source = _YamlText(text)
    while True:
        try:
            return _ValueBuilder(source).document()
        except pyrs_yaml.YamlParseError as error:
            source.repair_or_raise(str(error))


class _ValueBuilder:
    """Builds values from the parser's events, and raises InputError at the first one that JSON cannot follow.

    An alias shares its anchor's value here. `Document` copies it out, once the limits are known to hold.
    """

    def __init__(self, source: "_YamlText") -> None:
        self._source = source
        self._events = source.events()
        self._has_hashes = bool(_HASH_IN_TEXT.search(source.text))
        self._open: list[_Event] = []
        self._path: list[Any] = []
        self._anchors: dict[str, Any] = {}
        self._values_left, self._characters_left = max(_MIN_ALIASED_VALUES, len(source.text)), MAX_DOCUMENT_BYTES

    def document(self) -> tuple[Any, int | None]:
        starts = (event for event in self._events if event["type"] == "document_start")
        if not next(starts, None):
            return None, None
        try:
            value = self._node(root := next(self._events))
        except RecursionError:
            raise _error(TOO_DEEP, self._open[-1]) from None
        if second := next(starts, None):
            remedy = "A file holds one: remove the `---` or `...` line, or split the file."
            raise _error(Problem("a second YAML document starts here", remedy), second)
        return value, root["line"] + 1

    def _node(self, event: _Event, *, is_key: bool = False) -> Any:
        kind = event["type"]
        if event["tag"] and event["tag"] not in _TAGS:
            # A node's event is placed at its content, which may start on a later line than its tag.
            tag = self._source.text.rfind("!", 0, self._source.offset(event) + 1)
            raise InputError(replace(_UNKNOWN_TAG, line=line_at(self._source.text, tag)))
        if kind == "scalar":
            text = event["value"]
            if event["style"] != "plain" or not text.isascii():  # Most scalars are as the parser gives them.
                text = self._source.string(event, self._open)
            value = text if is_key else self._scalar(text, event)
        elif kind == "alias":
            return self._alias(event)
        else:
            self._open.append(event)
            value = self._mapping() if kind == "mapping_start" else self._sequence()
            self._open.pop()
        if event["anchor"]:
            self._anchors[event["anchor"]] = value
        return value

    def _sequence(self) -> _Sequence:
        items = _Sequence()
        items.lines = []
        for event in self._events:
            if event["type"] == "sequence_end":
                break
            self._path.append(len(items))
            items.append(self._node(event))
            items.lines.append(event["line"] + 1)
            self._path.pop()
        return items

    def _mapping(self) -> _Mapping:
        own = _Mapping()
        own.lines = {}
        merged = None
        for event in self._events:
            if event["type"] == "mapping_end":
                break
            key = self._node(event, is_key=True)
            if type(key) is not str or key == "~":
                key = self._odd_key(key, event)
            self._path.append(key)
            value = self._node(next(self._events))
            if key == "<<" and event["style"] in ("plain", None):
                merged = self._merged(value, event, is_repeated=merged is not None)
            else:
                if value is None and event["style"] == "plain" and key:
                    value = self._null_after(key, event, is_first=not own and merged is None)
                own[key] = Repeated(value) if key in own else value
                own.lines[key] = event["line"] + 1
            self._path.pop()
        if merged is None:
            return own
        merged.update(own)
        merged.lines.update(own.lines)
        return merged

    def _odd_key(self, key: Any, event: _Event) -> Any:
        """Returns a hashable key, which `Document` reports unless it is text."""
        if key == "~" and event["style"] == "plain":  # The parser also gives this for a key that is left out.
            return key if self._source.text.startswith("~", self._source.offset(event)) else None
        return key.value if isinstance(key, _Scalar) else () if isinstance(key, dict | list) else key

    def _merged(self, value: Any, key: _Event, *, is_repeated: bool) -> _Mapping:
        sources = value if isinstance(value, list) else [value]
        if is_repeated or not all(isinstance(source, dict) for source in sources):
            message = "the key `<<` is repeated" if is_repeated else "`<<` can only merge mappings"
            raise _error(Problem(message, "Write `<<: *one` or `<<: [*one, *other]`.", tuple(self._path)), key)
        merged = _Mapping()
        merged.lines = {}
        for source in sources:
            for name in source:
                if name not in merged:
                    merged[name], merged.lines[name] = source[name], source.lines[name]
        return merged

    def _alias(self, event: _Event) -> Any:
        if event["value"] not in self._anchors:  # The parser has seen the anchor, so its value is still open.
            alias = re.split(r"[\s,\]}]", self._source.text[self._source.offset(event) :], maxsplit=1)[0]
            message = f"the alias `{alias}` is inside the value that it names"
            raise _error(Problem(message, "JSON has no cycles: remove it."), event)
        copied = [self._anchors[event["value"]]]
        for value in copied:
            if isinstance(value, str):
                self._characters_left -= len(value)
            elif isinstance(value, dict | list):
                copied += [*value, *value.values()] if isinstance(value, dict) else value
            elif isinstance(value, Repeated | _Scalar):
                copied.append(value.value)
                self._values_left += 1
        self._values_left -= len(copied)
        if min(self._values_left, self._characters_left) < 0:
            remedy = "Nest fewer aliases, or keep the cases as JSON Lines."
            raise _error(Problem("YAML aliases multiply the document beyond the limit", remedy), event)
        return copied[0]

    def _scalar(self, text: str, event: _Event) -> Any:
        if event["tag"]:
            return _tagged(text, event)
        if event["style"] != "plain":
            return text
        value = _typed(text)
        if type(value) in (int, float):
            return _Scalar(value, text, _changed_number(text, value) if _PROBABLY_TEXT.fullmatch(text) else None)
        is_cut = self._has_hashes and type(value) is not bool and self._source.follows(_HASH_AFTER_WORD, text, event)
        return _Scalar(value, doubt=_CUT_BY_COMMENT) if is_cut else value

    def _null_after(self, key: str, event: _Event, *, is_first: bool) -> _Scalar | None:
        if self._has_hashes and self._source.follows(_HASH_AFTER_KEY, key, event):
            return _Scalar(None, doubt=_CUT_BY_COMMENT)
        if not is_first and ":" not in key and self._source.follows(_END_OF_ENTRY, key, event):
            return _Scalar(None, doubt=_CUT_BY_COMMA)
        return None


class _YamlText:
    """Gives a text to the parser, finds events in it, and explains the parser's errors.

    The parser refuses some characters that have one clear meaning, such as DEL, or the `>` in `[>5]`. It is given a
    private-use character in place of each, which keeps every line and column.
    """

    def __init__(self, text: str) -> None:
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text:
            remedy = f'{NAME_THE_ENCODING} A NUL that is meant is written "\\0", in double quotes.'
            raise InputError(Problem("YAML cannot hold a NUL", remedy, line=line_at(text, text.index("\0"))))
        unused = (char for char in map(chr, range(0x10FFFD, 0xEFFFF, -1)) if char not in text)
        self._placeholders: defaultdict[str, str] = defaultdict(unused.__next__)
        self._masked = _REFUSED.sub(lambda match: match[0] if match[1] else self._placeholders[match[0]], self.text)

    def events(self) -> Iterator[_Event]:
        return cast(Iterator[_Event], pyrs_yaml.YAML().load_stream(io.StringIO(self._masked)))

    def string(self, event: _Event, enclosing: list[_Event]) -> str:
        """Returns the text of a scalar within the `enclosing` collections, or raises InputError."""
        text: str = event["value"]
        for char, placeholder in self._placeholders.items():
            if char == "\\" and event["style"] == "double_quoted":
                text = re.sub(f"{placeholder}u....", "\ufffd", text)  # This is the escape of a lone surrogate.
            text = text.replace(placeholder, char)
        if event["style"] in ("literal", "folded"):
            return f"{text}\n" if self._gains_line_feed(text, event) else text
        if event["style"] == "plain":
            if text[0] in "|>" and not any(self.text[self.offset(each)] in "[{" for each in enclosing):
                message = f"not valid YAML at column {event['column'] + 1}: text follows `{text[0]}` on its line"
                raise _error(Problem(message, "Start the text on the next line, or put it in quotes."), event)
            if "\xa0" in text and self._no_break_space_on(event["line"]) == self.offset(event):
                raise _error(_NOT_A_SPACE, event)
        return text

    def offset(self, event: _Event) -> int:
        return self._line_starts[event["line"]] + int(event["column"])

    def follows(self, pattern: re.Pattern[str], plain: str, event: _Event) -> bool:
        """Tells whether `pattern` comes right after a plain scalar, which may be folded over several lines."""
        end = self.offset(event)
        if not self.text.startswith(plain[:1], end):  # The parser gives a value that is left out as `~`.
            return False
        for word in re.split("[ \n]", plain):
            end = self.text.index(word, end) + len(word)
        return bool(pattern.match(self.text, end))

    def repair_or_raise(self, error: str) -> None:
        """Repairs the two mistakes in brackets that only the parser can find, and raises InputError for any other."""
        if not (match := _PARSER_ERROR.fullmatch(error)):
            raise InputError(Problem(f"not valid YAML: {error}", "Correct it."))
        reason, column = match[1], int(match[3]) - 1
        line = min(int(match[2]), self.text.removesuffix("\n").count("\n") + 1)
        at = self._line_starts[int(match[2]) - 1] + column
        char = self._masked[at : at + 1]
        if char in ("|", ">") and reason.startswith("unexpected character"):
            self._masked = self._masked[:at] + self._placeholders[char] + self._masked[at + 1 :]
        elif char == ":" and reason.startswith("illegal placement") and column < MAX_NESTING:
            # A key goes on in a line that is indented too little.
            self.text, self._masked = (each[:at] + " " * MAX_NESTING + each[at:] for each in (self.text, self._masked))
            del self._line_starts
        elif self._no_break_space_on(line - 1) is not None:
            raise InputError(replace(_NOT_A_SPACE, line=line))
        elif char == "!" or "recursion" in reason:
            raise InputError(replace(_UNKNOWN_TAG if char == "!" else TOO_DEEP, line=line))
        else:
            remedy = next((remedy for word, remedy in _REMEDIES.items() if word in reason), _USUAL_REMEDY)
            raise InputError(Problem(f"not valid YAML at column {column + 1}: {reason}", remedy, line=line))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text)), len(self.text)]

    def _no_break_space_on(self, line_index: int) -> int | None:
        match = _NO_BREAK_SPACE.match(self.text, self._line_starts[line_index])
        return match.end() if match else None

    def _gains_line_feed(self, block: str, event: _Event) -> bool:
        """Block text that ends the file gains one if it is empty, or if bare indentation is the file's last line.

        YAML adds none, but stored runs have hashed the text with it.
        """
        if not block.strip("\n"):
            return not block and bool(_EMPTY_BLOCK_AT_END.match(self.text, self.offset(event)))
        indent = " " * event["column"]
        if not (block.endswith("\n") and self.text.endswith(f"\n{indent or ' '}")):
            return False
        return not re.compile(f"\n(?!{indent}| *\n)").search(self.text, self.offset(event))


def _tagged(text: str, event: _Event) -> Any:
    tag = event["tag"]
    value = text if tag == "!!str" else _typed(text)
    if tag == "!!float" and type(value) is int:
        value = _typed(f"{text}.")
    if type(value) is not _TAGS[tag]:
        raise _error(Problem(f"not valid YAML: this value is not a `{tag}`", "Correct it, or remove the tag."), event)
    return _Scalar(value, text) if type(value) in (int, float) else value


def _typed(text: str) -> Json:
    if not (number := _NUMBER(text)):
        return _WORDS.get(text, text)
    if number.lastgroup == "decimal":
        return int(Decimal(text))  # `int` alone refuses very many digits, which `Document` reports with their place.
    if number.lastgroup == "prefixed":
        return int(text, 0)
    return float(text if number.lastgroup == "float" else text.replace(".", ""))


def _changed_number(text: str, number: float) -> Doubt:
    written, read = shorten(text, 80), shorten(dump(number), 80)
    remedy = f'If it is text, write "{written}", in quotes. If it is a number, write {read}.'
    return Doubt("number", Problem(f"`{written}` is read as the number {read}", remedy))


def _error(problem: Problem, event: _Event) -> InputError:
    return InputError(replace(problem, line=event["line"] + 1))
