"""What a person asks of a run, and the checks on it that the command and the Python API share."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from vigilo.evaluators.catalog import Entry
from vigilo.loading.documents.sources import DatasetSource, Source
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem
from vigilo.model.execution import Verdict
from vigilo.model.labels import label_problem
from vigilo.model.limits import DEFAULT_CONCURRENCY
from vigilo.model.profile import Agent
from vigilo.model.run import RunDocument
from vigilo.policy.gate.rules import add_pricing
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.targets.base import GivenFunction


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
    failed_in: str | None = None
    variant: str | None = None
    rescore_baseline: bool = False
    max_spend: float | None = None
    fail_fast: bool = False
    mappings: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    no_header: bool = False
    agent: GivenFunction | None = None
    """This answers in place of whatever the profile names."""
    evaluators: Mapping[str, Entry] = field(default_factory=dict)
    """These are classes of the caller's own process, by ref."""


class Observer:
    """Hears how a run is going. An exception from `progressed` interrupts the run."""

    def warned(self, warning: Problem) -> None:
        pass

    def noted(self, text: str) -> None:
        pass

    def started(self, run: RunDocument) -> None:
        """The run is stored, so from here on it can be resumed."""

    def following(self, run: RunDocument) -> None:
        """Takes the place of `started` for a run that other processes execute."""
        self.started(run)

    def progressed(self, verdicts: dict[Verdict, int]) -> None:
        pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Controls:
    """How this process executes a run. A resume may choose differently."""

    concurrency: int = DEFAULT_CONCURRENCY
    start_agent: str | None = None
    observer: Observer


def check_label(label: str | None) -> Iterator[Problem]:
    if label is not None and (problem := label_problem(label)):
        yield replace(problem, file="--label")


def require_none(problems: Iterable[Problem]) -> None:
    if found := list(problems):
        raise InputError(*found)


def check_max_spend(max_spend: object, bound: BoundProfile | None, *, calls_agent: bool = True) -> Iterator[Problem]:
    """`bound` must have all its plans, since they name the judges."""
    if max_spend is None:
        return
    if isinstance(max_spend, bool) or not isinstance(max_spend, int | float) or not 0 < max_spend < math.inf:
        yield Problem(f"{max_spend!r} is not valid", "Give an amount above 0, such as 2.50.", file="--max-spend")
    if bound is None:
        return
    agent = bound.profile.agent
    payers: list[tuple[str, Agent | None]] = [("judge", judge) for judge in bound.judges()]
    if calls_agent and not agent.recorded:
        payers += [("agent", agent), ("agent.simulated_user", agent.simulated_user)]
    for key, name in dict.fromkeys((key, block.name) for key, block in payers if block and block.pricing is None):
        message = f"the `{key}` block named {quote(name)} has no `pricing`, so the run's cost cannot be known"
        yield Problem(message, add_pricing(key), file="--max-spend")


def check_positive(**options: object) -> Iterator[Problem]:
    for name, value in options.items():
        if value is not None and (type(value) is not int or not 0 < value < 2**31):
            yield Problem(f"{quote(value)} is not valid", "Give a whole number, 1 or more.", file=f"--{name}")
