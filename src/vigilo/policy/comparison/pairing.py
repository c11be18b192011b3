"""Which case of a run is which case of its baseline, and the totals over the pairs.

Memory grows only with the replies' latencies, and with the cases that only one of the runs has.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from vigilo.model.comparison import CaseOutcome, ChangedCase, MeanChange, UnpairedCase, UnpairedCause
from vigilo.model.run import CaseFilter
from vigilo.policy.comparison.expense import Expense
from vigilo.policy.gate.known_failures import KnownFailures
from vigilo.policy.gate.tally import has_room_for_tag
from vigilo.policy.selection import Selection, has_derived_id

Match: TypeAlias = tuple[CaseOutcome | None, CaseOutcome | None]
"""The baseline's side, and the run's. One of them may be missing."""

# Cases that ask the same thing go to their closest likeness first.
_LIKENESSES: tuple[Callable[[CaseOutcome], Hashable], ...] = (
    lambda case: (case.digests, case.plan_hash),
    lambda case: case.digests and case.digests.expected,
    lambda case: None,
)

MAX_LISTED = 200

Item = TypeVar("Item")
PassCounts: TypeAlias = Counter[tuple[int, int]]
"""How many cases passed so many trials in the baseline, and so many in the run."""
OnPair: TypeAlias = Callable[[CaseOutcome, CaseOutcome], None]
"""It is called with every pair, the baseline's side first."""


class Sorter(Protocol):
    """Holds any number of matches, and gives them back in order of key."""

    def __setitem__(self, key: str, item: Match) -> None: ...

    def __iter__(self) -> Iterator[Match]: ...


def matches(baseline: Iterable[CaseOutcome], run: Iterable[CaseOutcome], sorter: Sorter) -> Iterator[Match]:
    """Gives every case of either run once, with its counterpart if it has one.

    Both sides must be sorted by case id, and `sorter` must be empty.
    """
    for before, after in _by_id(baseline, run):
        case = before or after
        assert case is not None
        if (before and after) or case.digests is None or not _has_derived_id(case):
            yield before, after
        else:
            # Any edit changes an id that was derived from content, so such a case is known by what it asks.
            sorter[f"{case.digests.asked} {before is None} {case.position:012}"] = before, after
    for _, alike in groupby(sorter, _asked):
        yield from _by_content(list(alike))


def _by_id(baseline: Iterable[CaseOutcome], run: Iterable[CaseOutcome]) -> Iterator[Match]:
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


def _has_derived_id(case: CaseOutcome) -> bool:
    return has_derived_id(case.case_id, case.case_name)


def asks_the_same(before: CaseOutcome, after: CaseOutcome) -> bool:
    """Whether a reply to one of the cases is a reply to the other."""
    return before.case_hash == after.case_hash or bool(
        before.digests and after.digests and before.digests.asked == after.digests.asked
    )


def can_be_rescored(before: CaseOutcome, after: CaseOutcome, trials: int) -> bool:
    return len(before.latencies) == trials and asks_the_same(before, after)


def pairs_as_it_is(before: CaseOutcome, after: CaseOutcome) -> bool:
    return _why_unpaired(before, after) is None


def as_if_rescored(match: Match, trials: int) -> Match:
    """Gives the match as it will be once the baseline's replies are held to the run's checks, verdicts aside."""
    before, after = match
    if before and after and can_be_rescored(before, after, trials):
        return after._replace(errored=False, cost=before.cost, latencies=before.latencies), after
    return match


def _asked(match: Match) -> str | None:
    case = match[0] or match[1]
    return case.digests.asked if case and case.digests else None


def _by_content(alike: list[Match]) -> Iterator[Match]:
    olds = [before for before, _ in alike if before]
    news = [after for _, after in alike if after]
    for likeness in _LIKENESSES:
        waiting: defaultdict[Hashable, deque[CaseOutcome]] = defaultdict(deque)
        for before in olds:
            waiting[likeness(before)].append(before)
        unmatched = []
        for after in news:
            if candidates := waiting[likeness(after)]:
                yield candidates.popleft(), after
            else:
                unmatched.append(after)
        olds, news = [before for rest in waiting.values() for before in rest], unmatched
    yield from ((before, None) for before in olds)
    yield from ((None, after) for after in news)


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

    def difference(self, out_of: int = 1) -> MeanChange:
        whole = self.cases * out_of
        change = (self.run - self.baseline) / whole
        return MeanChange(
            case_count=self.cases, baseline=self.baseline / whole, run=self.run / whole, difference=change
        )


