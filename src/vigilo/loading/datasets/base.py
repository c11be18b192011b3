"""What the runner sees of a dataset, whatever its file type."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from vigilo.loading.datasets.claims import Claims
from vigilo.model.case import Case
from vigilo.model.errors import Locate


class Dataset(ABC):
    dataset_id: str
    dataset_version: str | None
    name: str
    """The file as the user named it."""

    def cases(self) -> Iterator[tuple[Case, Locate]]:
        """One pass. Invalid cases are added to the problems and left out. A `Locate` takes paths within its case."""
        return self.cases_among(Claims())

    @abstractmethod
    def cases_among(self, claims: Claims) -> Iterator[tuple[Case, Locate]]:
        """The same, where earlier files may have claimed ids."""
