"""Refuses aliases that would fill the memory, or that point into themselves, before the parser copies them out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from vigilo.loading.documents.text import line_at
from vigilo.model.errors import Problem
from vigilo.model.limits import MAX_DOCUMENT_BYTES

RUNAWAY_ALIASES = Problem(
    "YAML aliases multiply the document beyond the limit", "Nest fewer aliases, or keep the cases as JSON Lines."
)
_ANCHOR_OR_ALIAS = re.compile(r"([&*])(?<![^\s\[{,:].)([^\s\[\]{},]+)")


class _Alias(NamedTuple):
    name: str
    start: int


@dataclass(slots=True)
class _Anchor:
    name: str
    start: int
    end: int = 0
    copied_in: int = 0


def alias_problem(text: str) -> Problem | None:
    # The estimate errs on the safe side and takes no time; the slow parser is asked only to confirm it.
    if "&" not in text or not _first_problem(text, _estimated(text)):
        return None
    return _first_problem(text, _exact(text))


def _first_problem(text: str, nodes: Iterable[_Anchor | _Alias]) -> Problem | None:
    anchors: dict[str, _Anchor] = {}
    enclosing: list[_Anchor] = []
    total = 0
    for node in nodes:
        enclosing = [anchor for anchor in enclosing if anchor.end > node.start]
        if isinstance(node, _Anchor):
            anchors[node.name] = node
            enclosing.append(node)
        elif target := anchors.get(node.name):
            if target.end > node.start:
                message = f"the alias `*{node.name}` is inside the value that it names"
                return Problem(message, "JSON has no cycles: remove it.", line=line_at(text, node.start))
            size = target.end - target.start + target.copied_in
            for anchor in enclosing:
                anchor.copied_in += size
            if (total := total + size) > MAX_DOCUMENT_BYTES:
                return Problem(RUNAWAY_ALIASES.message, RUNAWAY_ALIASES.remedy, line=line_at(text, node.start))
    return None


def _estimated(text: str) -> Iterator[_Anchor | _Alias]:
    matches = list(_ANCHOR_OR_ALIAS.finditer(text))
    aliased = {match[2] for match in matches if match[1] == "*"}
    for match in matches:
        if match[1] == "*":
            yield _Alias(match[2], match.start())
        elif match[2] in aliased:
            yield _Anchor(match[2], match.start(), _end_of_block(text, match.start()))


def _end_of_block(text: str, anchor: int) -> int:
    """Where the indentation falls back to that of the anchor's line."""
    before = text[text.rfind("\n", 0, anchor) + 1 : anchor]
    opening = before.lstrip(" ")
    indent = len(before) - len(opening)
    endings = [rf" {{0,{indent - 1}}}[^\s#]"] if indent else []
    if opening:
        # A list may stand level with its key.
        endings.append(rf" {{{indent}}}[^\s#{'' if opening.startswith('-') else '-'}]")
    end = re.compile(rf"\n(?:{'|'.join(endings)})").search(text, anchor) if endings else None
    return end.start() if end else len(text)


def _exact(text: str) -> list[_Anchor | _Alias]:
    from ruamel.yaml import YAML, events
    from ruamel.yaml.error import YAMLError

    nodes: list[_Anchor | _Alias] = []
    unclosed: list[_Anchor] = []
    try:
        for event in YAML(typ="safe", pure=True).parse(text):
            if isinstance(event, events.AliasEvent):
                nodes.append(_Alias(event.anchor, event.start_mark.index))
            elif isinstance(event, events.CollectionEndEvent):
                unclosed.pop().end = event.start_mark.index
            elif isinstance(event, events.NodeEvent):
                node = _Anchor(event.anchor, event.start_mark.index, event.end_mark.index)
                if event.anchor:
                    nodes.append(node)
                if isinstance(event, events.CollectionStartEvent):
                    unclosed.append(node)
    except (YAMLError, ValueError):
        return list(_estimated(text))
    return nodes
