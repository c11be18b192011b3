"""Finds the cases on which several runs disagree, without holding the runs in memory."""

from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import groupby
from typing import NamedTuple

from vigilo.model.comparison import CaseOutcome
from vigilo.model.side_by_side import CaseResult, DifferingCase, Standing
from vigilo.policy.comparison.pairing import MAX_LISTED
from vigilo.policy.gate.known_failures import KnownFailures
from vigilo.support.spool import Spool


class _Cell(NamedTuple):
    case_id: str
    case_name: str | None
    run_index: int
    result: CaseResult


class CaseGrid:
    """Has a row for each case, and a column for each run. The first run has the index 0."""

    def __init__(self, first: Iterable[CaseOutcome], *, redact: bool) -> None:
        self._redact = redact
        self._cells = Spool(_Cell | None)
        self._last_paired: CaseOutcome | None = None
        for case in first:
            self._put(case, 0, case, "compared")

    def adding(self, run_index: int, cases: Iterable[CaseOutcome], known: KnownFailures) -> Iterator[CaseOutcome]:
        """Passes on a later run's cases. Each stays outside the comparison until `pair` is told of it."""
        for case in cases:
            yield case
            # Most cases have been paired by now, and need not be written twice.
            if case is not self._last_paired:
                is_known = known.excuses(case.case_id, case.case_name)
                self._put(case, run_index, case, "known_failure" if is_known else "unpaired")

    def pair(self, run_index: int, before: CaseOutcome, after: CaseOutcome) -> None:
        self._last_paired = after
        # A case whose id is derived from its content may pair under another id.
        if after.case_id != before.case_id:
            self._cells[_key(after, run_index)] = None
        self._put(before, run_index, after, "compared")

    def differing(self) -> tuple[list[DifferingCase], int]:
        """Gives the most telling of the cases whose passes differ, and the number of them all."""
        count = 0

        def rows() -> Iterator[DifferingCase]:
            nonlocal count
            for case_id, group in groupby(filter(None, self._cells), lambda cell: cell.case_id):
                cells = list(group)
                if len({cell.result.passes for cell in cells}) > 1:
                    count += 1
                    yield DifferingCase(case_id, cells[0].case_name, {cell.run_index: cell.result for cell in cells})

        return nsmallest(MAX_LISTED, rows(), key=_rank), count

    def _put(self, row: CaseOutcome, run_index: int, case: CaseOutcome, standing: Standing) -> None:
        reply = None if self._redact else case.reply_preview
        result = CaseResult(case.position, case.passes, case.errored, reply, standing)
        self._cells[_key(row, run_index)] = _Cell(row.case_id, row.case_name, run_index, result)


def _key(case: CaseOutcome, run_index: int) -> str:
    return f"{case.case_id} {run_index:06}"


def _rank(case: DifferingCase) -> tuple[int, bool, int]:
    """The largest losses come first, then the gains, and then the cases that differ only outside a comparison."""
    first, *later = case.results.values()
    changes = [0, *(each.passes - first.passes for each in later if each.standing == "compared")]
    return min(changes), not any(changes), first.position
