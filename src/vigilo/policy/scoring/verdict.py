"""From findings to dimension scores, to an aggregate, to one execution's verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from vigilo.model.checks import DIMENSION
from vigilo.model.execution import LACKS_EVIDENCE, EvaluatorResult, Execution, Verdict
from vigilo.model.finding import Evaluation, Finding, reaches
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
    """A check failed, or a blocking finding that the profile lets decide. True even if an error took the verdict."""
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
        self._policies = {name: policy.model_dump() for name, policy in plan.policies.items()}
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
        blocker = _first_blocker(faults)
        blocked = blocker is not None and (self._plan.fail_on_any_blocking_failure or self._is_check(blocker))
        if aggregate is None and self._plan.has_checks and all(map(self._is_check, faults)):
            # Checks weigh 0 only beside a dimension that has a score. A fault elsewhere must not be made up for.
            aggregate = dimension_scores.get(DIMENSION)
        verdict, cause = self._verdict(results, blocked, aggregate), None
        if verdict != "passed":
            cause = _cause(verdict, _deciding(verdict, results, self._required, self._policies, blocked), results)
        if truncated:
            cause = cause and f"{cause} ({CUT_OFF})"
            for fault in faults:
                fault.reason = f"{fault.reason} ({CUT_OFF})" if fault.reason else CUT_OFF
        blocking_failures = [_blocking_failure(fault) for fault in faults if fault.blocking] if faults else []
        error_count = sum(fault.status == "error" for fault in faults) if faults else 0
        return Score(verdict, cause, aggregate, dimension_scores, blocking_failures, blocked, error_count, results)

    def _is_check(self, result: EvaluatorResult) -> bool:
        return self._plan.has_checks and result.dimension == DIMENSION

    def _results(self, evaluations: Sequence[Evaluation]) -> list[EvaluatorResult]:
        results = []
        for (key, ref, dimension, weight, blocking), evaluation in zip(self._bindings, evaluations, strict=True):
            findings = evaluation.findings
            share = weight if len(findings) == 1 else weight / (sum(map(_is_scoreable, findings)) or 1)
            for finding in findings:
                scoreable = _is_scoreable(finding)
                lacks_evidence = evaluation.lacks_evidence and finding.status == "error"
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
                    failure_category=LACKS_EVIDENCE if lacks_evidence else finding.failure_category,
                    reason=finding.reason,
                    evidence=finding.evidence if self._keeps_evidence else self._marker,
                    raw_evaluator_output=_raw_output(finding, evaluation.extra) if keeps_raw else self._marker,
                )
                results.append(result)
        return results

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

    def _verdict(self, results: list[EvaluatorResult], blocked: bool, aggregate: float | None) -> Verdict:
        """The first rule that applies wins."""
        if _first_unchecked(results, self._required) or (aggregate is None and not _has_score(results)):
            return "error"
        if blocked:
            return "failed"
        if aggregate is None:
            return "error"
        return "passed" if reaches(aggregate, self._plan.min_execution_score) else "failed"


def deciding_finding(execution: Execution) -> EvaluatorResult | None:
    """Gives the finding that the execution's cause is about. For a pass, gives its first fault with no score."""
    if execution.verdict is None or execution.verdict == "passed":
        return next(iter(execution.uncounted_faults), None)
    required = [binding["id"] for binding in execution.evaluator_manifest if binding["required"]]
    results, policies = execution.evaluator_results, execution.dimension_policies
    return _deciding(execution.verdict, results, required, policies, execution.failed_by_blocking)


def _deciding(
    verdict: Verdict,
    results: list[EvaluatorResult],
    required: list[str],
    policies: Mapping[str, JsonObject],
    blocked: bool,
) -> EvaluatorResult | None:
    """Finds the deciding finding from only what is stored, so that a report finds the one that the scorer named."""
    if verdict == "error":
        return _first_unchecked(results, required) or next((each for each in results if each.status == "error"), None)
    return _first_blocker(results) if blocked else _costliest(results, policies)


def _first_unchecked(results: list[EvaluatorResult], required: list[str]) -> EvaluatorResult | None:
    """Finds a check that the verdict cannot do without, and that was not made."""
    if errors := [each for each in results if each.status == "error"]:
        vital = [each for each in errors if each.failure_category == LACKS_EVIDENCE]
        vital += [each for each in errors if each.blocking or each.binding_id in required]
        if vital:
            return vital[0]
    for key in required:
        if not _has_score(own := [each for each in results if each.binding_id == key]):
            return next(iter(own), None)
    return None


def _first_blocker(results: list[EvaluatorResult]) -> EvaluatorResult | None:
    return next((each for each in results if each.blocking and each.status == "failed"), None)


def _costliest(results: list[EvaluatorResult], policies: Mapping[str, JsonObject]) -> EvaluatorResult | None:
    """Finds the finding that took most off the aggregate. One that failed explains more than one that passed."""

    def cost(result: EvaluatorResult) -> tuple[bool, bool, float]:
        policy = policies[result.dimension]
        lost = 0.0 if result.score is None else (1 - result.score) * policy["weight"]
        if policy["method"] != "min_score":
            lost *= result.weight / (totals[result.dimension] or 1)
        return lost > 0, result.status == "failed", lost

    totals = dict.fromkeys(policies, 0.0)
    for result in results:
        totals[result.dimension] += result.weight
    return max(results, key=cost, default=None)


def _cause(verdict: Verdict, deciding: EvaluatorResult | None, results: list[EvaluatorResult]) -> str:
    if deciding is None:
        is_weightless = _has_score(results)
        return "no aggregate score: all that was scored weighs 0" if is_weightless else "no evaluator gave a score"
    if verdict == "error" and deciding.status != "error":
        reason = "it is required, and gave no score"
    elif deciding.status not in _DEFAULT_REASONS:
        reason = "it passed, with too low a score for `min_execution_score`"
    else:
        reason = " ".join((deciding.reason or "").split()) or _DEFAULT_REASONS[deciding.status]
    return f"{binding_name(deciding.binding_id)}: {shorten(reason, MAX_CAUSE_LENGTH)}"


def earlier_findings(results: Iterable[EvaluatorResult], *, truncated: bool) -> dict[str, Evaluation]:
    """Gives stored results as their bindings gave them, so that they can be scored again beside new ones.

    `truncated` is what `Scorer.score` was told of the reply.
    """
    evaluations: dict[str, Evaluation] = {}
    for result in results:
        raw = {} if is_redacted(result.raw_evaluator_output) else result.raw_evaluator_output
        extra = {key: raw[key] for key in raw if key not in Finding.__slots__}
        reason = result.reason
        if truncated and reason and result.status in ("failed", "error"):
            # The scorer added this note, and will add it again.
            reason = reason.removesuffix(CUT_OFF).removesuffix(f" ({CUT_OFF})") or None
        finding = Finding(
            status=result.status,
            score=result.score,
            reason=reason,
            evidence=result.evidence,
            blocking=raw.get("blocking", result.blocking),
            dimension=result.source_dimension,
            severity=result.severity,
            failure_category=result.failure_category,
        )
        evaluations.setdefault(result.binding_id, Evaluation([], extra)).findings.append(finding)
    return evaluations


def _has_score(results: list[EvaluatorResult]) -> bool:
    return any(each.score is not None for each in results)


def _is_scoreable(finding: Finding) -> bool:
    return finding.score is not None and finding.status in ("passed", "failed")


def _weighted_mean(terms: list[tuple[float, float]]) -> float | None:
    """Gives the mean of (score, weight) pairs, or None if they have no weight between them."""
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
