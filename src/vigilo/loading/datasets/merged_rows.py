"""Tells rows that two stray quotes have merged from a row with a line break in a cell."""

import re
from collections.abc import Sequence

from vigilo.loading.datasets.table_header import Header

_ARGUMENTS = re.compile(r"(?<=\w)\([^()]*\)")


def merged_row_count(cells: Sequence[str], header: Header, least_width: int, input_column: int) -> int:
    """How many rows these cells would be without their quotes, or 0 if their lines do not look like rows."""
    for index, cell in enumerate(cells):
        if "\n" in cell and header.separator in cell:
            # The other cells may hold separators of their own.
            text = header.separator.join(cell if place == index else "x" for place in range(len(cells)))
            rows = [_cells(line, header) for line in text.split("\n") if line.strip(f" {header.separator}")]
            if len(rows) > 1 and all(least_width <= len(row) <= len(header.names) for row in rows):
                # Lines of JSON and code start or end with a separator, which leaves cells empty.
                whole = sum(len(row) >= len(cells) and sum(map(bool, row)) > 1 for row in rows if row[input_column])
                if whole * 2 > len(rows):
                    return len(rows)
    return 0


def _cells(line: str, header: Header) -> list[str]:
    """In prose a space follows a comma, and in most tables none does. The comma in `f(a,b)` is code's."""
    return re.split(re.escape(header.separator) + ("" if header.spaced else "(?! )"), _ARGUMENTS.sub("", line))
