"""Several files as one dataset."""

from collections.abc import Iterator, Sequence

from vigilo.loading.datasets.base import Dataset
from vigilo.loading.datasets.case_ids import derived_uuid
from vigilo.loading.datasets.claims import Claims
from vigilo.model.case import Case
from vigilo.model.errors import Locate, Problem, Problems


class CombinedDataset(Dataset):
    def __init__(self, parts: Sequence[Dataset], problems: Problems) -> None:
        self.name = ", ".join(part.name for part in parts)
        self.dataset_id = derived_uuid("datasets", " ".join(sorted(part.dataset_id for part in parts)))
        self.dataset_version = None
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
