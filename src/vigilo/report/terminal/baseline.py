"""The change from the baseline: a plain sentence, the cases behind it, and only then the statistics."""

from vigilo.model.comparison import Comparison
from vigilo.model.execution import Execution
from vigilo.policy.wording import UNPAIRED_CAUSES
from vigilo.report.change import dimension_shifts, is_drop, newly_failing, statistics, tag_shifts
from vigilo.report.digest import comparison_remark
from vigilo.report.terminal.page import Page, Styled
from vigilo.report.terminal.parts import name, print_fields
from vigilo.report.text import one_line
from vigilo.report.view import RunView


def print_change(page: Page, view: RunView, *, cases: int, rows: int) -> Execution | None:
    """Shows so many newly failing cases, and so many rows of each list. Returns the first of those cases."""
    comparison = view.document.comparison
    if comparison is None:
        return None
    page.heading(f"Against baseline {comparison.baseline_run_id[:8]}{comparison_remark(comparison)}")
    tone = "fail" if comparison.regression else "error" if comparison.unusable or is_drop(comparison) else None
    page.text(Styled(comparison.statement, tone), indent=2)
    page.table(statistics(view.document, comparison), indent=4)
    example = _print_newly_failing(page, view, comparison, cases)

    if view.comparison_only and comparison.newly_passing:
        _subheading(page, "Newly passing")
        for case in comparison.newly_passing[:cases]:
            page.line(name(case.case_name or case.case_id), indent=4)
        page.more(comparison.newly_passing_count - cases, indent=4)
    for title, shifts in (("By tag", tag_shifts(comparison)), ("By dimension", dimension_shifts(comparison))):
        if shifts:
            _subheading(page, title)
            table = [(name(each.name), f"{each.before} to {each.after}", each.change) for each in shifts[:rows]]
            page.table(table, indent=4)
            page.more(len(shifts) - rows, indent=4)
    if unpaired := comparison.unpaired[:rows]:
        _subheading(page, "Not compared")
        page.table([(name(case.case_name or case.case_id), UNPAIRED_CAUSES[case.cause]) for case in unpaired], indent=4)
        page.more(sum(comparison.unpaired_counts.values()) - len(unpaired), indent=4)
    return example


def _print_newly_failing(page: Page, view: RunView, comparison: Comparison, limit: int) -> Execution | None:
    cases = comparison.newly_failing[:limit]
    if not cases:
        return None
    executions = {each.position: each for each in view.executions.at([case.position for case in cases])}
    _subheading(page, "Newly failing")
    for case in cases:
        page.line(Styled(one_line(case.case_name or case.case_id, 72), "strong"), indent=4)
        print_fields(page, newly_failing(case, executions.get(case.position)), indent=6, lines=2)
    page.more(comparison.newly_failing_count - len(cases), indent=4)
    return executions.get(cases[0].position)


def _subheading(page: Page, text: str) -> None:
    page.gap()
    page.line(Styled(text, "strong"), indent=2)
