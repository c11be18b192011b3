"""`review show`: how far people agree with the verdicts, where they do not, and the pass rate that follows."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import TextIO

from vigilo.model.limits import DEFAULT_DRAW_SIZE
from vigilo.model.review import Agreement, LabelledExecution, Review
from vigilo.model.run import ExitCode, RunDocument
from vigilo.policy.review import exit_code
from vigilo.policy.wording import binding_name, percent
from vigilo.report.case_summary import case_title
from vigilo.report.review import summary
from vigilo.report.run_summary import NextStep, case_step
from vigilo.report.terminal.page import Page, Styled
from vigilo.report.terminal.summary import name, print_identity, print_steps
from vigilo.report.text import one_line
from vigilo.report.view import RunView, StoredExecutions

LISTED = 20
_MAX_NOTE = 300
_HEADINGS = ("", "agree", "kappa", "both pass", "both fail", "wrong pass", "wrong fail", "")


def print_review(view: RunView, min_pass_rate: float | None, out: TextIO) -> None:
    page, run, review = Page(out), view.document, view.review
    print_identity(page, view)
    page.heading("Agreement")
    page.text(summary.agreement_sentence(review), indent=2)
    if review.labelled_count or review.evaluators:
        rows = [
            _row("verdict", review),
            *(_row(name(binding_name(each.binding_id)), each) for each in review.evaluators),
        ]
        page.gap()
        page.table([[Styled(each, "faint") for each in _HEADINGS], *rows], right=range(1, 7), wraps=False)
    for verdict, heading in (("passed", "Wrong passes: reviewers failed"), ("failed", "Wrong fails: reviewers passed")):
        _print_list(page, f"{heading} these", [each for each in review.disagreements if each.verdict == verdict], run)
    _print_list(page, "Reviewers disagree on these, so each counts as failed", review.disputed, run)

    page.heading("Pass rate")
    page.table([("by Vigilo", percent(review.pass_rate)), ("corrected", summary.corrected_rate(review) or "none")])
    if remark := summary.estimate_remark(review, run):
        page.text(remark, indent=2)
    if min_pass_rate is not None:
        _print_decision(page, review, min_pass_rate, run)
    print_steps(page, _next_steps(view, review))


def _row(title: str, found: Agreement) -> list[str]:
    counts = (f"{count:,}" for count in astuple(found.confusion))
    return [title, percent(found.agreement), summary.format_kappa(found.kappa), *counts, ""]


def _print_list(page: Page, heading: str, listed: Sequence[LabelledExecution], run: RunDocument) -> None:
    if not listed:
        return
    page.heading(heading)
    for execution in listed[:LISTED]:
        page.text(Styled(one_line(case_title(execution, run.trials), 72), "strong"), indent=2)
        for label in execution.labels:
            if label.note or len(execution.labels) > 1:
                page.text(one_line(summary.spell_label(label), _MAX_NOTE), indent=4)
    page.more(len(listed) - LISTED)


def _print_decision(page: Page, review: Review, required: float, run: RunDocument) -> None:
    needs = percent(required, required)
    page.gap()
    if review.corrected_interval is None:
        page.text(f"There is no corrected rate to hold to {needs}.", lead=[Styled("NOT FULLY CHECKED", "error"), "  "])
        return
    word = Styled("PASSED", "pass") if exit_code(review, required) == ExitCode.PASSED else Styled("FAILED", "fail")
    low = percent(review.corrected_interval[0], required)
    sentence = f"The corrected rate is {low}" if review.is_exact else f"The corrected interval starts at {low}"
    scope = " That is only of the cases that the run's filter took." if run.filter else ""
    page.text(f"{sentence}, and needs at least {needs}.{scope}", lead=[word, "  "])


def _next_steps(view: RunView, review: Review) -> list[NextStep]:
    run, spell, steps = view.document, view.commands.spell, []
    if review.disagreements:
        first = review.disagreements[0]
        steps.append(case_step(view, first.case_name, first.case_id))
    if isinstance(view.executions, StoredExecutions) and run.status == "completed" and not review.is_exact:
        size = review.drawn_count if review.unlabelled_count else review.drawn_count + DEFAULT_DRAW_SIZE
        steps.append(NextStep("Label in a spreadsheet", spell("review", "sample", run.short_id, "--size", str(size))))
        steps.append(NextStep("Or in the browser", spell("view", "--review")))
    return steps
