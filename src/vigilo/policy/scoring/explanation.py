"""An execution's verdict worked out in words, so that a reader can check it by hand."""

from collections.abc import Iterator

from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.model.finding import reaches
from vigilo.policy.wording import binding_name, format_score


def explain(execution: Execution, min_execution_score: float, fail_on_any_blocking_failure: bool) -> list[str]:
    """A line a step: each dimension's score, then the aggregate, then the verdict."""
    if execution.verdict is None:
        return ["No verdict: the execution did not finish."]
    if not execution.evaluator_results:
        return [f"Verdict: error, with nothing to score ({execution.cause})."]
    steps = [line for name in execution.dimension_policies for line in _dimension_steps(execution, name)]
    steps.append(_aggregate_step(execution, min_execution_score))
    is_ignored = not (fail_on_any_blocking_failure or execution.failed_by_blocking)
    if is_ignored and any(each["status"] == "failed" for each in execution.blocking_failures):
        steps.append("A blocking finding failed, which decides nothing: `fail_on_any_blocking_failure` is off.")
    return [*steps, _verdict_step(execution, min_execution_score)]


def _dimension_steps(execution: Execution, name: str) -> Iterator[str]:
    results = [result for result in execution.evaluator_results if result.dimension == name]
    terms = [(result.score, result.weight) for result in results if result.score is not None]
    score = execution.dimension_scores.get(name)
    if score is None:
        yield f"{name} has no score: {'its scored bindings all weigh 0' if terms else 'no finding was scored'}"
    elif len(terms) > 1 and execution.dimension_policies[name]["method"] == "min_score":
        yield f"{name} = lowest of {', '.join(_figure(each) for each, _ in terms)} = {_figure(score)}"
    else:
        yield f"{name} = {_mean_of(terms)}{_figure(score)}"
    for left_out in dict.fromkeys(_left_out(result) for result in results if result.score is None):
        yield f"{name} leaves out {left_out}"


def _left_out(result: EvaluatorResult) -> str:
    why = {"error": "errored", "skipped": "was skipped", "failed": "failed with no score", "passed": "is informational"}
    return f"a finding of {binding_name(result.binding_id)} that {why[result.status]}"


def _aggregate_step(execution: Execution, threshold: float) -> str:
    if execution.aggregate_score is None:
        why = "every scored dimension weighs 0" if execution.dimension_scores else "no dimension was scored"
        return f"There is no aggregate: {why}"
    if execution.verdict == "error":
        return "The aggregate does not count: it is of only the checks that were made"
    policies = execution.dimension_policies
    terms = [(score, policies[name]["weight"]) for name, score in execution.dimension_scores.items()]
    if not any(weight for _, weight in terms):
        return f"aggregate = checks = {_figure(execution.aggregate_score, threshold)}, since nothing else counts"
    return f"aggregate = {_mean_of(terms)}{_figure(execution.aggregate_score, threshold)}"


def _mean_of(terms: list[tuple[float, float]]) -> str:
    """The working of a weighted mean, up to its equals sign. One term needs none."""
    if len(terms) == 1:
        return ""
    products = " + ".join(f"{_figure(score)} × {weight:.4g}" for score, weight in terms)
    return f"({products}) / {sum(weight for _, weight in terms):.4g} = "


def _figure(score: float, threshold: float | None = None) -> str:
    """Four decimals where the score has them, so that the working adds up."""
    return max(format_score(score, threshold), f"{score:.4f}".rstrip("0"), key=len)


def _verdict_step(execution: Execution, threshold: float) -> str:
    aggregate = execution.aggregate_score
    if execution.failed_by_blocking and execution.verdict == "failed":
        return f"Verdict: failed by a blocking finding, whatever the aggregate ({execution.cause})."
    if execution.verdict == "error" or aggregate is None:
        return f"Verdict: error, since the reply was not fully checked ({execution.cause})."
    relation = "reaches" if reaches(aggregate, threshold) else "is below"
    required = format_score(threshold, threshold)
    return f"Verdict: {execution.verdict}, since {_figure(aggregate, threshold)} {relation} the required {required}."
