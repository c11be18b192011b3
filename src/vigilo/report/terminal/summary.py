"""What ends every run: the evidence first, then the verdict and the next command. Its length is bounded.

The other commands print some of the same blocks.
"""

from collections.abc import Iterable
from typing import TextIO

from vigilo.model.execution import Execution
from vigilo.model.run import RunDocument
from vigilo.policy.wording import UNPAIRED_CAUSES, abridged
from vigilo.report.case_summary import Field, caption
from vigilo.report.comparison_summary import (
    WorseCases,
    changed_case_fields,
    dimension_changes,
    is_drop,
    statistics,
    tag_changes,
    trials_passed,
    unlisted_note,
    worse_cases,
)
from vigilo.report.first_difference import narrowed_fields
from vigilo.report.run_summary import (
    Headline,
    NextStep,
    Notice,
    comparison_remark,
    count_label,
    dimension_scores,
    failure_groups,
    figures,
    flaky_cases,
    gate_rules,
    headline,
    identity,
    known_failures,
    next_steps,
    notices,
    unpaired_notices,
    weakest_tags,
)
from vigilo.report.terminal.page import Page, Styled, width_of
from vigilo.report.text import one_line
from vigilo.report.view import RunView

EXAMPLES_PER_CAUSE = (3, 2, 2, 1)
"""These apply when there are one, two, three, and four or more causes."""
CAUSES_WITH_EXAMPLES = len(EXAMPLES_PER_CAUSE)
CAUSES_LISTED = 10
NEWLY_FAILING = 3
ROWS_LISTED = 5
KNOWN_FAILURES_LISTED = 20
MAX_NAME = 40
_LABEL_WIDTH = 10
_MAX_VALUES = 10


def print_summary(view: RunView, out: TextIO) -> None:
    page, run = Page(out), view.document
    print_identity(page, view)
    example = _print_failures(page, view)
    _print_known_failures(page, run)
    _print_listing(page, "Flaky cases", flaky_cases(run), run.summary.flaky_case_count or 0)
    _print_scores(page, run)
    example = _print_baseline(page, view, cases=NEWLY_FAILING, rows=ROWS_LISTED) or example
    _print_gate(page, run)
    _print_ending(page, view, example)


def print_comparison(view: RunView, out: TextIO) -> None:
    page = Page(out)
    print_identity(page, view)
    _print_known_failures(page, view.document)
    example = _print_baseline(page, view, cases=10, rows=20)
    _print_gate(page, view.document)
    _print_ending(page, view, example)


def print_identity(page: Page, view: RunView) -> None:
    """Prints what was tested, and the notices that must be read before all else."""
    page.table([(Styled(label, "faint"), one_line(value)) for label, value in identity(view.document)], indent=0)
    if first := unpaired_notices(view.document):
        print_notices(page, first)


def _print_failures(page: Page, view: RunView) -> Execution | None:
    """Returns the first example that it showed."""
    run = view.document
    causes = run.summary.causes
    if not causes:
        return None
    shown = causes[:CAUSES_WITH_EXAMPLES]
    worse = [case for kind in worse_cases(run.comparison, NEWLY_FAILING) for case in kind.cases]
    is_main_result = not (run.passed or worse)
    groups = failure_groups(view, shown, EXAMPLES_PER_CAUSE[len(shown) - 1] if is_main_result else 1, worse)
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
            print_case_fields(page, execution, indent=6, lines=2)
        if examples:
            page.more(cause.count - len(examples), indent=4)
    if rest := causes[CAUSES_WITH_EXAMPLES:CAUSES_LISTED]:
        page.gap()
        page.table([(count_label(cause), one_line(cause.cause)) for cause in rest], right=[0])
        if unlisted := sum(cause.count for cause in causes[CAUSES_LISTED:]):
            page.line(Styled(f"… and {unlisted:,} with other causes", "faint"), indent=2)
    return next((execution for group in groups for execution in group.examples), None)


def _print_known_failures(page: Page, run: RunDocument) -> None:
    known = [(title, one_line(text, 200)) for title, text in known_failures(run)]
    _print_listing(page, "Known failures", known, len(known), KNOWN_FAILURES_LISTED)


def _print_scores(page: Page, run: RunDocument) -> None:
    if rows := figures(run):
        page.heading("Figures")
        page.table(rows)
    if scores := dimension_scores(run):
        page.heading("Scores by dimension")
        page.table([(name(dimension), score) for dimension, score in scores])
    _print_listing(page, "Tags with the lowest pass rate", weakest_tags(run), 0)


def _print_listing(page: Page, heading: str, rows: list[tuple[str, str]], total: int, limit: int = ROWS_LISTED) -> None:
    if rows:
        page.heading(heading)
        page.table([(name(label), value) for label, value in rows[:limit]])
        page.more(total - limit)


