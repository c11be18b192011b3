"""From findings to dimension scores, to an aggregate, to one execution's verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from vigilo.model.execution import EvaluatorResult, Verdict
from vigilo.model.finding import Evaluation, Finding, Severity, reaches
from vigilo.model.jsonvalue import Json, JsonObject, shorten
from vigilo.model.profile import Persistence
from vigilo.policy.redaction import is_redacted, marker
from vigilo.policy.scoring.plan import Plan
from vigilo.policy.wording import binding_name

CUT_OFF = "the reply was cut off by the token limit"
MAX_CAUSE_LENGTH = 200

_DEFAULT_REASONS = {"failed": "the check failed", "error": "the evaluator errored"}


@dataclass(slots=True)
class Score:
    verdict: Verdict
    cause: str | None
    aggregate_score: float | None
    dimension_scores: dict[str, float]
    blocking_failures: list[JsonObject]
    failed_by_blocking: bool
    """A blocking finding failed, and the profile lets that decide. True even if an error took the verdict."""
    evaluator_error_count: int
    results: list[EvaluatorResult]


class Scorer:
    """Scores replies under one plan. `required` says, for each binding, whether a verdict needs its score."""

    def __init__(self, plan: Plan, required: Sequence[bool], persistence: Persistence) -> None:
        self._plan = plan
        self._bindings = [
            (each.key, each.ref, each.dimension, each.weight, each.blocking or plan.policies[each.dimension].blocking)
            for each in plan.bindings
        ]
        self._required = [binding.key for binding, needed in zip(plan.bindings, required, strict=True) if needed]
        self._dimension_weights = {name: policy.weight for name, policy in plan.policies.items()}
        self._take_lowest = {name for name, policy in plan.policies.items() if policy.method == "min_score"}

        self._keeps_evidence = persistence.persist_evaluator_evidence
        self._keeps_raw_of: tuple[str, ...] = ()
        if self._keeps_evidence:
            self._marker = marker("persist_raw_outputs", persistence.persist_raw_outputs)
            kept = {"all": ("passed", "failed", "error", "skipped"), "failures_only": ("failed", "error"), "none": ()}
            self._keeps_raw_of = kept[persistence.persist_raw_outputs]
        else:
            self._marker = marker("persist_evaluator_evidence", False)

    def score(self, evaluations: Sequence[Evaluation], *, truncated: bool = False) -> Score:
        """Takes one evaluation for each binding, in the plan's order. The results are already redacted."""
        results = self._results(evaluations)
        dimension_scores = self._dimension_scores(results)
        aggregate = _weighted_mean([(score, self._dimension_weights[name]) for name, score in dimension_scores.items()])
        faults = [result for result in results if result.status in ("failed", "error")]
        blocker = _first_blocker(faults) if faults and self._plan.fail_on_any_blocking_failure else None
        verdict, cause = self._judge(results, faults, blocker, aggregate)
        if faults and (blind := self._first_without_evidence(evaluations, faults)):
            verdict, cause = "error", _cause(blind)
        if truncated:
            cause = cause and f"{cause} ({CUT_OFF})"
            for fault in faults:
                fault.reason = f"{fault.reason} ({CUT_OFF})" if fault.reason else CUT_OFF
        blocking_failures = [_blocking_failure(fault) for fault in faults if fault.blocking] if faults else []
        error_count = sum(fault.status == "error" for fault in faults) if faults else 0
        return Score(
            verdict, cause, aggregate, dimension_scores, blocking_failures, blocker is not None, error_count, results
        )

    def _results(self, evaluations: Sequence[Evaluation]) -> list[EvaluatorResult]:
        results = []
        for (key, ref, dimension, weight, blocking), evaluation in zip(self._bindings, evaluations, strict=True):
            findings = evaluation.findings
            share = weight if len(findings) == 1 else weight / (sum(map(_is_scoreable, findings)) or 1)
            for finding in findings:
                scoreable = _is_scoreable(finding)
                keeps_raw = finding.status in self._keeps_raw_of
                result = EvaluatorResult(
                    binding_id=key,
                    ref=ref,
                    dimension=dimension,
                    source_dimension=finding.dimension,
                    status=finding.status,
                    score=finding.score if scoreable else None,
                    weight=share if scoreable else 0.0,
                    blocking=blocking or finding.blocking,
                    severity=finding.severity,
                    failure_category=finding.failure_category,
                    reason=finding.reason,
                    evidence=finding.evidence if self._keeps_evidence else self._marker,
                    raw_evaluator_output=_raw_output(finding, evaluation.extra) if keeps_raw else self._marker,
                )
                results.append(result)
        return results

    def _first_without_evidence(
        self, evaluations: Sequence[Evaluation], faults: list[EvaluatorResult]
    ) -> EvaluatorResult | None:
        keys = [key for (key, *_), each in zip(self._bindings, evaluations, strict=True) if each.lacks_evidence]
        return next((fault for fault in faults if fault.binding_id in keys), None)

    def _dimension_scores(self, results: list[EvaluatorResult]) -> dict[str, float]:
        terms: dict[str, list[tuple[float, float]]] = {}
        for result in results:
            if result.score is not None:
                terms.setdefault(result.dimension, []).append((result.score, result.weight))
        scores = {}
        for name, scored in terms.items():
            score = min(scored)[0] if name in self._take_lowest else _weighted_mean(scored)
            if score is not None:
                scores[name] = score
        return scores

    def _judge(
        self,
        results: list[EvaluatorResult],
        faults: list[EvaluatorResult],
        blocker: EvaluatorResult | None,
        aggregate: float | None,
    ) -> tuple[Verdict, str | None]:
        """The verdict and its cause. The first rule that applies wins."""
        for fault in faults:
            if fault.status == "error" and (fault.blocking or fault.binding_id in self._required):
                return "error", _cause(fault)
        for key in self._required:
            if not any(result.binding_id == key and result.score is not None for result in results):
                return "error", f"{binding_name(key)}: it is required, and gave no score"
        if aggregate is None and all(result.score is None for result in results):
            return "error", _first_error(faults) or "no evaluator gave a score"
        if blocker:
            return "failed", _cause(blocker)
        if aggregate is None:
            return "error", _first_error(faults) or "no aggregate score: all that was scored weighs 0"
        if not reaches(aggregate, self._plan.min_execution_score):
            return "failed", _cause(self._costliest(results))
        return "passed", None

    def _costliest(self, results: list[EvaluatorResult]) -> EvaluatorResult:
        """The finding that took most off the aggregate. One that failed explains more than one that passed."""

        def cost(result: EvaluatorResult) -> tuple[bool, bool, float]:
            lost = 0.0 if result.score is None else (1 - result.score) * self._dimension_weights[result.dimension]
            if result.dimension not in self._take_lowest:
                lost *= result.weight / (totals[result.dimension] or 1)
            return lost > 0, result.status == "failed", lost

        totals = dict.fromkeys(self._dimension_weights, 0.0)
        for result in results:
            totals[result.dimension] += result.weight
        return max(results, key=cost)


