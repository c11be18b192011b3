"""Lines laid out for a terminal or a log. All text passes through here, so none of it can act as a command."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TextIO, TypeAlias

from vigilo.report.text import one_line, visible

LOG_WIDTH = 80
MIN_WIDTH, MAX_WIDTH = 40, 120
_MIN_ROOM = 20
_GAP = "  "
_CODES = {
    "strong": "1",
    "faint": "2",
    "pass": "1;32",
    "fail": "1;31",
    "error": "1;33",
    "doubt": "1;33",
    "pending": "1;36",
    "code": "36",
}
# CI runners obey a log line that starts with `::` or holds `##[`. An invisible joiner between the two marks disarms it.
_CI_COMMAND = re.compile(r"^\s*:(?=:)|#(?=#(?:vso|teamcity)?\[)")
_WORD = re.compile(r" *[^ ]+")


class Styled(NamedTuple):
    text: str
    style: str | None = None


Cell: TypeAlias = str | Styled


def is_terminal(out: TextIO) -> bool:
    return out.isatty() and os.environ.get("TERM") != "dumb"


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def wrap(line: str, room: int) -> Iterator[str]:
    """Breaks at spaces, and inside a word only if it is longer than a line. Wide characters count double."""
    if width_of(line) <= room:
        yield line
        return
    current, used = "", 0
    for word in _WORD.findall(line):
        if current and used + width_of(word) > room:
            yield current
            current, used, word = "", 0, word.lstrip(" ")
        if width_of(word) > room:
            from rich.cells import chop_cells

            *full, word = chop_cells(word, room)
            yield from full
        current, used = current + word, used + width_of(word)
    yield current


class Page:
    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._coloured = not os.environ.get("NO_COLOR") and (is_terminal(out) or bool(os.environ.get("FORCE_COLOR")))
        self._after_text = False
        self.columns = (os.get_terminal_size(out.fileno()).columns if is_terminal(out) else 0) or LOG_WIDTH
        self.width = min(max(self.columns, MIN_WIDTH), MAX_WIDTH)

    def line(self, *cells: Cell, indent: int = 0, end: str = "\n") -> None:
        """Prints one line, however long, since a command must survive being copied."""
        text = " " * indent + "".join(self._paint(_styled(cell)) for cell in cells).rstrip(" ")
        encoding = self._out.encoding or "utf-8"
        self._out.write(_CI_COMMAND.sub("\\g<0>\u2060", text).encode(encoding, "replace").decode(encoding) + end)
        self._after_text = True

    def gap(self) -> None:
        """Prints a blank line, but never a leading or a second one."""
        if self._after_text:
            self._out.write("\n")
        self._after_text = False

    def heading(self, text: str) -> None:
        self.gap()
        self.text(Styled(text, "strong"))

    def text(self, body: Cell, *, indent: int = 0, lead: Sequence[Cell] = ()) -> None:
        """Wraps the text to the page, with later lines aligned under the first, which follows `lead`."""
        text, style = _styled(body)
        hang = sum(width_of(one_line(_styled(cell).text)) for cell in lead)
        if self.width - indent - hang < _MIN_ROOM:
            self.line(*lead, indent=indent)
            lead, hang, indent = (), 0, indent + len(_GAP)
        room = max(self.width - indent - hang, _MIN_ROOM)
        for line in visible(text).expandtabs(4).split("\n"):
            for part in wrap(line, room):
                self.line(*lead, Styled(part, style), indent=indent)
                lead = [" " * hang]

    def table(
        self, rows: Iterable[Sequence[Cell]], *, indent: int = 2, right: Sequence[int] = (), wraps: bool = True
    ) -> None:
        """Prints aligned columns, the last of which may wrap. `right` lists those to align right."""
        styled = [[_styled(cell) for cell in row] for row in rows]
        widths = [max(width_of(one_line(cell.text)) for cell in column) for column in zip(*styled, strict=True)]
        for *cells, last in styled:
            lead: list[Cell] = []
            for index, cell in enumerate(cells):
                padding = " " * (widths[index] - width_of(one_line(cell.text)))
                lead += [padding, cell, _GAP] if index in right else [cell, padding, _GAP]
            if wraps:
                self.text(last, indent=indent, lead=lead)
            else:
                self.line(*lead, last, indent=indent)

    def more(self, count: int, *, indent: int = 2) -> None:
        if count > 0:
            self.line(Styled(f"… and {count:,} more", "faint"), indent=indent)

    def _paint(self, cell: Styled) -> str:
        text = one_line(cell.text)
        return f"\x1b[{_CODES[cell.style]}m{text}\x1b[0m" if self._coloured and cell.style and text else text


def _styled(cell: Cell) -> Styled:
    return Styled(cell) if isinstance(cell, str) else cell
