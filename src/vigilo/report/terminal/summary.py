"""What ends every run: the evidence first, then the verdict and the next command. Its length is bounded."""

from typing import TextIO

from vigilo.model.execution import Execution
from vigilo.model.run import RunDocument
from vigilo.report.brief import caption
from vigilo.report.figures import count_label, dimension_scores, failure_groups, figures, flaky_cases, weakest_tags
from vigilo.report.terminal.baseline import print_change
from vigilo.report.terminal.page import Page, Styled, width_of
from vigilo.report.terminal.parts import name, print_brief, print_ending, print_identity
from vigilo.report.text import one_line
from vigilo.report.view import RunView

EXAMPLES_PER_CAUSE = (3, 2, 2, 1)
"""When there are one, two, three, and four or more causes."""
CAUSES_WITH_EXAMPLES = len(EXAMPLES_PER_CAUSE)
CAUSES_LISTED = 10
NEWLY_FAILING = 3
ROWS_LISTED = 5


def print_summary(view: RunView, out: TextIO) -> None:
    page, run = Page(out), view.document
    print_identity(page, view)
    example = _print_failures(page, view)
    _print_listing(page, "Flaky cases", flaky_cases(run), run.summary.flaky_case_count or 0)
    _print_scores(page, run)
    example = print_change(page, view, cases=NEWLY_FAILING, rows=ROWS_LISTED) or example
    _print_gate(page, run)
    print_ending(page, view, example)


def print_comparison(view: RunView, out: TextIO) -> None:
    page = Page(out)
    print_identity(page, view)
    example = print_change(page, view, cases=10, rows=20)
    _print_gate(page, view.document)
    print_ending(page, view, example)


def _print_failures(page: Page, view: RunView) -> Execution | None:
    """Returns the first example that it showed."""
    run = view.document
    causes = run.summary.causes
    if not causes:
        return None
    shown = causes[:CAUSES_WITH_EXAMPLES]
    newly_failing = run.comparison.newly_failing[:NEWLY_FAILING] if run.comparison else []
    is_the_story = not (run.passed or newly_failing)
    groups = failure_groups(view, shown, EXAMPLES_PER_CAUSE[len(shown) - 1] if is_the_story else 1, newly_failing)
    page.heading("Failures by cause")
    for index, (cause, examples) in enumerate(groups):
        if index:
            page.gap()
        tone = "error" if cause.verdict == "error" else "fail"
        page.text(one_line(cause.cause), indent=2, lead=[Styled(count_label(cause), tone), "  "])
        # Where no reply came, a second example would say nothing new.
        examples = examples[:1] if examples and examples[0].actual is None else examples
        for execution in examples:
            page.text(Styled(caption(execution, run), "strong"), indent=4)
            print_brief(page, execution, indent=6, lines=2)
        if examples:
            page.more(cause.count - len(examples), indent=4)
    if rest := causes[CAUSES_WITH_EXAMPLES:CAUSES_LISTED]:
        page.gap()
        page.table([(count_label(cause), one_line(cause.cause)) for cause in rest], right=[0])
        if unlisted := sum(cause.count for cause in causes[CAUSES_LISTED:]):
            page.line(Styled(f"… and {unlisted:,} with other causes", "faint"), indent=2)
    return next((execution for group in groups for execution in group.examples), None)


def _print_scores(page: Page, run: RunDocument) -> None:
    if rows := figures(run):
        page.heading("Figures")
        page.table(rows)
    if scores := dimension_scores(run):
        page.heading("Scores by dimension")
        page.table([(name(dimension), score) for dimension, score in scores])
    tags = weakest_tags(run)
    _print_listing(page, "Tags with the lowest pass rate", tags[:ROWS_LISTED], 0)


def _print_listing(page: Page, heading: str, rows: list[tuple[str, str]], total: int) -> None:
    if rows:
        page.heading(heading)
        page.table([(name(label), value) for label, value in rows[:ROWS_LISTED]])
        page.more(total - ROWS_LISTED)


def _print_gate(page: Page, run: RunDocument) -> None:
    if not run.gate:
        return
    page.heading("Gate")
    marks = {True: Styled("ok", "pass"), False: Styled("FAIL", "fail")}
    room = page.width - len("  FAIL    ") - max(width_of(name(rule.id)) for rule in run.gate)
    page.table([(marks[rule.passed], name(rule.id), _in_clauses(one_line(rule.detail), room)) for rule in run.gate])


def _in_clauses(detail: str, room: int) -> str:
    """A line for each threshold, and where that is too long, a break between observed and required."""
    clauses = detail.split("; ")
    return "\n".join(each if width_of(each) <= room else each.replace(", needs ", ",\nneeds ") for each in clauses)
