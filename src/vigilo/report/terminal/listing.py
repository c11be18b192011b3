"""`run list` and `run validate`."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import TextIO

from vigilo.model.coverage import Coverage
from vigilo.model.run import RunDocument
from vigilo.policy.wording import binding_name, counted
from vigilo.report.run_summary import run_state, selection_notices
from vigilo.report.terminal.page import Cell, Page, Styled
from vigilo.report.terminal.summary import name, print_notices
from vigilo.report.text import one_line


def print_runs(documents: Sequence[RunDocument], out: TextIO, interrupted: Collection[str] = ()) -> None:
    """`interrupted` holds run ids."""
    page = Page(out)
    if not documents:
        page.line("No runs yet. `vigilo run test` makes one.")
        return
    rows: list[list[Cell]] = [[Styled(title, "faint") for title in ("RUN", "STARTED", "RESULT", "PASSED", "NAME")]]
    for run in documents:
        tone, word = run_state(run, run.run_id in interrupted)
        started = datetime.fromisoformat(run.created_at).astimezone().strftime("%Y-%m-%d %H:%M")
        passed = f"{run.passed_execution_count:,}/{run.expected_execution_count:,}"
        marks = [*(["filtered"] if run.filter else []), *([run.kind] if run.source_run_id else [])]
        title = name(run.label or run.profile.profile_id) + (f" ({', '.join(marks)})" if marks else "")
        rows.append([run.short_id, started, Styled(word.lower(), tone), passed, title])
    page.table(rows, indent=0, right=[3], wraps=False)


def print_coverage(coverage: Coverage, out: TextIO) -> None:
    page = Page(out)
    for group in coverage.groups:
        page.gap()
        count = counted(group.case_count, "case")
        page.line(Styled(f"Group {group.id}", "strong"), "  ", Styled(count, None if group.case_count else "error"))
        page.table(
            (name(binding_name(each.id)), one_line(each.dimension) + (", blocking" if each.blocking else ""))
            for each in group.evaluators
        )
    if coverage.rule_case_counts:
        page.heading("Gate rules")
        page.table(
            (name(rule), counted(count, "case") if count else Styled("matches no case, so it will fail", "fail"))
            for rule, count in coverage.rule_case_counts.items()
        )
    whole = coverage.dataset.case_count
    print_notices(page, selection_notices(coverage.filter, coverage.overrides, coverage.case_count, whole))
    size = counted(coverage.case_count, "case")
    if coverage.trials > 1:
        size += f", {coverage.trials} trials each ({coverage.expected_execution_count:,} executions)"
    if coverage.paired_case_count is not None:
        size += f", {coverage.paired_case_count:,} of them paired with the baseline"
    profile = f"{coverage.profile.profile_id} {coverage.profile.profile_version}"
    page.gap()
    page.text(
        one_line(f"Profile {profile} covers {size}. The agent was not called."), lead=[Styled("VALID", "pass"), "  "]
    )
