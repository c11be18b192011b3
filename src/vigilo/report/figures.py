"""A run's figures and failures, chosen and worded once for every format."""

from collections.abc import Sequence
from typing import NamedTuple

from vigilo.model.comparison import ChangedCase
from vigilo.model.execution import Execution
from vigilo.model.run import RunDocument
from vigilo.model.summary import Cause
from vigilo.policy.wording import format_cost, format_duration, format_interval, format_score, percent
from vigilo.report.view import RunView


class FailureGroup(NamedTuple):
    cause: Cause
    examples: list[Execution]


def count_label(cause: Cause) -> str:
    return f"{cause.count:,} {'errored' if cause.verdict == 'error' else 'failed'}"


def failure_groups(
    view: RunView, causes: Sequence[Cause], examples_each: int, shown_elsewhere: Sequence[ChangedCase]
) -> list[FailureGroup]:
    """One small read, however large the run."""
    seen = {case.position for case in shown_elsewhere}
    wanted = [[each for each in cause.positions if each not in seen][:examples_each] for cause in causes]
    positions = [position for each in wanted for position in each]
    found = {execution.position: execution for execution in view.executions.at(positions)} if positions else {}
    return [
        FailureGroup(cause, [found[position] for position in each if position in found])
        for cause, each in zip(causes, wanted, strict=True)
    ]


def figures(run: RunDocument) -> list[tuple[str, str]]:
    """Labels and values, leaving out what is unknown. A run that was cut short has none: they would mislead."""
    summary, rows = run.summary, []
    if run.status != "completed":
        return []
    if summary.pass_rate is not None:
        interval = format_interval(summary.pass_rate_interval)
        rows.append(("pass rate", f"{percent(summary.pass_rate)} (95% interval {interval})"))
    if summary.pass_at_k and summary.pass_all_k:
        k = str(run.trials)
        rows.append((f"pass@{k}", f"{percent(summary.pass_at_k[k])} of cases passed at least one trial"))
        rows.append((f"pass^{k}", f"{percent(summary.pass_all_k[k])} of cases passed every trial"))
    if summary.mean_score is not None:
        rows.append(("mean score", _score(summary.mean_score, run)))
    if latency := summary.latency_ms:
        marks = {"median": latency.p50, "p95": latency.p95, "slowest": latency.max}
        rows.append(("latency", ", ".join(f"{name} {format_duration(value)}" for name, value in marks.items())))
    tokens = summary.tokens
    for label, used_in, used_out in (
        ("tokens", tokens.input_tokens, tokens.output_tokens),
        ("judge tokens", tokens.judge_input_tokens, tokens.judge_output_tokens),
    ):
        if used := [f"{count:,} {way}" for way, count in (("in", used_in), ("out", used_out)) if count is not None]:
            rows.append((label, ", ".join(used)))
    if summary.cost is not None:
        rows.append(("cost", format_cost(summary.cost)))
    return rows


def dimension_scores(run: RunDocument) -> list[tuple[str, str]]:
    scores = run.summary.dimension_scores if run.status == "completed" else {}
    return [(name, _score(score, run)) for name, score in scores.items()]


def weakest_tags(run: RunDocument) -> list[tuple[str, str]]:
    """Tags that do worse than the run as a whole, the worst first."""
    summary = run.summary
    if run.status != "completed" or summary.pass_rate is None:
        return []
    ranked = sorted(summary.tag_scores.items(), key=lambda item: (item[1].pass_rate, -item[1].execution_count))
    return [
        (tag, f"{percent(rate)} ({round(rate * score.execution_count):,} of {score.execution_count:,})")
        for tag, score in ranked
        if (rate := score.pass_rate) < summary.pass_rate
    ]


def flaky_cases(run: RunDocument) -> list[tuple[str, str]]:
    """Only the first of them: `summary.flaky_case_count` has the whole count."""
    cases = run.summary.flaky_cases if run.status == "completed" else []
    return [(case.case_name or case.case_id, f"passed {case.passes} of {run.trials} trials") for case in cases]


def _score(value: float, run: RunDocument) -> str:
    return format_score(value, run.profile_snapshot["defaults"]["min_execution_score"])
