"""Whether a gate is bound to fail, from the cases that have ended so far.

Each threshold becomes a limit on a total over cases. Once the total passes it, the failure is certain. Before that, a
betting test for sampling without replacement (Waudby-Smith and Ramdas, 2020) may show that it will.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from vigilo.model.execution import ExecutionFacts
from vigilo.model.finding import FLOAT_NOISE, reaches
from vigilo.model.profile import BaselinePolicy, Gate, Rule
from vigilo.policy.comparison.significance import mcnemar_p
from vigilo.policy.gate.known_failures import KnownFailures
from vigilo.policy.gate.rules import policy_of, thresholds
from vigilo.policy.gate.tally import counted_dimensions, passes_and_score
from vigilo.policy.statistics import pass_all_k, pass_at_k

ALPHA = 0.01
"""At most this share of the runs that would pass are stopped."""
BETS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)

Trials: TypeAlias = Sequence[ExecutionFacts]
_WHOLE_RUN = ""


class EarlyFailure(NamedTuple):
    rule_id: str
    certain: bool


@dataclass(slots=True, eq=False)
class _Limit:
    """The rule fails if `measure`, which is never negative, adds up to more than `most` over its cases."""

    rule_id: str
    measure: Callable[[Trials], float | None]
    """It gives None for a case that the limit does not cover."""
    most: float
    tested_count: int = 0
    """The number of its cases, if their measures lie from 0 to 1 and do not depend on when they run. Otherwise 0."""
    total: float = 0.0
    drawn_total: float = 0.0
    drawn_count: int = 0
    wealth: list[float] = field(default_factory=lambda: [1.0] * len(BETS))

    def bet_on(self, value: float) -> float:
        """Takes the next measure in drawn order, and gives the evidence so far that the total is too high."""
        mean = min(max((self.most - self.drawn_total) / (self.tested_count - self.drawn_count), 1e-12), 1.0)
        self.wealth = [each * (1 + bet * (value / mean - 1)) for each, bet in zip(self.wealth, BETS, strict=True)]
        self.drawn_total += value
        self.drawn_count += 1
        return sum(self.wealth) / len(BETS)


class GateForecast:
    """Foresees a gate's failure. It is given each case as its last trial ends, in any order.

    `cases` are all that the run covers, ended or not, and `draw` has their numbers in the random order in which they
    start. `baseline_passes` has the passes of each paired case in the baseline, by number, if there is a baseline.
    """

    def __init__(
        self,
        gate: Gate | None,
        known: KnownFailures,
        trials: int,
        cases: Iterable[Trials],
        draw: Iterable[int],
        baseline_passes: Mapping[int, int] | None = None,
    ) -> None:
        self._trials, self._known = trials, known
        self._covered: Counter[str] = Counter()
        self._rated: Counter[str] = Counter()
        for case in cases:
            self._covered.update(slices := (_WHOLE_RUN, *case[0].rule_ids))
            self._rated.update(() if self._is_excused(case) else slices)
        self._limits = list(self._of_gate(gate))
        if baseline_passes:
            self._limits.append(_of_baseline(policy_of(gate), baseline_passes, trials))
        self._evidence_needed = sum(bool(limit.tested_count) for limit in self._limits) / ALPHA
        self._draw = iter(draw)
        self._next = next(self._draw, None)
        self._waiting: dict[int, list[tuple[_Limit, float]]] = {}
        self.failure = self._certain_failure()
        """Once this is set, it stays."""

    def add(self, case: Trials) -> None:
        measures = [(limit, value) for limit in self._limits if (value := limit.measure(case)) is not None]
        for limit, value in measures:
            limit.total += value
        # Errors come in bursts, so they are no random sample of the run. Here they count in its favour.
        has_error = any(fact.verdict == "error" for fact in case)
        tested = [(limit, 0.0 if has_error else value) for limit, value in measures if limit.tested_count]
        self._waiting[case[0].position // self._trials] = tested
        self.failure = self.failure or self._certain_failure() or self._likely_failure()

    def _certain_failure(self) -> EarlyFailure | None:
        return next((EarlyFailure(each.rule_id, True) for each in self._limits if each.total > each.most), None)

    def _likely_failure(self) -> EarlyFailure | None:
        """Cases count in drawn order. In order of completion, quick ones would stand for the rest."""
        while self._next in self._waiting:
            assert self._next is not None
            for limit, value in self._waiting.pop(self._next):
                if limit.bet_on(value) >= self._evidence_needed:
                    return EarlyFailure(limit.rule_id, False)
            self._next = next(self._draw, None)
        return None

    def _is_excused(self, case: Trials) -> bool:
        return self._known.excuses(case[0].case_id, case[0].case_name)

    def _of_gate(self, gate: Gate | None) -> Iterator[_Limit]:
        """Errors come first, since they outrank the rest."""
        limits = gate or Gate()

        def errors(case: Trials) -> float:
            return sum(fact.verdict == "error" or bool(gate and fact.evaluator_error_count) for fact in case)

        executions = self._covered[_WHOLE_RUN] * self._trials
        yield _Limit("max_error_rate", errors, executions * (limits.max_error_rate + FLOAT_NOISE))
        yield self._floor("min_pass_rate", _WHOLE_RUN, _pass_rate, limits.min_pass_rate)
        if gate and (rated := self._rated[_WHOLE_RUN] * self._trials):
            yield self._floor("max_blocking_failures", _WHOLE_RUN, _unblocked, 1 - gate.max_blocking_failures / rated)
        for rule in limits.rules:
            for metric, required in thresholds(rule).items():
                if metric == "min_case_pass_rate" or not self._rated[rule.id]:
                    yield self._floor(rule.id, rule.id, _reaching(required), 1.0)
                elif metric.startswith("min_"):
                    yield self._floor(rule.id, rule.id, _rate_for(metric, rule, required), required)
                else:
                    yield self._ceiling(rule.id, metric, required)

    def _floor(self, rule_id: str, scope: str, rate: Callable[[Trials], float], required: float) -> _Limit:
        """Gives the limit for a mean over cases, of a rate from 0 to 1. With no case, it has failed already."""

        def shortfall(case: Trials) -> float | None:
            is_rated = scope in (_WHOLE_RUN, *case[0].rule_ids) and not self._is_excused(case)
            return 1 - rate(case) if is_rated else None

        count = self._rated[scope]
        most = count * (1 - required + FLOAT_NOISE) if count else -1
        return _Limit(rule_id, shortfall, most, count if 0 < required < 1 else 0)

    def _ceiling(self, rule_id: str, metric: str, allowed: float) -> _Limit:
        """Cost and time change as a service warms up, so these limits wait until they are certain."""
        executions = self._covered[rule_id] * self._trials

        def of_trial(fact: ExecutionFacts) -> float:
            if metric == "max_attempt_failure_rate":
                return fact.failed_attempt_count * (1 - allowed)
            if metric == "max_cost":
                cost = (fact.usage + fact.judge_usage + fact.simulated_user_usage).cost
                return math.inf if cost is None else cost
            time = fact.latency_ms if metric == "max_p95_latency_ms" else fact.first_token_ms
            return 0 if not fact.has_reply else math.inf if time is None else not reaches(allowed, time)

        most = {"max_attempt_failure_rate": allowed * executions, "max_cost": allowed}.get(metric, executions // 20)
        return _Limit(
            rule_id, lambda case: sum(map(of_trial, case)) if rule_id in case[0].rule_ids else None, most + FLOAT_NOISE
        )


def _passes(case: Trials) -> int:
    return passes_and_score(case)[0]


def _pass_rate(case: Trials) -> float:
    return _passes(case) / len(case)


def _unblocked(case: Trials) -> float:
    return sum(not fact.failed_by_blocking for fact in case) / len(case)


def _reaching(required: float) -> Callable[[Trials], float]:
    return lambda case: reaches(_pass_rate(case), required)


def _rate_for(metric: str, rule: Rule, required: float) -> Callable[[Trials], float]:
    if metric == "min_pass_rate":
        return _pass_rate
    if metric != "min_mean_score":
        estimate = pass_at_k if metric == "min_pass_at_k" else pass_all_k
        return lambda case: estimate({_passes(case): 1}, len(case), rule.k or 1)
    if (dimension := rule.dimension) is None:
        return lambda case: passes_and_score(case)[1] / len(case)
    # A skipped score is left out of the mean, which comes to the same as one that just meets the threshold.
    return lambda case: sum(counted_dimensions(fact).get(dimension, required) for fact in case) / len(case)


def _of_baseline(policy: BaselinePolicy, baseline_passes: Mapping[int, int], trials: int) -> _Limit:
    def measure(case: Trials) -> float | None:
        if (before := baseline_passes.get(case[0].position // trials)) is None:
            return None
        drop = (before - _passes(case)) / trials
        return drop == 1 if policy.require == "no_newly_failing" else (drop + 1) / 2

    if policy.require == "no_newly_failing":
        return _Limit("baseline", measure, 0)
    count = len(baseline_passes)
    drop = count * (policy.max_drop + FLOAT_NOISE)
    if policy.require == "no_detected_drop":
        drop = max(drop, largest_undetected_drop(Counter(baseline_passes.values()), trials, policy.alpha))
    return _Limit("baseline", measure, (count + drop) / 2, count)


def largest_undetected_drop(cases_by_passes: Mapping[int, int], trials: int, alpha: float) -> float:
    """Bounds the net drop, in cases, that can leave p at or above `alpha`. The more cases change, the larger it is."""
    if trials > 1:
        # By Hoeffding's inequality. It is asked for a quarter of alpha, since the test's p comes from random draws.
        squares = sum(cases * max(passes, trials - passes) ** 2 for passes, cases in cases_by_passes.items())
        return math.sqrt(2 * squares * math.log(8 / alpha)) / trials
    passing, failing = cases_by_passes.get(1, 0), cases_by_passes.get(0, 0)

    def is_detected(drop: int) -> bool:
        gained = min(failing, passing - drop)
        return mcnemar_p(gained, gained + drop) < alpha

    return bisect_left(range(passing + 1), True, key=is_detected) - 1
