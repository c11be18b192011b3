"""YAML 1.2 text as a document."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import yaml_rs

from vigilo.loading.documents import yaml_marks as marks
from vigilo.loading.documents.document import KEY_NOT_TEXT, TOO_DEEP, Document, Doubt, from_pairs
from vigilo.loading.documents.text import NAME_THE_ENCODING, line_at
from vigilo.loading.documents.yaml_aliases import RUNAWAY_ALIASES, alias_problem
from vigilo.loading.documents.yaml_slips import slips
from vigilo.model.errors import InputError, KeyPath, Problem

_MIN_ALIASED_VALUES = 1_000_000
_POSITION = re.compile(r"YAML parse error at line (\d+), column (\d+)")
_COLLECTION_AS_KEY = re.compile(r"[:-] +\{ *[{\[]|^ *\? ", re.MULTILINE)
_NO_CONTENT = r"(?:[ \t]*(?:#.*)?\n|%.*\n)*+"
_FIRST_DOCUMENT = re.compile(
    rf"{_NO_CONTENT}(?:---\s)?(?s:.*?)^(?:(?=---(?!\S))|\.\.\.\s{_NO_CONTENT}(?=\s*[^\s#]))", re.M
)
_REMEDIES = {
    "tab": "Indent with spaces, not tabs.",
    "mapping values": "Check the indentation, and put text that holds `: ` in quotes.",
    "anchor": "Define the `&anchor` above its first use, or put text that starts with `*` or `&` in quotes.",
    "`'": "Remove the Markdown fence, or put text that starts with a backtick in quotes.",
    "escape": "Double each backslash, or use single quotes.",
    "quote": "Close the quote, and indent every line of the text.",
}


class YamlDocument(Document):
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self._text = marks.guarded(text)
        if "\0" in text:  # The parser would take it for the end of the file.
            remedy = f'{NAME_THE_ENCODING} A NUL that is meant is written "\\0", in double quotes.'
            raise self._error(Problem("YAML cannot hold a NUL", remedy, line=line_at(text, text.index("\0"))))
        if problem := alias_problem(text):
            raise self._error(problem)
        parsed = self._parse()
        if isinstance(parsed, list) and (first := _FIRST_DOCUMENT.match(text)):
            remedy = "A file holds one: remove the `---` or `...` line, or split the file."
            raise self._error(Problem("a second YAML document starts here", remedy, line=line_at(text, first.end())))
        super().__init__(parsed, name)

    def line(self, path: KeyPath) -> int | None:
        offsets = [_offset(None, self._with_offsets), *(_offset(*step) for step in _steps(self._with_offsets, path))]
        known = [offset for offset in offsets if offset is not None]
        return line_at(self._text, known[-1]) if known else None

    def spelling(self, path: KeyPath, number: float) -> str | None:
        values = [self._with_spellings, *(value for _, value in _steps(self._with_spellings, path))]
        return marks.unmarked(values[-1]) if len(values) > len(path) and isinstance(values[-1], str) else None

    def doubts(self) -> Iterator[Doubt]:
        return slips(self._text, self.value, self._parse_signed)

    def _parse_signed(self, text: str) -> Any:
        try:
            return self._resolved_if_needed(_load(text, yaml_rs.DuplicateKeyPolicy.LastWins))
        except (ValueError, InputError):
            return None

    @cached_property
    def _with_offsets(self) -> Any:
        return self._parse_again(marks.with_offsets)

    @cached_property
    def _with_spellings(self) -> Any:
        return self._parse_again(marks.with_numbers_as_text)

    def _parse_again(self, mark: Callable[[str], str]) -> Any:
        try:
            return _load(mark(self._text), yaml_rs.DuplicateKeyPolicy.LastWins)
        except ValueError:
            return None

    def _parse(self) -> Any:
        try:
            try:
                return self._resolved_if_needed(_load(self._text))
            except ValueError as error:
                if not str(error).startswith("duplicate"):
                    raise
                # With its offset each key is unique, and the repeats are reported with the other problems.
                return self._resolved(_load(marks.with_key_offsets(self._text)), ())
        except ValueError as error:
            raise self._error(_syntax_problem(str(error), self._text)) from None
        except TypeError:  # The parser cannot hash a key that has a list or a mapping inside it.
            likely = _COLLECTION_AS_KEY.search(self._text)
            line = line_at(self._text, likely.start()) if likely else None
            raise self._error(replace(KEY_NOT_TEXT, line=line)) from None
        except RecursionError:
            raise self._error(TOO_DEEP) from None

    def _resolved_if_needed(self, parsed: Any) -> Any:
        return self._resolved(parsed, ()) if marks.has_marks(self._text) or "<<" in self._text else parsed

    def _resolved(self, value: Any, path: KeyPath) -> Any:
        """Without marks, and with each `<<` merged."""
        if isinstance(value, str):
            return marks.unmarked(value)
        if isinstance(value, list):
            return [self._resolved(item, (*path, index)) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        own, merges = [], []
        for key, item in value.items():
            name = marks.unmarked(key) if isinstance(key, str) else key
            item = self._resolved(item, (*path, name))
            if marks.is_merge_key(key):
                merges.append(item)
            else:
                own.append((name, item))
        return self._merged(merges, path) | from_pairs(own) if merges else from_pairs(own)

    def _merged(self, merges: list[Any], path: KeyPath) -> dict[Any, Any]:
        sources = _as_list(merges[0])
        if len(merges) > 1 or not all(isinstance(source, dict) for source in sources):
            message = "the key `<<` is repeated" if len(merges) > 1 else "`<<` can only merge mappings"
            raise InputError(self.locate(Problem(message, "Write `<<: *one` or `<<: [*one, *other]`.", (*path, "<<"))))
        merged: dict[Any, Any] = {}
        for source in sources:
            merged |= {key: item for key, item in source.items() if key not in merged}
        return merged

    def _error(self, problem: Problem) -> InputError:
        return InputError(replace(problem, file=self.name))


def _load(text: str, repeats: yaml_rs.DuplicateKeyPolicy = yaml_rs.DuplicateKeyPolicy.Error) -> Any:
    limits = yaml_rs.AliasLimits(max_total_replayed_events=max(_MIN_ALIASED_VALUES, len(text)))
    return yaml_rs.loads(text, parse_datetime=False, alias_limits=limits, duplicate_key_policy=repeats)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _steps(value: Any, path: KeyPath) -> Iterator[tuple[Any, Any]]:
    """The marked key and value at each step of `path`, as far as it exists."""
    for key in path:
        if isinstance(value, list) and isinstance(key, int) and key < len(value):
            step = None, value[key]
        elif found := _entry(value, key):
            step = found
        else:
            return
        yield step
        value = step[1]


def _entry(mapping: Any, name: str | int) -> tuple[Any, Any] | None:
    if not isinstance(mapping, dict):
        return None
    for key, value in reversed(mapping.items()):
        if marks.unmarked(str(key)) == name:
            return key, value
    sources = (source for key, value in mapping.items() if marks.is_merge_key(key) for source in _as_list(value))
    return next(filter(None, (_entry(source, name) for source in sources)), None)


def _offset(key: Any, value: Any) -> int | None:
    """An item of a list has no key, and starts where its own first key or item does."""
    while key is None and isinstance(value, dict | list) and value:
        value = next(iter(value))
    return marks.offset_in(value if key is None else key)


def _syntax_problem(error: str, text: str) -> Problem:
    if error.startswith("alias"):
        return RUNAWAY_ALIASES
    if not (position := _POSITION.match(error)):
        return Problem(f"not valid YAML: {marks.unmarked(error)}", "Correct it.")
    # The parser's own excerpt is left out, since the line may hold a credential.
    reason = marks.unmarked(error.rpartition("\n")[2])
    lines = text.removesuffix("\n").split("\n")
    number = min(int(position[1]), len(lines))
    line, column = lines[number - 1], int(position[2]) - 1
    if hazard := marks.hazard_at(line[column:]) or (TOO_DEEP if "recursion" in reason else None):
        return replace(hazard, line=number)
    default = "Check the indentation of this line and the one above, and put text with punctuation in quotes."
    remedy = next((remedy for word, remedy in _REMEDIES.items() if word in reason), default)
    return Problem(f"not valid YAML at column {len(marks.unmarked(line[:column])) + 1}: {reason}", remedy, line=number)