def _print_baseline(page: Page, view: RunView, *, cases: int, rows: int) -> Execution | None:
    """Prints a plain sentence, the cases behind it, and then the statistics. Returns the first case that did worse.

    `cases` limits the changed cases that are shown, and `rows` each of the other lists.
    """
    comparison = view.document.comparison
    if comparison is None:
        return None
    page.heading(f"Against baseline {comparison.baseline_run_id[:8]}{comparison_remark(comparison)}")
    tone = "fail" if comparison.regression else "error" if comparison.unusable or is_drop(comparison) else None
    page.text(Styled(comparison.statement, tone), indent=2)
    page.table(statistics(view.document, comparison), indent=4)
    examples = [_print_worse(page, view, kind) for kind in worse_cases(comparison, cases)]
    if note := unlisted_note(view.document):
        page.text(note, indent=2)

    if view.comparison_only and comparison.newly_passing:
        _subheading(page, "Newly passing")
        for case in comparison.newly_passing[:cases]:
            page.line(name(case.case_name or case.case_id), indent=4)
        page.more(comparison.newly_passing_count - cases, indent=4)
    for title, changes in (("By tag", tag_changes(comparison)), ("By dimension", dimension_changes(comparison))):
        if changes:
            _subheading(page, title)
            table = [
                (name(each.name), f"{each.before} to {each.after}", each.change + each.unit) for each in changes[:rows]
            ]
            page.table(table, indent=4)
            page.more(len(changes) - rows, indent=4)
    if unpaired := comparison.unpaired[:rows]:
        _subheading(page, "Not compared")
        page.table([(name(case.case_name or case.case_id), UNPAIRED_CAUSES[case.cause]) for case in unpaired], indent=4)
        page.more(sum(comparison.unpaired_counts.values()) - len(unpaired), indent=4)
    return examples[0] if examples else None


def _print_worse(page: Page, view: RunView, kind: WorseCases) -> Execution | None:
    cases = kind.cases
    executions = view.executions.at([case.position for case in cases])
    _subheading(page, kind.title)
    for case in cases:
        passed = trials_passed(case, view.document.trials)
        page.line(Styled(one_line(case.case_name or case.case_id, 72 - len(passed)), "strong"), passed, indent=4)
        _print_fields(page, changed_case_fields(case, executions.get(case.position)), indent=6, lines=2)
    page.more(kind.total - len(cases), indent=4)
    return executions.get(cases[0].position)


def _subheading(page: Page, text: str) -> None:
    page.gap()
    page.line(Styled(text, "strong"), indent=2)


def _print_gate(page: Page, run: RunDocument) -> None:
    if not (rules := gate_rules(run)):
        return
    page.heading("Gate")
    marks = {True: Styled("ok", "pass"), False: Styled("FAIL", "fail")}
    room = page.width - len("  FAIL    ") - max(width_of(name(rule.id)) for rule in rules)
    page.table([(marks[rule.passed], name(rule.id), _in_clauses(one_line(rule.detail), room)) for rule in rules])


def _in_clauses(detail: str, room: int) -> str:
    """Gives each threshold a line. One that is too long breaks between observed and required."""
    clauses = detail.split("; ")
    return "\n".join(each if width_of(each) <= room else each.replace(", needs ", ",\nneeds ") for each in clauses)


def _print_ending(page: Page, view: RunView, example: Execution | None) -> None:
    """The verdict comes last, where the eye lands and where a log's tail starts."""
    print_verdict(page, view)
    print_steps(page, next_steps(view, example))


def print_verdict(page: Page, view: RunView) -> None:
    print_notices(page, [each for each in notices(view) if each not in unpaired_notices(view.document)])
    print_headline(page, headline(view))


def print_headline(page: Page, found: Headline) -> None:
    page.gap()
    page.text(one_line(found.sentence), lead=[Styled(found.word, found.tone), "  "])


def print_notices(page: Page, found: Iterable[Notice]) -> None:
    page.gap()
    for text, values, is_warning in found:
        shown = abridged([one_line(value, 200) for value in values], _MAX_VALUES, " ")
        lead = Styled("Warning: ", "error") if is_warning else Styled("Note: ", "strong")
        page.text(" ".join(filter(None, (one_line(text), shown))), lead=[lead])


def print_steps(page: Page, steps: list[NextStep]) -> None:
    if not steps:
        return
    page.gap()
    label_width = max(len(step.purpose) for step in steps) + 3
    side_by_side = all(label_width + len(step.command) <= page.width for step in steps)
    for purpose, command in steps:
        if side_by_side:
            page.line(f"{purpose}:".ljust(label_width), Styled(command, "code"))
        else:
            page.line(f"{purpose}:")
            page.line(Styled(command, "code"), indent=2)


def name(text: str) -> str:
    """Shortens a name to fit a column. A UUID stays whole."""
    return one_line(text, MAX_NAME)


def _print_fields(page: Page, fields: Iterable[Field], *, indent: int, lines: int) -> None:
    """Each value is cut to about so many lines."""
    limit = _max_chars(page, indent, lines)
    for each in fields:
        value = Styled(one_line(each.text, limit), "faint" if each.is_note else None)
        page.text(value, indent=indent, lead=[Styled(each.label.ljust(_LABEL_WIDTH), "faint")])


def _max_chars(page: Page, indent: int, lines: int) -> int:
    # Wrapping leaves some of each line empty.
    return (page.width - indent - _LABEL_WIDTH) * lines - (lines - 1) * 12


def print_case_fields(page: Page, execution: Execution, *, indent: int, lines: int) -> None:
    _print_fields(page, narrowed_fields(execution, _max_chars(page, indent, lines)), indent=indent, lines=lines)