def earlier_findings(results: Iterable[EvaluatorResult]) -> dict[str, Evaluation]:
    """Stored results as their bindings gave them, so that they can be scored again beside new ones."""
    evaluations: dict[str, Evaluation] = {}
    for result in results:
        raw = {} if is_redacted(result.raw_evaluator_output) else result.raw_evaluator_output
        extra = {key: raw[key] for key in raw if key not in Finding.__slots__}
        finding = Finding(
            status=result.status,
            score=result.score,
            reason=None if result.reason == CUT_OFF else result.reason and result.reason.removesuffix(f" ({CUT_OFF})"),
            evidence=result.evidence,
            blocking=raw.get("blocking", result.blocking),
            dimension=result.source_dimension,
            severity=cast(Severity | None, result.severity),
            failure_category=result.failure_category,
        )
        evaluations.setdefault(result.binding_id, Evaluation([], extra)).findings.append(finding)
    return evaluations


def _is_scoreable(finding: Finding) -> bool:
    return finding.score is not None and finding.status in ("passed", "failed")


def _weighted_mean(terms: list[tuple[float, float]]) -> float | None:
    """Of (score, weight) pairs. None if they have no weight between them."""
    heaviest = 0.0
    for _, weight in terms:
        if weight > heaviest:
            heaviest = weight
    if not heaviest:
        return None
    total = total_weight = 0.0
    for score, weight in terms:
        # Relative to the heaviest, so that no finite weights overflow or vanish.
        total += score * (weight / heaviest)
        total_weight += weight / heaviest
    return total / total_weight


def _cause(result: EvaluatorResult) -> str:
    if result.status not in _DEFAULT_REASONS:
        return f"{binding_name(result.binding_id)}: it passed, with too low a score for `min_execution_score`"
    reason = " ".join((result.reason or "").split()) or _DEFAULT_REASONS[result.status]
    return f"{binding_name(result.binding_id)}: {shorten(reason, MAX_CAUSE_LENGTH)}"


def _first_blocker(faults: list[EvaluatorResult]) -> EvaluatorResult | None:
    return next((fault for fault in faults if fault.blocking and fault.status == "failed"), None)


def _first_error(faults: list[EvaluatorResult]) -> str | None:
    return next((_cause(fault) for fault in faults if fault.status == "error"), None)


def _blocking_failure(result: EvaluatorResult) -> JsonObject:
    return {
        "binding_id": result.binding_id,
        "ref": result.ref,
        "dimension": result.dimension,
        "status": result.status,
        "reason": result.reason,
    }


def _raw_output(finding: Finding, extra: JsonObject | None) -> Json:
    return {**(extra or {}), **{name: getattr(finding, name) for name in Finding.__slots__}}
