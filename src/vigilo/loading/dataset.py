"""Opens a dataset of any file type."""

from collections.abc import Collection, Mapping, Sequence

from vigilo.loading.base import Dataset
from vigilo.loading.fields import parse_mappings
from vigilo.loading.jsonl import JsonLinesDataset
from vigilo.loading.listed import ListedDataset
from vigilo.loading.sources import Source, file_of, read_document
from vigilo.loading.streamed import StreamedDataset
from vigilo.loading.table import TableDataset
from vigilo.model.errors import InputError, Problem, Problems

__all__ = ["Dataset", "open_dataset"]

_LISTED = (".yaml", ".yml", ".json")
_STREAMED: dict[str, type[StreamedDataset]] = {
    ".jsonl": JsonLinesDataset,
    ".ndjson": JsonLinesDataset,
    ".csv": TableDataset,
    ".tsv": TableDataset,
}


def open_dataset(
    source: Source,
    problems: Problems,
    *,
    task_types: Collection[str],
    mappings: Sequence[str] = (),
    encoding: str | None = None,
) -> Dataset | None:
    """Adds whatever is wrong to `problems`, now or as the cases are read. `task_types` are the profile's."""
    try:
        if not isinstance(source, Mapping):
            file = file_of(source, "dataset", encoding)
            file.size()  # A missing file is reported as that, whatever its name ends in.
            suffix = file.path.suffix.lower()
            if suffix in _STREAMED:
                return _STREAMED[suffix](file, problems, task_types, parse_mappings(mappings))
            if suffix not in _LISTED:
                remedy = f"End its name in one of: {', '.join([*_LISTED, *_STREAMED])}. Save a spreadsheet as CSV."
                raise file.error("the file's type is not known from its name", remedy)
        if mappings:
            remedy = "Leave it out, or save the records as .jsonl, .csv or .tsv."
            raise InputError(Problem("only JSON Lines and tables can be mapped", remedy, file="--map"))
        return ListedDataset(read_document(source, "dataset", encoding), problems)
    except InputError as error:
        problems.extend(error.problems)
        return None
