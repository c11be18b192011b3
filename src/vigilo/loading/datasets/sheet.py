"""A sheet of a workbook as a table, and as a dataset. Its lines are the sheet's rows."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from vigilo.loading.datasets.fields import FieldMap
from vigilo.loading.datasets.table import LINES_SEARCHED, TableDataset, header_candidates, header_rank, numbered_header
from vigilo.loading.datasets.workbook import read_sheet
from vigilo.loading.documents.text import TextFile
from vigilo.model.errors import Problems


class SheetTable:
    def __init__(self, file: TextFile, sheet: str | None, columns: Collection[str], *, no_header: bool = False) -> None:
        """`columns` are the names by which the header is told from a title above it."""
        self._cells = read_sheet(file, sheet)
        self._last_column = max((max(row) for row in self._cells.values()), default=0)
        if not (headers := list(header_candidates(islice(self._rows_from(1), LINES_SEARCHED)))):
            raise file.error(f"the sheet `{sheet}` is empty", "Choose another with --sheet.")
        if no_header:
            self.header = numbered_header(self._last_column, headers[0].line)
        else:
            self.header = max(headers, key=lambda each: header_rank(each, columns))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        return self._rows_from(self.header.line + self.header.is_written)

    def _rows_from(self, first: int) -> Iterator[tuple[int, list[str]]]:
        for line, row in self._cells.items():
            if line >= first:
                yield line, [row.get(column, "") for column in range(1, self._last_column + 1)]


class SheetDataset(TableDataset):
    def __init__(
        self,
        file: TextFile,
        problems: Problems,
        task_types: Collection[str],
        maps: Sequence[FieldMap],
        *,
        sheet: str | None,
        no_header: bool,
    ):
        self._table = SheetTable(file, sheet, [each.source for each in maps], no_header=no_header)
        super().__init__(file, self._table.header, problems, task_types, maps)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        return self._table.rows()
