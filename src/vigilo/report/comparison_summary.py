"""A comparison with the baseline, worded once for every format."""

from collections.abc import Callable
from typing import NamedTuple

from vigilo.model.comparison import ChangedCase, Comparison, MeanChange
from vigilo.model.execution import Execution
from vigilo.model.finding import reaches
from vigilo.model.run import RunDocument
from vigilo.policy.comparison.expense import describe, measured
from vigilo.policy.wording import format_interval, format_p, format_score, percent, points
from vigilo.report.case_summary import Field, field, reply_field
from vigilo.report.first_difference import narrowed_fields

_LONG_VALUE = 300


class ChangeRow(NamedTuple):
    name: str
    before: str
    after: str
    change: str
    unit: str
    """This follows `change` where there is space for it."""
    is_drop: bool


class WorseCases(NamedTuple):
    title: str
    noun: str
    cases: list[ChangedCase]
    total: int


def worse_cases(comparison: Comparison | None, limit: int) -> list[WorseCases]:
    """Gives the newly failing cases, and then those that passed fewer trials, up to `limit` of each."""
    if comparison is None:
        return []
    failing, fewer = comparison.newly_failing[:limit], comparison.fewer_trials[:limit]
    kinds = (
        WorseCases("Newly failing", "newly failing case", failing, comparison.newly_failing_count),
        WorseCases("Passed fewer trials", "weakened case", fewer, comparison.fewer_trials_count or 0),
    )
    return [kind for kind in kinds if kind.cases]


def trials_passed(case: ChangedCase, trials: int) -> str:
    """Gives what follows a case's name, unless it went from every trial to none."""
    if case.baseline_passes - case.passes == trials:
        return ""
    return f" (from {case.baseline_passes} to {case.passes} of {trials} trials)"


def unlisted_note(run: RunDocument) -> str | None:
    """Says that the run's comparison lacks some changed cases, if it was made before they were kept."""
    comparison = run.comparison
    if not comparison or comparison.fewer_trials_count is not None or run.trials == 1:
        return None
    return (
        "The cases that lost or gained only some of their trials were not listed when this run was made. "
        "`vigilo run compare` lists them."
    )


def is_drop(comparison: Comparison) -> bool:
    """Significant or not, a drop is shown prominently."""
    return not reaches(comparison.pass_rate_difference or 0, 0)


def statistics(run: RunDocument, comparison: Comparison) -> list[tuple[str, str]]:
    """Gives labels and values. They follow `comparison.statement`, and never stand without it."""
    if comparison.pass_rate_difference is None or comparison.interval is None:
        return []
    low, high = map(points, comparison.interval)
    rates = format_interval([comparison.baseline_pass_rate or 0, comparison.pass_rate or 0])
    return [
        ("pass rate", f"from {rates}"),
        ("change", f"{points(comparison.pass_rate_difference)} points (interval {low} to {high})"),
        ("test", f"{p_value_text(run, comparison)} ({comparison.method})"),
        *((name, describe(name, found)) for name, found in measured(comparison).items() if found),
    ]


def p_value_text(run: RunDocument, comparison: Comparison) -> str:
    """Gives the p-value with enough digits to show which side of the run's `alpha` it is on."""
    policy = (run.profile_snapshot.get("gate") or {}).get("baseline") or {}
    return format_p(comparison.p_value, policy.get("alpha", 0.05))


def tag_changes(comparison: Comparison) -> list[ChangeRow]:
    """Gives the pass rates that moved, the largest drop first."""
    return _moved(comparison.by_tag, percent, points, " points")


def dimension_changes(comparison: Comparison) -> list[ChangeRow]:
    """Gives the mean scores that moved, the largest drop first."""
    return _moved(comparison.by_dimension, format_score, _signed, "")


def changed_case_fields(case: ChangedCase, execution: Execution | None = None) -> list[Field]:
    """Gives what was asked and checked, if the execution is at hand, and then both runs' replies."""
    fields = {each.label: each for each in narrowed_fields(execution, _LONG_VALUE)} if execution else {}
    # Where `actual` is the whole reply, `now` has it.
    labels = ("input", "expected", *(("actual", "note") if fields.keys() & {"reply", "note"} else ()))
    asked = [fields[label] for label in labels if label in fields]
    before = baseline_preview("before", case)
    # Like `before`, the preview has the tool calls as well as the text.
    if execution and not (execution.actual and execution.actual.get("tool_calls")):
        now = reply_field("now", execution.actual)
    else:
        now = run_preview("now", case)
    return [*asked, before, now, Field("cause", case.cause or "")]


def baseline_preview(label: str, case: ChangedCase) -> Field:
    """A baseline's case that errored is never paired, so only redaction leaves it without a preview."""
    return _preview(label, case.baseline_reply, "(redacted)")


def run_preview(label: str, case: ChangedCase) -> Field:
    return _preview(label, case.reply, "(redacted, or no reply)")


def _preview(label: str, reply: str | None, if_absent: str) -> Field:
    return Field(label, if_absent, "redacted") if reply is None else field(label, reply)


def _moved(
    changes: dict[str, MeanChange], spell: Callable[[float], str], spell_difference: Callable[[float], str], unit: str
) -> list[ChangeRow]:
    return [
        ChangeRow(
            name, spell(each.baseline), spell(each.run), spell_difference(each.difference), unit, each.difference < 0
        )
        for name, each in sorted(changes.items(), key=lambda item: item[1].difference)
        if round(each.difference, 9)
    ]


def _signed(difference: float) -> str:
    return f"{'+' if difference > 0 else '-'}{format_score(abs(difference))}"
