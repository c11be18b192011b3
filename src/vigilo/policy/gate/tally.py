"""Running totals over a slice of a run. An execution with an error, or no verdict, has not passed and scores 0."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from vigilo.model.execution import ExecutionFacts
from vigilo.policy.statistics import wilson_interval

MAX_TAGS = 500
"""A run lists this many, the worst first to be kept."""
MAX_TAGS_TRACKED = 20_000


def has_room_for_tag(tracked_count: int, *, is_bad_news: bool) -> bool:
    """Memory is bounded, so in a dataset with a tag for every case the last of the room is kept for failures."""
    return tracked_count < MAX_TAGS_TRACKED * (2 if is_bad_news else 1)


def by_case(facts: Iterable[ExecutionFacts]) -> Iterator[list[ExecutionFacts]]:
    """Each case's trials, from a stream that has them side by side."""
    return (list(trials) for _, trials in groupby(facts, attrgetter("case_id")))


def counted_dimensions(fact: ExecutionFacts) -> dict[str, float]:
    """The dimension scores as averages count them: one lost to an error is 0, and one that was skipped is absent."""
    if fact.verdict in (None, "error"):
        return dict.fromkeys(fact.dimensions, 0.0)
    if fact.evaluator_error_count:
        return dict.fromkeys(fact.dimensions, 0.0) | fact.dimension_scores
    return fact.dimension_scores


def passes_and_score(case: list[ExecutionFacts]) -> tuple[int, float]:
    """Both summed over the case's trials."""
    passes, score = 0, 0.0
    for fact in case:
        if fact.verdict in ("passed", "failed"):
            passes += fact.verdict == "passed"
            score += fact.aggregate_score or 0.0
    return passes, score


class Tally:
    def __init__(self, trials: int, *, keeps_latencies: bool) -> None:
        self.trials = trials
        self.reply_count = 0
        self.failed_attempt_count = 0
        self.cases_by_passes: defaultdict[int, int] = defaultdict(int)
        self.dimension_counts: defaultdict[str, int] = defaultdict(int)
        self.latencies = array("d")
        """One for each reply, if asked for: they are all that grows with the run."""
        self.unpriced_count = 0
        self._keeps_latencies = keeps_latencies
        self._dimension_totals: defaultdict[str, float] = defaultdict(float)
        self._score = 0.0
        self._cost = 0.0

    def add(self, case: list[ExecutionFacts], passes: int, score: float) -> None:
        self.cases_by_passes[passes] += 1
        self._score += score
        for fact in case:
            for name, dimension_score in counted_dimensions(fact).items():
                self._dimension_totals[name] += dimension_score
                self.dimension_counts[name] += 1
            self.failed_attempt_count += fact.failed_attempt_count
            if fact.latency_ms is not None:
                self.reply_count += 1
                if self._keeps_latencies:
                    self.latencies.append(fact.latency_ms)
            cost, judge_cost = fact.usage.cost, fact.judge_usage.cost
            if cost is not None and judge_cost is not None:
                self._cost += cost + judge_cost
            elif fact.verdict is not None:
                self.unpriced_count += 1

    def expect(self, execution_count: int) -> None:
        """Counts the cases that never arrived as not passed, so that the denominator cannot shrink."""
        if (missing := execution_count // self.trials - self.case_count) > 0:
            self.cases_by_passes[0] += missing

    @property
    def case_count(self) -> int:
        return sum(self.cases_by_passes.values())

    @property
    def execution_count(self) -> int:
        return self.case_count * self.trials

    @property
    def passed_count(self) -> int:
        return sum(passes * cases for passes, cases in self.cases_by_passes.items())

    @property
    def pass_rate(self) -> float | None:
        return self.passed_count / self.execution_count if self.case_count else None

    @property
    def pass_rate_interval(self) -> list[float] | None:
        # Trials of one case tend to agree, so it is the cases that count as evidence.
        return None if self.pass_rate is None else list(wilson_interval(self.pass_rate, self.case_count))

    @property
    def mean_score(self) -> float | None:
        return self._score / self.execution_count if self.case_count else None

    @property
    def dimension_scores(self) -> dict[str, float]:
        return {name: total / self.dimension_counts[name] for name, total in self._dimension_totals.items()}

    @property
    def cost(self) -> float | None:
        return self._cost if self.reply_count and not self.unpriced_count else None
