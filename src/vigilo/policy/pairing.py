"""Two runs' cases matched up, and the totals over the pairs. Memory does not grow with the runs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from vigilo.model.comparison import CaseOutcome, ChangedCase, Difference, UnpairedCase, UnpairedCause
from vigilo.model.run import CaseFilter
from vigilo.policy.selection import admits
from vigilo.policy.summary import MAX_TAGS

MAX_LISTED = 200

Item = TypeVar("Item")
OnPair: TypeAlias = Callable[[CaseOutcome, CaseOutcome], None]
"""Is told of every pair, the baseline's side first."""


class Earliest(Generic[Item]):
    """Counts all that it is given, and keeps the items of lowest position."""

    def __init__(self) -> None:
        self.count = 0
        self._kept: list[tuple[int, int, Item]] = []

    def add(self, position: int, item: Item) -> None:
        self.count += 1
        self._kept.append((position, self.count, item))
        if len(self._kept) > 2 * MAX_LISTED:
            self._kept = sorted(self._kept)[:MAX_LISTED]

    def items(self) -> list[Item]:
        return [item for _, _, item in sorted(self._kept)[:MAX_LISTED]]


@dataclass(slots=True)
class Sums:
    """One figure summed over the same cases on both sides."""

    cases: int = 0
    baseline: float = 0.0
    run: float = 0.0

    def add(self, baseline: float, run: float) -> None:
        self.cases += 1
        self.baseline += baseline
        self.run += run

    def difference(self, out_of: int = 1) -> Difference:
        whole = self.cases * out_of
        change = (self.run - self.baseline) / whole
        return Difference(
            case_count=self.cases, baseline=self.baseline / whole, run=self.run / whole, difference=change
        )


class Pairing:
    """Both runs' outcomes must be sorted by case id."""

    def __init__(
        self,
        baseline: Iterable[CaseOutcome],
        run: Iterable[CaseOutcome],
        trials: int,
        case_filter: CaseFilter | None,
        on_pair: OnPair | None = None,
    ) -> None:
        self.trials = trials
        self._on_pair = on_pair
        self.passes = Sums()
        self.cases_by_change: Counter[int] = Counter()
        """How many pairs gained each number of passes. A loss is negative."""
        self.both_pass_count = 0
        self.errored_count = 0
        """Pairs with an error in the run. They stay paired and count as not passed, so errors cannot hide a drop."""
        self.newly_failing: Earliest[ChangedCase] = Earliest()
        self.newly_passing: Earliest[ChangedCase] = Earliest()
        self.unpaired: defaultdict[str, Earliest[UnpairedCase]] = defaultdict(Earliest)
        self.by_tag: defaultdict[str, Sums] = defaultdict(Sums)
        self.by_dimension: defaultdict[str, Sums] = defaultdict(Sums)

        for before, after in _side_by_side(baseline, run):
            if before and after:
                self._match(before, after)
            elif after:
                self._leave_out(after, "added")
            elif before and (
                not case_filter or admits(case_filter, before.case_id, before.case_name, before.tag_digests)
            ):
                self._leave_out(before, "removed")

    @property
    def baseline_case_count(self) -> int:
        """Within the run's filter."""
        return self.passes.cases + sum(cases.count for cause, cases in self.unpaired.items() if cause != "added")

    def _match(self, before: CaseOutcome, after: CaseOutcome) -> None:
        if before.case_hash != after.case_hash:
            self._leave_out(after, "case_changed")
        elif before.plan_hash != after.plan_hash:
            self._leave_out(after, "plan_changed")
        elif before.errored:
            self._leave_out(after, "baseline_error")
        else:
            self._pair(before, after)

    def _leave_out(self, case: CaseOutcome, cause: UnpairedCause) -> None:
        unpaired = UnpairedCase(case_id=case.case_id, case_name=case.case_name, cause=cause)
        self.unpaired[cause].add(case.position, unpaired)

    def _pair(self, before: CaseOutcome, after: CaseOutcome) -> None:
        if self._on_pair:
            self._on_pair(before, after)
        change = after.passes - before.passes
        self.passes.add(before.passes, after.passes)
        self.cases_by_change[change] += 1
        self.both_pass_count += before.passes == after.passes == self.trials
        self.errored_count += after.errored
        if abs(change) == self.trials:
            (self.newly_passing if change > 0 else self.newly_failing).add(after.position, _changed(before, after))
        # The run's own tags, so that a baseline cannot bring back what the run redacted.
        for tag in dict.fromkeys(after.tags):
            if tag in self.by_tag or len(self.by_tag) < MAX_TAGS:
                self.by_tag[tag].add(before.passes, after.passes)
        for name, score in after.dimension_scores.items():
            if name in before.dimension_scores:
                self.by_dimension[name].add(before.dimension_scores[name], score)


def _side_by_side(
    baseline: Iterable[CaseOutcome], run: Iterable[CaseOutcome]
) -> Iterator[tuple[CaseOutcome | None, CaseOutcome | None]]:
    remaining = iter(baseline)
    before = next(remaining, None)
    for after in run:
        while before and before.case_id < after.case_id:
            yield before, None
            before = next(remaining, None)
        if before and before.case_id == after.case_id:
            yield before, after
            before = next(remaining, None)
        else:
            yield None, after
    while before:
        yield before, None
        before = next(remaining, None)


def _changed(before: CaseOutcome, after: CaseOutcome) -> ChangedCase:
    return ChangedCase(
        case_id=after.case_id,
        case_name=after.case_name,
        position=after.position,
        baseline_passes=before.passes,
        passes=after.passes,
        cause=after.cause or before.cause,
        baseline_reply=before.reply_preview,
        reply=after.reply_preview,
    )
