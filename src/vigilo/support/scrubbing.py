"""Finds known secrets in text and in values, however they were escaped, split or cut, and replaces them."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_DISTINCTIVE = re.compile(r".{8,}|(?=.*\d)(?=.*[^\W\d]).{6,}", re.DOTALL)
_CUT = "…"
_SHORTEST_FRAGMENT = 8
_KEYS_AND_NUMBERS = object()


class Secret:
    def __init__(self, value: str, stand_in: str) -> None:
        self.value, self.stand_in = value, stand_in
        self.is_distinctive = bool(_DISTINCTIVE.fullmatch(value))
        self.core = max(re.findall(r"[A-Za-z0-9]+", value), key=len, default="")
        """A part that no escaping changes."""
        spellings = "".join(map(_spellings, value))
        self._pattern = re.compile(spellings if self.is_distinctive else rf"(?<!\w){spellings}(?!\w)")

    def remove(self, text: str) -> str:
        return self._pattern.sub(lambda _: self.stand_in, text) if self.core in text else text

    def remove_across(self, pieces: list[str], removed: set[str]) -> list[str]:
        """The stand-in goes where the secret begins, so that the pieces still join into one scrubbed text.

        Each piece's part of the secret is added to `removed`.
        """
        if len(pieces) < 2 or not self.is_distinctive or self.core not in (joined := "".join(pieces)):
            return pieces
        spans, start, scrubbed = deque(found.span() for found in self._pattern.finditer(joined)), 0, []
        for piece in pieces:
            end, kept, at = start + len(piece), [], start
            while spans and spans[0][0] < end:
                first, last = spans[0]
                if first >= start:
                    kept += [joined[at:first], self.stand_in]
                at = min(last, end)
                removed.add(joined[max(first, start) : at])
                if last > end:
                    break
                spans.popleft()
            scrubbed.append("".join([*kept, joined[at:end]]))
            start = end
        return scrubbed

    def remove_copies(self, text: str, parts: list[str]) -> str:
        for part in parts:
            text = text.replace(part, self.stand_in)
        return text

    def remove_fragments(self, text: str) -> str:
        """A long text loses its middle where it is quoted, and the cut may run through a secret."""
        for length in range(len(self.value) - 1, _SHORTEST_FRAGMENT - 1, -1) if _CUT in text else ():
            text = text.replace(self.value[:length] + _CUT, self.stand_in + _CUT)
            text = text.replace(_CUT + self.value[-length:], _CUT + self.stand_in)
        return text


class Scrubber:
    def __init__(self) -> None:
        self._longest_first: list[Secret] = []

    def add(self, secret: Secret) -> None:
        if all(secret.value != known.value for known in self._longest_first):
            self._longest_first = sorted([*self._longest_first, secret], key=lambda each: -len(each.value))

    def clear(self) -> None:
        self._longest_first = []

    def scrub(self, value: Any, *, may_be_cut: bool = False, exempt: Collection[str] = ()) -> Any:
        """A copy of JSON, or of dataclasses that hold it, with no secret. `exempt` names fields to leave alone."""
        if not self._longest_first:
            return value
        walk = _Walk(exempt)
        walk.gather(value)
        whole = "\n".join(map("".join, walk.texts.values()))
        is_cut = may_be_cut and _CUT in whole
        # Most values hold none, and this test spares them the copy.
        if not (suspects := [secret for secret in self._longest_first if is_cut or secret.core in whole]):
            return value
        for secret in suspects:
            _remove(secret, walk.texts, is_cut=is_cut)
        return walk.rebuild(value, {name: iter(pieces) for name, pieces in walk.texts.items()})


def _remove(secret: Secret, texts: dict[object, list[str]], *, is_cut: bool) -> None:
    removed: set[str] = set()
    for name, pieces in texts.items():
        pieces = list(map(secret.remove, pieces))
        if name is not _KEYS_AND_NUMBERS:
            pieces = secret.remove_across(pieces, removed)
        texts[name] = list(map(secret.remove_fragments, pieces)) if is_cut else pieces
    # A body may repeat one piece away from the others, as an A2A task does its last status message.
    if parts := sorted(
        (part for part in removed if len(part) >= _SHORTEST_FRAGMENT), key=lambda part: (-len(part), part)
    ):
        for name, pieces in texts.items():
            texts[name] = [secret.remove_copies(piece, parts) for piece in pieces]


OUTPUT = Scrubber()
"""Knows every secret that this process has met, for whatever is printed or raised without having been stored."""


class _Walk:
    """Lists a value's texts by the name that they stand under, since a reply's parts each hold a piece under one."""

    def __init__(self, exempt: Collection[str]) -> None:
        self.texts: defaultdict[object, list[str]] = defaultdict(list)
        self._exempt = exempt

    def gather(self, value: Any, under: object = None) -> None:
        if isinstance(value, str):
            self.texts[under].append(value)
        elif isinstance(value, dict):
            for name, item in value.items():
                self.texts[_KEYS_AND_NUMBERS].append(name)
                self.gather(item, name)
        elif isinstance(value, list):
            for item in value:
                self.gather(item, under)
        elif type(value) is int:
            self.texts[_KEYS_AND_NUMBERS].append(str(value))
        elif is_dataclass(value):
            for name, item in self._content(value):
                self.gather(item, (type(value), name))

    def rebuild(self, value: Any, texts: dict[object, Iterator[str]], under: object = None) -> Any:
        """Goes the way that `gather` went, and takes each text from `texts` instead."""
        if isinstance(value, str):
            return next(texts[under])
        if isinstance(value, dict):
            return {next(texts[_KEYS_AND_NUMBERS]): self.rebuild(item, texts, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.rebuild(item, texts, under) for item in value]
        if type(value) is int:
            return value if (digits := next(texts[_KEYS_AND_NUMBERS])) == str(value) else digits
        if is_dataclass(value) and not isinstance(value, type):
            content = {name: self.rebuild(item, texts, (type(value), name)) for name, item in self._content(value)}
            return replace(value, **content)
        return value

    def _content(self, record: Any) -> Iterator[tuple[str, Any]]:
        """A field that is a number is one of Vigilo's own counts."""
        for each in fields(record):
            if each.name not in self._exempt and not isinstance(item := getattr(record, each.name), int | None):
                yield each.name, item


def _spellings(character: str) -> str:
    """A pattern for the character as it is, and as JSON, a URL or HTML would escape it."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace")),
        "".join(rf"\\{{1,4}}u{unit}" for unit in character.encode("utf-16-be", "replace").hex(" ", 2).split()),
        f"&(?:#0*{code}|#x0*{code:x}|{_ENTITIES.get(character, '(?!)')});",
    ]
    plain = "[ +]" if character == " " else re.escape(character)
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,3}}{plain})"