class _Lone(NamedTuple):
    expected: str
    passes: int
    position: int


class _Renames:
    """Finds the cases that may have broken while their id was changed: one is removed, and another asks the same."""

    def __init__(self, trials: int) -> None:
        self._trials = trials
        self._removed: defaultdict[str, list[_Lone]] = defaultdict(list)
        self._added: list[tuple[str, _Lone, UnpairedCase]] = []

    def note_removed(self, case: CaseOutcome) -> None:
        if case.digests and case.passes:
            self._removed[case.digests.asked].append(_Lone(case.digests.expected, case.passes, case.position))

    def note_added(self, case: CaseOutcome, unpaired: UnpairedCase) -> None:
        if case.digests and case.passes < self._trials:
            self._added.append((case.digests.asked, _Lone(case.digests.expected, case.passes, case.position), unpaired))

    def found(self) -> Iterator[tuple[_Lone, _Lone, UnpairedCase]]:
        for asked, new, unpaired in self._added:
            if olds := self._removed.get(asked):
                yield olds.pop(), new, unpaired


class Pairing:
    """Sorts matches into pairs and unpaired cases, and totals them.

    `case_filter` is the run's filter, and `baseline_filter` the baseline's. `dataset_keys` has the id and the `asked`
    digest of each case of the run's dataset, before its filter. It is empty if that dataset is not known, and is read
    only if the filter may have dropped a case of the baseline. `known` are the run's known failures.
    """

    def __init__(
        self,
        matches: Iterable[Match],
        trials: int,
        case_filter: CaseFilter | None,
        baseline_filter: CaseFilter | None,
        on_pair: OnPair | None = None,
        dataset_keys: Iterable[str] = (),
        known: KnownFailures | None = None,
    ) -> None:
        self.trials = trials
        self._on_pair = on_pair
        self.pairs: PassCounts = Counter()
        self.doubtful: PassCounts = Counter()
        """At their worst, the cases that only their labels or ids, a filter or a failed rescore kept from a pair."""
        self.errored_count = 0
        """Pairs with an error in the run. They stay paired and count as not passed, so errors cannot hide a drop."""
        self.filtered_out_count = 0
        """The baseline's cases that are outside the run's filter. They are neither pairs nor unpaired."""
        self.newly_failing: Earliest[ChangedCase] = Earliest()
        self.newly_passing: Earliest[ChangedCase] = Earliest()
        self.fewer_trials: Earliest[ChangedCase] = Earliest()
        self.more_trials: Earliest[ChangedCase] = Earliest()
        self.unpaired: defaultdict[str, Earliest[UnpairedCase]] = defaultdict(Earliest)
        self.unpaired_failing: Earliest[UnpairedCase] = Earliest()
        self.by_tag: defaultdict[str, Sums] = defaultdict(Sums)
        self.by_dimension: defaultdict[str, Sums] = defaultdict(Sums)
        self.baseline_expense, self.expense = Expense(), Expense()
        self.known_failure_count = 0
        self.broken_known_failures: Earliest[ChangedCase] = Earliest()

        missing: list[tuple[str | None, int]] = []
        renames = _Renames(trials)
        selected, baseline_selected = (Selection(each or CaseFilter()) for each in (case_filter, baseline_filter))
        for before, after in matches:
            if known and (case := after or before) and known.excuses(case.case_id, case.case_name):
                self._excuse(before, after)
            elif before and after:
                self._match(before, after)
            elif after and baseline_selected.may_have_left_out(case_filter, *_names(after)):
                self._leave_out(after, "baseline_filtered")
                self.doubtful[trials, after.passes] += 1
            elif after:
                renames.note_added(after, self._leave_out(after, "added"))
            elif before and not selected.admits(*_names(before)):
                self.filtered_out_count += 1
            elif before:
                self._leave_out(before, "removed")
                renames.note_removed(before)
                if case_filter and not before.errored and _depends_on_tags(case_filter, before):
                    missing.append((dataset_key(before), before.passes))
        # A case that was retagged out of the filter was not run, so it may have failed every trial.
        self.doubtful.update((passes, 0) for passes in _not_deleted(missing, dataset_keys))
        for old, new, unpaired in renames.found():
            if old.passes - new.passes == trials:
                self.unpaired_failing.add(new.position, unpaired)
            if old.expected == new.expected:
                self.doubtful[max(old.passes, new.passes), new.passes] += 1

    def count_unpaired(self, *, but: Collection[str]) -> int:
        return sum(cases.count for cause, cases in self.unpaired.items() if cause not in but)

    def _match(self, before: CaseOutcome, after: CaseOutcome) -> None:
        if (cause := _why_unpaired(before, after)) is None:
            self._pair(before, after)
            return
        unpaired = self._leave_out(after, cause)
        if before.passes - after.passes == self.trials:
            self.unpaired_failing.add(after.position, unpaired)
        if before.failed_rescore:
            self.doubtful[self.trials, after.passes] += 1
        elif _only_labels_differ(before, after) and not before.errored:
            self.doubtful[max(before.passes, after.passes), after.passes] += 1

    def _excuse(self, before: CaseOutcome | None, after: CaseOutcome | None) -> None:
        self.known_failure_count += after is not None
        if not (before and after):
            return
        if before.passes - after.passes == self.trials:
            self.broken_known_failures.add(after.position, _changed(before, after))
        if pairs_as_it_is(before, after):
            self._add_expense(before, after)

    def _add_expense(self, before: CaseOutcome, after: CaseOutcome) -> None:
        for expense, case in ((self.baseline_expense, before), (self.expense, after)):
            expense.add_latencies(case, self.trials)
            # A call that got no reply is cheap, and would hide what the others cost.
            if len(after.latencies) == self.trials:
                expense.add_cost(case)

    def _leave_out(self, case: CaseOutcome, cause: UnpairedCause) -> UnpairedCase:
        unpaired = UnpairedCase(case_id=case.case_id, case_name=case.case_name, cause=cause)
        self.unpaired[cause].add(case.position, unpaired)
        return unpaired

    def _pair(self, before: CaseOutcome, after: CaseOutcome) -> None:
        if self._on_pair:
            self._on_pair(before, after)
        change = after.passes - before.passes
        self.pairs[before.passes, after.passes] += 1
        self.errored_count += after.errored
        self._add_expense(before, after)
        if abs(change) == self.trials:
            (self.newly_passing if change > 0 else self.newly_failing).add(after.position, _changed(before, after))
        elif change:
            (self.more_trials if change > 0 else self.fewer_trials).add(after.position, _changed(before, after))
        # The run's own tags, so that a baseline cannot bring back what the run redacted.
        for tag in dict.fromkeys(after.tags):
            if tag in self.by_tag or has_room_for_tag(len(self.by_tag), is_bad_news=change < 0):
                self.by_tag[tag].add(before.passes, after.passes)
        for name, score in after.dimension_scores.items():
            if name in before.dimension_scores:
                self.by_dimension[name].add(before.dimension_scores[name], score)


