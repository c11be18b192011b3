"""A case in two runs, as a row of the side-by-side table."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from vigilo.model.comparison import ChangedCase, Comparison
from vigilo.model.execution import Execution
from vigilo.report.brief import Field
from vigilo.report.change import newly_failing
from vigilo.report.html.links import Links
from vigilo.report.html.rows import Row, row_of, short_title


class Change(NamedTuple):
    label: str
    tone: str


CHANGES = {
    "newly-failing": Change("Newly failing", "failed"),
    "fewer-trials": Change("Passes less", "failed"),
    "newly-passing": Change("Newly passing", "passed"),
    "more-trials": Change("Passes more", "passed"),
    "still-failing": Change("Still failing", "neutral"),
    "still-passing": Change("Still passing", "neutral"),
}
"""In the order of the table."""


class Side(NamedTuple):
    passes: int
    actual: Field
    aside: Field | None
    link: str | None = None


class PairRow(NamedTuple):
    change: Change
    title: str
    asked: Row | None
    baseline: Side
    run: Side


def change_of(baseline_passes: int, passes: int, trials: int) -> str:
    if passes == baseline_passes:
        return "still-passing" if passes == trials else "still-failing"
    if abs(passes - baseline_passes) == trials:
        return "newly-passing" if passes else "newly-failing"
    return "more-trials" if passes > baseline_passes else "fewer-trials"


def side_of(execution: Execution, passes: int, links: Links) -> Side:
    row = row_of(execution)
    return Side(passes, row.actual, Field("cause", row.why) if row.why else row.aside, links.case(execution.position))


def recorded_pairs(comparison: Comparison, executions: Mapping[int, Execution], links: Links) -> Iterator[PairRow]:
    """From what the run kept of its baseline. `executions` are those of the run that have a page."""
    for change, case in _recorded(comparison):
        _, now, cause = newly_failing(case)
        execution = executions.get(case.position)
        recorded = Side(case.passes, now, None if case.passes else cause)
        yield PairRow(
            change,
            short_title(case.case_name, case.case_id),
            row_of(execution) if execution else None,
            _baseline_side(case),
            side_of(execution, case.passes, links) if execution else recorded,
        )


def recorded_changes(comparison: Comparison | None) -> dict[str, Change]:
    """By case id. A run keeps only the first of each kind."""
    return {case.case_id: change for change, case in _recorded(comparison)}


def changed_case(comparison: Comparison | None, case_id: str) -> tuple[Change, Side] | None:
    """How the case changed, and what it did in the baseline."""
    for change, case in _recorded(comparison):
        if case.case_id == case_id:
            return change, _baseline_side(case)
    return None


def changed_positions(comparison: Comparison | None) -> list[int]:
    return [case.position for _, case in _recorded(comparison)]


def _recorded(comparison: Comparison | None) -> Iterator[tuple[Change, ChangedCase]]:
    if comparison:
        yield from ((CHANGES["newly-failing"], case) for case in comparison.newly_failing)
        yield from ((CHANGES["newly-passing"], case) for case in comparison.newly_passing)


def _baseline_side(case: ChangedCase) -> Side:
    before, _, cause = newly_failing(case)
    return Side(case.baseline_passes, before, None if case.baseline_passes else cause)
