"""What a person asks of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from vigilo.loading.documents.sources import DatasetSource, Source
from vigilo.model.errors import Problem
from vigilo.model.execution import Verdict
from vigilo.model.options import DEFAULT_CONCURRENCY
from vigilo.model.run import RunDocument


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """What to test. These choices are stored with the run."""

    profile: Source
    dataset: DatasetSource
    label: str | None = None
    trials: int | None = None
    baseline: str | None = None
    overrides: Sequence[str] = ()
    tags: Sequence[str] = ()
    cases: Sequence[str] = ()
    sample: int | None = None
    mappings: Sequence[str] = ()
    encoding: str | None = None


class Observer:
    """Hears how a run is going. An exception from `progressed` interrupts the run."""

    def warned(self, warning: Problem) -> None:
        pass

    def noted(self, text: str) -> None:
        pass

    def started(self, run: RunDocument) -> None:
        """The run is stored, so from here on it can be resumed."""

    def progressed(self, verdicts: dict[Verdict, int]) -> None:
        pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Controls:
    """How this process executes a run. A resume may choose differently."""

    concurrency: int = DEFAULT_CONCURRENCY
    start_agent: str | None = None
    observer: Observer
