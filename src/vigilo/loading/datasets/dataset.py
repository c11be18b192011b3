"""Opens a dataset: one file or several, of any types."""

from collections.abc import Collection, Iterator, Sequence
from importlib.util import find_spec

from vigilo.loading.datasets.bare_list import BareListDataset
from vigilo.loading.datasets.cases import Dataset
from vigilo.loading.datasets.fields import FieldMap, parse_mappings
from vigilo.loading.datasets.ids import Claims, derived_uuid
from vigilo.loading.datasets.json_lines import JsonLinesDataset, holds_json_lines
from vigilo.loading.datasets.listed import ListedDataset
from vigilo.loading.documents.document import Document
from vigilo.loading.documents.inclusion import PARSERS
from vigilo.loading.documents.sources import DatasetSource, file_of, is_in_memory, read_document
from vigilo.loading.documents.text import TextFile
from vigilo.model.case import Case
from vigilo.model.errors import InputError, Locate, Problem, Problems, missing_extra

__all__ = ["Dataset", "open_dataset"]

_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv")
_SHEET, _PARQUET = ".xlsx", ".parquet"
_SUFFIXES = (*PARSERS, *_JSON_LINES, *_DELIMITED, _SHEET, _PARQUET)
_NOTHING_TO_MAP = Problem(
    "a dataset with a `dataset_id` and `cases` cannot be mapped",
    "Leave it out, or give the records as a bare list, a table or JSON Lines.",
    file="--map",
)


def open_dataset(
    source: DatasetSource,
    problems: Problems,
    *,
    task_types: Collection[str],
    mappings: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
) -> Dataset | None:
    """Opens one file, several files, or cases from Python, or returns None if none is usable.

    `task_types` are the profile's. Whatever is wrong is added to `problems`, now or as the cases are read.
    """

    def opened(file: TextFile) -> Dataset:
        # The readers of tables are slow to import, so only a file that needs one does so.
        if file.suffix == _SHEET:
            from vigilo.loading.datasets.sheet import SheetDataset

            return SheetDataset(file, problems, task_types, maps, sheet=sheet, no_header=no_header)
        if file.suffix == _PARQUET:
            if not find_spec("pyarrow"):
                raise missing_extra("parquet", f"Reading {file.name}")
            from vigilo.loading.datasets.parquet import ParquetDataset

            return ParquetDataset(file, problems, task_types, maps)
        if file.is_misread():
            remedy = "--encoding applies to every dataset file. Save them all as UTF-8, and leave it out."
            problems.warn(Problem(f"the file looks like UTF-8, but is read as {encoding}", remedy, file=file.name))
        if file.suffix in _DELIMITED:
            from vigilo.loading.datasets.delimited import DelimitedDataset

            return DelimitedDataset(file, problems, task_types, maps, no_header=no_header)
        if file.suffix in _JSON_LINES or (file.suffix == ".json" and holds_json_lines(file, is_mapped=bool(maps))):
            return JsonLinesDataset(file, problems, task_types, maps)
        document = read_document(file.name, "dataset", encoding, [each.path for each in files])
        return _of_document(document, problems, task_types, maps)

    parts: list[Dataset] = []
    try:
        maps = parse_mappings(mappings)
        given = [] if is_in_memory(source) else _files_of(source, encoding)
        if misplaced := list(_misplaced_options({file.suffix for file in given}, maps, sheet, no_header)):
            raise InputError(*misplaced)
        if not given:
            parts.append(_of_document(read_document(source, "dataset"), problems, task_types, maps))
    except InputError as error:
        problems.extend(error.problems)
        return None

    files = list(_usable(given, problems))
    for file in files:
        try:
            parts.append(opened(file))
        except InputError as error:
            problems.extend(error.problems)
    if maps and len(parts) >= len(given) and all(isinstance(part, ListedDataset) for part in parts):
        problems.add(_NOTHING_TO_MAP)
        return None
    return _CombinedDataset(parts, problems) if len(parts) > 1 else next(iter(parts), None)


def _misplaced_options(
    suffixes: set[str], maps: Sequence[FieldMap], sheet: str | None, no_header: bool
) -> Iterator[Problem]:
    if sheet is not None and _SHEET not in suffixes:
        yield Problem(f"no dataset file is an {_SHEET} workbook", "Leave it out.", file="--sheet")
    if no_header and suffixes.isdisjoint((*_DELIMITED, _SHEET)):
        yield Problem("no dataset file is a CSV, a TSV or a workbook", "Leave it out.", file="--no-header")
    elif no_header and not maps:
        remedy = "They are numbered from 1, as in `--map input=1 --map expected=2`."
        yield Problem("nothing says which column is which", remedy, file="--no-header")


def _of_document(
    document: Document, problems: Problems, task_types: Collection[str], maps: Sequence[FieldMap]
) -> Dataset:
    if isinstance(document.value, list):
        return BareListDataset(document, problems, task_types, maps)
    return ListedDataset(document, problems)


def _files_of(source: object, encoding: str | None) -> list[TextFile]:
    if not isinstance(source, list | tuple):
        return [file_of(source, "dataset", encoding)]
    if not source:
        raise InputError(Problem("the dataset is an empty list", "Give at least one case, or one path."))
    return [file_of(each, "dataset", encoding) for each in source]


def _usable(files: Sequence[TextFile], problems: Problems) -> Iterator[TextFile]:
    earlier: list[TextFile] = []
    for file in files:
        try:
            file.check_present()  # A missing file is reported as that, whatever its name ends in.
            if file.suffix not in _SUFFIXES:
                remedy = f"End its name in one of: {', '.join(_SUFFIXES)}. Save another kind of spreadsheet as .xlsx."
                raise file.error("the file's type is not known from its name", remedy)
            if file.is_compressed and file.suffix in (_SHEET, _PARQUET):
                remedy = "Unpack it with `gunzip`, or if it is no gzip file, drop `.gz` from its name."
                raise file.error(f"a {file.suffix} file has compression of its own, and is not read from a .gz", remedy)
            if same := next((other for other in earlier if other.path.samefile(file.path)), None):
                remedy = "Give it once. To run each case several times, use --trials."
                raise file.error(f"the file was given already, as {same.name}", remedy)
        except InputError as error:
            problems.extend(error.problems)
        else:
            earlier.append(file)
            yield file


class _CombinedDataset(Dataset):
    def __init__(self, parts: Sequence[Dataset], problems: Problems) -> None:
        self.name = ", ".join(part.name for part in parts)
        self.dataset_id = derived_uuid("datasets", " ".join(sorted(part.dataset_id for part in parts)))
        self._parts = parts
        self._problems = problems

    def cases_among(self, claims: Claims) -> Iterator[tuple[Case, Locate]]:
        for part in self._parts:
            count_before, is_empty = self._problems.count, True
            for found in part.cases_among(claims):
                is_empty = False
                yield found
            # The other files' cases would hide the loss. Where cases were refused, that has been said.
            if is_empty and self._problems.count == count_before:
                self._problems.add(Problem("the file has no cases", "Add one, or leave the file out.", file=part.name))