def _depends_on_tags(case_filter: CaseFilter, case: CaseOutcome) -> bool:
    """A sample is drawn by id, and an id that is derived from a case's content changes with its tags."""
    return bool(case_filter.tags or (case_filter.sample_cutoff and _has_derived_id(case)))


def dataset_key(case: CaseOutcome) -> str | None:
    """Gives what a case is still known by after its tags are edited, or None if that was redacted."""
    if not _has_derived_id(case):
        return case.case_id
    return case.digests.asked if case.digests else None


def _not_deleted(missing: list[tuple[str | None, int]], dataset_keys: Iterable[str]) -> list[int]:
    """Takes cases as their keys and passes, and gives the passes of those that may still be in the dataset."""
    deleted = {key for key, _ in missing if key}
    is_known = False
    for key in dataset_keys if deleted else ():
        is_known = True
        deleted.discard(key)
    return [passes for key, passes in missing if not (is_known and key in deleted)]


def _names(case: CaseOutcome) -> tuple[str, str | None, list[str]]:
    return case.case_id, case.case_name, case.tag_digests


def _why_unpaired(before: CaseOutcome, after: CaseOutcome) -> UnpairedCause | None:
    is_same_case = before.case_hash == after.case_hash
    if not (is_same_case or _only_labels_differ(before, after)):
        return "case_changed"
    if before.plan_hash != after.plan_hash:
        return "plan_changed"
    if not is_same_case and before.digests != after.digests:
        return "case_changed"
    return "baseline_error" if before.errored else None


def _only_labels_differ(before: CaseOutcome, after: CaseOutcome) -> bool:
    """The case was edited, and still asks and expects the same."""
    if before.case_hash == after.case_hash or before.digests is None or after.digests is None:
        return False
    return before.digests.expected == after.digests.expected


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
        baseline_position=before.position,
        baseline_cause=before.cause,
    )
