"""A Parquet dataset. Its columns are named as a table's are, and its values keep their types, as in JSON Lines."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from typing import Any

import pyarrow
import pyarrow.compute
import pyarrow.parquet
from pydantic_core import to_json

from vigilo.loading.datasets.fields import FieldMap, close_lists, list_paths
from vigilo.loading.datasets.objects import ObjectDataset
from vigilo.loading.datasets.records import Record
from vigilo.loading.datasets.table import own_columns
from vigilo.loading.documents.document import Document
from vigilo.loading.documents.text import CASE_TOO_LARGE, TextFile
from vigilo.model.errors import InputError, KeyPath, Locate, Problem, Problems
from vigilo.model.jsonvalue import Json, JsonObject, shorten
from vigilo.model.limits import MAX_CASE_BYTES, MAX_DOCUMENT_BYTES, MIB

_MOST_ROWS_AT_ONCE = 1024
_BYTES_A_VALUE = 4
_PANDAS_INDEX = "__index_level_0__"


class ParquetTable:
    def __init__(self, file: TextFile) -> None:
        self._file = file
        with self._opened() as parquet:
            self._metadata = parquet.metadata
            self.names = [name for name in parquet.schema_arrow.names if name != _PANDAS_INDEX]

    def rows(self, wanted: list[str]) -> Iterator[JsonObject | None]:
        """Yields the columns that are `wanted`, or None for a row that is too large to unpack."""
        for number in range(self._metadata.num_row_groups):
            group = self._metadata.row_group(number)
            chunks = [group.column(index) for index in range(group.num_columns)]
            chunks = [
                each for each in chunks if any(f"{each.path_in_schema}.".startswith(f"{name}.") for name in wanted)
            ]
            size = sum(max(each.total_uncompressed_size, each.num_values * _BYTES_A_VALUE) for each in chunks)
            if size > MAX_DOCUMENT_BYTES:
                message = f"a row group is larger than {MAX_DOCUMENT_BYTES // MIB} MiB once it is unpacked"
                raise self._file.error(message, "Write the file again with a smaller `row_group_size`.")
            # A list may repeat one long text any number of times, so such texts stay shared until they are measured.
            shared = [
                each.path_in_schema for each in chunks if each.has_dictionary_page and each.num_values > group.num_rows
            ]
            with self._opened(metadata=self._metadata, read_dictionary=shared) as parquet:
                # Any other value is at most as large as its row group.
                count = min(_MOST_ROWS_AT_ONCE, MAX_DOCUMENT_BYTES // max(size, 1))
                for batch in parquet.iter_batches(count, [number], wanted, use_threads=False):
                    yield from _unpacked(batch)

    @contextmanager
    def _opened(self, **options: Any) -> Iterator[Any]:
        try:
            # Given a name, pyarrow would also take a URL.
            with self._file.path.open("rb") as stream:
                yield pyarrow.parquet.ParquetFile(stream, pre_buffer=False, **options)
        except (PermissionError, IsADirectoryError) as error:
            raise self._file.unreadable(error) from None
        except (pyarrow.ArrowException, OSError, ValueError, LookupError, OverflowError) as error:
            remedy = "Download or write it again, and check that it is Parquet."
            raise self._file.error(
                f"the file cannot be read as Parquet: {shorten(str(error).strip(), 200)}", remedy
            ) from None


class ParquetDataset(ObjectDataset):
    def __init__(self, file: TextFile, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]):
        super().__init__(file.name, problems, task_types, maps)
        self._table = ParquetTable(file)
        self._names = self._table.names
        try:
            if repeated := next((name for name in self._names if self._names.count(name) > 1), None):
                raise InputError(Problem(f"several columns are named `{repeated}`", "Rename all but one."))
            columns = [] if maps else own_columns(self._names, may_be_a_case=False)
        except InputError as error:
            raise InputError(*(replace(problem, file=self.name) for problem in error.problems)) from None
        self._own = {self._names[index]: target for index, target in columns}
        self._lists = list_paths(self._own.values())
        # Other columns, such as images, are never unpacked.
        self._wanted = list(self._own) or [name for name in self._names if any(_reads(each, name) for each in maps)]

    def _objects(self) -> Iterator[Record]:
        for index, row in enumerate(self._table.rows(self._wanted)):
            try:
                if row is None or len(to_json(row, fallback=str, bytes_mode="hex")) > MAX_CASE_BYTES:
                    raise InputError(CASE_TOO_LARGE)
                document = _Row(row, self.name)
                if document.flaws:
                    raise InputError(*document.flaws.values())
                fields = self._own_fields(document.value) if self._own else dict.fromkeys(self._names) | document.value
            except InputError as error:
                self._problems.extend(error.problems, self._at(index))
            else:
                yield Record(index, fields, document.spelling, {})

    def _own_fields(self, row: JsonObject) -> JsonObject:
        fields: JsonObject = {}
        for name, target in self._own.items():
            if row[name] is not None:
                target.put(fields, row[name])
        close_lists(fields, self._lists)
        return fields

    def _at(self, position: int) -> Locate:
        return lambda problem: replace(problem.under(position), file=self.name)

    def _describe(self, position: int) -> str:
        return f"case [{position}]"


class _Row(Document):
    def _copy_scalar(self, value: Any, path: KeyPath) -> Json:
        if isinstance(value, date | time):
            return value.isoformat()
        return f"{value:f}" if isinstance(value, Decimal) else super()._copy_scalar(value, path)


def _reads(mapping: FieldMap, column: str) -> bool:
    return mapping.source == column or mapping.source.startswith((f"{column}.", f"{column}["))


def _unpacked(batch: Any) -> Iterator[JsonObject | None]:
    if sum(map(_least_size, batch.columns)) <= MAX_CASE_BYTES:
        yield from batch.to_pylist(maps_as_pydicts="strict")
    elif batch.num_rows == 1:
        yield None
    else:
        yield from _unpacked(batch.slice(0, batch.num_rows // 2))
        yield from _unpacked(batch.slice(batch.num_rows // 2))


def _least_size(array: Any) -> int:
    """Gives the fewest bytes that these values can take as JSON."""
    if isinstance(array, pyarrow.StructArray):
        return sum(map(_least_size, array.flatten()))
    if isinstance(array, pyarrow.MapArray):
        first, last = array.offsets[0].as_py(), array.offsets[-1].as_py()
        return _least_size(array.values[first:last])
    if pyarrow.types.is_nested(array.type):
        return _least_size(array.flatten())
    is_shared = isinstance(array, pyarrow.DictionaryArray)
    values = array.dictionary if is_shared else array
    if values.type not in (pyarrow.string(), pyarrow.large_string(), pyarrow.binary(), pyarrow.large_binary()):
        return len(array)
    lengths = pyarrow.compute.binary_length(values)
    return len(array) + (pyarrow.compute.sum(lengths.take(array.indices) if is_shared else lengths).as_py() or 0)
