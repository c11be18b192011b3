"""The one view of a run that every report reads, so that no two of them disagree."""

import shlex
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Protocol

from vigilo.loading.export import read_export
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem, RunError
from vigilo.model.execution import Execution, Verdict
from vigilo.model.review import Candidate, Review
from vigilo.model.run import RunDocument, Stall
from vigilo.policy.review import current_draw, review
from vigilo.store import reviews
from vigilo.store.engine.database import Store
from vigilo.store.read import records, runs


class Executions(Protocol):
    """Where a report reads a run's executions from: the store or an export."""

    def scan(self, verdict: Verdict | None = None) -> Iterator[Execution]:
        """Streams the executions with this verdict, or all of them, in dataset order."""

    def at(self, positions: Collection[int]) -> dict[int, Execution]:
        """Gives the executions at these positions, by position and in dataset order."""

    def of_case(self, name: str) -> list[Execution]:
        """Gives the trials of the case with this id or name, or else of the cases whose id starts or ends so."""

    def reviewed(self) -> tuple[list[int], Iterable[Execution]]:
        """Gives the positions that were drawn for review, in the draw's order, and the executions with a label."""


@dataclass(frozen=True, slots=True)
class StoredExecutions:
    store: Store
    run_id: str

    def scan(self, verdict: Verdict | None = None) -> Iterator[Execution]:
        return records.scan(self.store, self.run_id, verdict)

    def at(self, positions: Collection[int]) -> dict[int, Execution]:
        with self.store.reading() as db:
            return records.at(db, self.run_id, positions)

    def of_case(self, name: str) -> list[Execution]:
        with self.store.reading() as db:
            return records.of_case(db, self.run_id, name)

    def reviewed(self) -> tuple[list[int], Iterable[Execution]]:
        with self.store.reading() as db:
            draw, labelled = reviews.draw_of(db, self.run_id), reviews.labelled_positions(db, self.run_id)
        # A label may be taken back in the meantime.
        return draw, (each for each in records.scan_at(self.store, self.run_id, labelled) if each.labels)


@dataclass(frozen=True, slots=True)
class ExportedExecutions:
    path: Path

    def scan(self, verdict: Verdict | None = None) -> Iterator[Execution]:
        _, executions = read_export(self.path)
        return (execution for execution in executions if verdict in (None, execution.verdict))

    def at(self, positions: Collection[int]) -> dict[int, Execution]:
        wanted = set(positions)
        return dict(islice(((each.position, each) for each in self.scan() if each.position in wanted), len(wanted)))

    def of_case(self, name: str) -> list[Execution]:
        part = name.lower()
        exact = [each for each in self.scan() if each.case_id == part or each.case_name == name]
        partial = (each for each in self.scan() if each.case_id.startswith(part) or each.case_id.endswith(part))
        return exact or list(islice(partial, records.MAX_PARTIAL_MATCHES))

    def reviewed(self) -> tuple[list[int], Iterable[Execution]]:
        candidates, labelled = [], []
        for each in self.scan():
            if each.reply_id and each.verdict in ("passed", "failed"):
                candidates.append(Candidate(each.position, each.reply_id, each.is_drawn))
            if each.labels:
                labelled.append(each)
        return current_draw(candidates), labelled


class LostExecutions:
    """The store is out of reach, and a report must still say that the run did not pass."""

    def scan(self, verdict: Verdict | None = None) -> Iterator[Execution]:
        return iter(())

    def at(self, positions: Collection[int]) -> dict[int, Execution]:
        return {}

    def of_case(self, name: str) -> list[Execution]:
        return []

    def reviewed(self) -> tuple[list[int], Iterable[Execution]]:
        return [], ()


@dataclass(frozen=True, slots=True)
class Commands:
    """Spells the next command to type, with the options that this one was given."""

    store_options: tuple[str, ...] = ()
    agent_options: tuple[str, ...] = ()

    def spell(self, *words: str, calls_agent: bool = False) -> str:
        return shlex.join(["vigilo", *words, *self.store_options, *(self.agent_options if calls_agent else ())])


@dataclass(frozen=True, slots=True)
class BaselineSources:
    """Where a run's baseline may still be read: the store, and the export that the command named."""

    store: Store | None = None
    named: str | Path | None = None

    def find(self, run_id: str) -> "RunView | None":
        """A report does without a baseline that is gone, or whose file holds another run by now."""
        with suppress(InputError, RunError, OSError):
            if self.named and (path := Path(self.named)).is_file():
                document, _ = read_export(path)
                if document.run_id == run_id:
                    return RunView(document, ExportedExecutions(path))
        with suppress(InputError, RunError):
            if self.store:
                with self.store.reading() as db:
                    return RunView(runs.document(db, run_id), StoredExecutions(self.store, run_id))
        return None


@dataclass(frozen=True)
class RunView:
    """A run as a report reads it: its document, its executions, and how to spell commands about it."""

    document: RunDocument
    executions: Executions
    commands: Commands = Commands()
    comparison_only: bool = False
    """`run compare` sets this. The document's gate then judges only the change from the baseline."""
    stall: Stall | None = None
    baselines: BaselineSources = BaselineSources()

    @property
    def address(self) -> str:
        """Gives what names the run in a command: its export's path, or else its id."""
        return str(self.executions.path) if isinstance(self.executions, ExportedExecutions) else self.document.short_id

    @cached_property
    def review(self) -> Review:
        return review(self.document, *self.executions.reviewed())


def executions_of_case(view: RunView, name: str) -> list[Execution]:
    """Gives the trials of the one case that `name` fits. Raises InputError if it fits none, or several."""
    found = view.executions.of_case(name)
    titles = list(dict.fromkeys(execution.title for execution in found))
    if not titles:
        message = f"run {view.document.short_id} has no case {quote(name)}"
        raise InputError(Problem(message, "Give a case's id, or either end of it.", file="--case"))
    if len(titles) > 1:
        message = f"{quote(name)} fits several cases, such as {', '.join(titles[:3])}"
        raise InputError(Problem(message, "Type more of the id.", file="--case"))
    return found


def faulty_executions(view: RunView) -> Iterator[Execution]:
    """Yields failures, errors, and passes that an evaluator errored on, or failed with no score."""
    yield from view.executions.scan("failed")
    yield from view.executions.scan("error")
    if view.document.summary.has_uncounted_faults:
        yield from (execution for execution in view.executions.scan("passed") if execution.uncounted_faults)
