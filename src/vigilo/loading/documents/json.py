"""JSON text as a document."""

import json
import re
from dataclasses import replace
from functools import cached_property

from vigilo.loading.documents.document import TOO_DEEP, Document, from_pairs, value_at
from vigilo.loading.documents.text import NAME_THE_ENCODING, line_at
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.jsonvalue import Json, JsonObject, parse, strict_decoder

_ANY_JSON = json.JSONDecoder(object_pairs_hook=from_pairs)
_SKIPPING = json.JSONDecoder()
_NUMBERS_AS_TEXT = json.JSONDecoder(parse_int=str, parse_float=str)
_TOKEN = re.compile(r"[^\s,:]")


class JsonDocument(Document):
    def __init__(self, text: str, name: str) -> None:
        self._text = text
        self._members_at: dict[int, dict[str | int, tuple[int, int]]] = {}
        try:
            parsed = _ANY_JSON.decode(text)
        except json.JSONDecodeError as error:
            raise InputError(replace(_syntax_problem(error), file=name)) from None
        except RecursionError:
            raise InputError(replace(TOO_DEEP, file=name)) from None
        except ValueError:
            raise InputError(Problem("a number has too many digits", "Put it in quotes.", file=name)) from None
        super().__init__(parsed, name)

    def line(self, path: KeyPath) -> int:
        place = value = self._next_token(0)
        for key in path:
            if key not in (members := self._members(value)):
                break
            place, value = members[key]
        return line_at(self._text, place)

    def spelling(self, path: KeyPath, number: float) -> str | None:
        spelt = value_at(self._spelt, path)
        return spelt if isinstance(spelt, str) else None

    @cached_property
    def _spelt(self) -> Json:
        return with_numbers_as_text(self._text)

    def _members(self, start: int) -> dict[str | int, tuple[int, int]]:
        """For the object or array at `start`: where each member starts, and where its value does."""
        if start not in self._members_at:
            members = self._members_at[start] = {}
            opening, end = self._text[start], start + 1
            while opening in "[{" and self._text[place := self._next_token(end)] not in "]}":
                key, end = _SKIPPING.raw_decode(self._text, place) if opening == "{" else (len(members), place)
                members[key] = place, (value := self._next_token(end))
                _, end = _SKIPPING.raw_decode(self._text, value)
        return self._members_at[start]

    def _next_token(self, offset: int) -> int:
        return next(_TOKEN.finditer(self._text, offset)).start()


def with_numbers_as_text(text: str) -> Json:
    return parse(text, _NUMBERS_AS_TEXT)


def _without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is repeated")
    return mapping


_FLAWLESS_JSON = strict_decoder(object_pairs_hook=_without_repeats)


def parse_fragment(text: str) -> Json:
    """A line or a cell of JSON. The problems raised have paths within it, and the caller knows their file and line."""
    try:
        return parse(text, _FLAWLESS_JSON)
    except ValueError:
        # Only now is it worth the time to find out what is wrong, and where.
        raise InputError(*JsonDocument(text, "").flaws.values()) from None


def _syntax_problem(error: json.JSONDecodeError) -> Problem:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith("\0"):
        remedy = NAME_THE_ENCODING
    elif rest.startswith("```"):
        remedy = "Remove the Markdown fence: the ``` lines at the start and the end."
    elif rest.startswith(("//", "/*", "#")):
        remedy = "JSON has no comments: remove it."
    elif re.match(r",\s*([\]}]|\Z)", rest) or (before.endswith(",") and rest.startswith(("]", "}"))):
        remedy = "Remove the comma after the last item."
    elif rest.startswith(("'", "“", "”")):
        remedy = 'JSON takes straight double quotes: "text".'
    elif error.msg == "Extra data" and before[-1].isdigit():
        remedy = "Write a number with no unit, leading zero or separator of thousands, as in 1225.5, or else in quotes."
    elif error.msg == "Extra data":
        remedy = "Remove what follows the value. A file with a case a line is named .jsonl."
    elif not rest.strip() or error.msg.startswith("Unterminated"):
        remedy = "The value ends too early: close every quote and bracket."
    else:
        remedy = "Correct the JSON. Text needs double quotes, and a line break within it is written \\n."
    found = f" ({rest[0]!r})" if rest else ""
    message = f"not valid JSON at column {error.colno}{found}: {error.msg.removesuffix(' at').lower()}"
    return Problem(message, remedy, line=error.lineno)
