"""Text as Markdown that renders as that text, and as nothing else."""

import re
from collections.abc import Iterable

from vigilo.report.text import one_line

_BACKTICKS = re.compile("`+")
_OWN_CODE = re.compile(r"`([^`]+)`")
_ACTIVE = re.compile(r"[\\`*\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_])|^[#/]|^[-+](?![0-9])")
# Forges turn these into mentions, references, links and emoji after rendering, so a backslash would not stop them.
_LINKED = re.compile(r"(?<!\w)[@:](?=\w)|[#!](?=\d)|:(?=//)|\bwww(?=\.)")


def code(text: str, limit: int) -> str:
    """Inline code: the place for any text of a user's, since no forge looks inside it."""
    line = one_line(text, limit) or " "
    ticks = "`" * (_longest_run(line) + 1)
    pad = " " if line.strip(" ") and (line[0] in "` " or line[-1] in "` ") else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def prose(text: str, limit: int) -> str:
    """A sentence of Vigilo's, which may hold names from the profile. Only its `code` is formatted."""
    parts = _OWN_CODE.split(one_line(text, limit))
    return "".join(
        code(part, limit) if index % 2 else _LINKED.sub("\\g<0>\u2060", _ACTIVE.sub(r"\\\g<0>", part))
        for index, part in enumerate(parts)
    )


def block(lines: Iterable[str]) -> str:
    """The lines must already be visible."""
    text = "\n".join(lines)
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}text\n{text}\n{fence}"


def row(*cells: str) -> str:
    """The cells must come from `code` or `prose`. A table splits at a bar even inside code."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def header(*titles: str) -> str:
    return f"{row(*titles)}\n{row(*('---' for _ in titles))}"


def _longest_run(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
