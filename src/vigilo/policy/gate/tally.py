"""Totals over a run, or a slice of one, gathered in one pass.

An execution with an error, or no verdict, has not passed and scores 0. Every list has a cap, so memory barely grows
with the run. A known failure is left out of pass rates, scores and blocking failures, and counts in all the rest.
"""

from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from itertools import groupby, pairwise
from operator import attrgetter

from vigilo.model.execution import ExecutionFacts
from vigilo.model.run import Cause, FlakyCase, Latency, Summary, TagScore, Tokens
from vigilo.policy.statistics import nearest_rank, pass_all_each_k, wilson_interval

MAX_TAGS = 500
"""A run lists this many tags, and keeps those with the lowest pass rates."""
MAX_TAGS_TRACKED = 20_000
MAX_FLAKY_CASES = 200
MAX_CAUSES = 50
MAX_CAUSES_TRACKED = 5_000
EXAMPLES_PER_CAUSE = 5
OTHER_CAUSES = "other causes"
HISTOGRAM_BINS = 20


class Tally:
    """The totals that a rule's thresholds need, over the cases that are added to it."""

    def __init__(self, trials: int, *, keeps_times: bool) -> None:
        self.trials = trials
        self.reply_count = 0
        self.excused_count = 0
        self.weakest_case: tuple[int, str] | None = None
        """The fewest passes of any case, and the first case that had so few."""
        self.failed_attempt_count = 0
        self.cases_by_passes: defaultdict[int, int] = defaultdict(int)
        self.dimension_counts: defaultdict[str, int] = defaultdict(int)
        self.latencies = array("d")
        self.first_token_times = array("d")
        """With `keeps_times`, each of these two has the replies' measures. They are all that grows with the run."""
        self.unpriced_count = 0
        self._keeps_times = keeps_times
        self._dimension_totals: defaultdict[str, float] = defaultdict(float)
        self._score = 0.0
        self._cost = 0.0

    def add(self, case: list[ExecutionFacts], passes: int, score: float) -> None:
        """Counts one case's trials. `passes` and `score` are what `passes_and_score` gives for them."""
        self.cases_by_passes[passes] += 1
        self._score += score
        if self.weakest_case is None or passes < self.weakest_case[0]:
            self.weakest_case = passes, case[0].case_name or case[0].case_id
        for fact in case:
            for name, dimension_score in counted_dimensions(fact).items():
                self._dimension_totals[name] += dimension_score
                self.dimension_counts[name] += 1
        self._add_calls(case)

    def add_excused(self, case: list[ExecutionFacts]) -> None:
        self.excused_count += 1
        self._add_calls(case)

    def _add_calls(self, case: list[ExecutionFacts]) -> None:
        for fact in case:
            self.failed_attempt_count += fact.failed_attempt_count
            self.reply_count += fact.has_reply
            if self._keeps_times and fact.latency_ms is not None:
                self.latencies.append(fact.latency_ms)
            if self._keeps_times and fact.first_token_ms is not None:
                self.first_token_times.append(fact.first_token_ms)
            cost, judge_cost, user_cost = fact.usage.cost, fact.judge_usage.cost, fact.simulated_user_usage.cost
            if cost is not None and judge_cost is not None and user_cost is not None:
                self._cost += cost + judge_cost + user_cost
            elif fact.verdict is not None:
                self.unpriced_count += 1

    def expect(self, execution_count: int) -> None:
        """Counts the cases that never arrived as not passed, so that the denominator cannot shrink."""
        if (missing := execution_count // self.trials - self.case_count - self.excused_count) > 0:
            self.cases_by_passes[0] += missing

    @property
    def case_count(self) -> int:
        return sum(self.cases_by_passes.values())

    @property
    def execution_count(self) -> int:
        return self.case_count * self.trials

    @property
    def covered_count(self) -> int:
        """The executions, those of known failures included."""
        return (self.case_count + self.excused_count) * self.trials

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


@dataclass(slots=True)
class _TagTotals:
    cases: int = 0
    passes: int = 0
    score: float = 0.0


class RunTally(Tally):
    """The tally of a whole run, with what only the whole run reports."""

    def __init__(self, trials: int) -> None:
        super().__init__(trials, keeps_times=True)
        self.verdicts: Counter[str | None] = Counter()
        self.blocked_count = 0
        self.never_called_count = 0
        self.partly_checked_count = 0
        """Executions that passed or failed despite an evaluator's error."""
        self._evaluator_errors = 0
        self._tokens = Tokens()
        self._tags: dict[str, _TagTotals] = {}
        self._causes: dict[tuple[str, str], Cause] = {}
        self._flaky: list[FlakyCase] = []

    def add(self, case: list[ExecutionFacts], passes: int, score: float) -> None:
        Tally.add(self, case, passes, score)
        for fact in case:
            if fact.verdict in ("failed", "error"):
                self.blocked_count += fact.failed_by_blocking
            if fact.verdict == "failed":
                self._add_cause(fact, "failed")
        first = case[0]
        for tag in dict.fromkeys(first.tags):
            if (totals := self._tags.get(tag)) is None:
                if not has_room_for_tag(len(self._tags), is_bad_news=passes < self.trials):
                    continue
                totals = self._tags[tag] = _TagTotals()
            totals.cases += 1
            totals.passes += passes
            totals.score += score
        if 0 < passes < self.trials and len(self._flaky) < MAX_FLAKY_CASES:
            self._flaky.append(FlakyCase(case_id=first.case_id, case_name=first.case_name, passes=passes))

    def _add_calls(self, case: list[ExecutionFacts]) -> None:
        Tally._add_calls(self, case)
        for fact in case:
            self.verdicts[fact.verdict] += 1
            self._add_tokens(fact)
            if fact.evaluator_error_count:
                self._evaluator_errors += fact.evaluator_error_count
                self.partly_checked_count += fact.verdict != "error"
            if fact.verdict in ("failed", "error"):
                self.never_called_count += not fact.was_attempted
            if fact.verdict == "error":
                self._add_cause(fact, "error")

    def _add_tokens(self, fact: ExecutionFacts) -> None:
        tokens, usage, judges, user = self._tokens, fact.usage, fact.judge_usage, fact.simulated_user_usage
        # An execution with no reply, or no judge, has zeros that nobody reported.
        if usage.input_tokens is not None and (fact.has_reply or usage.input_tokens):
            tokens.input_tokens = (tokens.input_tokens or 0) + usage.input_tokens
        if usage.output_tokens is not None and (fact.has_reply or usage.output_tokens):
            tokens.output_tokens = (tokens.output_tokens or 0) + usage.output_tokens
        if judges.input_tokens:
            tokens.judge_input_tokens = (tokens.judge_input_tokens or 0) + judges.input_tokens
        if judges.output_tokens:
            tokens.judge_output_tokens = (tokens.judge_output_tokens or 0) + judges.output_tokens
        if user.input_tokens:
            tokens.simulated_user_input_tokens = (tokens.simulated_user_input_tokens or 0) + user.input_tokens
        if user.output_tokens:
            tokens.simulated_user_output_tokens = (tokens.simulated_user_output_tokens or 0) + user.output_tokens

    def _add_cause(self, fact: ExecutionFacts, verdict: str) -> None:
        cause = self._causes.get((fact.cause or OTHER_CAUSES, verdict))
        if cause is None:
            has_room = len(self._causes) < MAX_CAUSES_TRACKED
            cause = _entry(self._causes, fact.cause if fact.cause and has_room else OTHER_CAUSES, verdict)
        cause.count += 1
        shown = cause.positions
        if len(shown) < EXAMPLES_PER_CAUSE and (not shown or shown[-1] // self.trials != fact.position // self.trials):
            shown.append(fact.position)

    def summary(self) -> Summary:
        worst_tags = nsmallest(MAX_TAGS, self._tags, key=lambda tag: self._tags[tag].passes / self._tags[tag].cases)
        summary = Summary(
            pass_rate=self.pass_rate,
            pass_rate_interval=self.pass_rate_interval,
            mean_score=self.mean_score,
            dimension_scores=self.dimension_scores,
            tag_scores={tag: self._tag_score(self._tags[tag]) for tag in sorted(worst_tags)},
            evaluator_error_count=self._evaluator_errors,
            causes=_commonest(list(self._causes.values())),
            latency_ms=_distribution(self.latencies),
            first_token_ms=_distribution(self.first_token_times),
            tokens=self._tokens,
            cost=self.cost,
        )
        if self.trials > 1 and self.case_count:
            counts, trials = self.cases_by_passes, self.trials
            fail_all = pass_all_each_k({trials - passes: cases for passes, cases in counts.items()}, trials)
            summary.pass_at_k = {str(k): 1 - chance for k, chance in enumerate(fail_all, 1)}
            summary.pass_all_k = {str(k): chance for k, chance in enumerate(pass_all_each_k(counts, trials), 1)}
            summary.flaky_case_count = sum(cases for passes, cases in counts.items() if 0 < passes < self.trials)
            summary.flaky_cases = self._flaky
        return summary

    def _tag_score(self, totals: _TagTotals) -> TagScore:
        count = totals.cases * self.trials
        return TagScore(execution_count=count, pass_rate=totals.passes / count, mean_score=totals.score / count)


def by_case(facts: Iterable[ExecutionFacts]) -> Iterator[list[ExecutionFacts]]:
    """Groups a stream that has each case's trials side by side."""
    return (list(trials) for _, trials in groupby(facts, attrgetter("case_id")))


def passes_and_score(case: Sequence[ExecutionFacts]) -> tuple[int, float]:
    """Gives the number of the case's trials that passed, and the sum of their scores."""
    passes, score = 0, 0.0
    for fact in case:
        if fact.verdict in ("passed", "failed"):
            passes += fact.verdict == "passed"
            score += fact.aggregate_score or 0.0
    return passes, score


def counted_dimensions(fact: ExecutionFacts) -> dict[str, float]:
    """The dimension scores as averages count them: one lost to an error is 0, and one that was skipped is absent."""
    if fact.verdict in (None, "error"):
        return dict.fromkeys(fact.dimensions, 0.0)
    if fact.evaluator_error_count:
        return dict.fromkeys(fact.dimensions, 0.0) | fact.dimension_scores
    return fact.dimension_scores


def has_room_for_tag(tracked_count: int, *, is_bad_news: bool) -> bool:
    """Memory is bounded, so in a dataset with a tag for every case the last of the room is kept for failures."""
    return tracked_count < MAX_TAGS_TRACKED * (2 if is_bad_news else 1)


def _entry(causes: dict[tuple[str, str], Cause], text: str, verdict: str) -> Cause:
    return causes.setdefault((text, verdict), Cause(cause=text, verdict=verdict, count=0, positions=[]))


def _commonest(causes: list[Cause]) -> list[Cause]:
    """The rare ones are counted together at the end, so the counts still add up."""
    named: list[Cause] = []
    others: dict[tuple[str, str], Cause] = {}
    for cause in sorted(causes, key=lambda each: (-each.count, each.positions[0])):
        if len(named) < MAX_CAUSES and cause.cause != OTHER_CAUSES:
            named.append(cause)
            continue
        other = _entry(others, OTHER_CAUSES, cause.verdict)
        other.count += cause.count
        other.positions = sorted(other.positions + cause.positions)[:EXAMPLES_PER_CAUSE]
    return [*named, *others.values()]


def _distribution(times: Iterable[float]) -> Latency | None:
    if not (ordered := sorted(times)):
        return None
    low, high = ordered[0], ordered[-1]
    bins = min(HISTOGRAM_BINS, len(ordered)) if high > low else 1
    edges = [low + (high - low) * step / bins for step in range(bins)]
    starts = [(edge, bisect_left(ordered, edge)) for edge in edges]
    histogram = [
        (left, right, end - start) for (left, start), (right, end) in pairwise([*starts, (high, len(ordered))])
    ]
    p50, p95, p99 = (nearest_rank(ordered, percentile) for percentile in (50, 95, 99))
    return Latency(p50=p50, p95=p95, p99=p99, max=high, histogram=histogram)
